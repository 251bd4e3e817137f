/* Of a long text only as much is read as it takes to know that it is too long, so that neither
 * refusing nor truncating it costs more than a text that fits. */
#include "models/embed/tokens.h"

#include "models/tokenizer/characters.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

#include <inttypes.h>

enum {
    /* A cut changes the tokens just before it, which in WordPiece may be a hundred. */
    MARGIN_TOKENS = 256,
    /* Few texts have more bytes for each token, and those are read again, twice as far. */
    BYTES_PER_TOKEN = 8,
    /* Most of it is for merging a text that is all one word. */
    WORK_BYTES_PER_BYTE = 48
};

static uint64_t first_look_bytes(uint32_t context_tokens) {
    return BYTES_PER_TOKEN * ((uint64_t)context_tokens + MARGIN_TOKENS);
}

uint64_t embedding_tokenize_bytes(uint32_t context_tokens) {
    return WORK_BYTES_PER_BYTE * first_look_bytes(context_tokens);
}

struct encoded {
    tare_token *tokens;
    uint64_t count;
};

static tare_status encode(const tare_model *model, uint32_t flags, struct text text,
                          struct encoded *encoded, tare_error *error) {
    const struct embedding_recipe *recipe = model->own;
    struct text_buffer buffer = {.allocator = tare_runtime_allocator(model->runtime)};
    bool ok = true;
    /* A text that is not UTF-8 is for the tokenizer to refuse. */
    if ((recipe->lowers || *recipe->prompt) && text_valid_bytes(text) == text.bytes) {
        uint32_t maps = recipe->lowers ? MAP_LOWER : 0;
        ok = text_append_mapped(&buffer, text_of(recipe->prompt), maps) &&
             text_append_mapped(&buffer, text, maps);
        text = (struct text){buffer.start, buffer.bytes};
    }
    flags = TARE_ENCODE_ADD_SPECIAL |
            (flags & TARE_EMBED_PARSE_CONTROL ? TARE_ENCODE_PARSE_CONTROL : 0);
    tare_status status = ok ? tare_tokenizer_encode(model->tokenizer, text.start, text.bytes, flags,
                                                    &encoded->tokens, &encoded->count, error)
                            : fail_memory(error, "encoding text");
    memory_free(buffer.start);
    return status;
}

/* At most `bytes` of it, which are more than 3, in whole characters. */
static struct text beginning(struct text text, uint64_t bytes) {
    if (bytes >= text.bytes)
        return text;
    for (int i = 0; i < 3 && is_continuation(text.start[bytes]); i++)
        bytes--;
    return text_part(text, 0, bytes);
}

static tare_status encode_enough(const tare_model *model, uint32_t flags, struct text text,
                                 struct encoded *encoded, bool *is_whole, tare_error *error) {
    uint32_t limit = model->info.context_tokens;
    for (uint64_t bytes = first_look_bytes(limit);; bytes *= 2) {
        *is_whole = bytes >= text.bytes;
        tare_status status = encode(model, flags, beginning(text, bytes), encoded, error);
        if (status || *is_whole || encoded->count > (uint64_t)limit + MARGIN_TOKENS)
            return status;
        tare_tokenizer_free_tokens(model->tokenizer, encoded->tokens);
        encoded->tokens = NULL;
    }
}

tare_status embedding_tokenize(const tare_model *model, uint32_t flags, const char *text,
                               uint64_t text_bytes, tare_token *tokens, uint32_t *token_count,
                               bool *is_truncated, tare_error *error) {
    if (!text && text_bytes)
        return fail(error, TARE_ERROR_ARGUMENT, "the text is null");
    if (!model->tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s has no tokenizer, so it cannot read text",
                    checkpoint_path(model->checkpoint));
    struct text whole = {text ? text : "",
                         text_bytes == TARE_WHOLE_STRING ? strlen(text) : text_bytes};
    struct encoded encoded = {0};
    bool is_whole;
    tare_status status = encode_enough(model, flags, whole, &encoded, &is_whole, error);
    if (status)
        return status;

    uint32_t limit = model->info.context_tokens;
    *is_truncated = encoded.count > limit;
    if (*is_truncated && !(flags & TARE_EMBED_TRUNCATE)) {
        status = fail(error, TARE_ERROR_CONTEXT,
                      "the text has %s%" PRIu64 " tokens, but the context holds %u",
                      is_whole ? "" : "over ", is_whole ? encoded.count : limit, limit);
    } else {
        /* The special tokens that close a text stay. */
        uint32_t count = (uint32_t)min_u64(encoded.count, limit);
        uint32_t closing = (uint32_t)min_u64(tokenizer_closing_count(model->tokenizer), count);
        memcpy(tokens, encoded.tokens, (count - closing) * sizeof *tokens);
        memcpy(tokens + count - closing, encoded.tokens + encoded.count - closing,
               closing * sizeof *tokens);
        *token_count = count;
    }
    tare_tokenizer_free_tokens(model->tokenizer, encoded.tokens);
    return status;
}
