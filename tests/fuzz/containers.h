/* Tiny files with every kind of record, for FUZZ_SEED. */
#ifndef TARE_TESTS_FUZZ_CONTAINERS_H
#define TARE_TESTS_FUZZ_CONTAINERS_H

#include "tests/fuzz/fuzz.h"

/* A part, counted from 0, with a tensor of its own. */
tare_memory_file fuzz_gguf(const char *name, uint32_t part, uint32_t part_count);
/* `letter` is its tensor's name. */
tare_memory_file fuzz_safetensors(const char *name, char letter);

#endif
