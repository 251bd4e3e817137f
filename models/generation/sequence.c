#include "models/generation/sequence.h"

#include "models/generation/batch.h"
#include "models/generation/slots.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

tare_context *tare_sequence_context(const tare_sequence *sequence) {
    return sequence ? sequence->context : NULL;
}

tare_model *tare_sequence_model(const tare_sequence *sequence) {
    return sequence ? sequence->model : NULL;
}

uint32_t tare_sequence_length(const tare_sequence *sequence) {
    return sequence ? sequence->length : 0;
}

const tare_token *tare_sequence_tokens(const tare_sequence *sequence) {
    return sequence ? sequence->tokens : NULL;
}

void tare_sequence_set_progress(tare_sequence *sequence, tare_progress_function function,
                                void *function_context) {
    if (!sequence)
        return;
    sequence->progress = function;
    sequence->progress_context = function_context;
}

/* ---- Changing the tokens ---- */

static uint32_t free_tokens(const tare_context *context) {
    uint32_t count = context->model->info.context_tokens;
    for (const tare_sequence *next = NULL; (next = context_next(context, next));)
        count -= next->length;
    return count;
}

uint32_t sequence_capacity(const tare_sequence *sequence) {
    return min_u64(sequence->model->info.sequence_tokens,
                   sequence->length + free_tokens(sequence->context));
}

uint32_t tare_sequence_room(const tare_sequence *sequence) {
    return sequence ? sequence_capacity(sequence) - sequence->length : 0;
}

tare_status sequence_check_tokens(const tare_sequence *sequence, const tare_token *tokens,
                                  uint64_t token_count, uint32_t kept, tare_error *error) {
    const tare_model_info *info = &sequence->model->info;
    if (!tokens && token_count)
        return fail(error, TARE_ERROR_ARGUMENT, "the tokens are null");
    uint32_t capacity = sequence_capacity(sequence);
    if (token_count > capacity - kept) {
        const char *limit = capacity == info->context_tokens ? "the context holds"
                            : capacity == info->sequence_tokens
                                ? "a sequence holds"
                                : "the other sequences leave room for";
        if (!kept)
            return fail(error, TARE_ERROR_CONTEXT, "the text has %" PRIu64 " tokens, but %s %u",
                        token_count, limit, capacity);
        return fail(error, TARE_ERROR_CONTEXT,
                    "%" PRIu64 " tokens after the %u that are there make %" PRIu64 ", but %s %u",
                    token_count, kept, saturating_add(token_count, kept), limit, capacity);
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
    sequence->logit_rows = sequence->drafted = 0;
}

void sequence_remove(tare_sequence *sequence, uint32_t first, uint32_t count) {
    if (!count)
        return;
    const tare_token *rest = sequence->tokens + first + count;
    uint32_t rest_count = sequence->length - first - count;
    sequence->length = first;
    sequence->computed = min_u64(sequence->computed, first);
    sequence->logit_rows = sequence->drafted = 0;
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

static tare_status fill_copy(tare_sequence *copy, tare_sequence *from, tare_error *error) {
    tare_status status = sequence_check_tokens(copy, from->tokens, from->length, 0, error);
    if (status)
        return status;
    sequence_append(copy, from->tokens, from->length);
    copy->sampler = from->sampler;
    if ((status = slots_reserve(copy, error)) ||
        (status =
             slots_copy(copy->context, from->first_slot, copy->first_slot, from->computed, error)))
        return status;
    copy->computed = from->computed;
    if (from->logit_rows) {
        copy->logit_rows = 1;
        copy->last_logits = memcpy(copy->kept_logits, from->last_logits,
                                   copy->model->info.logit_count * sizeof(float));
    }
    return TARE_OK;
}

tare_status tare_sequence_copy(tare_sequence *sequence, tare_sequence **copy, tare_error *error) {
    tare_status status = tare_context_add_sequence(tare_sequence_context(sequence), copy, error);
    if (!status && (status = fill_copy(*copy, sequence, error))) {
        tare_sequence_release(*copy);
        *copy = NULL;
    }
    return status;
}

/* ---- Computing ---- */

static void enlist(uint32_t index, tare_sequence *sequence, const tare_token *tokens,
                   uint32_t token_count, uint32_t logit_rows) {
    sequence->context->members[index] =
        (struct member){sequence, logit_rows, .old_length = sequence->length};
    sequence->drafted = 0;
    sequence_append(sequence, tokens, token_count);
}

tare_status sequence_extend(tare_sequence *sequence, const tare_token *tokens, uint32_t token_count,
                            uint32_t logit_rows, tare_error *error) {
    enlist(0, sequence, tokens, token_count, logit_rows);
    return batch_compute(sequence->context, 1, error);
}

static tare_status check_evaluation(const tare_context *context, const tare_evaluation *all,
                                    uint32_t index, tare_error *error) {
    const tare_evaluation *item = &all[index];
    if (!item->sequence || item->sequence->context != context)
        return fail(error, TARE_ERROR_ARGUMENT, "sequence %u is null, or of another context",
                    index);
    for (uint32_t other = 0; other < index; other++)
        if (all[other].sequence == item->sequence)
            return fail(error, TARE_ERROR_ARGUMENT, "sequences %u and %u are the same", other,
                        index);
    if (item->logit_rows > item->token_count)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot keep %u rows of logits for %" PRIu64 " tokens", item->logit_rows,
                    item->token_count);
    return sequence_check_tokens(item->sequence, item->tokens, item->token_count,
                                 item->sequence->length, error);
}

tare_status tare_context_evaluate(tare_context *context, const tare_evaluation *evaluations,
                                  uint32_t count, tare_error *error) {
    if (!context || (!evaluations && count))
        return fail_null(error, __func__);
    if (count > context->model->info.sequence_count)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot evaluate %u sequences: the model was planned for %u in a context",
                    count, context->model->info.sequence_count);
    uint64_t token_count = 0, logit_rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        tare_status status = check_evaluation(context, evaluations, i, error);
        if (status)
            return status;
        token_count += evaluations[i].token_count;
        logit_rows += evaluations[i].logit_rows;
    }
    if (token_count > free_tokens(context))
        return fail(error, TARE_ERROR_CONTEXT,
                    "the sequences get %" PRIu64 " tokens in all, but the context has room for %u",
                    token_count, free_tokens(context));
    if (logit_rows > context->model->info.logit_rows)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot keep %" PRIu64 " rows of logits: the model was planned for %u",
                    logit_rows, context->model->info.logit_rows);
    for (uint32_t i = 0; i < count; i++) {
        const tare_evaluation *item = &evaluations[i];
        item->sequence->reply.state = REPLY_NONE;
        enlist(i, item->sequence, item->tokens, (uint32_t)item->token_count, item->logit_rows);
    }
    return count ? batch_compute(context, count, error) : TARE_OK;
}

tare_status tare_sequence_evaluate(tare_sequence *sequence, const tare_token *tokens,
                                   uint64_t token_count, uint32_t logit_rows, tare_error *error) {
    if (!sequence)
        return fail_null(error, __func__);
    tare_evaluation item = {sequence, tokens, token_count, logit_rows};
    return tare_context_evaluate(sequence->context, &item, 1, error);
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
    /* Progress is of the whole text, not of each piece. */
    tare_progress_function progress = sequence->progress;
    sequence->progress = NULL;
    for (uint64_t done = 0; !status && done < token_count;) {
        uint32_t count = min_u64(sequence->model->info.logit_rows, token_count - done);
        status = sequence_extend(sequence, tokens + done, count, count, error);
        for (uint32_t row = 0; !status && row < count && done + row + 1 < token_count; row++)
            status = sampler_log_probability(
                &sequence->sampler, tare_sequence_logits(sequence, row), tokens[done + row + 1],
                &log_probabilities[done + row], error);
        done += count;
        if (!status && progress && progress(sequence->progress_context, done, token_count) &&
            done < token_count)
            status = fail(error, TARE_ERROR_CANCELLED, "the progress function cancelled the work");
    }
    sequence->progress = progress;
    return status;
}

/* ---- Logits ---- */

const float *tare_sequence_logits(const tare_sequence *sequence, uint32_t row) {
    if (!sequence || row >= sequence->logit_rows)
        return NULL;
    uint32_t later_rows = sequence->logit_rows - 1 - row;
    if (later_rows && sequence->last_logits == sequence->kept_logits)
        return NULL;
    return (const float *)((const char *)sequence->last_logits -
                           later_rows * sequence->context->logits->strides[0]);
}

static tare_status find_row(const tare_sequence *sequence, uint32_t row, const float **logits,
                            tare_error *error) {
    if ((*logits = tare_sequence_logits(sequence, row)))
        return TARE_OK;
    if (row < sequence->logit_rows)
        return fail(error, TARE_ERROR_STATE,
                    "row %u of the logits is gone, since another sequence has computed", row);
    return fail(error, TARE_ERROR_BOUNDS,
                "there is no row %u: the sequence holds %u rows of logits", row,
                sequence->logit_rows);
}

tare_status tare_sequence_top(tare_sequence *sequence, uint32_t row, tare_choice *choices,
                              uint32_t count, tare_error *error) {
    if (!sequence || (!choices && count))
        return fail_null(error, __func__);
    if (count > sequence->model->info.logit_count)
        return fail(error, TARE_ERROR_BOUNDS, "cannot list %u tokens: the model has %u", count,
                    sequence->model->info.logit_count);
    const float *logits;
    tare_status status = find_row(sequence, row, &logits, error);
    return status ? status : sampler_top(&sequence->sampler, logits, choices, count, error);
}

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
    const float *logits;
    tare_status status = find_row(sequence, row, &logits, error);
    uint32_t seen = sequence->length - sequence->logit_rows + row + 1;
    return status ? status
                  : sampler_draw(&sequence->sampler, logits, sequence->tokens, seen, token, error);
}
