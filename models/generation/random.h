/* Seeded random numbers that are the same on every machine: SplitMix64. */
#ifndef TARE_MODELS_RANDOM_H
#define TARE_MODELS_RANDOM_H

#include <stdint.h>

/* Uniform in [0, 1). Any state is a good seed. */
double random_uniform(uint64_t *state);

#endif
