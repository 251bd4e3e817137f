#include "models/families/blocks.h"

#include "models/families/weights.h"

#include <stdio.h>

enum { MAX_LOGITS = 1 << 24 };

struct label {
    char text[64];
};

static struct label label(const struct network *n, const char *what) {
    struct label result;
    snprintf(result.text, sizeof result.text, "layer %u %s", n->layer, what);
    return result;
}

/* Names a tensor for pictures of the plan. */
static tare_tensor named(struct network *n, const char *what, tare_tensor x) {
    return tare_graph_name(n->graph, label(n, what).text, x);
}

static tare_tensor make_rotary_table(struct network *n) {
    const struct rotary *rotary = &n->architecture->rotary;
    tare_tensor frequencies =
        tare_graph_constant(n->graph, "rotary frequencies", TARE_TYPE_F32, 1,
                            (tare_dim[]){rotary->pair_count}, rotary->frequencies);
    tare_tensor divisors = weights_rotary_divisors(n);
    if (divisors)
        frequencies =
            tare_graph_name(n->graph, "rotary frequencies",
                            tare_graph_binary(n->graph, TARE_OP_DIVIDE, frequencies, divisors));
    tare_tensor table =
        tare_graph_rotary_table(n->graph, n->ports.positions, frequencies, rotary->magnitude);
    return tare_graph_name(n->graph, "rotary table", table);
}

tare_tensor block_embed_tokens(struct network *n) {
    const struct architecture *a = n->architecture;
    if (a->rotary.pair_count)
        n->rotary_table = make_rotary_table(n);
    /* Of two tied tensors, a checkpoint may keep either. */
    bool only_head =
        a->head == HEAD_TIED && !weights_find(n, PART_EMBEDDING) && weights_find(n, PART_HEAD);
    enum part part = only_head ? PART_HEAD : PART_EMBEDDING;
    const tare_tensor_info *table = weights_find(n, part);
    tare_dim rows = table ? table->shape[0] : 1;
    if (table && (rows < 1 || rows > MAX_LOGITS))
        settings_fail(&n->source, TARE_ERROR_FORMAT, "the tensor %s must have from 1 to %d rows",
                      table->name, MAX_LOGITS);
    n->ports.logit_count = (uint32_t)rows;
    n->embedding = weights_matrix(n, part, rows, a->width);
    return tare_graph_name(n->graph, "embedded tokens",
                           tare_graph_gather(n->graph, n->embedding, n->ports.tokens));
}

tare_tensor block_add_learned_positions(struct network *n, tare_tensor x) {
    const struct architecture *a = n->architecture;
    tare_tensor table = weights_matrix(n, PART_POSITIONS, a->context_tokens, a->width);
    return block_add(n, x, tare_graph_gather(n->graph, table, n->ports.positions));
}

tare_tensor block_add(struct network *n, tare_tensor a, tare_tensor b) {
    return tare_graph_binary(n->graph, TARE_OP_ADD, a, b);
}

tare_tensor block_norm(struct network *n, enum part part, tare_tensor x) {
    const struct architecture *a = n->architecture;
    tare_dim width = tare_graph_dim(n->graph, x, -1);
    tare_tensor gain = weights_gain(n, part, width);
    tare_tensor bias = weights_bias(n, part, width);
    return tare_graph_norm(n->graph, a->family->norm, x, gain, bias, a->epsilon);
}

/* The bias of a key's unrotated values adds the same to all of a query's scores, so softmax ignores
 * it. In Pythia it is so large that an F16 cache would keep little else, so it is left out. */
static tare_tensor without_idle_key_bias(struct network *n, tare_tensor bias) {
    const struct architecture *a = n->architecture;
    tare_dim count = a->head_count, width = a->head_width, rotated = 2 * a->rotary.pair_count;
    if (!rotated || rotated == width || a->kv_head_count != count)
        return bias;
    float keep[3 * MAX_HEAD_WIDTH];
    for (tare_dim i = 0; i < 3 * width; i++)
        keep[i] = i / width != 1 || i % width < rotated;
    tare_dim outer = a->interleaves_heads ? count : 1;
    tare_tensor mask =
        tare_graph_constant(n->graph, NULL, TARE_TYPE_F32, 3, (tare_dim[]){3, 1, width}, keep);
    bias = tare_graph_reshape(n->graph, bias, 4, (tare_dim[]){outer, 3, count / outer, width});
    bias = named(n, "query, key and value bias",
                 tare_graph_binary(n->graph, TARE_OP_MULTIPLY, bias, mask));
    return tare_graph_reshape(n->graph, bias, 1, (tare_dim[]){3 * count * width});
}

static tare_tensor multiply_and_bias(struct network *n, enum part part, tare_tensor x,
                                     tare_tensor matrix) {
    tare_tensor bias = weights_bias(n, part, tare_graph_dim(n->graph, matrix, 0));
    if (bias && part == PART_QUERY_KEY_VALUE)
        bias = without_idle_key_bias(n, bias);
    tare_tensor product = tare_graph_matmul(n->graph, x, matrix);
    return bias ? block_add(n, product, bias) : product;
}

/* x [rows, inputs] -> [rows, outputs] */
static tare_tensor linear(struct network *n, enum part part, tare_tensor x, tare_dim outputs) {
    tare_tensor matrix = weights_matrix(n, part, outputs, tare_graph_dim(n->graph, x, -1));
    return multiply_and_bias(n, part, x, matrix);
}

static tare_tensor project_heads(struct network *n, enum part part, tare_tensor x, tare_dim heads) {
    tare_dim head_width = n->architecture->head_width;
    tare_tensor flat = linear(n, part, x, heads * head_width);
    return tare_graph_reshape(n->graph, flat, 3, (tare_dim[]){n->token_dim, heads, head_width});
}

struct heads block_project(struct network *n, tare_tensor x) {
    const struct architecture *a = n->architecture;
    struct heads heads;
    heads.queries = project_heads(n, PART_QUERY, x, a->head_count);
    heads.keys = project_heads(n, PART_KEY, x, a->kv_head_count);
    heads.values = project_heads(n, PART_VALUE, x, a->kv_head_count);
    return heads;
}

static struct heads project_interleaved(struct network *n, tare_tensor x) {
    tare_dim count = n->architecture->head_count;
    tare_dim width = n->architecture->head_width;
    tare_tensor all = linear(n, PART_QUERY_KEY_VALUE, x, count * 3 * width);
    all = tare_graph_reshape(n->graph, all, 3, (tare_dim[]){n->token_dim, count, 3 * width});
    struct heads heads;
    heads.queries = tare_graph_slice(n->graph, all, 2, 0, width);
    heads.keys = tare_graph_slice(n->graph, all, 2, width, width);
    heads.values = tare_graph_slice(n->graph, all, 2, 2 * width, width);
    return heads;
}

struct heads block_project_joined(struct network *n, tare_tensor x) {
    if (n->architecture->interleaves_heads)
        return project_interleaved(n, x);
    tare_dim queries = n->architecture->head_count;
    tare_dim keys = n->architecture->kv_head_count;
    tare_tensor all = project_heads(n, PART_QUERY_KEY_VALUE, x, queries + 2 * keys);
    struct heads heads;
    heads.queries = tare_graph_slice(n->graph, all, 1, 0, queries);
    heads.keys = tare_graph_slice(n->graph, all, 1, queries, keys);
    heads.values = tare_graph_slice(n->graph, all, 1, queries + keys, keys);
    return heads;
}

static tare_tensor rotate(struct network *n, const char *what, tare_tensor x) {
    tare_pairing pairing = n->architecture->rotary.pairing;
    return named(n, what, tare_graph_rotate(n->graph, x, n->rotary_table, pairing));
}

struct heads block_store(struct network *n, struct heads heads) {
    if (!n->ports.slots)
        return heads;
    tare_tensor keys = n->ports.first_cache + 2 * n->layer;
    heads.keys = tare_graph_write(n->graph, keys, n->ports.slots, heads.keys);
    heads.values = tare_graph_write(n->graph, keys + 1, n->ports.slots, heads.values);
    return heads;
}

struct heads block_rotate_and_store(struct network *n, struct heads heads) {
    heads.queries = rotate(n, "queries", heads.queries);
    heads.keys = rotate(n, "keys", heads.keys);
    return block_store(n, heads);
}

struct heads block_rotate_and_store_joined(struct network *n, struct heads heads) {
    heads.keys = rotate(n, "keys", heads.keys);
    heads = block_store(n, heads);
    heads.queries = rotate(n, "queries", heads.queries);
    return heads;
}

/* Whether the layer goes on with the wanted rows alone. */
static bool narrows(const struct network *n) {
    return n->ports.output_rows && n->layer + 1 == n->architecture->layer_count;
}

tare_tensor block_wanted_rows(struct network *n, tare_tensor x) {
    return narrows(n) ? tare_graph_gather(n->graph, x, n->ports.output_rows) : x;
}

static tare_tensor spans_of_layer(struct network *n) {
    bool is_last = narrows(n);
    uint32_t window_tokens = architecture_window(n->architecture, n->layer);
    struct span_input *spans = &n->ports.spans[is_last ? 2 : window_tokens > 0];
    if (!spans->tensor) {
        const tare_dim shape[] = {is_last ? n->output_dim : n->token_dim, 2};
        tare_tensor tensor =
            tare_graph_input(n->graph, label(n, "spans").text, TARE_TYPE_I32, 2, shape);
        *spans = (struct span_input){tensor, window_tokens, is_last};
    }
    return spans->tensor;
}

tare_tensor block_attend(struct network *n, struct heads heads, tare_tensor x) {
    const struct architecture *a = n->architecture;
    x = block_wanted_rows(n, x);
    heads.queries = block_wanted_rows(n, heads.queries);
    tare_attention_options options = {
        .struct_size = sizeof options,
        .scale = a->attention_scale / (a->scales_attention_by_layer ? (float)n->layer + 1 : 1),
        .spans = n->sees_everything ? 0 : spans_of_layer(n),
    };
    tare_tensor mixed =
        named(n, "attention",
              tare_graph_attention(n->graph, heads.queries, heads.keys, heads.values, &options));
    const tare_dim flat[] = {tare_graph_dim(n->graph, x, 0), a->head_count * a->head_width};
    mixed = tare_graph_reshape(n->graph, mixed, 2, flat);
    mixed = linear(n, PART_ATTENTION_OUTPUT, mixed, a->width);
    return named(n, "residual", block_add(n, x, mixed));
}

static tare_tensor activate(struct network *n, enum part part, tare_tensor x) {
    tare_tensor wide = linear(n, part, x, n->architecture->feed_forward_width);
    return tare_graph_unary(n->graph, n->architecture->activation, wide);
}

static tare_tensor project_down(struct network *n, tare_tensor wide) {
    return linear(n, PART_DOWN, named(n, "feed-forward", wide), n->architecture->width);
}

tare_tensor block_feed_forward(struct network *n, tare_tensor x) {
    return project_down(n, activate(n, PART_UP, x));
}

tare_tensor block_gated_feed_forward(struct network *n, tare_tensor x) {
    tare_tensor gate = activate(n, PART_GATE, x);
    tare_tensor up = linear(n, PART_UP, x, n->architecture->feed_forward_width);
    return project_down(n, tare_graph_binary(n->graph, TARE_OP_MULTIPLY, gate, up));
}

tare_tensor block_head(struct network *n, tare_tensor x) {
    const struct architecture *a = n->architecture;
    if (n->result == NETWORK_HIDDEN)
        return x;
    if (a->head == HEAD_TIED || (a->head == HEAD_TIED_IF_ABSENT && !weights_find(n, PART_HEAD)))
        return multiply_and_bias(n, PART_HEAD, x, n->embedding);
    return linear(n, PART_HEAD, x, n->ports.logit_count);
}
