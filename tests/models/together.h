/* Checks of sequences that share a context, for models on any device. */
#ifndef TARE_TESTS_MODELS_TOGETHER_H
#define TARE_TESTS_MODELS_TOGETHER_H

#include "tests/models/harness.h"

enum { TOGETHER_SEQUENCES = 8, TOGETHER_STEPS = 12, TOGETHER_CONTEXT = 8 * 12 + 8 * 9 / 2 * 3 };

/* The prompts have 3, 6, ... 24 tokens, so the steps fill the context to its last slot. */
#define TOGETHER_MODEL                                                                             \
    MODEL(.context_tokens = TOGETHER_CONTEXT, .batch_tokens = 32, .cache_type = TARE_TYPE_F32,     \
          .sequence_count = TOGETHER_SEQUENCES, .session_count = 2)

/* Eight sequences, computed together, each give the logits that they give alone; and the first
 * gives those of the fixture `name` from transformers. */
void check_together(tare_model *model, const char *name, double tolerance);

/* The largest difference between the logits after one more token, which each then takes back. */
double next_difference(tare_sequence *a, tare_sequence *b);

#endif
