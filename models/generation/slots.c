#include "models/generation/slots.h"

#include "models/generation/context.h"
#include "support/numbers.h"

tare_status slots_copy(tare_context *context, uint32_t from, uint32_t to, uint32_t count,
                       tare_error *error) {
    tare_status status = TARE_OK;
    for (uint32_t i = 0; i < context_cache_count(context); i++) {
        tare_tensor cache = context_cache(context, i);
        for (uint32_t done = 0, step; !status && done < count; done += step) {
            step = min_u64(context->row_count, count - done);
            uint32_t skip = to < from ? done : count - done - step;
            status = tare_session_read_state(context->session, cache, from + skip, step,
                                             context->rows, error);
            if (!status)
                status = tare_session_write_state(context->session, cache, to + skip, step,
                                                  context->rows, error);
        }
    }
    return status;
}

static uint32_t slot_count(const tare_sequence *sequence) {
    return sequence->length + sequence->drafted;
}

/* Lists the runs in the order that they lie in, and returns their count. */
static uint32_t list_runs(tare_context *context, const tare_sequence *left_out) {
    struct move *runs = context->moves;
    uint32_t count = 0;
    for (tare_sequence *next = NULL; (next = context_next(context, next));) {
        if (next == left_out || !slot_count(next))
            continue;
        uint32_t at = count++;
        for (; at && runs[at - 1].first_slot > next->first_slot; at--)
            runs[at] = runs[at - 1];
        runs[at] = (struct move){next, slot_count(next), next->first_slot};
    }
    return count;
}

static bool has_room(const tare_sequence *sequence) {
    uint32_t first = sequence->first_slot, end = first + slot_count(sequence);
    for (const tare_sequence *other = NULL; (other = context_next(sequence->context, other));)
        if (other != sequence && slot_count(other) && other->first_slot < end &&
            first < other->first_slot + slot_count(other))
            return false;
    return end <= sequence->model->info.context_tokens;
}

/* A new run goes in the widest gap, and shares what it leaves of it with the run before. */
static void place_in_gap(tare_sequence *sequence) {
    const struct move *runs = sequence->context->moves;
    uint32_t count = list_runs(sequence->context, sequence), widest = 0, first = 0;
    for (uint32_t i = 0; i <= count; i++) {
        uint32_t end = i < count ? runs[i].first_slot : sequence->model->info.context_tokens;
        if (end >= first + max_u64(widest, slot_count(sequence))) {
            widest = end - first;
            sequence->first_slot = first + (i ? (widest - slot_count(sequence)) / 2 : 0);
        }
        if (i < count)
            first = max_u64(first, runs[i].first_slot + runs[i].slot_count);
    }
}

static tare_status apply(const struct move *move, tare_error *error) {
    tare_sequence *sequence = move->sequence;
    tare_status status = slots_copy(sequence->context, sequence->first_slot, move->first_slot,
                                    sequence->computed, error);
    sequence->first_slot = move->first_slot;
    if (status)
        sequence->computed = sequence->logit_rows = 0;
    return status;
}

/* Half of the free rows go to the sequence that has run out, and the rest evenly to all. So each
 * spreading is followed by a fixed share of the growth that is still possible. */
static tare_status spread(tare_sequence *growing, tare_error *error) {
    struct move *moves = growing->context->moves;
    uint32_t count = list_runs(growing->context, NULL);
    uint32_t spare = growing->model->info.context_tokens, next = 0;
    for (uint32_t i = 0; i < count; i++)
        spare -= moves[i].slot_count;
    for (uint32_t i = 0; i < count; i++) {
        moves[i].first_slot = next;
        next += moves[i].slot_count + spare / 2 / count;
        next += moves[i].sequence == growing ? spare / 2 : 0;
    }
    /* In this order no run is written over before it has moved. */
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i < count; i++)
        if (moves[i].first_slot < moves[i].sequence->first_slot)
            status = apply(&moves[i], error);
    for (uint32_t i = count; !status && i--;)
        if (moves[i].first_slot > moves[i].sequence->first_slot)
            status = apply(&moves[i], error);
    return status;
}

tare_status slots_reserve(tare_sequence *sequence, tare_error *error) {
    if (!slot_count(sequence))
        return TARE_OK;
    for (tare_sequence *other = NULL; (other = context_next(sequence->context, other));)
        if (other != sequence)
            other->drafted = 0;
    if (!sequence->computed)
        place_in_gap(sequence);
    return has_room(sequence) ? TARE_OK : spread(sequence, error);
}
