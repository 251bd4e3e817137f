/* Of a long text only as much is read as it takes to know that it is too long, so that neither
 * refusing nor truncating it costs more than a text that fits, and the plan can cover it. */
#include "models/embed/tokens.h"

#include "models/tokenizer/characters.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

#include <inttypes.h>

enum {
    /* A cut changes the tokens just before it, which in WordPiece may be a hundred. */
    MARGIN_TOKENS = 256,
    /* Few texts have more bytes for each token, and those are read again, up to the limit. */
    USUAL_BYTES_PER_TOKEN = 8,
    MAX_BYTES_PER_TOKEN = 32,
    SPARE_BYTES = 32 << 10,
    /* Most of it is for merging a text that is all one word. */
    WORK_BYTES_PER_BYTE = 48
};

static uint64_t max_text_bytes(uint32_t context_tokens) {
    return (uint64_t)MAX_BYTES_PER_TOKEN * context_tokens + SPARE_BYTES;
}

uint64_t embedding_tokenize_bytes(uint32_t context_tokens) {
    return WORK_BYTES_PER_BYTE * max_text_bytes(context_tokens);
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
    uint64_t enough = (uint64_t)model->info.context_tokens + MARGIN_TOKENS;
    struct text part = beginning(text, USUAL_BYTES_PER_TOKEN * enough);
    tare_status status = encode(model, flags, part, encoded, error);
    if (!status && part.bytes < text.bytes && encoded->count <= enough) {
        tare_tokenizer_free_tokens(model->tokenizer, encoded->tokens);
        part = beginning(text, max_text_bytes(model->info.context_tokens));
        status = encode(model, flags, part, encoded, error);
    }
    *is_whole = part.bytes == text.bytes;
    return status;
}

static tare_status refuse(uint64_t count, bool is_whole, uint32_t limit, tare_error *error) {
    if (count <= limit)
        return fail(error, TARE_ERROR_CONTEXT,
                    "the text is longer than the limit of %s for a context of %u tokens",
                    size_text(max_text_bytes(limit)).text, limit);
    return fail(error, TARE_ERROR_CONTEXT,
                "the text has %s%" PRIu64 " tokens, but the context holds %u",
                is_whole ? "" : "over ", is_whole ? count : limit, limit);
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
    *is_truncated = encoded.count > limit || !is_whole;
    if (*is_truncated && !(flags & TARE_EMBED_TRUNCATE)) {
        status = refuse(encoded.count, is_whole, limit, error);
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
