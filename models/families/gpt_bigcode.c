/* GPTBigCode (StarCoder, SantaCoder): GPT-2 with one head of keys and values for all queries. */
#include "models/families/gpt2.h"

static void configure(struct architecture *a, struct settings *settings) {
    gpt2_read_layers(a, settings);
    if (settings_are_gguf(settings))
        return;
    if (settings_flag(settings, NULL, "multi_query", true))
        a->kv_head_count = 1;
    else
        a->interleaves_heads = true;
}

const struct family gpt_bigcode_family = {
    .keys = &gpt2_keys,
    .names = &gpt2_names,
    .norm = TARE_OP_LAYER_NORM,
    .activation = TARE_OP_GELU_TANH,
    .epsilon = 1e-5F,
    .context_tokens = 1024,
    .ties_head = true,
    .configure = configure,
    .forward = gpt2_forward,
};
