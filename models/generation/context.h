/* A context: one session, and the sequences that share its caches. Everything that they will need
 * is in the context's one allocation, so adding a sequence allocates nothing. */
#ifndef TARE_MODELS_GENERATION_CONTEXT_H
#define TARE_MODELS_GENERATION_CONTEXT_H

#include "models/generation/sequence.h"

/* A sequence's part in one computation. */
struct member {
    tare_sequence *sequence;
    uint32_t logit_rows; /* after its last tokens */
    uint32_t old_length; /* tokens past it are taken back if they are not computed */
    bool is_rider;       /* it joins a batch that another asked for, and cannot cancel it */
    uint32_t first;      /* token to compute; batch_compute sets it */
};

/* Where a sequence's slots are to go. */
struct move {
    tare_sequence *sequence;
    uint32_t slot_count;
    uint32_t first_slot;
};

struct tare_context {
    struct references references;
    tare_model *model;
    tare_session *session;
    const tare_view *logits;
    /* Each has an item for every sequence that was planned. The last two are scratch. */
    tare_sequence *sequences;
    struct member *members;
    struct move *moves;
    /* Scratch for rows of a cache. */
    char *rows;
    uint32_t row_count;
    uint64_t row_bytes;
};

static inline uint32_t context_cache_count(const tare_context *context) {
    return 2 * context->model->info.layer_count;
}

static inline tare_tensor context_cache(const tare_context *context, uint32_t index) {
    return context->model->chosen.ports.first_cache + index;
}

/* The sequence in use after `previous`, or for null the first. Null after the last. */
tare_sequence *context_next(const tare_context *context, const tare_sequence *previous);

#endif
