/* GPT-2: learned positions, layer norms, and a bias on everything but the head. */
#include "models/families/gpt2.h"

#include "models/families/blocks.h"

const struct config_keys gpt2_keys = {
    .layer_count = "n_layer",
    .width = "n_embd",
    .head_count = "n_head",
    .feed_forward_width = "n_inner",
    .context_tokens = "n_positions",
    .epsilon = "layer_norm_epsilon",
    .activation = "activation_function",
};

const struct tensor_names gpt2_names = {
    .prefix = "transformer.",
    .layers = "h",
    .parts =
        {
            [PART_EMBEDDING] = "wte",
            [PART_POSITIONS] = "wpe",
            [PART_FINAL_NORM] = "ln_f",
            [PART_HEAD] = "lm_head",
            [PART_ATTENTION_NORM] = "ln_1",
            [PART_QUERY_KEY_VALUE] = "attn.c_attn",
            [PART_ATTENTION_OUTPUT] = "attn.c_proj",
            [PART_FEED_FORWARD_NORM] = "ln_2",
            [PART_UP] = "mlp.c_fc",
            [PART_DOWN] = "mlp.c_proj",
        },
};

void gpt2_read_layers(struct architecture *a, struct settings *settings) {
    a->biased_parts = ~PART_BIT(PART_HEAD);
    if (!settings_flag(settings, NULL, "scale_attn_weights", true))
        a->attention_scale = 1;
}

static void configure(struct architecture *a, struct settings *settings) {
    gpt2_read_layers(a, settings);
    a->scales_attention_by_layer =
        settings_flag(settings, NULL, "scale_attn_by_inverse_layer_idx", false);
}

tare_tensor gpt2_forward(struct network *n) {
    tare_tensor x = block_add_learned_positions(n, block_embed_tokens(n));
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        struct heads heads = block_project_joined(n, block_norm(n, PART_ATTENTION_NORM, x));
        x = block_attend(n, block_store(n, heads), x);
        x = block_add(n, x, block_feed_forward(n, block_norm(n, PART_FEED_FORWARD_NORM, x)));
    }
    return block_head(n, block_norm(n, PART_FINAL_NORM, x));
}

const struct family gpt2_family = {
    .keys = &gpt2_keys,
    .names = &gpt2_names,
    .transposed = true,
    .norm = TARE_OP_LAYER_NORM,
    .activation = TARE_OP_GELU_TANH,
    .epsilon = 1e-5F,
    .context_tokens = 1024,
    .ties_head = true,
    .configure = configure,
    .forward = gpt2_forward,
};
