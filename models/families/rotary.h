/* Rotary position embeddings: the frequencies that a model's settings ask for. */
#ifndef TARE_MODELS_FAMILIES_ROTARY_H
#define TARE_MODELS_FAMILIES_ROTARY_H

#include "models/families/settings.h"

enum { MAX_HEAD_WIDTH = 1024 };

struct rotary {
    uint32_t pair_count; /* 0 in a model with learned positions */
    tare_pairing pairing;
    float magnitude;
    double stretched_context_tokens; /* what the scaling itself says it reaches, or 0 */
    float frequencies[MAX_HEAD_WIDTH / 2];
};

/* For a model that turns the first `rotated_width` values of each head. */
void rotary_read(struct rotary *rotary, struct settings *settings, uint32_t rotated_width,
                 tare_pairing pairing, uint32_t context_tokens);

#endif
