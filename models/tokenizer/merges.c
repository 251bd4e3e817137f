/* Building the tables that bpe.c encodes with. */
#include "models/tokenizer/bpe.h"
#include "support/error.h"
#include "support/numbers.h"

void bpe_free(struct bpe *bpe) {
    vocabulary_free(&bpe->vocabulary);
    memory_free(bpe->merges);
    memory_free(bpe->neighbours);
}

uint32_t bpe_score_rank(float score) {
    uint32_t bits = 0; /* for both zeros */
    if (score != 0)
        memcpy(&bits, &score, sizeof bits);
    return bits >> 31 ? bits : INT32_MAX - bits;
}

static tare_token find_joined(const struct bpe *bpe, struct text left, struct text right,
                              uint32_t *left_bytes) {
    const struct vocabulary *vocabulary = &bpe->vocabulary;
    char joined[MAX_TOKEN_BYTES];
    if (left.bytes + right.bytes > sizeof joined)
        return TARE_NO_TOKEN;
    int32_t first = vocabulary_decode(vocabulary, left, joined);
    int32_t second = first > 0 ? vocabulary_decode(vocabulary, right, joined + first) : 0;
    if (second <= 0)
        return TARE_NO_TOKEN;
    *left_bytes = (uint32_t)first;
    struct text text = {joined, (size_t)first + (size_t)second};
    /* Merges mostly come in the order of their tokens, which saves a search of cold memory. */
    for (tare_token guess = bpe->last_merged + 1; guess >= bpe->last_merged; guess--)
        if (guess < (tare_token)vocabulary->count &&
            vocabulary->pieces[guess].kind == PIECE_NORMAL &&
            text_equals(vocabulary_text(vocabulary, guess), text))
            return guess;
    return vocabulary_find(vocabulary, text);
}

tare_status bpe_add_merge(struct bpe *bpe, struct text left, struct text right, tare_error *error) {
    struct vocabulary *vocabulary = &bpe->vocabulary;
    uint32_t left_bytes;
    tare_token token = find_joined(bpe, left, right, &left_bytes);
    if (token == TARE_NO_TOKEN)
        return fail(error, TARE_ERROR_FORMAT, "the merge of '%.*s' and '%.*s' gives no token",
                    QUOTED(left), QUOTED(right));
    if (bpe->merge_count == MAX_MERGES)
        return fail(error, TARE_ERROR_FORMAT, "has more merges than the limit of %d", MAX_MERGES);
    if (!memory_reserve(vocabulary->text.allocator, &bpe->merges, bpe->merge_count + 2,
                        sizeof *bpe->merges))
        return fail_memory(error, "reading the merges");

    /* A merge that is listed twice takes its later rank. */
    uint32_t *link = &vocabulary->pieces[token].rank;
    while (*link && bpe->merges[*link].left_bytes != left_bytes)
        link = &bpe->merges[*link].next;
    bpe->merges[++bpe->merge_count] = (struct merge){bpe->merges[*link].next, left_bytes};
    *link = bpe->merge_count;
    bpe->last_merged = token;
    return TARE_OK;
}

tare_status bpe_add_merge_line(struct bpe *bpe, struct text line, tare_error *error) {
    const char *space = memchr(line.start, ' ', line.bytes);
    if (!space)
        return fail(error, TARE_ERROR_FORMAT, "the merge '%.*s' is not a pair", QUOTED(line));
    size_t cut = (size_t)(space - line.start);
    return bpe_add_merge(bpe, text_part(line, 0, cut), text_part(line, cut + 1, line.bytes), error);
}

tare_status bpe_finish(struct bpe *bpe, tare_error *error) {
    const struct vocabulary *vocabulary = &bpe->vocabulary;
    for (size_t byte = 0; byte < COUNT_OF(vocabulary->byte_tokens); byte++)
        bpe->drops_text |=
            vocabulary->byte_tokens[byte] == TARE_NO_TOKEN && bpe->unknown == TARE_NO_TOKEN;
    if (vocabulary->spelling != SPELLING_CHARACTERS || bpe->drops_text)
        return TARE_OK;

    bpe->neighbours = memory_allocate(vocabulary->text.allocator, 256, sizeof *bpe->neighbours);
    if (!bpe->neighbours)
        return fail_memory(error, "reading the merges");
    for (uint32_t token = 0; token < vocabulary->count; token++) {
        struct text text = vocabulary_text(vocabulary, (tare_token)token);
        const uint8_t *bytes = (const uint8_t *)text.start;
        for (size_t i = 1; vocabulary->pieces[token].kind == PIECE_NORMAL && i < text.bytes; i++)
            bpe->neighbours[bytes[i - 1]][bytes[i] / 8] |= 1 << bytes[i] % 8;
    }
    return TARE_OK;
}
