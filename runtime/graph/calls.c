/* The building calls of most operators, each with its shape rule. */
#include "runtime/graph/node.h"

#include <math.h>

static bool can_quantise(const tare_graph *graph, tare_tensor x, tare_type type) {
    tare_type from = graph->tensors[x].type;
    return role_is_constant(graph_root(graph, x)->role) && from >= TARE_TYPE_F32 &&
           from <= TARE_TYPE_BF16 && type >= TARE_TYPE_Q4_0 && type <= TARE_TYPE_Q6_K;
}

tare_tensor tare_graph_cast(tare_graph *graph, tare_tensor x, tare_type type) {
    struct node node = {.op = TARE_OP_CAST, .inputs = {x}};
    if (!node_check_inputs(graph, &node))
        return 0;
    const tare_type_info *from = tare_type_describe(graph->tensors[x].type);
    const tare_type_info *to = tare_type_describe(type);
    if (!(type == TARE_TYPE_F32 && from->type != TARE_TYPE_I32) &&
        !(type == TARE_TYPE_F16 && from->type == TARE_TYPE_F32) &&
        !(type == from->type && from->block_values == 1) && !can_quantise(graph, x, type))
        return graph_fail(graph, TARE_ERROR_UNSUPPORTED, "cast", "%s cannot become %s",
                          tensor_text(graph, x).text, to ? to->name : "an unknown type");
    return node_append_cast(graph, x, type, node_result_role(graph, &node));
}

tare_tensor tare_graph_concat(tare_graph *graph, tare_tensor a, tare_tensor b, int32_t axis) {
    struct node node = {.op = TARE_OP_CONCAT, .inputs = {a, b}};
    if (!node_check_inputs(graph, &node) || !graph_read_axis(graph, "concat", a, &axis))
        return 0;
    struct shape shape = shape_of(graph, a), other = shape_of(graph, b);
    tare_dim first = shape.dims[axis], second = other.dims[axis];
    shape.dims[axis] = other.dims[axis] = first + second;
    if (!is_same_shape(shape, other) || dim_is_symbol(first) || dim_is_symbol(second) ||
        first + second > MAX_DIM)
        return node_fail_shapes(graph, &node,
                                "shapes that differ only along an axis of fixed size");
    node.integer = axis;
    return node_add(graph, node, shape);
}

/* The shape of `table` with one row for each of `rows`. */
static struct shape selected_shape(const tare_graph *graph, tare_tensor table, tare_tensor rows) {
    struct shape shape = shape_of(graph, table);
    shape.dims[0] = shape_of(graph, rows).dims[0];
    return shape;
}

tare_tensor tare_graph_gather(tare_graph *graph, tare_tensor table, tare_tensor rows) {
    struct node node = {.op = TARE_OP_GATHER, .inputs = {table, rows}};
    if (!node_check_inputs(graph, &node))
        return 0;
    if (shape_of(graph, table).rank < 2)
        return node_fail_shapes(graph, &node, "a table of at least two axes");
    return node_add(graph, node, selected_shape(graph, table, rows));
}

tare_tensor tare_graph_write(tare_graph *graph, tare_tensor state, tare_tensor rows,
                             tare_tensor values) {
    struct node node = {.op = TARE_OP_WRITE, .inputs = {state, rows, values}, .result = state};
    if (!node_check_inputs(graph, &node))
        return 0;
    if (graph_root(graph, state)->role != ROLE_STATE || !has_dense_rows(graph, state))
        return node_fail_shapes(graph, &node, "state, or a view of it that keeps its last axis");
    if (shape_of(graph, state).rank < 2 ||
        !is_same_shape(selected_shape(graph, state, rows), shape_of(graph, values)))
        return node_fail_shapes(graph, &node, "state [n, ...], rows [m] and values [m, ...]");
    /* Rows that move within one state must all be read before any is written. */
    if (graph->tensors[values].root == graph->tensors[state].root)
        node.inputs[2] = graph_add_copy(graph, values);
    return node_make_rows_dense(graph, &node) ? node_append(graph, node) : 0;
}

tare_tensor tare_graph_matmul(tare_graph *graph, tare_tensor x, tare_tensor weight) {
    struct node node = {.op = TARE_OP_MATMUL, .inputs = {x, weight}};
    if (!node_check_inputs(graph, &node))
        return 0;
    struct shape shape = shape_of(graph, x), other = shape_of(graph, weight);
    bool fits = shape.rank >= 2 && (other.rank == 2 || other.rank == shape.rank) &&
                *last_dim(&shape) == *last_dim(&other);
    for (uint32_t axis = 0; fits && axis + 2 < other.rank; axis++)
        fits = shape.dims[axis] == other.dims[axis];
    if (!fits)
        return node_fail_shapes(graph, &node, "x [..., m, k] and weight [n, k] or [..., n, k]");
    *last_dim(&shape) = other.dims[other.rank - 2];
    return node_add(graph, node, shape);
}

static bool attention_fits(const tare_graph *graph, const struct node *node) {
    const tare_tensor keys = node->inputs[1], values = node->inputs[2];
    const tare_tensor spans = node->inputs[3], bias = node->inputs[4];
    const struct shape query_shape = shape_of(graph, node->inputs[0]);
    const struct shape key_shape = shape_of(graph, keys);
    const tare_dim tokens = query_shape.dims[0], heads = query_shape.dims[1];
    const tare_dim width = query_shape.dims[2];
    const tare_dim slots = key_shape.dims[0], kv_heads = key_shape.dims[1];
    if (dim_is_symbol(heads) || dim_is_symbol(kv_heads) || dim_is_symbol(width) ||
        heads % kv_heads || key_shape.dims[2] != width)
        return false;
    if (!is_same_shape(key_shape, shape_of(graph, values)) ||
        graph->tensors[keys].type != graph->tensors[values].type)
        return false;
    if (spans && !is_same_shape(shape_of(graph, spans), (struct shape){2, {tokens, 2}}))
        return false;
    return !bias ||
           is_same_shape(shape_of(graph, bias), (struct shape){3, {heads, tokens, slots}}) ||
           is_same_shape(shape_of(graph, bias), (struct shape){3, {1, tokens, slots}});
}

tare_tensor tare_graph_attention(tare_graph *graph, tare_tensor queries, tare_tensor keys,
                                 tare_tensor values, const tare_attention_options *given) {
    tare_attention_options options;
    if (!graph_is_open(graph, "attention") ||
        options_read(&options, sizeof options, given, "tare_attention_options", &graph->error))
        return 0;
    struct node node = {.op = TARE_OP_ATTENTION,
                        .inputs = {queries, keys, values, options.spans, options.bias}};
    if (!node_check_inputs(graph, &node))
        return 0;
    if (!attention_fits(graph, &node))
        return node_fail_shapes(
            graph, &node,
            "queries [tokens, heads, width], keys and values of one type [slots, a "
            "divisor of heads, width], spans [tokens, 2] and bias [heads or 1, "
            "tokens, slots]");
    struct shape shape = shape_of(graph, queries);
    node.real = options.scale != 0 ? options.scale : (float)(1 / sqrt((double)shape.dims[2]));
    return node_add(graph, node, shape);
}

tare_tensor tare_graph_rotary_table(tare_graph *graph, tare_tensor positions,
                                    tare_tensor frequencies, float magnitude) {
    struct node node = {
        .op = TARE_OP_ROTARY_TABLE, .inputs = {positions, frequencies}, .real = magnitude};
    if (!node_check_inputs(graph, &node))
        return 0;
    tare_dim tokens = shape_of(graph, positions).dims[0];
    return node_add(graph, node,
                    (struct shape){3, {tokens, 2, shape_of(graph, frequencies).dims[0]}});
}

tare_tensor tare_graph_rotate(tare_graph *graph, tare_tensor x, tare_tensor table,
                              tare_pairing pairing) {
    struct node node = {.op = TARE_OP_ROTATE, .inputs = {x, table}, .integer = pairing};
    if (!node_check_inputs(graph, &node))
        return 0;
    if (pairing != TARE_PAIRING_ADJACENT && pairing != TARE_PAIRING_HALVES)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "rotate", "there is no pairing %d", pairing);
    struct shape shape = shape_of(graph, x), other = shape_of(graph, table);
    tare_dim pairs = other.dims[2];
    if (dim_is_symbol(pairs) || 2 * pairs > shape.dims[2] ||
        !is_same_shape(other, (struct shape){3, {shape.dims[0], 2, pairs}}))
        return node_fail_shapes(
            graph, &node, "x [tokens, heads, width] and table [tokens, 2, at most width / 2]");
    return node_add(graph, node, shape);
}

/* For the calls that take the operator as an argument. */
static bool check_member(tare_graph *graph, const char *call, const struct node *node,
                         uint32_t families) {
    if (!graph_is_open(graph, call))
        return false;
    const struct operation *operation = operation_describe(node->op);
    if (!operation || !(families >> operation->family & 1))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, call, "operator %d (%s) is not of this kind",
                          node->op, operation ? operation->name : "unknown");
    return node_check_inputs(graph, node);
}

tare_tensor tare_graph_norm(tare_graph *graph, tare_op op, tare_tensor x, tare_tensor gain,
                            tare_tensor bias, float epsilon) {
    struct node node = {.op = op, .inputs = {x, gain, bias}, .real = epsilon};
    if (!check_member(graph, "norm", &node, 1 << FAMILY_NORM))
        return 0;
    if (!(epsilon >= 0))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, operation_name(node.op, node.custom),
                          "epsilon is negative or not a number");
    struct shape shape = shape_of(graph, x);
    for (uint32_t i = 1; i <= 2; i++)
        if (node.inputs[i] && shape_of(graph, node.inputs[i]).dims[0] != *last_dim(&shape))
            return node_fail_shapes(graph, &node, "x [..., width], gain [width] and bias [width]");
    return node_add(graph, node, shape);
}

tare_tensor tare_graph_binary(tare_graph *graph, tare_op op, tare_tensor a, tare_tensor b) {
    struct node node = {.op = op, .inputs = {a, b}};
    if (!check_member(graph, "binary", &node, 1 << FAMILY_BINARY))
        return 0;
    bool is_a_longer = shape_of(graph, a).rank >= shape_of(graph, b).rank;
    struct shape shape = shape_of(graph, is_a_longer ? a : b);
    struct shape other = shape_of(graph, is_a_longer ? b : a);
    for (uint32_t axis = 0; axis < other.rank; axis++) {
        tare_dim *dim = &shape.dims[shape.rank - other.rank + axis];
        if (*dim == 1)
            *dim = other.dims[axis];
        else if (other.dims[axis] != 1 && other.dims[axis] != *dim)
            return node_fail_shapes(graph, &node, "shapes that broadcast");
    }
    return node_add(graph, node, shape);
}

tare_tensor tare_graph_unary(tare_graph *graph, tare_op op, tare_tensor x) {
    struct node node = {.op = op, .inputs = {x}};
    if (!check_member(graph, "unary", &node, 1 << FAMILY_UNARY | 1 << FAMILY_REDUCTION))
        return 0;
    struct shape shape = shape_of(graph, x);
    if (operation_describe(op)->family == FAMILY_REDUCTION)
        *last_dim(&shape) = 1;
    return node_add(graph, node, shape);
}
