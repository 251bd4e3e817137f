/* From tokens back to text. */
#include "models/tokenizer/parts.h"
#include "models/tokenizer/text_stream.h"
#include "support/error.h"

#include <inttypes.h>

struct text tokenizer_text(const tare_tokenizer *tokenizer, tare_token token, uint32_t flags,
                           bool *drops_space) {
    const struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    if (tokenizer_token(tokenizer, token) == TARE_NO_TOKEN ||
        (vocabulary->pieces[token].kind == PIECE_CONTROL && !(flags & TARE_DECODE_KEEP_CONTROL)))
        return text_of("");
    struct text text = vocabulary_text(vocabulary, token);
    if (!*drops_space || !text.bytes)
        return text;
    *drops_space = false;
    return text_part(text, text.start[0] == ' ', text.bytes);
}

/* Gives the most bytes that the tokens can join into. */
static tare_status check_tokens(const tare_tokenizer *tokenizer, const tare_token *tokens,
                                uint64_t token_count, uint64_t *bytes, tare_error *error) {
    if (token_count > MAX_TEXT_BYTES)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot decode %" PRIu64 " tokens; the limit is %" PRIu64, token_count,
                    MAX_TEXT_BYTES);
    for (uint64_t i = 0; i < token_count; i++) {
        if (tokenizer_token(tokenizer, tokens[i]) == TARE_NO_TOKEN)
            return fail(error, TARE_ERROR_BOUNDS,
                        "token %" PRId32 ", at index %" PRIu64
                        ", is outside the vocabulary of %" PRIu32,
                        tokens[i], i, tokenizer->info.token_count);
        *bytes += tokenizer->bpe.vocabulary.pieces[tokens[i]].bytes;
    }
    if (*bytes > MAX_TEXT_BYTES)
        return fail(error, TARE_ERROR_BOUNDS,
                    "the tokens stand for %" PRIu64 " bytes of text; the limit is %" PRIu64, *bytes,
                    MAX_TEXT_BYTES);
    return TARE_OK;
}

/* WordPiece keeps no spaces, so they are put back by rule: before each word, which an added or a
 * control token is too, but not before a mark that ends a clause. */
static struct text space_word(const struct vocabulary *vocabulary, tare_token token,
                              struct text word, struct text_buffer *text) {
    bool starts_word = word.start[0] == ' ' || vocabulary->pieces[token].kind != PIECE_NORMAL;
    word = text_part(word, word.start[0] == ' ', word.bytes);
    if (starts_word && text->bytes && word.bytes && !strchr(".?!,", word.start[0]))
        text->start[text->bytes++] = ' ';
    return word;
}

/* Both leave a zero after the text, or a null start if memory was refused. */

static void join(const tare_tokenizer *tokenizer, const tare_token *tokens, uint64_t token_count,
                 uint32_t flags, uint64_t most_bytes, struct text_buffer *text) {
    const struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    bool has_words = vocabulary_has_words(vocabulary);
    text->start =
        memory_allocate(text->allocator, most_bytes + (has_words ? token_count : 0) + 1, 1);
    bool drops_space = tokenizer_drops_leading_space(tokenizer);
    for (uint64_t i = 0; text->start && i < token_count; i++) {
        struct text piece = tokenizer_text(tokenizer, tokens[i], flags, &drops_space);
        if (has_words && piece.bytes)
            piece = space_word(vocabulary, tokens[i], piece, text);
        memcpy(text->start + text->bytes, piece.start, piece.bytes);
        text->bytes += piece.bytes;
    }
}

static void replace_malformed(struct text_buffer *text) {
    char *joined = text->start;
    size_t valid_bytes = text_valid_bytes((struct text){joined, text->bytes});
    uint32_t rest_bytes = (uint32_t)(text->bytes - valid_bytes);
    if (!rest_bytes)
        return;
    text->start = memory_allocate(text->allocator, valid_bytes + text_stream_bytes(rest_bytes), 1);
    if (text->start) {
        struct text_stream stream = {.text = mempcpy(text->start, joined, valid_bytes)};
        text_stream_push(&stream, joined + valid_bytes, rest_bytes, true);
        text->bytes = valid_bytes + stream.text_bytes;
    }
    memory_free(joined);
}

tare_status tare_tokenizer_decode(const tare_tokenizer *tokenizer, const tare_token *tokens,
                                  uint64_t token_count, uint32_t flags, char **text,
                                  uint64_t *text_bytes, tare_error *error) {
    if (!tokenizer || !text || !text_bytes || (!tokens && token_count > 0))
        return fail(error, TARE_ERROR_ARGUMENT, "tare_tokenizer_decode: %s is null",
                    !tokenizer    ? "tokenizer"
                    : !text       ? "text"
                    : !text_bytes ? "text_bytes"
                                  : "tokens");
    *text = NULL;
    *text_bytes = 0;
    if (flags & ~(uint32_t)TARE_DECODE_KEEP_CONTROL)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_tokenizer_decode: unknown flags 0x%X", flags);
    uint64_t most_bytes = 0;
    tare_status status = check_tokens(tokenizer, tokens, token_count, &most_bytes, error);
    if (status)
        return status;

    struct text_buffer made = {.allocator = tokenizer_allocator(tokenizer)};
    join(tokenizer, tokens, token_count, flags, most_bytes, &made);
    if (made.start)
        replace_malformed(&made);
    if (!made.start)
        return fail_memory(error, "decoding tokens");
    *text = made.start;
    *text_bytes = made.bytes;
    return TARE_OK;
}

void tare_tokenizer_free_text(const tare_tokenizer *tokenizer, char *text) {
    (void)tokenizer;
    memory_free(text);
}
