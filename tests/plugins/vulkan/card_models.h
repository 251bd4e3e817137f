/* Models on the test layer's cards. Every helper ends the test if it fails. */
#ifndef TARE_TESTS_VULKAN_CARD_MODELS_H
#define TARE_TESTS_VULKAN_CARD_MODELS_H

#include "tests/models/harness.h"
#include "tests/plugins/vulkan/cards.h"

/* The most that a log-probability may differ from the CPU's, or from that of transformers. With F32
 * throughout, only the order of sums differs. An F16 cache rounds keys and values to 11 bits; a
 * Q8_0 cache, and products with quantised weights, round to 8. */
#define F32_TOLERANCE 2e-4
#define F16_TOLERANCE 0.02
#define EIGHT_BIT_TOLERANCE 0.25

/* Takes over the reference to the runtime. */
tare_model *open_model_on(tare_runtime *runtime, const char *path,
                          const tare_model_options *options);
/* Loads the model, and checks that the settled plan has every node on the device. */
tare_sequence *open_sequence_only_on(tare_model *model, const char *device);

/* Log-probabilities of the tokens after the first, from an empty sequence: in full batches, then a
 * part of one, then a few at once, then one at a time. */
const float *score_every_way(tare_sequence *sequence, const tare_model *model,
                             const tare_token *tokens, uint32_t count);
/* Checks those of a fixture's first tokens against what transformers computes. */
void check_scores(tare_sequence *sequence, const tare_model *model, const char *name,
                  uint32_t count, double tolerance);

/* Options under which llama.gguf needs few pipelines and little time. */
enum { SMALL_CONTEXT = 16 };
#define SMALL_LLAMA                                                                                \
    MODEL(.context_tokens = SMALL_CONTEXT, .batch_tokens = 1, .cache_type = TARE_TYPE_F32)
/* Runs it so on one device, and checks its scores. Takes over the reference to the runtime. */
void check_llama(tare_runtime *runtime, const char *device);

/* A hollow LLaMA of 57 MiB, for cards that skip their dispatches. */
const char *heavy_model(void);
/* Fills the context with prompts of many lengths and with single tokens. */
void fill_context(tare_sequence *sequence, const tare_model *model);

#endif
