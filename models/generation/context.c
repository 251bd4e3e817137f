#include "models/generation/context.h"

#include "models/chat/chat.h"
#include "support/numbers.h"

enum { ALIGNMENT = 16, ALLOCATION_HEADER_BYTES = 16, SCRATCH_ROWS_BYTES = 64 << 10 };

/* Offsets in a context's allocation. The last three are followed by those of the other sequences.
 */
struct layout {
    uint64_t sequences, members, moves, scores, rows;
    uint64_t tokens, text, kept_logits;
    uint64_t sequence_bytes;
    uint64_t end;
    uint32_t row_count;
    uint64_t row_bytes;
};

static uint64_t take(uint64_t *end, uint64_t bytes) {
    uint64_t offset = *end;
    *end = round_up(offset + bytes, ALIGNMENT);
    return offset;
}

static struct layout lay_out(const tare_model *model, const struct candidate *candidate) {
    const struct architecture *a = &model->architecture;
    const tare_type_info *type = tare_type_describe(candidate->sizes.cache_type);
    uint32_t count = model->options.sequence_count, logit_count = candidate->ports.logit_count;
    struct layout at = {.row_bytes = (uint64_t)a->kv_head_count * a->head_width /
                                     type->block_values * type->block_bytes};
    at.row_count =
        min_u64(divide_up(SCRATCH_ROWS_BYTES, at.row_bytes), candidate->sizes.context_tokens);
    take(&at.end, sizeof(tare_context));
    at.sequences = take(&at.end, count * sizeof(tare_sequence));
    at.members = take(&at.end, count * sizeof(struct member));
    at.moves = take(&at.end, count * sizeof(struct move));
    at.scores = take(&at.end, scores_bytes(logit_count));
    at.rows = take(&at.end, at.row_count * at.row_bytes);
    at.tokens = take(&at.end, model_sequence_tokens(model, candidate->sizes.context_tokens) *
                                  sizeof(tare_token));
    at.text = take(&at.end, text_stream_bytes(model->vocabulary.max_token_bytes));
    at.kept_logits = take(&at.end, count > 1 ? logit_count * sizeof(float) : 0);
    at.sequence_bytes = at.end - at.tokens;
    at.end += (count - 1) * at.sequence_bytes;
    return at;
}

static tare_status read_settings(tare_model *model, tare_error *error) {
    return architecture_read(&model->architecture, model->checkpoint, error);
}

static tare_status build(const tare_model *model, struct candidate *candidate, tare_graph **graph,
                         tare_error *error) {
    return network_build(&model->architecture, model->checkpoint, &candidate->sizes, NETWORK_LOGITS,
                         graph, &candidate->ports, error);
}

static uint64_t session_bytes(const tare_model *model, const struct candidate *candidate) {
    uint64_t chats = model->options.flags & TARE_MODEL_CHAT ? model->options.sequence_count : 0;
    return lay_out(model, candidate).end + ALLOCATION_HEADER_BYTES +
           chats * chat_bytes(candidate->sizes.context_tokens, model->vocabulary.max_token_bytes);
}

const struct model_kind generating_kind = {read_settings, build, session_bytes};

static tare_context *allocate(tare_model *model, tare_session *session) {
    struct layout at = lay_out(model, &model->chosen);
    char *bytes = memory_allocate(tare_runtime_allocator(model->runtime), at.end, 1);
    if (!bytes)
        return NULL;
    tare_model_retain(model);
    tare_context *context = (tare_context *)bytes;
    *context = (tare_context){.model = model,
                              .session = session,
                              .logits = tare_session_view(session, model->chosen.ports.result),
                              .sequences = (tare_sequence *)(bytes + at.sequences),
                              .members = (struct member *)(bytes + at.members),
                              .moves = (struct move *)(bytes + at.moves),
                              .rows = bytes + at.rows,
                              .row_count = at.row_count,
                              .row_bytes = at.row_bytes};
    for (uint32_t i = 0; i < model->info.sequence_count; i++) {
        char *own = bytes + i * at.sequence_bytes;
        tare_sequence *sequence = &context->sequences[i];
        sequence->context = context;
        sequence->model = model;
        sequence->tokens = (tare_token *)(own + at.tokens);
        sequence->kept_logits = (float *)(own + at.kept_logits);
        sequence->stream.text = own + at.text;
        sequence->sampler.scores =
            (struct scores){(float *)(bytes + at.scores), model->info.logit_count};
    }
    return context;
}

tare_status tare_context_open(tare_model *model, tare_context **context, tare_error *error) {
    if (context)
        *context = NULL;
    if (!model || !context)
        return fail_null(error, __func__);
    /* The session comes first, as it is what the plan's count limits. */
    tare_session *session = NULL;
    tare_status status = model_open_session(model, TARE_TASK_GENERATE, &session, error);
    if (status)
        return status;
    if ((*context = allocate(model, session)))
        return TARE_OK;
    tare_session_release(session);
    return fail_memory(error, "opening a context");
}

void tare_context_retain(tare_context *context) {
    if (context)
        references_add(&context->references);
}

void tare_context_release(tare_context *context) {
    if (!context || !references_drop(&context->references))
        return;
    tare_model *model = context->model;
    tare_session *session = context->session;
    memory_free(context);
    tare_session_release(session);
    tare_model_release(model);
}

tare_status tare_context_trace(tare_context *context, tare_trace_function function,
                               void *function_context, tare_error *error) {
    if (!context)
        return fail_null(error, __func__);
    if (!(context->model->options.flags & TARE_MODEL_TRACED))
        return fail(error, TARE_ERROR_ARGUMENT, "the model was not opened with TARE_MODEL_TRACED");
    return tare_session_trace(context->session, function, function_context, error);
}

tare_sequence *context_next(const tare_context *context, const tare_sequence *previous) {
    uint32_t count = context->model->info.sequence_count;
    for (uint32_t i = previous ? previous - context->sequences + 1 : 0; i < count; i++)
        if (context->sequences[i].is_open || context->sequences[i].is_in_batch)
            return &context->sequences[i];
    return NULL;
}

tare_status tare_context_add_sequence(tare_context *context, tare_sequence **sequence,
                                      tare_error *error) {
    if (sequence)
        *sequence = NULL;
    if (!context || !sequence)
        return fail_null(error, __func__);
    uint32_t count = context->model->info.sequence_count;
    tare_sequence *made = context->sequences;
    while (made < context->sequences + count && made->is_open)
        made++;
    if (made == context->sequences + count)
        return fail(error, TARE_ERROR_BUDGET,
                    "cannot add another sequence: the model was planned for %u in a context",
                    count);
    made->references = (struct references){0};
    made->is_cancelled = false;
    made->progress = NULL;
    made->reply.state = REPLY_NONE;
    made->sampler = (struct sampler){.scores = made->sampler.scores};
    sequence_remove(made, 0, made->length);
    made->is_open = true;
    tare_context_retain(context);
    *sequence = made;
    return TARE_OK;
}

tare_status tare_sequence_open(tare_model *model, tare_sequence **sequence, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    *sequence = NULL;
    tare_context *context;
    tare_status status = tare_context_open(model, &context, error);
    if (!status)
        status = tare_context_add_sequence(context, sequence, error);
    tare_context_release(context);
    return status;
}

void tare_sequence_retain(tare_sequence *sequence) {
    if (sequence)
        references_add(&sequence->references);
}

/* This may happen while another thread computes in the context, so it only marks the sequence. */
void tare_sequence_release(tare_sequence *sequence) {
    if (!sequence || !references_drop(&sequence->references))
        return;
    tare_context *context = sequence->context;
    sequence->is_open = false;
    tare_context_release(context);
}
