/* Texts side by side in a session's inputs, and the vectors that come of them. */
#ifndef TARE_MODELS_EMBED_BATCH_H
#define TARE_MODELS_EMBED_BATCH_H

#include "models/embed/recipe.h"

struct text_batch {
    const tare_model *model;
    struct network_batch inputs;
    tare_pooling pooling; /* 0 for a vector for each token */
    tare_scaling scaling;
    float *next;            /* where the next vector goes */
    uint32_t *token_counts; /* of each text; there is room for the model's batch_tokens */
    uint32_t text_count;
};

/* Adds a text of at most the model's context. If there is no room, it first computes the others. */
tare_status text_batch_add(struct text_batch *batch, const tare_token *tokens, uint32_t count,
                           tare_error *error);
/* Computes the texts, writes their vectors, and leaves the batch empty. */
tare_status text_batch_flush(struct text_batch *batch, tare_error *error);

#endif
