#include "models/tokenizer/added.h"

#include "support/error.h"
#include "support/numbers.h"

enum { MAX_NODES = 1 << 22 };

struct added_node {
    uint32_t child;
    uint32_t sibling;
    tare_token token; /* that ends here, or TARE_NO_TOKEN */
    char byte;
    uint8_t flags;
};

void added_free(struct added_tokens *added) {
    memory_free(added->nodes);
}

tare_status added_insert(struct added_tokens *added, const tare_allocator *allocator,
                         struct text spelling, tare_token token, uint32_t flags,
                         tare_error *error) {
    if (spelling.bytes == 0 || text_valid_bytes(spelling) < spelling.bytes)
        return TARE_OK;
    if (added->node_count + spelling.bytes > MAX_NODES)
        return fail(error, TARE_ERROR_FORMAT, "its added tokens are longer than the limit of %s",
                    size_text(MAX_NODES).text);
    if (!memory_reserve(allocator, &added->nodes, added->node_count + spelling.bytes + 1,
                        sizeof *added->nodes))
        return fail_memory(error, "reading the added tokens");
    struct added_node *node = NULL;
    for (size_t i = 0; i < spelling.bytes; i++) {
        char byte = spelling.start[i];
        uint32_t *link = node ? &node->child : &added->roots[(uint8_t)byte];
        while (*link && added->nodes[*link].byte != byte)
            link = &added->nodes[*link].sibling;
        if (!*link) {
            *link = ++added->node_count;
            added->nodes[*link] = (struct added_node){.token = TARE_NO_TOKEN, .byte = byte};
        }
        node = &added->nodes[*link];
    }
    node->token = token;
    node->flags = (uint8_t)flags;
    return TARE_OK;
}

/* Whether marked bytes cannot spell it. */
static bool is_reserved(const struct vocabulary *vocabulary, const struct marks *marks,
                        tare_token token) {
    for (uint32_t i = 0; i < marks->token_count; i++)
        if (marks->tokens[i] == token)
            return true;
    return vocabulary->pieces[token].kind == PIECE_CONTROL;
}

/* A reserved token that is marked only in part is no candidate, so that it hides no other. */
static const struct added_node *longest_at(const struct added_tokens *added,
                                           const struct vocabulary *vocabulary, struct text text,
                                           const struct marks *marks, size_t offset, size_t *end,
                                           struct effort *effort) {
    size_t begin = offset;
    bool is_mixed = false;
    const struct added_node *longest = NULL;
    uint32_t index = added->roots[(uint8_t)text.start[offset]];
    while (index && offset < text.bytes && effort_spend(effort, 1)) {
        const struct added_node *node = &added->nodes[index];
        if (node->byte != text.start[offset]) {
            index = node->sibling;
            continue;
        }
        is_mixed |= marks->bytes && marks->bytes[offset] != marks->bytes[begin];
        offset++;
        index = node->child;
        if (node->token != TARE_NO_TOKEN &&
            !(is_mixed && is_reserved(vocabulary, marks, node->token))) {
            longest = node;
            *end = offset;
        }
    }
    return longest;
}

static bool is_inside_word(struct text text, size_t begin, size_t end) {
    return character_is_word(text_character_before(text, begin)) ||
           character_is_word(text_character_at(text, end));
}

/* White space that the previous match took is not looked at again. */
static void take_match(struct text text, const struct added_node *node, size_t begin, size_t end,
                       struct added_match *match) {
    size_t taken = match->end;
    match->token = node->token;
    match->resume = end;
    if (node->flags & ADDED_STRIP_LEFT)
        begin = text_space_begin(text, taken, begin);
    match->begin = max_u64(begin, taken);
    match->end = node->flags & ADDED_STRIP_RIGHT ? text_space_end(text, max_u64(end, taken)) : end;
}

bool added_next(const struct added_tokens *added, const struct vocabulary *vocabulary,
                struct text text, const struct marks *marks, bool allow_control,
                struct effort *effort, struct added_match *match) {
    for (size_t begin = match->resume; added->nodes && begin < text.bytes;) {
        size_t end = begin + 1;
        const struct added_node *node =
            longest_at(added, vocabulary, text, marks, begin, &end, effort);
        bool may_control = allow_control && !(marks->bytes && marks->bytes[begin]);
        if (node && (may_control || !is_reserved(vocabulary, marks, node->token)) &&
            !(node->flags & ADDED_WHOLE_WORD && is_inside_word(text, begin, end))) {
            size_t taken = max_u64(end, match->end);
            take_match(text, node, begin, end, match);
            if (!effort_spend(effort, match->end - min_u64(taken, match->end)))
                break;
            return true;
        }
        begin = end;
    }
    *match = (struct added_match){TARE_NO_TOKEN, text.bytes, text.bytes, text.bytes};
    return false;
}
