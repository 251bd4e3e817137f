/* Mistral: LLaMA with a sliding window. GGUF files call it llama. */
#include "models/families/llama.h"

static void configure(struct architecture *a, struct settings *settings) {
    llama_read_window(a, settings, 0);
    llama_read_rotary(a, settings, TARE_PAIRING_HALVES);
}

const struct family mistral_family = {
    .keys = &llama_keys,
    .names = &llama_names,
    .norm = TARE_OP_RMS_NORM,
    .activation = TARE_OP_SILU,
    .epsilon = 1e-6F,
    .context_tokens = 131072,
    .configure = configure,
    .forward = llama_forward,
};
