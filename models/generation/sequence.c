#include "models/generation/sequence.h"

#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

/* Offsets in a sequence's one allocation. */
struct layout {
    uint64_t scores;
    uint64_t tokens;
    uint64_t text;
    uint64_t end;
};

static struct layout lay_out(uint32_t context_tokens, uint32_t logit_count,
                             uint32_t max_token_bytes) {
    struct layout layout = {.scores = round_up(sizeof(tare_sequence), 16)};
    layout.tokens = layout.scores + scores_bytes(logit_count);
    layout.text = layout.tokens + context_tokens * sizeof(tare_token);
    layout.end = layout.text + text_stream_bytes(max_token_bytes);
    return layout;
}

static uint64_t session_bytes(const tare_model *model, const struct candidate *candidate) {
    enum { ALLOCATION_HEADER_BYTES = 16 };
    return lay_out(candidate->sizes.context_tokens, candidate->ports.logit_count,
                   model->vocabulary.max_token_bytes)
               .end +
           ALLOCATION_HEADER_BYTES;
}

static tare_status read_settings(tare_model *model, tare_error *error) {
    return architecture_read(&model->architecture, model->checkpoint, error);
}

static tare_status build(const tare_model *model, struct candidate *candidate, tare_graph **graph,
                         tare_error *error) {
    return network_build(&model->architecture, model->checkpoint, &candidate->sizes, NETWORK_LOGITS,
                         graph, &candidate->ports, error);
}

const struct model_kind generating_kind = {read_settings, build, session_bytes};

static tare_sequence *allocate(tare_model *model) {
    const tare_model_info *info = &model->info;
    struct layout layout =
        lay_out(info->context_tokens, info->logit_count, model->vocabulary.max_token_bytes);
    char *bytes = memory_allocate(tare_runtime_allocator(model->runtime), layout.end, 1);
    if (!bytes)
        return NULL;
    tare_sequence *sequence = (tare_sequence *)bytes;
    tare_model_retain(model);
    sequence->model = model;
    sequence->sampler.scores = (struct scores){(float *)(bytes + layout.scores), info->logit_count};
    sequence->tokens = (tare_token *)(bytes + layout.tokens);
    sequence->stream.text = bytes + layout.text;
    return sequence;
}

tare_status tare_sequence_open(tare_model *model, tare_sequence **sequence, tare_error *error) {
    if (sequence)
        *sequence = NULL;
    if (!model || !sequence)
        return fail_null(error, __func__);
    /* The session comes first, as it is what the plan's count of sequences limits. */
    tare_session *session = NULL;
    tare_status status = model_open_session(model, TARE_TASK_GENERATE, &session, error);
    if (status)
        return status;
    tare_sequence *made = allocate(model);
    if (!made) {
        tare_session_release(session);
        return fail_memory(error, "opening a sequence");
    }
    made->session = session;
    made->logits = tare_session_view(session, model->chosen.ports.result);
    *sequence = made;
    return TARE_OK;
}

void tare_sequence_retain(tare_sequence *sequence) {
    if (sequence)
        references_add(&sequence->references);
}

void tare_sequence_release(tare_sequence *sequence) {
    if (!sequence || !references_drop(&sequence->references))
        return;
    tare_model *model = sequence->model;
    tare_session *session = sequence->session;
    memory_free(sequence);
    tare_session_release(session);
    tare_model_release(model);
}

uint32_t tare_sequence_length(const tare_sequence *sequence) {
    return sequence ? sequence->length : 0;
}

const tare_token *tare_sequence_tokens(const tare_sequence *sequence) {
    return sequence ? sequence->tokens : NULL;
}

void tare_sequence_cancel(tare_sequence *sequence) {
    if (sequence)
        tare_session_cancel(sequence->session);
}

tare_status tare_sequence_trace(tare_sequence *sequence, tare_trace_function function,
                                void *context, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    if (!(sequence->model->options.flags & TARE_MODEL_TRACED))
        return fail(error, TARE_ERROR_ARGUMENT, "the model was not opened with TARE_MODEL_TRACED");
    return tare_session_trace(sequence->session, function, context, error);
}

/* ---- Changing the tokens ---- */

tare_status sequence_check_tokens(const tare_sequence *sequence, const tare_token *tokens,
                                  uint64_t token_count, uint32_t kept, tare_error *error) {
    const tare_model_info *info = &sequence->model->info;
    if (!tokens && token_count)
        return fail(error, TARE_ERROR_ARGUMENT, "the tokens are null");
    if (token_count > info->context_tokens - kept) {
        if (!kept)
            return fail(error, TARE_ERROR_CONTEXT,
                        "the text has %" PRIu64 " tokens, but the context holds %u", token_count,
                        info->context_tokens);
        return fail(error, TARE_ERROR_CONTEXT,
                    "%" PRIu64 " tokens after the %u that are there make %" PRIu64
                    ", but the context holds %u",
                    token_count, kept, saturating_add(token_count, kept), info->context_tokens);
    }
    for (uint64_t i = 0; i < token_count; i++)
        if ((uint32_t)tokens[i] >= info->logit_count)
            return fail(error, TARE_ERROR_BOUNDS,
                        "token %d at index %" PRIu64 " is not among the model's %u", tokens[i], i,
                        info->logit_count);
    return TARE_OK;
}

void sequence_append(tare_sequence *sequence, const tare_token *tokens, uint32_t token_count) {
    if (!token_count)
        return;
    /* After a rewind, the caller may hand back the sequence's own tokens. */
    memmove(sequence->tokens + sequence->length, tokens, token_count * sizeof *tokens);
    sequence->length += token_count;
    sequence->logit_rows = 0;
}

void sequence_remove(tare_sequence *sequence, uint32_t first, uint32_t count) {
    if (!count)
        return;
    const tare_token *rest = sequence->tokens + first + count;
    uint32_t rest_count = sequence->length - first - count;
    sequence->length = first;
    sequence->computed = min_u64(sequence->computed, first);
    sequence->logit_rows = 0;
    sequence_append(sequence, rest, rest_count);
}

tare_status tare_sequence_rewind(tare_sequence *sequence, uint32_t length, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    if (length > sequence->length)
        return fail(error, TARE_ERROR_BOUNDS, "cannot rewind to %u tokens: the sequence has %u",
                    length, sequence->length);
    sequence->reply.state = REPLY_NONE;
    sequence_remove(sequence, length, sequence->length - length);
    return TARE_OK;
}

/* ---- Computing ---- */

tare_status sequence_extend(tare_sequence *sequence, const tare_token *tokens, uint32_t token_count,
                            uint32_t logit_rows, tare_error *error) {
    const tare_model *model = sequence->model;
    uint32_t old_length = sequence->length;
    sequence_append(sequence, tokens, token_count);
    sequence->computed = min_u64(sequence->computed, sequence->length - logit_rows);
    sequence->logit_rows = 0;
    while (sequence->computed < sequence->length) {
        /* The rows that give logits all belong in the last batch. */
        uint32_t left = sequence->length - sequence->computed;
        bool is_last = left <= model->info.batch_tokens;
        uint32_t count = is_last ? left : min_u64(model->info.batch_tokens, left - logit_rows);
        tare_status status = network_run(&model->chosen.ports, sequence->session,
                                         sequence->tokens + sequence->computed, sequence->computed,
                                         count, is_last ? logit_rows : 0, error);
        if (status) {
            sequence->length = max_u64(old_length, sequence->computed);
            return status;
        }
        sequence->computed += count;
    }
    sequence->logit_rows = logit_rows;
    return TARE_OK;
}

tare_status tare_sequence_evaluate(tare_sequence *sequence, const tare_token *tokens,
                                   uint64_t token_count, uint32_t logit_rows, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    tare_status status =
        sequence_check_tokens(sequence, tokens, token_count, sequence->length, error);
    if (status)
        return status;
    uint32_t planned_rows = sequence->model->info.logit_rows;
    if (logit_rows > min_u64(token_count, planned_rows))
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot keep %u rows of logits: there are %" PRIu64
                    " tokens, and the model was planned for %u rows",
                    logit_rows, token_count, planned_rows);
    sequence->reply.state = REPLY_NONE;
    return sequence_extend(sequence, tokens, (uint32_t)token_count, logit_rows, error);
}

const float *tare_sequence_logits(const tare_sequence *sequence, uint32_t row) {
    if (!sequence || row >= sequence->logit_rows)
        return NULL;
    return (const float *)((const char *)sequence->logits->data +
                           row * sequence->logits->strides[0]);
}

tare_status tare_sequence_score(tare_sequence *sequence, const tare_token *tokens,
                                uint64_t token_count, float *log_probabilities, tare_error *error) {
    if (!sequence || (!log_probabilities && token_count > 1))
        return fail_null(error, __func__);
    tare_status status =
        sequence_check_tokens(sequence, tokens, token_count, sequence->length, error);
    if (status)
        return status;
    sequence->reply.state = REPLY_NONE;
    for (uint64_t done = 0; !status && done < token_count;) {
        uint32_t count = min_u64(sequence->model->info.logit_rows, token_count - done);
        status = sequence_extend(sequence, tokens + done, count, count, error);
        for (uint32_t row = 0; !status && row < count && done + row + 1 < token_count; row++)
            status = sampler_log_probability(
                &sequence->sampler, tare_sequence_logits(sequence, row), tokens[done + row + 1],
                &log_probabilities[done + row], error);
        done += count;
    }
    return status;
}

/* ---- Sampling ---- */

tare_status tare_sequence_set_sampling(tare_sequence *sequence,
                                       const tare_sampling_options *options, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    return sampler_configure(&sequence->sampler, options, error);
}

tare_status tare_sequence_sample(tare_sequence *sequence, uint32_t row, tare_token *token,
                                 tare_error *error) {
    if (!sequence || !token)
        return fail_null(error, __func__);
    if (row >= sequence->logit_rows)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot sample from row %u: the sequence holds %u rows of logits", row,
                    sequence->logit_rows);
    uint32_t seen = sequence->length - sequence->logit_rows + row + 1;
    return sampler_draw(&sequence->sampler, tare_sequence_logits(sequence, row), sequence->tokens,
                        seen, token, error);
}
