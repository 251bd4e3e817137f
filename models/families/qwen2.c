/* Qwen2: LLaMA with biases on queries, keys and values, and a window that some layers may have. */
#include "models/families/llama.h"

static void read_window(struct architecture *a, struct settings *settings) {
    a->window_tokens = settings_size(settings, NULL, "sliding_window", 1, UINT32_MAX, 4096);
    a->first_window_layer = settings_size(settings, NULL, "max_window_layers", 0, UINT32_MAX, 28);
    a->layer_types = settings_find(settings, NULL, "layer_types");
    for (uint32_t layer = 0; a->layer_types && layer < a->layer_count; layer++) {
        const struct value *type = value_item(a->layer_types, layer);
        if (!value_equals(type, "full_attention") && !value_equals(type, "sliding_attention"))
            settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                          "layer_types gives layer %u neither full nor sliding attention", layer);
    }
}

static void configure(struct architecture *a, struct settings *settings) {
    a->biased_parts = QUERY_KEY_VALUE_BITS;
    if (settings_flag(settings, NULL, "use_sliding_window", false))
        read_window(a, settings);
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
