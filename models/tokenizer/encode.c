/* Takes a text through a tokenizer's parts. All that changes is in the encoding, which lives for
 * one call, so threads can share the tokenizer. */
#include "models/tokenizer/parts.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>

struct encoding {
    const tare_tokenizer *tokenizer;
    const struct steps *steps;
    bool allow_control;
    const char *start;  /* of the whole text */
    struct marks marks; /* of the whole text */
    tare_error *error;
    struct effort effort;
    struct matcher *matcher;
    struct text_buffer buffers[MAX_STEPS];
    struct bpe_encoder output;
};

/* Some of the text. */
struct part {
    struct text text;
    enum onset onset;
};

static struct part part_of(struct part part, size_t begin, size_t end) {
    return (struct part){text_part(part.text, begin, end), begin == 0 ? part.onset : ONSET_LATER};
}

static tare_status memory_status(const struct encoding *encoding, bool ok) {
    return ok ? TARE_OK : fail_memory(encoding->error, "encoding text");
}

static tare_status effort_status(const struct encoding *encoding) {
    if (!effort_is_spent(&encoding->effort))
        return TARE_OK;
    return fail(encoding->error, TARE_ERROR_BOUNDS,
                "the tokenizer searches this text for longer than the limit of %d steps a byte",
                EFFORT_PER_BYTE);
}

/* ---- Pre-tokenizers ---- */

static tare_status encode_from_step(struct encoding *encoding, uint32_t index, struct part part);

/* A split sees a text as spans, each a match or what lies between two. Those from `begin` to `end`
 * wait to see whether the next one joins them. */
struct splitting {
    uint32_t index;
    struct part whole;
    size_t begin;
    size_t end;
    bool ends_in_match;
};

static bool joins(enum split_rule rule, bool previous_is_match, bool is_match) {
    return (rule == SPLIT_WITH_PREVIOUS && is_match && !previous_is_match) ||
           (rule == SPLIT_WITH_NEXT && previous_is_match && !is_match) ||
           (rule == SPLIT_CONTIGUOUS && previous_is_match == is_match);
}

static tare_status flush(struct encoding *encoding, struct splitting *splitting) {
    size_t begin = splitting->begin;
    splitting->begin = splitting->end;
    return encode_from_step(encoding, splitting->index + 1,
                            part_of(splitting->whole, begin, splitting->end));
}

static inline tare_status take_span(struct encoding *encoding, struct splitting *splitting,
                                    size_t end, bool is_match) {
    const struct step *step = &encoding->steps->list[splitting->index];
    is_match ^= step->is_inverted;
    tare_status status = joins(step->split_rule, splitting->ends_in_match, is_match)
                             ? TARE_OK
                             : flush(encoding, splitting);
    splitting->end = end;
    splitting->ends_in_match = is_match;
    if (step->split_rule == SPLIT_REMOVED && is_match)
        splitting->begin = end;
    return status;
}

static tare_status split(struct encoding *encoding, uint32_t index, struct part whole) {
    const struct pattern *pattern = encoding->steps->list[index].pattern;
    struct splitting splitting = {.index = index, .whole = whole};
    tare_status status = TARE_OK;
    for (size_t from = 0; !status && from < whole.text.bytes;) {
        size_t begin;
        size_t end;
        status = matcher_find(encoding->matcher, pattern, whole.text, from, &begin, &end,
                              encoding->error);
        if (status || begin == SIZE_MAX)
            break;
        /* An empty match cuts the text too, unless it has just been cut there. */
        from = end > begin ? end : text_next(whole.text, end);
        if (begin > splitting.end)
            status = take_span(encoding, &splitting, begin, false);
        else if (begin == end)
            continue;
        if (!status)
            status = take_span(encoding, &splitting, end, true);
    }
    if (!status && splitting.end < whole.text.bytes)
        status = take_span(encoding, &splitting, whole.text.bytes, false);
    return status ? status : flush(encoding, &splitting);
}

static tare_status split_words(struct encoding *encoding, uint32_t index, struct part whole) {
    tare_status status = TARE_OK;
    for (struct text rest = whole.text; !status && rest.bytes > 0;) {
        struct text word = text_take_word(&rest);
        size_t begin = (size_t)(word.start - whole.text.start);
        status = encode_from_step(encoding, index + 1, part_of(whole, begin, begin + word.bytes));
    }
    return status;
}

static bool append_word(struct encoding *encoding, struct text word) {
    const tare_tokenizer *tokenizer = encoding->tokenizer;
    if (tokenizer->unigram.scores)
        return unigram_append_word(&tokenizer->unigram, &encoding->output, word, &encoding->effort);
    return vocabulary_has_words(&tokenizer->bpe.vocabulary)
               ? wordpiece_append_word(&encoding->output, word, tokenizer->max_word_characters,
                                       &encoding->effort)
               : bpe_append_word(&encoding->output, word);
}

static tare_status encode_from_step(struct encoding *encoding, uint32_t index, struct part part) {
    const struct steps *steps = encoding->steps;
    if (effort_is_spent(&encoding->effort))
        return effort_status(encoding);
    for (; part.text.bytes > 0 && index < steps->count; index++) {
        if (steps->list[index].kind == STEP_SPLIT)
            return split(encoding, index, part);
        if (steps->list[index].kind == STEP_WORDS)
            return split_words(encoding, index, part);
        if (!step_rewrite(&steps->list[index], part.onset, &encoding->buffers[index], &part.text))
            return memory_status(encoding, false);
    }
    if (part.text.bytes > INT32_MAX)
        return fail(encoding->error, TARE_ERROR_BOUNDS,
                    "the text has a word of %zu bytes once normalised; the limit is %d",
                    part.text.bytes, INT32_MAX);
    return memory_status(encoding, part.text.bytes == 0 || append_word(encoding, part.text));
}

/* ---- Added tokens and normalisers ---- */

typedef tare_status (*part_encoder)(struct encoding *encoding, struct part part);

static tare_status encode_around(struct encoding *encoding, const struct added_tokens *added,
                                 struct part whole, const uint8_t *marked,
                                 part_encoder encode_between) {
    struct marks marks = encoding->marks;
    marks.bytes = marked;
    struct added_match match = {0};
    for (;;) {
        size_t done = match.end;
        bool found = added_next(added, &encoding->tokenizer->bpe.vocabulary, whole.text, &marks,
                                encoding->allow_control, &encoding->effort, &match);
        tare_status status = encode_between(encoding, part_of(whole, done, match.begin));
        if (status || !found)
            return status;
        if (!bpe_append_token(&encoding->output, match.token))
            return memory_status(encoding, false);
    }
}

static tare_status encode_normalized(struct encoding *encoding, struct part part) {
    return encode_from_step(encoding, encoding->steps->normalizer_count, part);
}

/* `raw` is a part of the whole text, which has marks. */
static const uint8_t *marks_of(const struct encoding *encoding, struct text raw) {
    return encoding->marks.bytes + (raw.start - encoding->start);
}

/* Moves the marks of `raw` to its normal form, of `bytes` bytes. A run of equal marks becomes as
 * long as what it adds to the normal form of the run before it. Should the runs not add up, all is
 * marked. */
static bool carry_marks(const struct encoding *encoding, struct part part, uint8_t *carried,
                        size_t bytes) {
    const struct steps *steps = encoding->steps;
    struct text raw = part.text;
    const uint8_t *marks = marks_of(encoding, raw);
    struct text_buffer buffers[MAX_STEPS];
    steps_start_buffers(buffers, encoding->output.allocator);
    bool ok = true;
    size_t done = 0;
    for (size_t previous = 0, begin = 0, end = 0; ok && end < raw.bytes && done <= bytes;
         previous = begin, begin = end) {
        while (end < raw.bytes && marks[end] == marks[begin])
            end = text_next(raw, end);
        struct text before = text_part(raw, previous, begin);
        struct text both = text_part(raw, previous, end);
        ok = steps_normalize(steps, part.onset, buffers, &before) &&
             steps_normalize(steps, part.onset, buffers, &both);
        size_t count = both.bytes - min_u64(before.bytes, both.bytes);
        memset(carried + done, marks[begin], min_u64(count, bytes - done));
        done += count;
    }
    if (done != bytes)
        memset(carried, 1, bytes);
    steps_free_buffers(buffers);
    return ok;
}

static tare_status encode_raw(struct encoding *encoding, struct part part) {
    const tare_tokenizer *tokenizer = encoding->tokenizer;
    struct part raw = part;
    uint8_t *marks = NULL;
    bool ok = steps_normalize(encoding->steps, part.onset, encoding->buffers, &part.text);
    if (ok && encoding->marks.bytes && tokenizer->added_normalized.nodes) {
        marks = memory_allocate(encoding->output.allocator, part.text.bytes, 1);
        ok = marks && carry_marks(encoding, raw, marks, part.text.bytes);
    }
    tare_status status =
        ok ? encode_around(encoding, &tokenizer->added_normalized, part, marks, encode_normalized)
           : memory_status(encoding, false);
    memory_free(marks);
    return status;
}

/* The length of the tag that `raw` begins with, if it has a marked byte; or else 0. */
static size_t imitation_bytes(const struct encoding *encoding, struct text raw) {
    for (uint32_t i = 0; i < encoding->marks.tag_count; i++) {
        struct text tag = encoding->marks.tags[i];
        if (*raw.start == *tag.start && text_starts_with(raw, tag) &&
            memchr(marks_of(encoding, raw), 1, tag.bytes))
            return tag.bytes;
    }
    return 0;
}

/* What lies between added tokens. It is cut between the characters of each imitated tag. */
static tare_status encode_plain(struct encoding *encoding, struct part whole) {
    struct text text = whole.text;
    size_t done = 0;
    for (size_t i = 0; encoding->marks.tag_count && i < text.bytes; i++) {
        size_t end = i + imitation_bytes(encoding, text_part(text, i, text.bytes));
        for (size_t cut = max_u64(i, done) + 1; cut < end; done = cut++) {
            tare_status status =
                encode_raw(encoding, (struct part){text_part(text, done, cut), whole.onset});
            if (status)
                return status;
            whole.onset = ONSET_JOINED;
        }
    }
    return encode_raw(encoding, (struct part){text_part(text, done, text.bytes), whole.onset});
}

/* ---- A whole text ---- */

static bool append_list(struct bpe_encoder *output, const struct token_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (!bpe_append_token(output, list->tokens[i]))
            return false;
    return true;
}

/* A text that spells its own start token, as a chat format does, gets no second one. Models
 * with WordPiece or Unigram have no such formats. */
static void drop_repeated_start(struct bpe_encoder *output, const struct token_list *before) {
    size_t count = before->count;
    tare_token *tokens = output->tokens;
    if (count == 0 || output->token_count < 2 * count ||
        memcmp(tokens, tokens + count, count * sizeof *tokens) != 0)
        return;
    output->token_count -= count;
    memmove(tokens, tokens + count, output->token_count * sizeof *tokens);
}

static tare_status encode_whole(struct encoding *encoding, struct text text, bool add_special) {
    const tare_tokenizer *tokenizer = encoding->tokenizer;
    if (add_special && !append_list(&encoding->output, &tokenizer->before))
        return memory_status(encoding, false);
    tare_status status =
        encode_around(encoding, &tokenizer->added, (struct part){text, ONSET_START},
                      encoding->marks.bytes, encode_plain);
    if (status || (status = effort_status(encoding)) || !add_special)
        return status;
    if (encoding->allow_control && !vocabulary_has_words(&tokenizer->bpe.vocabulary) &&
        !tokenizer->unigram.scores)
        drop_repeated_start(&encoding->output, &tokenizer->before);
    return memory_status(encoding, append_list(&encoding->output, &tokenizer->after));
}

static tare_status check_text(struct text text, tare_error *error) {
    if (text.bytes > MAX_TEXT_BYTES)
        return fail(error, TARE_ERROR_BOUNDS,
                    "the text has %zu bytes; the limit for one encoding is %" PRIu64, text.bytes,
                    MAX_TEXT_BYTES);
    size_t valid = text_valid_bytes(text);
    if (valid < text.bytes)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the text is not UTF-8: byte 0x%02X at offset %zu starts no valid character",
                    (uint8_t)text.start[valid], valid);
    return TARE_OK;
}

tare_status tare_tokenizer_encode(const tare_tokenizer *tokenizer, const char *text,
                                  uint64_t text_bytes, uint32_t flags, tare_token **tokens,
                                  uint64_t *token_count, tare_error *error) {
    if (!tokenizer || !tokens || !token_count || (!text && text_bytes > 0))
        return fail(error, TARE_ERROR_ARGUMENT, "tare_tokenizer_encode: %s is null",
                    !tokenizer     ? "tokenizer"
                    : !tokens      ? "tokens"
                    : !token_count ? "token_count"
                                   : "text");
    *tokens = NULL;
    *token_count = 0;
    if (flags & ~(uint32_t)(TARE_ENCODE_ADD_SPECIAL | TARE_ENCODE_PARSE_CONTROL))
        return fail(error, TARE_ERROR_ARGUMENT, "tare_tokenizer_encode: unknown flags 0x%X", flags);
    return tokenizer_encode(tokenizer, tokenizer_allocator(tokenizer), text ? text : "", text_bytes,
                            NULL, flags, tokens, token_count, error);
}

tare_status tokenizer_encode(const tare_tokenizer *tokenizer, const tare_allocator *allocator,
                             const char *text, uint64_t text_bytes, const struct marks *marks,
                             uint32_t flags, tare_token **tokens, uint64_t *token_count,
                             tare_error *error) {
    struct text whole = {text, text_bytes == TARE_WHOLE_STRING ? strlen(text) : text_bytes};
    tare_status status = check_text(whole, error);
    if (status)
        return status;

    struct steps steps = tokenizer->steps;
    for (uint32_t i = 0; flags & ENCODE_AS_CHAT && tokenizer->bpe.has_scores && i < steps.count;
         i++)
        steps.list[i].prefix_rule = PREFIX_IF_MISSING;
    struct encoding encoding = {
        .tokenizer = tokenizer,
        .steps = &steps,
        .allow_control = flags & TARE_ENCODE_PARSE_CONTROL,
        .start = text,
        .marks = marks ? *marks : (struct marks){0},
        .error = error,
        .effort = effort_for(whole.bytes),
    };
    encoding.matcher = matcher_create(allocator, &encoding.effort);
    steps_start_buffers(encoding.buffers, allocator);
    if (encoding.matcher &&
        bpe_encoder_start(&encoding.output, &tokenizer->bpe, allocator, whole.bytes))
        status = encode_whole(&encoding, whole, flags & TARE_ENCODE_ADD_SPECIAL);
    else
        status = memory_status(&encoding, false);
    bpe_encoder_finish(&encoding.output);
    steps_free_buffers(encoding.buffers);
    matcher_free(encoding.matcher);
    if (status) {
        memory_free(encoding.output.tokens);
        return status;
    }
    *tokens = encoding.output.tokens;
    *token_count = encoding.output.token_count;
    return TARE_OK;
}

void tare_tokenizer_free_tokens(const tare_tokenizer *tokenizer, tare_token *tokens) {
    (void)tokenizer;
    memory_free(tokens);
}
