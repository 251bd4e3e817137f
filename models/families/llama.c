/* LLaMA: rotary positions, RMS norms, grouped heads and a gated feed-forward. */
#include "models/families/llama.h"

#include "models/families/blocks.h"

const struct config_keys llama_keys = {
    .layer_count = "num_hidden_layers",
    .width = "hidden_size",
    .head_count = "num_attention_heads",
    .kv_head_count = "num_key_value_heads",
    .head_width = "head_dim",
    .feed_forward_width = "intermediate_size",
    .context_tokens = "max_position_embeddings",
    .epsilon = "rms_norm_eps",
    .activation = "hidden_act",
};

const struct tensor_names llama_names = {
    .prefix = "model.",
    .layers = "layers",
    .parts =
        {
            [PART_EMBEDDING] = "embed_tokens",
            [PART_FINAL_NORM] = "norm",
            [PART_HEAD] = "lm_head",
            [PART_ATTENTION_NORM] = "input_layernorm",
            [PART_QUERY] = "self_attn.q_proj",
            [PART_KEY] = "self_attn.k_proj",
            [PART_VALUE] = "self_attn.v_proj",
            [PART_QUERY_NORM] = "self_attn.q_norm",
            [PART_KEY_NORM] = "self_attn.k_norm",
            [PART_ATTENTION_OUTPUT] = "self_attn.o_proj",
            [PART_FEED_FORWARD_NORM] = "post_attention_layernorm",
            [PART_GATE] = "mlp.gate_proj",
            [PART_UP] = "mlp.up_proj",
            [PART_DOWN] = "mlp.down_proj",
        },
};

void llama_read_rotary(struct architecture *a, struct settings *settings, tare_pairing pairing) {
    settings_expect(settings, "rope.dimension_count", NULL, a->head_width);
    settings_expect(settings, NULL, "partial_rotary_factor", 1);
    settings_expect(settings, NULL, "rope_parameters.partial_rotary_factor", 1);
    architecture_read_rotary(a, settings, a->head_width, pairing);
}

void llama_read_window(struct architecture *a, struct settings *settings,
                       uint32_t full_layer_count) {
    if (settings_is_null(settings, "sliding_window"))
        return;
    a->window_tokens = settings_size(settings, NULL, "sliding_window", 1, UINT32_MAX, 4096);
    a->first_window_layer =
        settings_size(settings, NULL, "max_window_layers", 0, UINT32_MAX, full_layer_count);
    a->layer_types = settings_find(settings, NULL, "layer_types");
    for (uint32_t layer = 0; a->layer_types && layer < a->layer_count; layer++) {
        const struct value *type = value_item(a->layer_types, layer);
        if (!value_equals(type, "full_attention") && !value_equals(type, "sliding_attention"))
            settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                          "layer_types gives layer %u neither full nor sliding attention", layer);
    }
}

static void configure(struct architecture *a, struct settings *settings) {
    if (settings_flag(settings, NULL, "attention_bias", false))
        a->biased_parts |= QUERY_KEY_VALUE_BITS;
    if (settings_flag(settings, NULL, "mlp_bias", false))
        a->biased_parts |= PART_BIT(PART_GATE) | PART_BIT(PART_UP) | PART_BIT(PART_DOWN);
    /* GGUF files reorder the rows of this family's queries and keys. */
    llama_read_rotary(a, settings,
                      settings_are_gguf(settings) ? TARE_PAIRING_ADJACENT : TARE_PAIRING_HALVES);
}

tare_tensor llama_forward(struct network *n) {
    tare_tensor x = block_embed_tokens(n);
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        struct heads heads = block_project(n, block_norm(n, PART_ATTENTION_NORM, x));
        if (n->architecture->normalises_heads) {
            heads.queries = block_norm(n, PART_QUERY_NORM, heads.queries);
            heads.keys = block_norm(n, PART_KEY_NORM, heads.keys);
        }
        x = block_attend(n, block_rotate_and_store(n, heads), x);
        x = block_add(n, x, block_gated_feed_forward(n, block_norm(n, PART_FEED_FORWARD_NORM, x)));
    }
    return block_head(n, block_norm(n, PART_FINAL_NORM, x));
}

const struct family llama_family = {
    .keys = &llama_keys,
    .names = &llama_names,
    .norm = TARE_OP_RMS_NORM,
    .activation = TARE_OP_SILU,
    .epsilon = 1e-6F,
    .context_tokens = 2048,
    .configure = configure,
    .forward = llama_forward,
};
