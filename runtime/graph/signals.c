/* The building calls of the operators along time. */
#include "runtime/graph/node.h"
#include "support/numbers.h"

enum { X, PAST, WEIGHT, BIAS };

/* Steps and the reach of a window stay below this, so kernels can add them in 32 bits. */
enum { MAX_STEPS = 1 << 30, MAX_PHASE_ROWS = 1 << 24 };

static bool check_signal(tare_graph *graph, const struct node *node) {
    struct shape shape = shape_of(graph, node->inputs[X]);
    tare_dim channels = *last_dim(&shape), frame_steps = shape.rank == 3 ? shape.dims[1] : 1;
    struct shape past =
        node->inputs[PAST] ? shape_of(graph, node->inputs[PAST]) : (struct shape){2, {1, channels}};
    if (shape.rank < 2 || shape.rank > 3 || dim_is_symbol(channels) || dim_is_symbol(frame_steps) ||
        dim_is_symbol(past.dims[0]) || past.dims[1] != channels)
        return node_fail_shapes(graph, node,
                                "x [any size, channels] or [any size, steps, channels], and past "
                                "[n, channels]");
    if (dim_max(graph, shape.dims[0]) * frame_steps > MAX_STEPS)
        return graph_fail(graph, TARE_ERROR_BOUNDS, operation_describe(node->op)->name,
                          "%s has more than %d steps", tensor_text(graph, node->inputs[X]).text,
                          MAX_STEPS);
    return true;
}

struct convolution {
    struct node node;
    const char *name; /* the weight's, which a rearranged copy keeps for pins and plans */
    int64_t outputs, taps, channels;
    int64_t stride, dilation, lookahead;
};

static bool read_convolution(tare_graph *graph, tare_tensor x, tare_tensor weight,
                             const tare_convolution_options *given, struct convolution *call) {
    tare_convolution_options options;
    if (!graph_is_open(graph, "convolve") ||
        options_read(&options, sizeof options, given, "tare_convolution_options", &graph->error))
        return false;
    struct node node = {.op = TARE_OP_CONVOLVE, .inputs = {x, options.past, weight, options.bias}};
    if (!node_check_inputs(graph, &node) || !check_signal(graph, &node))
        return false;
    struct shape shape = shape_of(graph, weight);
    *call = (struct convolution){.node = node,
                                 .name = graph_root(graph, weight)->name,
                                 .outputs = shape.dims[0],
                                 .taps = shape.dims[1],
                                 .channels = shape.dims[2],
                                 .stride = max_i64(options.stride, 1),
                                 .dilation = max_i64(options.dilation, 1),
                                 .lookahead = options.lookahead};
    if (dim_is_symbol(call->outputs) || dim_is_symbol(call->taps) ||
        call->channels != tare_graph_dim(graph, x, -1) ||
        (options.bias && tare_graph_dim(graph, options.bias, 0) != call->outputs))
        return node_fail_shapes(graph, &node,
                                "x [..., channels], weight [outputs, taps, channels] of fixed "
                                "sizes, and bias [outputs]");
    if (call->taps * call->dilation >= MAX_STEPS - call->stride - call->lookahead)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "convolve",
                          "the taps, stride and lookahead reach over %d steps or more", MAX_STEPS);
    return true;
}

static tare_tensor add_convolution(tare_graph *graph, struct convolution call, tare_window window) {
    struct shape shape = shape_of(graph, call.node.inputs[X]);
    shape.dims[shape.rank - 2] /= window.stride;
    *last_dim(&shape) = call.outputs;
    tare_tensor matrix = tare_graph_reshape(graph, call.node.inputs[WEIGHT], 2,
                                            (tare_dim[]){call.outputs, call.taps * call.channels});
    call.node.inputs[WEIGHT] = tare_graph_name(graph, call.name, matrix);
    return node_keep_parameters(graph, &call.node, &window, sizeof window)
               ? node_add(graph, call.node, shape)
               : 0;
}

tare_tensor tare_graph_convolve(tare_graph *graph, tare_tensor x, tare_tensor weight,
                                const tare_convolution_options *options) {
    struct convolution call;
    if (!read_convolution(graph, x, weight, options, &call))
        return 0;
    tare_dim steps = tare_graph_dim(graph, x, -2);
    if (call.stride > 1 && (dim_is_symbol(steps) || steps % call.stride))
        return node_fail_shapes(graph, &call.node,
                                "a fixed number of steps that the stride divides");
    int64_t first = call.stride - 1 + call.lookahead - (call.taps - 1) * call.dilation;
    return add_convolution(
        graph, call, (tare_window){(int32_t)call.stride, (int32_t)call.dilation, (int32_t)first});
}

/* ---- Transposed convolution ----
 *
 * The `stride` steps of the result that begin at t * stride are its phases. Each is a sum over the
 * same few steps of x around t, so all are outputs of one plain convolution, whose taps are drawn
 * from the given ones. For a weight, that is done once, at load. */

/* The row of [outputs * taps, channels] by which x's step t + offset reaches an output of t's
 * phase, or else one past the last. */
static int32_t phase_row(const struct convolution *call, int64_t phase, int64_t output,
                         int64_t offset) {
    int64_t distance = phase + call->lookahead - offset * call->stride;
    int64_t tap = distance / call->dilation;
    bool is_reached = distance >= 0 && distance % call->dilation == 0 && tap < call->taps;
    return (int32_t)(is_reached ? output * call->taps + tap : call->outputs * call->taps);
}

static tare_tensor pick_rows(tare_graph *graph, tare_tensor table, const int32_t *rows,
                             tare_dim count) {
    return tare_graph_pick_steps(graph, table, 0,
                                 tare_graph_constant(graph, NULL, TARE_TYPE_I32, 1, &count, rows));
}

static bool split_phases(tare_graph *graph, struct convolution *call, int64_t first, int64_t taps) {
    int64_t outputs = call->stride * call->outputs;
    if (saturating_multiply(outputs, taps) > MAX_PHASE_ROWS)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "convolve",
                          "outputs times the reach of the taps is over %d", MAX_PHASE_ROWS);
    int32_t *rows = memory_allocate(&graph->runtime->allocator, outputs * taps, sizeof *rows);
    if (!rows)
        return graph_fail(graph, TARE_ERROR_MEMORY, "convolve", "out of memory");
    tare_tensor *inputs = call->node.inputs;
    if (inputs[BIAS]) {
        tare_tensor row =
            tare_graph_reshape(graph, inputs[BIAS], 2, (tare_dim[]){1, call->outputs});
        inputs[BIAS] =
            tare_graph_reshape(graph, pick_rows(graph, row, rows, call->stride), 1, &outputs);
    }
    for (int64_t i = 0; i < outputs * taps; i++)
        rows[i] =
            phase_row(call, i / taps / call->outputs, i / taps % call->outputs, first + i % taps);
    inputs[WEIGHT] = pick_rows(graph, inputs[WEIGHT], rows, outputs * taps);
    memory_free(rows);
    call->outputs = outputs;
    call->taps = taps;
    return !graph->error.status;
}

tare_tensor tare_graph_convolve_transposed(tare_graph *graph, tare_tensor x, tare_tensor weight,
                                           const tare_convolution_options *options) {
    struct convolution call;
    if (!read_convolution(graph, x, weight, options, &call))
        return 0;
    tare_dim steps = tare_graph_rank(graph, x) == 3 ? tare_graph_dim(graph, x, 1) : 1;
    tare_dim shape[] = {tare_graph_dim(graph, x, 0), steps * call.stride, call.outputs};
    int64_t last = (int64_t)divide_up(call.lookahead, call.stride);
    /* Division rounds towards zero, which at worst adds a tap of zeros. */
    int64_t first = (call.lookahead - (call.taps - 1) * call.dilation) / call.stride;
    if (!split_phases(graph, &call, first, last - first + 1))
        return 0;
    tare_tensor phases = add_convolution(graph, call, (tare_window){1, 1, (int32_t)first});
    return tare_graph_reshape(graph, phases, 3, shape);
}

tare_tensor tare_graph_pick_steps(tare_graph *graph, tare_tensor x, tare_tensor past,
                                  tare_tensor steps) {
    struct node node = {.op = TARE_OP_PICK_STEPS, .inputs = {x, past, steps}};
    if (!node_check_inputs(graph, &node) || !check_signal(graph, &node))
        return 0;
    return node_add(
        graph, node,
        (struct shape){2, {tare_graph_dim(graph, steps, 0), tare_graph_dim(graph, x, -1)}});
}

tare_tensor tare_graph_lstm(tare_graph *graph, tare_tensor gates, tare_tensor weight,
                            tare_tensor initial) {
    struct node node = {.op = TARE_OP_LSTM, .inputs = {gates, weight, initial}};
    if (!node_check_inputs(graph, &node))
        return 0;
    tare_dim width = tare_graph_dim(graph, weight, 1);
    if (dim_is_symbol(width) || tare_graph_dim(graph, weight, 0) != 4 * width ||
        tare_graph_dim(graph, gates, 1) != 4 * width ||
        (initial && !is_same_shape(shape_of(graph, initial), (struct shape){2, {2, width}})))
        return node_fail_shapes(
            graph, &node,
            "gates [steps, 4 * width], weight [4 * width, width] and initial [2, width]");
    return node_add(graph, node, (struct shape){3, {tare_graph_dim(graph, gates, 0), 2, width}});
}
