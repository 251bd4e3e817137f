/* GPT-NeoX (Pythia): layer norms and biases, rotation of the first values of each head, and usually
 * attention and the feed-forward side by side. */
#include "models/families/blocks.h"

#include <math.h>

static const struct config_keys keys = {
    .layer_count = "num_hidden_layers",
    .width = "hidden_size",
    .head_count = "num_attention_heads",
    .feed_forward_width = "intermediate_size",
    .context_tokens = "max_position_embeddings",
    .epsilon = "layer_norm_eps",
    .activation = "hidden_act",
};

static const struct tensor_names names = {
    .prefix = "gpt_neox.",
    .layers = "layers",
    .parts =
        {
            [PART_EMBEDDING] = "embed_in",
            [PART_FINAL_NORM] = "final_layer_norm",
            [PART_HEAD] = "embed_out",
            [PART_ATTENTION_NORM] = "input_layernorm",
            [PART_QUERY_KEY_VALUE] = "attention.query_key_value",
            [PART_ATTENTION_OUTPUT] = "attention.dense",
            [PART_FEED_FORWARD_NORM] = "post_attention_layernorm",
            [PART_UP] = "mlp.dense_h_to_4h",
            [PART_DOWN] = "mlp.dense_4h_to_h",
        },
};

static uint32_t read_rotated_width(const struct architecture *a, struct settings *settings) {
    double share = settings_real(settings, NULL, "partial_rotary_factor", 0.25);
    share = settings_real(settings, NULL, "rotary_pct", share);
    share = settings_real(settings, NULL, "rope_parameters.partial_rotary_factor", share);
    return settings_size(settings, "rope.dimension_count", NULL, 0, UINT32_MAX,
                         (uint32_t)fmin(share * a->head_width, INT32_MAX));
}

static void configure(struct architecture *a, struct settings *settings) {
    a->biased_parts = ~PART_BIT(PART_HEAD);
    if (!settings_flag(settings, NULL, "attention_bias", true))
        a->biased_parts &= ~(PART_BIT(PART_QUERY_KEY_VALUE) | PART_BIT(PART_ATTENTION_OUTPUT));
    a->interleaves_heads = !settings_are_gguf(settings);
    a->has_parallel_residual =
        settings_flag(settings, "use_parallel_residual", "use_parallel_residual", true);
    architecture_read_rotary(a, settings, read_rotated_width(a, settings), TARE_PAIRING_HALVES);
}

static tare_tensor forward(struct network *n) {
    tare_tensor x = block_embed_tokens(n);
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        struct heads heads = block_project_joined(n, block_norm(n, PART_ATTENTION_NORM, x));
        tare_tensor attended = block_attend(n, block_rotate_and_store_joined(n, heads), x);
        x = n->architecture->has_parallel_residual ? block_wanted_rows(n, x) : attended;
        x = block_add(n, attended, block_feed_forward(n, block_norm(n, PART_FEED_FORWARD_NORM, x)));
    }
    return block_head(n, block_norm(n, PART_FINAL_NORM, x));
}

const struct family gpt_neox_family = {
    .keys = &keys,
    .names = &names,
    .norm = TARE_OP_LAYER_NORM,
    .activation = TARE_OP_GELU,
    .epsilon = 1e-5F,
    .context_tokens = 2048,
    .configure = configure,
    .forward = forward,
};
