/* BERT: an encoder with learned positions, whose layer norms follow each residual sum. RoBERTa
 * leaves the first positions unused, and DistilBERT has no token types. GGUF calls all three BERT.
 */
#include "models/families/blocks.h"
#include "models/families/weights.h"

#include <string.h>

static const struct config_keys bert_keys = {
    .layer_count = "num_hidden_layers",
    .width = "hidden_size",
    .head_count = "num_attention_heads",
    .feed_forward_width = "intermediate_size",
    .context_tokens = "max_position_embeddings",
    .epsilon = "layer_norm_eps",
    .activation = "hidden_act",
};

static const struct config_keys distilbert_keys = {
    .layer_count = "n_layers",
    .width = "dim",
    .head_count = "n_heads",
    .feed_forward_width = "hidden_dim",
    .context_tokens = "max_position_embeddings",
    .activation = "activation",
};

#define EMBEDDING_PARTS                                                                            \
    [PART_EMBEDDING] = "embeddings.word_embeddings",                                               \
    [PART_POSITIONS] = "embeddings.position_embeddings",                                           \
    [PART_TOKEN_TYPES] = "embeddings.token_type_embeddings",                                       \
    [PART_EMBEDDING_NORM] = "embeddings.LayerNorm"

#define LAYER_PARTS                                                                                \
    [PART_QUERY] = "attention.self.query", [PART_KEY] = "attention.self.key",                      \
    [PART_VALUE] = "attention.self.value", [PART_ATTENTION_OUTPUT] = "attention.output.dense",     \
    [PART_ATTENDED_NORM] = "attention.output.LayerNorm", [PART_UP] = "intermediate.dense",         \
    [PART_DOWN] = "output.dense", [PART_OUTPUT_NORM] = "output.LayerNorm"

static const struct tensor_names bert_names = {
    .prefix = "bert.",
    .layers = "encoder.layer",
    .parts = {EMBEDDING_PARTS, LAYER_PARTS},
};

static const struct tensor_names roberta_names = {
    .prefix = "roberta.",
    .layers = "encoder.layer",
    .parts = {EMBEDDING_PARTS, LAYER_PARTS},
};

static const struct tensor_names distilbert_names = {
    .prefix = "distilbert.",
    .layers = "transformer.layer",
    .parts =
        {
            EMBEDDING_PARTS,
            [PART_QUERY] = "attention.q_lin",
            [PART_KEY] = "attention.k_lin",
            [PART_VALUE] = "attention.v_lin",
            [PART_ATTENTION_OUTPUT] = "attention.out_lin",
            [PART_ATTENDED_NORM] = "sa_layer_norm",
            [PART_UP] = "ffn.lin1",
            [PART_DOWN] = "ffn.lin2",
            [PART_OUTPUT_NORM] = "output_layer_norm",
        },
};

/* RoBERTa counts positions from just after the number of its padding token. */
static uint32_t unused_positions(const struct architecture *a, struct settings *settings) {
    return a->family == &roberta_family
               ? settings_size(settings, NULL, "pad_token_id", 0, MAX_CONTEXT_TOKENS, 1) + 1
               : 0;
}

static void configure(struct architecture *a, struct settings *settings) {
    a->biased_parts = ~UINT32_C(0);
    a->head = HEAD_SEPARATE;
    const char *positions = settings_text(settings, NULL, "position_embedding_type", "absolute");
    if (strcmp(positions, "absolute") != 0)
        settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                      "tare cannot run a model with the position_embedding_type \"%s\"", positions);
    uint32_t unused = unused_positions(a, settings);
    if (unused < a->context_tokens)
        a->context_tokens -= unused;
    else
        settings_fail(settings, TARE_ERROR_FORMAT, "its pad_token_id leaves it no position");
}

/* Each text stands alone, so all its tokens are of the first type. */
static tare_tensor add_token_type(struct network *n, tare_tensor x) {
    const tare_tensor_info *stored = weights_find(n, PART_TOKEN_TYPES);
    if (!stored && (n->architecture->family == &distilbert_family || settings_are_gguf(&n->source)))
        return x;
    tare_dim width = n->architecture->width;
    /* GGUF stores a table of one row as a vector. */
    if (stored && stored->rank == 1)
        return block_add(n, x, weights_gain(n, PART_TOKEN_TYPES, width));
    tare_tensor table = weights_matrix(n, PART_TOKEN_TYPES, stored ? stored->shape[0] : 1, width);
    tare_tensor first = tare_graph_slice(n->graph, table, 0, 0, 1);
    return block_add(n, x, tare_graph_cast(n->graph, first, TARE_TYPE_F32));
}

static tare_tensor add_positions(struct network *n, tare_tensor x) {
    const struct architecture *a = n->architecture;
    uint32_t unused = unused_positions(a, &n->source);
    if (!unused)
        return block_add_learned_positions(n, x);
    tare_tensor table = weights_matrix(n, PART_POSITIONS, unused + a->context_tokens, a->width);
    table = tare_graph_slice(n->graph, table, 0, unused, a->context_tokens);
    return block_add(n, x, tare_graph_gather(n->graph, table, n->ports.positions));
}

static tare_tensor forward(struct network *n) {
    tare_tensor x = add_positions(n, add_token_type(n, block_embed_tokens(n)));
    x = block_norm(n, PART_EMBEDDING_NORM, x);
    for (n->layer = 0; n->layer < n->architecture->layer_count; n->layer++) {
        x = block_norm(n, PART_ATTENDED_NORM, block_attend(n, block_project(n, x), x));
        x = block_norm(n, PART_OUTPUT_NORM, block_add(n, x, block_feed_forward(n, x)));
    }
    return x;
}

#define ENCODER                                                                                    \
    .norm = TARE_OP_LAYER_NORM, .activation = TARE_OP_GELU, .epsilon = 1e-12F,                     \
    .context_tokens = 512, .configure = configure, .forward = forward

const struct family bert_family = {.keys = &bert_keys, .names = &bert_names, ENCODER};
const struct family roberta_family = {.keys = &bert_keys, .names = &roberta_names, ENCODER};
const struct family distilbert_family = {
    .keys = &distilbert_keys, .names = &distilbert_names, ENCODER};
