/* GPT-J: attention and the feed-forward side by side after one norm, rotation of the first values
 * of each head, and a biased head. */
#include "models/families/blocks.h"
#include "models/families/gpt2.h"

static const struct tensor_names names = {
    .prefix = "transformer.",
    .layers = "h",
    .parts =
        {
            [PART_EMBEDDING] = "wte",
            [PART_FINAL_NORM] = "ln_f",
            [PART_HEAD] = "lm_head",
            [PART_ATTENTION_NORM] = "ln_1",
            [PART_QUERY] = "attn.q_proj",
            [PART_KEY] = "attn.k_proj",
            [PART_VALUE] = "attn.v_proj",
            [PART_ATTENTION_OUTPUT] = "attn.out_proj",
            [PART_UP] = "mlp.fc_in",
            [PART_DOWN] = "mlp.fc_out",
        },
};

static void configure(struct architecture *a, struct settings *settings) {
    a->biased_parts = ~(QUERY_KEY_VALUE_BITS | PART_BIT(PART_ATTENTION_OUTPUT));
    uint32_t rotated_width = settings_size(settings, NULL, "rotary_dim", 0, UINT32_MAX, 64);
    architecture_read_rotary(a, settings, rotated_width, TARE_PAIRING_ADJACENT);
}

static tare_tensor forward(struct network *n) {
    tare_tensor x = block_embed_tokens(n);
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        tare_tensor normed = block_norm(n, PART_ATTENTION_NORM, x);
        x = block_attend(n, block_rotate_and_store(n, block_project(n, normed)), x);
        x = block_add(n, x, block_feed_forward(n, block_wanted_rows(n, normed)));
    }
    return block_head(n, block_norm(n, PART_FINAL_NORM, x));
}

const struct family gptj_family = {
    .keys = &gpt2_keys,
    .names = &names,
    .norm = TARE_OP_LAYER_NORM,
    .activation = TARE_OP_GELU_TANH,
    .epsilon = 1e-5F,
    .context_tokens = 2048,
    .configure = configure,
    .forward = forward,
};
