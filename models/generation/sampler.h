/* From a row of logits to a token, or to a token's probability. Nothing here allocates. */
#ifndef TARE_MODELS_GENERATION_SAMPLER_H
#define TARE_MODELS_GENERATION_SAMPLER_H

#include "models/generation/scores.h"

#include <tare/models.h>

/* With only `scores` set, it is greedy. */
struct sampler {
    struct scores scores;
    tare_sampling_options options;
    uint64_t random_state;
};

/* Options that are refused change nothing. */
tare_status sampler_configure(struct sampler *sampler, const tare_sampling_options *options,
                              tare_error *error);
/* `history` is what came before, for the penalty. Top-k and top-p keep every token that ties with
 * the last one they keep. */
tare_status sampler_draw(struct sampler *sampler, const float *logits, const tare_token *history,
                         uint32_t history_count, tare_token *token, tare_error *error);
/* As the model gave it, whatever the options. */
tare_status sampler_log_probability(struct sampler *sampler, const float *logits, tare_token token,
                                    float *log_probability, tare_error *error);
/* Likewise. `count` is at most that of the logits. */
tare_status sampler_top(struct sampler *sampler, const float *logits, tare_choice *choices,
                        uint32_t count, tare_error *error);

#endif
