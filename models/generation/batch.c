#include "models/generation/batch.h"

#include "models/generation/slots.h"
#include "support/numbers.h"

#include <string.h>

struct batch {
    tare_context *context;
    struct member *members, *end;
};

static uint32_t tokens_left(const struct member *member) {
    const tare_sequence *sequence = member->sequence;
    return sequence->length + sequence->drafted - sequence->computed;
}

static uint32_t rows_of(const struct member *member) {
    return member->logit_rows + member->sequence->drafted;
}

/* The next run writes over the session's logits, those of drafts included. */
static void set_others_aside(tare_context *context) {
    for (tare_sequence *other = NULL; (other = context_next(context, other));) {
        if (!other->logit_rows || other->last_logits == other->kept_logits)
            continue;
        other->drafted = 0;
        other->last_logits = memcpy(other->kept_logits, other->last_logits,
                                    context->model->info.logit_count * sizeof(float));
    }
}

static tare_status take_cancellation(struct batch batch, tare_error *error) {
    bool is_cancelled = false;
    for (const struct member *member = batch.members; member < batch.end; member++)
        if (!member->is_rider)
            is_cancelled |= atomic_exchange(&member->sequence->is_cancelled, false);
    return is_cancelled ? fail(error, TARE_ERROR_CANCELLED, "the computation was cancelled")
                        : TARE_OK;
}

/* The session may still hold a cancellation that came just too late for another run. */
static tare_status run(struct batch batch, const struct network_batch *inputs, tare_error *error) {
    tare_status status = TARE_ERROR_CANCELLED;
    while (status == TARE_ERROR_CANCELLED) {
        if (take_cancellation(batch, error))
            return TARE_ERROR_CANCELLED;
        tare_error cause;
        status = network_run(inputs, &cause);
        if (status && status != TARE_ERROR_CANCELLED)
            error_set(error, status, "%s", cause.message);
    }
    return status;
}

/* Of a member's tokens, those that go in a batch with `*room` left. The rows that give logits all
 * belong in the last batch, since each batch writes over those of the one before. */
static uint32_t share_of(const struct member *member, bool is_last, uint32_t *room) {
    uint32_t count = min_u64(*room, tokens_left(member) - (is_last ? 0 : rows_of(member)));
    *room -= count;
    return count;
}

static tare_status compute_once(struct batch batch, bool is_last, tare_error *error) {
    const tare_model *model = batch.context->model;
    struct network_batch inputs = {&model->chosen.ports, batch.context->session, 0, 0};
    uint32_t room = model->info.batch_tokens;
    for (const struct member *member = batch.members; member < batch.end; member++) {
        const tare_sequence *sequence = member->sequence;
        uint32_t count = share_of(member, is_last, &room);
        network_add(&inputs, (struct network_tokens){
                                 sequence->tokens, sequence->first_slot, sequence->computed, count,
                                 .output_count = is_last ? rows_of(member) : 0});
    }
    tare_status status = run(batch, &inputs, error);
    room = model->info.batch_tokens;
    for (const struct member *member = batch.members; !status && member < batch.end; member++)
        member->sequence->computed += share_of(member, is_last, &room);
    return status;
}

/* True if a caller wants to stop. */
static bool report_progress(struct batch batch) {
    bool stops = false;
    for (const struct member *member = batch.members; member < batch.end; member++) {
        const tare_sequence *sequence = member->sequence;
        uint32_t total = sequence->length - member->first;
        if (sequence->progress && total > 1)
            stops |=
                sequence->progress(sequence->progress_context,
                                   min_u64(sequence->computed - member->first, total), total) != 0;
    }
    return stops;
}

static tare_status compute_all(struct batch batch, tare_error *error) {
    uint32_t batch_tokens = batch.context->model->info.batch_tokens;
    for (;;) {
        uint64_t left = 0;
        for (const struct member *member = batch.members; member < batch.end; member++)
            left += tokens_left(member);
        if (!left)
            return take_cancellation(batch, error);
        tare_status status = compute_once(batch, left <= batch_tokens, error);
        if (status)
            return status;
        bool stops = report_progress(batch);
        if (left <= batch_tokens)
            return TARE_OK;
        if (stops)
            return fail(error, TARE_ERROR_CANCELLED, "the progress function cancelled the work");
    }
}

static void conclude(struct batch batch, bool has_failed) {
    const tare_view *logits = batch.context->logits;
    uint32_t row = 0;
    for (const struct member *member = batch.members; member < batch.end; member++) {
        tare_sequence *sequence = member->sequence;
        sequence->is_computing = false;
        sequence->is_in_batch = false;
        sequence->computed = min_u64(sequence->computed, sequence->length);
        if (has_failed) {
            sequence->length = max_u64(member->old_length, sequence->computed);
            sequence->drafted = 0;
        } else if (member->logit_rows) {
            sequence->logit_rows = member->logit_rows;
            sequence->last_logits =
                (const float *)((const char *)logits->data +
                                (row + member->logit_rows - 1) * logits->strides[0]);
            row += rows_of(member);
        }
    }
}

tare_status batch_compute(tare_context *context, uint32_t count, tare_error *error) {
    struct batch batch = {context, context->members, context->members + count};
    for (struct member *member = batch.members; member < batch.end; member++) {
        tare_sequence *sequence = member->sequence;
        sequence->computed = min_u64(sequence->computed, sequence->length - member->logit_rows);
        sequence->logit_rows = 0;
        sequence->is_computing = !member->is_rider;
        sequence->is_in_batch = true;
        member->first = sequence->computed;
    }
    set_others_aside(context);
    tare_status status = TARE_OK;
    for (const struct member *member = batch.members; !status && member < batch.end; member++)
        status = slots_reserve(member->sequence, error);
    if (!status)
        status = compute_all(batch, error);
    conclude(batch, status != TARE_OK);
    return status;
}

void tare_sequence_cancel(tare_sequence *sequence) {
    if (!sequence)
        return;
    sequence->is_cancelled = true;
    if (sequence->is_computing)
        tare_session_cancel(sequence->context->session);
}
