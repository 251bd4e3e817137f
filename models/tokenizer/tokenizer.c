/* The public handle. */
#include "models/tokenizer/parts.h"
#include "support/error.h"

tare_status token_list_add(struct token_list *list, tare_token token, tare_error *error) {
    if (token == TARE_NO_TOKEN)
        return TARE_OK;
    if (list->count == MAX_LISTED_TOKENS)
        return fail(error, TARE_ERROR_FORMAT, "lists more start or end tokens than the limit of %d",
                    MAX_LISTED_TOKENS);
    list->tokens[list->count++] = token;
    return TARE_OK;
}

tare_status tokenizer_add_end(tare_tokenizer *tokenizer, tare_token token, tare_error *error) {
    for (uint32_t i = 0; i < tokenizer->ends.count; i++)
        if (tokenizer->ends.tokens[i] == token)
            return TARE_OK;
    return token_list_add(&tokenizer->ends, token, error);
}

bool tokenizer_is_present(const struct checkpoint *checkpoint) {
    return checkpoint_format(checkpoint) == CHECKPOINT_GGUF ? gguf_has_tokenizer(checkpoint)
                                                            : folder_has_tokenizer(checkpoint);
}

tare_status tokenizer_create(const struct checkpoint *checkpoint, tare_tokenizer **tokenizer,
                             tare_error *error) {
    *tokenizer = NULL;
    tare_runtime *runtime = checkpoint_runtime(checkpoint);
    tare_tokenizer *made = memory_allocate(tare_runtime_allocator(runtime), 1, sizeof *made);
    if (!made)
        return fail_memory(error, "reading a tokenizer");
    tare_runtime_retain(runtime);
    made->runtime = runtime;
    meter_start(&made->meter, tare_runtime_allocator(runtime), memory_bytes(made));
    made->steps.allocator = &made->meter.allocator;
    made->bpe.vocabulary.text.allocator = &made->meter.allocator;
    made->bpe.unknown = TARE_NO_TOKEN;
    made->info.start_token = TARE_NO_TOKEN;

    tare_status status = checkpoint_format(checkpoint) == CHECKPOINT_GGUF
                             ? tokenizer_read_gguf(made, checkpoint, error)
                             : tokenizer_read_folder(made, checkpoint, error);
    if (!status)
        status = bpe_finish(&made->bpe, error);
    if (status) {
        tare_tokenizer_release(made);
        return status;
    }
    made->info.struct_size = sizeof made->info;
    made->info.token_count = made->bpe.vocabulary.count;
    made->info.end_token_count = made->ends.count;
    made->info.end_tokens = made->ends.tokens;
    made->info.max_token_bytes = made->bpe.vocabulary.max_bytes;
    *tokenizer = made;
    return TARE_OK;
}

tare_status tare_tokenizer_open(tare_runtime *runtime, const char *path, tare_tokenizer **tokenizer,
                                tare_error *error) {
    if (tokenizer)
        *tokenizer = NULL;
    if (!path || !tokenizer)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_tokenizer_open: %s is null",
                    path ? "tokenizer" : "path");
    tare_runtime *own = NULL;
    struct checkpoint *checkpoint = NULL;
    tare_status status = runtime ? TARE_OK : tare_runtime_create(NULL, &own, error);
    if (!status)
        status = checkpoint_open(runtime ? runtime : own, path, CHECKPOINT_FOR_TOKENIZER,
                                 &checkpoint, error);
    if (!status)
        status = tokenizer_create(checkpoint, tokenizer, error);
    checkpoint_close(checkpoint);
    tare_runtime_release(own);
    return status;
}

void tare_tokenizer_retain(tare_tokenizer *tokenizer) {
    if (tokenizer)
        references_add(&tokenizer->references);
}

void tare_tokenizer_release(tare_tokenizer *tokenizer) {
    if (!tokenizer || !references_drop(&tokenizer->references))
        return;
    tare_runtime *runtime = tokenizer->runtime;
    added_free(&tokenizer->added);
    added_free(&tokenizer->added_normalized);
    steps_free(&tokenizer->steps);
    bpe_free(&tokenizer->bpe);
    memory_free(tokenizer->unigram.scores);
    memory_free(tokenizer->chat.text);
    memory_free(tokenizer);
    tare_runtime_release(runtime);
}

const tare_tokenizer_info *tare_tokenizer_describe(const tare_tokenizer *tokenizer) {
    return tokenizer ? &tokenizer->info : NULL;
}

const char *tare_tokenizer_bytes(const tare_tokenizer *tokenizer, tare_token token,
                                 uint32_t *byte_count) {
    struct text text = {0};
    if (tokenizer && tokenizer_token(tokenizer, token) != TARE_NO_TOKEN)
        text = vocabulary_text(&tokenizer->bpe.vocabulary, token);
    if (byte_count)
        *byte_count = (uint32_t)text.bytes;
    return text.start;
}

uint32_t tare_tokenizer_is_control(const tare_tokenizer *tokenizer, tare_token token) {
    return tokenizer && tokenizer_token(tokenizer, token) != TARE_NO_TOKEN &&
           tokenizer->bpe.vocabulary.pieces[token].kind == PIECE_CONTROL;
}

const tare_allocator *tokenizer_allocator(const tare_tokenizer *tokenizer) {
    return tare_runtime_allocator(tokenizer->runtime);
}

uint64_t tokenizer_held_bytes(const tare_tokenizer *tokenizer) {
    return tokenizer->meter.held_bytes;
}

uint64_t tokenizer_peak_bytes(const tare_tokenizer *tokenizer) {
    return tokenizer->meter.peak_bytes;
}

bool tokenizer_drops_leading_space(const tare_tokenizer *tokenizer) {
    return steps_add_leading_space(&tokenizer->steps) ||
           vocabulary_has_words(&tokenizer->bpe.vocabulary);
}

bool tokenizer_has_whole(const tare_tokenizer *tokenizer, struct text text) {
    tare_token token = vocabulary_find(&tokenizer->bpe.vocabulary, text);
    return token != TARE_NO_TOKEN && tokenizer->bpe.vocabulary.pieces[token].kind != PIECE_NORMAL;
}

tare_token tokenizer_unknown_token(const tare_tokenizer *tokenizer) {
    return tokenizer->bpe.unknown;
}

uint32_t tokenizer_closing_count(const tare_tokenizer *tokenizer) {
    return tokenizer->after.count;
}
