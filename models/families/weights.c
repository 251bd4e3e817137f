#include "models/families/weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct tensor_names gguf_names = {
    .prefix = "",
    .layers = "blk",
    .parts =
        {
            [PART_EMBEDDING] = "token_embd",
            [PART_POSITIONS] = "position_embd",
            [PART_TOKEN_TYPES] = "token_types",
            [PART_EMBEDDING_NORM] = "token_embd_norm",
            [PART_FINAL_NORM] = "output_norm",
            [PART_HEAD] = "output",
            [PART_ATTENTION_NORM] = "attn_norm",
            [PART_QUERY] = "attn_q",
            [PART_KEY] = "attn_k",
            [PART_VALUE] = "attn_v",
            [PART_QUERY_KEY_VALUE] = "attn_qkv",
            [PART_QUERY_NORM] = "attn_q_norm",
            [PART_KEY_NORM] = "attn_k_norm",
            [PART_ATTENTION_OUTPUT] = "attn_output",
            [PART_FEED_FORWARD_NORM] = "ffn_norm",
            [PART_GATE] = "ffn_gate",
            [PART_UP] = "ffn_up",
            [PART_DOWN] = "ffn_down",
            [PART_ATTENDED_NORM] = "attn_output_norm",
            [PART_OUTPUT_NORM] = "layer_output_norm",
        },
};

struct text {
    char text[128];
};

static const struct tensor_names *names_of(const struct network *network) {
    return settings_are_gguf(&network->source) ? &gguf_names : network->architecture->family->names;
}

static bool is_in_layer(enum part part) {
    return part >= PART_ATTENTION_NORM;
}

static const tare_tensor_info *find_spelled(const struct network *network, enum part part,
                                            const char *suffix, struct text *name) {
    const struct tensor_names *names = names_of(network);
    const char *prefix = part == PART_HEAD ? "" : names->prefix;
    if (is_in_layer(part))
        snprintf(name->text, sizeof name->text, "%s%s.%u.%s.%s", prefix, names->layers,
                 network->layer, names->parts[part], suffix);
    else
        snprintf(name->text, sizeof name->text, "%s%s.%s", prefix, names->parts[part], suffix);
    const struct checkpoint *checkpoint = network->source.checkpoint;
    const tare_tensor_info *tensor = checkpoint_find_tensor(checkpoint, name->text);
    return tensor || !*prefix ? tensor
                              : checkpoint_find_tensor(checkpoint, name->text + strlen(prefix));
}

/* Writes the tensor's name in full. Checkpoints that began in TensorFlow have other suffixes. */
static const tare_tensor_info *find(const struct network *network, enum part part,
                                    const char *suffix, struct text *name) {
    const tare_tensor_info *tensor = find_spelled(network, part, suffix, name);
    struct text older;
    return tensor ? tensor
                  : find_spelled(network, part, strcmp(suffix, "bias") == 0 ? "beta" : "gamma",
                                 &older);
}

static struct text shape_text(uint32_t rank, const tare_dim *shape) {
    struct text result = {""};
    for (uint32_t axis = 0; axis < rank; axis++) {
        size_t used = strlen(result.text);
        snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, axis ? ", " : "",
                 shape[axis]);
    }
    return result;
}

tare_tensor weights_named(struct network *network, const char *name, uint32_t rank,
                          const tare_dim *shape) {
    struct settings *source = &network->source;
    const tare_tensor_info *tensor = NULL;
    /* A shape taken from a graph that has failed means nothing. */
    if (!source->status)
        source->status = tare_graph_status(network->graph, source->error);
    if (!source->status)
        source->status = checkpoint_use_tensor(source->checkpoint, name, &tensor, source->error);
    if (source->status)
        return 0;
    if (tensor->rank != rank || memcmp(tensor->shape, shape, rank * sizeof *shape) != 0) {
        settings_fail(source, TARE_ERROR_FORMAT,
                      "the tensor %s has the shape [%s], but the settings call for [%s]", name,
                      shape_text(tensor->rank, tensor->shape).text, shape_text(rank, shape).text);
        return 0;
    }
    if (tensor->type == TARE_TYPE_I32) {
        settings_fail(source, TARE_ERROR_UNSUPPORTED, "the tensor %s holds integers", name);
        return 0;
    }
    network->ports.weight_bytes += tensor->bytes;
    return tare_graph_weight(network->graph, name, tensor->type, rank, shape, tensor->source,
                             tensor->offset);
}

static tare_tensor add_parameter(struct network *network, enum part part, const char *suffix,
                                 uint32_t rank, const tare_dim *shape) {
    struct text name;
    const tare_tensor_info *tensor = find(network, part, suffix, &name);
    network->ports.parameter_count += tensor ? tensor->value_count : 0;
    return weights_named(network, tensor ? tensor->name : name.text, rank, shape);
}

/* What is made at load stands in for the tensor in the file, so it takes that name. */
static tare_tensor fold(struct network *network, enum part part, const char *suffix, tare_tensor x,
                        tare_type type) {
    struct text name;
    const tare_tensor_info *tensor = find(network, part, suffix, &name);
    return tare_graph_name(network->graph, tensor ? tensor->name : NULL,
                           tare_graph_cast(network->graph, x, type));
}

static tare_tensor add_vector(struct network *network, enum part part, const char *suffix,
                              tare_dim width) {
    tare_tensor x = add_parameter(network, part, suffix, 1, &width);
    return tare_graph_type(network->graph, x) == TARE_TYPE_F32
               ? x
               : fold(network, part, suffix, x, TARE_TYPE_F32);
}

const tare_tensor_info *weights_find(const struct network *network, enum part part) {
    struct text name;
    return find(network, part, "weight", &name);
}

static bool may_be_head(const struct network *network, enum part part) {
    const tare_tensor_info *own = weights_find(network, part);
    const tare_tensor_info *head = weights_find(network, PART_HEAD);
    return part == PART_HEAD || (part == PART_EMBEDDING &&
                                 (network->architecture->head == HEAD_TIED || !head ||
                                  (head->source == own->source && head->offset == own->offset)));
}

/* What a matrix that the checkpoint has is quantised to, or else the type that it is stored in. */
static tare_type loaded_type(const struct network *network, enum part part, tare_type stored,
                             tare_dim columns) {
    tare_type type = network->sizes.weight_type;
    if (!type || tare_type_describe(stored)->block_values > 1 || part == PART_POSITIONS ||
        part == PART_TOKEN_TYPES)
        return stored;
    /* Every error of the head is one of a logit: at 4 bits, GPT-2's perplexity grows tenfold. */
    if (may_be_head(network, part))
        type = TARE_TYPE_Q8_0;
    /* Small blocks need more bits to be as exact as large ones. */
    if (columns % tare_type_describe(type)->block_values)
        type = type == TARE_TYPE_Q4_K   ? TARE_TYPE_Q5_0
               : type == TARE_TYPE_Q5_K ? TARE_TYPE_Q5_1
                                        : TARE_TYPE_Q8_0;
    return columns % tare_type_describe(type)->block_values ? stored : type;
}

static uint64_t matrix_bytes(tare_type type, tare_dim rows, tare_dim columns) {
    const tare_type_info *info = tare_type_describe(type);
    return (uint64_t)rows * (columns / info->block_values) * info->block_bytes;
}

tare_tensor weights_matrix(struct network *network, enum part part, tare_dim rows,
                           tare_dim columns) {
    tare_graph *graph = network->graph;
    bool is_transposed = network->architecture->family->transposed &&
                         !settings_are_gguf(&network->source) && is_in_layer(part);
    const tare_dim shape[] = {is_transposed ? columns : rows, is_transposed ? rows : columns};
    tare_tensor matrix = add_parameter(network, part, "weight", 2, shape);
    if (!matrix)
        return 0;
    tare_type stored = tare_graph_type(graph, matrix);
    tare_type type = loaded_type(network, part, stored, columns);
    network->ports.weight_bytes -=
        matrix_bytes(stored, rows, columns) - matrix_bytes(type, rows, columns);
    if (is_transposed)
        matrix = tare_graph_permute(graph, matrix, (uint32_t[]){1, 0});
    return is_transposed || type != stored ? fold(network, part, "weight", matrix, type) : matrix;
}

tare_tensor weights_gain(struct network *network, enum part part, tare_dim width) {
    return add_vector(network, part, "weight", width);
}

tare_tensor weights_bias(struct network *network, enum part part, tare_dim width) {
    struct text name;
    if (!(network->architecture->biased_parts & PART_BIT(part)) &&
        !find(network, part, "bias", &name))
        return 0;
    return add_vector(network, part, "bias", width);
}

tare_tensor weights_rotary_divisors(struct network *network) {
    const char *name = "rope_freqs.weight";
    if (!checkpoint_find_tensor(network->source.checkpoint, name))
        return 0;
    tare_dim pairs = network->architecture->rotary.pair_count;
    return tare_graph_cast(network->graph, weights_named(network, name, 1, &pairs), TARE_TYPE_F32);
}

tare_tensor weights_layer_state(struct network *network, const char *suffix, tare_type type,
                                uint32_t rank, const tare_dim *shape) {
    const struct tensor_names *names = names_of(network);
    struct text name;
    const tare_tensor_info *norm = find(network, PART_ATTENTION_NORM, "weight", &name);
    bool has_prefix = norm && strcmp(norm->name, name.text) == 0;
    snprintf(name.text, sizeof name.text, "%s%s.%u.%s", has_prefix ? names->prefix : "",
             names->layers, network->layer, suffix);
    return tare_graph_state(network->graph, name.text, type, rank, shape);
}
