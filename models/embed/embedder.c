/* The public handle, and the kind of model that it is opened from. */
#include "models/embed/batch.h"
#include "models/embed/tokens.h"

#include <inttypes.h>

struct tare_embedder {
    struct references references;
    tare_model *model;
    tare_session *session;
    uint32_t flags;
    tare_embedder_info info;
    uint32_t *token_counts; /* for a batch */
    tare_token *tokens;     /* of one text */
};

/* ---- The kind ---- */

static tare_status read_settings(tare_model *model, tare_error *error) {
    const tare_model_options *options = &model->options;
    if (options->batch_tokens && options->context_tokens != TARE_CONTEXT_MAX &&
        options->batch_tokens < options->context_tokens)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a text is embedded in one batch, so a batch of %u tokens cannot serve a "
                    "context of %u",
                    options->batch_tokens, options->context_tokens);
    struct embedding_recipe *recipe = region_allocate(&model->region, 1, sizeof *recipe);
    if (!recipe)
        return fail_memory(error, "opening a model");
    model->own = recipe;
    model->takes_whole_texts = true;
    model->options.cache_type = TARE_TYPE_F32; /* keys and values stay as they are computed */
    tare_status status = architecture_read(&model->architecture, model->checkpoint, error);
    if (!status)
        status = embedding_recipe_read(model, recipe, error);
    model->usual_context_tokens = recipe->max_tokens;
    return status;
}

static tare_status build(const tare_model *model, struct candidate *candidate, tare_graph **graph,
                         tare_error *error) {
    return network_build(&model->architecture, model->checkpoint, &candidate->sizes, NETWORK_HIDDEN,
                         graph, &candidate->ports, error);
}

static uint64_t embedder_bytes(const struct network_sizes *sizes) {
    return sizeof(tare_embedder) + sizes->batch_tokens * sizeof(uint32_t) +
           sizes->context_tokens * sizeof(tare_token);
}

static uint64_t session_bytes(const tare_model *model, const struct candidate *candidate) {
    (void)model;
    return embedder_bytes(&candidate->sizes) +
           embedding_tokenize_bytes(candidate->sizes.context_tokens);
}

const struct model_kind embedding_kind = {
    .read = read_settings,
    .build = build,
    .session_bytes = session_bytes,
};

/* ---- The handle ---- */

static tare_status read_options(tare_embedder_options *options, const tare_embedder_options *given,
                                tare_error *error) {
    tare_status status =
        options_read(options, sizeof *options, given, "tare_embedder_options", error);
    if (status)
        return status;
    if (options->flags & ~(uint32_t)(TARE_EMBED_TRUNCATE | TARE_EMBED_PARSE_CONTROL))
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown embedder flags %#x", options->flags);
    if (options->pooling < 0 || options->pooling > TARE_POOLING_LAST)
        return fail(error, TARE_ERROR_ARGUMENT, "unknown pooling %d", options->pooling);
    if (options->scaling < 0 || options->scaling > TARE_SCALING_NONE)
        return fail(error, TARE_ERROR_ARGUMENT, "unknown scaling %d", options->scaling);
    return TARE_OK;
}

tare_status tare_embedder_open(tare_model *model, const tare_embedder_options *options,
                               tare_embedder **embedder, tare_error *error) {
    if (embedder)
        *embedder = NULL;
    if (!model || !embedder)
        return fail_null(error, __func__);
    tare_embedder_options chosen;
    tare_session *session = NULL;
    tare_status status = read_options(&chosen, options, error);
    if (!status)
        status = model_open_session(model, TARE_TASK_EMBED, &session, error);
    if (status)
        return status;
    tare_embedder *made = memory_allocate(tare_runtime_allocator(model->runtime),
                                          embedder_bytes(&model->chosen.sizes), 1);
    if (!made) {
        tare_session_release(session);
        return fail_memory(error, "opening an embedder");
    }
    const struct embedding_recipe *recipe = model->own;
    tare_model_retain(model);
    made->model = model;
    made->session = session;
    made->flags = chosen.flags;
    made->info = (tare_embedder_info){
        .struct_size = sizeof made->info,
        .width = model->info.width,
        .max_tokens = model->info.context_tokens,
        .pooling = chosen.pooling ? chosen.pooling : recipe->pooling,
        .scaling = chosen.scaling ? chosen.scaling : recipe->scaling,
    };
    made->token_counts = (uint32_t *)(made + 1);
    made->tokens = (tare_token *)(made->token_counts + model->info.batch_tokens);
    *embedder = made;
    return TARE_OK;
}

void tare_embedder_retain(tare_embedder *embedder) {
    if (embedder)
        references_add(&embedder->references);
}

void tare_embedder_release(tare_embedder *embedder) {
    if (!embedder || !references_drop(&embedder->references))
        return;
    tare_model *model = embedder->model;
    tare_session_release(embedder->session);
    memory_free(embedder);
    tare_model_release(model);
}

const tare_embedder_info *tare_embedder_describe(const tare_embedder *embedder) {
    return embedder ? &embedder->info : NULL;
}

void tare_embedder_cancel(tare_embedder *embedder) {
    if (embedder)
        tare_session_cancel(embedder->session);
}

/* ---- Embedding ---- */

static struct text_batch start_batch(const tare_embedder *embedder, bool pools, float *vectors) {
    return (struct text_batch){
        .model = embedder->model,
        .inputs = {.ports = &embedder->model->chosen.ports, .session = embedder->session},
        .pooling = pools ? embedder->info.pooling : 0,
        .scaling = embedder->info.scaling,
        .next = vectors,
        .token_counts = embedder->token_counts,
    };
}

static tare_status check_tokens(const tare_embedder *embedder, const tare_token *tokens,
                                uint32_t count, tare_error *error) {
    if (count > embedder->info.max_tokens)
        return fail(error, TARE_ERROR_CONTEXT, "the text has %u tokens, but the context holds %u",
                    count, embedder->info.max_tokens);
    if (count && !tokens)
        return fail(error, TARE_ERROR_ARGUMENT, "the tokens are null");
    uint32_t known = embedder->model->info.logit_count;
    for (uint32_t i = 0; i < count; i++)
        if ((uint32_t)tokens[i] >= known)
            return fail(error, TARE_ERROR_BOUNDS, "token %d is not among the model's %u", tokens[i],
                        known);
    return TARE_OK;
}

static tare_status name_text(tare_status status, uint64_t index, tare_error *error) {
    error_prefix(error, "text %" PRIu64, index);
    return status;
}

tare_status tare_embedder_tokenize(const tare_embedder *embedder, const char *text,
                                   uint64_t text_bytes, tare_token *tokens, uint32_t *token_count,
                                   uint32_t *is_truncated, tare_error *error) {
    if (!embedder || !tokens || !token_count)
        return fail_null(error, __func__);
    bool was_cut = false;
    *token_count = 0;
    tare_status status = embedding_tokenize(embedder->model, embedder->flags, text, text_bytes,
                                            tokens, token_count, &was_cut, error);
    if (is_truncated)
        *is_truncated = was_cut;
    return status ? status : check_tokens(embedder, tokens, *token_count, error);
}

tare_status tare_embedder_embed(tare_embedder *embedder, const char *const *texts,
                                const uint64_t *text_bytes, uint64_t text_count, float *vectors,
                                tare_error *error) {
    if (!embedder || (text_count && (!texts || !vectors)))
        return fail_null(error, __func__);
    struct text_batch batch = start_batch(embedder, true, vectors);
    for (uint64_t i = 0; i < text_count; i++) {
        uint32_t count;
        tare_status status = tare_embedder_tokenize(embedder, texts[i],
                                                    text_bytes ? text_bytes[i] : TARE_WHOLE_STRING,
                                                    embedder->tokens, &count, NULL, error);
        if (status)
            return name_text(status, i, error);
        if ((status = text_batch_add(&batch, embedder->tokens, count, error)))
            return status;
    }
    return text_batch_flush(&batch, error);
}

static tare_status compute(tare_embedder *embedder, const tare_token *tokens,
                           const uint32_t *token_counts, uint64_t text_count, bool pools,
                           float *vectors, tare_error *error) {
    if (!embedder || (text_count && (!token_counts || !vectors)))
        return fail_null(error, pools ? "tare_embedder_embed_tokens" : "tare_embedder_states");
    tare_status status = TARE_OK;
    for (uint64_t i = 0, done = 0; i < text_count; done += token_counts[i++])
        if ((status =
                 check_tokens(embedder, done ? tokens + done : tokens, token_counts[i], error)))
            return name_text(status, i, error);
    struct text_batch batch = start_batch(embedder, pools, vectors);
    for (uint64_t i = 0, done = 0; !status && i < text_count; done += token_counts[i++])
        status = text_batch_add(&batch, done ? tokens + done : tokens, token_counts[i], error);
    return status ? status : text_batch_flush(&batch, error);
}

tare_status tare_embedder_embed_tokens(tare_embedder *embedder, const tare_token *tokens,
                                       const uint32_t *token_counts, uint64_t text_count,
                                       float *vectors, tare_error *error) {
    return compute(embedder, tokens, token_counts, text_count, true, vectors, error);
}

tare_status tare_embedder_states(tare_embedder *embedder, const tare_token *tokens,
                                 const uint32_t *token_counts, uint64_t text_count, float *states,
                                 tare_error *error) {
    return compute(embedder, tokens, token_counts, text_count, false, states, error);
}
