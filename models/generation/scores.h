/* A working copy of a row of logits, and the vector passes that sampling and scoring are made of.
 */
#ifndef TARE_MODELS_GENERATION_SCORES_H
#define TARE_MODELS_GENERATION_SCORES_H

#include <stdbool.h>
#include <stdint.h>

struct scores {
    float *values; /* in scores_bytes(count) bytes, aligned to 16 */
    uint32_t count;
};

uint64_t scores_bytes(uint32_t count);

/* ---- While the values are logits ---- */

void scores_load(const struct scores *scores, const float *logits);
/* False if a value is not finite. What follows needs this to have seen the values as they are. */
bool scores_largest(const struct scores *scores, float *largest);
/* The first index that has the largest value. */
uint32_t scores_find(const struct scores *scores, float largest);
/* A cutoff that the `k` largest values exceed, with any that equal the last of them. */
float scores_cutoff(const struct scores *scores, float largest, uint32_t k);
/* Turns the logits into weights: exp((logit - largest) * scale), or 0 at and below the cutoff.
 * Returns their sum. */
double scores_exponentiate(const struct scores *scores, float largest, float scale, float cutoff);

/* ---- Once they are weights. Both pass over those at or below `floor`. ---- */

double scores_sum(const struct scores *scores, float floor);
/* The index at which the running sum passes `target`. */
uint32_t scores_locate(const struct scores *scores, float floor, double target);

#endif
