/* Qwen2: LLaMA with biases on queries, keys and values, and a window that some layers may have. */
#include "models/families/llama.h"

static void configure(struct architecture *a, struct settings *settings) {
    a->biased_parts = QUERY_KEY_VALUE_BITS;
    if (settings_flag(settings, NULL, "use_sliding_window", false))
        llama_read_window(a, settings, 28);
    llama_read_rotary(a, settings, TARE_PAIRING_HALVES);
}

const struct family qwen2_family = {
    .keys = &llama_keys,
    .names = &llama_names,
    .norm = TARE_OP_RMS_NORM,
    .activation = TARE_OP_SILU,
    .epsilon = 1e-6F,
    .context_tokens = 32768,
    .configure = configure,
    .forward = llama_forward,
};
