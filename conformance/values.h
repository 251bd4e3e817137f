/* Random values that a type holds exactly, so that a reference need not guess how they round. */
#ifndef TARE_CONFORMANCE_VALUES_H
#define TARE_CONFORMANCE_VALUES_H

#include "conformance/trial.h"

/* Fills `values` from about -1 to 1 and returns them in `type`: F32, F16, BF16 or Q8_0. Where
 * `stale` is not null and is true for the run of `run` values that one lies in, it is NaN. */
void *trial_exact_values(struct trial *trial, tare_type type, float *values, int64_t count,
                         const bool *stale, int64_t run);

#endif
