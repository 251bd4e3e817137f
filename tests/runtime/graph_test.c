/* Mistakes in building a graph. */
#include "tests/runtime/harness.h"

TestSuite(graph, .fini = end_test);

static tare_graph *graph;
static tare_dim rows;
static tare_tensor x, ids, packed, cache;

static void begin(void) {
    static const char blocks[4 * 34];
    graph = open_graph(open_runtime((tare_runtime_options){0}));
    rows = tare_graph_symbol(graph, "rows", 1, 8);
    x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(rows, 16));
    ids = tare_graph_input(graph, "ids", TARE_TYPE_I32, SHAPE(rows));
    packed = tare_graph_constant(graph, "packed", TARE_TYPE_Q8_0, SHAPE(2, 64), blocks);
    cache = tare_graph_state(graph, "cache", TARE_TYPE_F16, SHAPE(32, 3, 8));
    OK(tare_graph_status(graph, &error));
}

static void end(int64_t result, tare_status status, const char *words) {
    cr_assert_eq(result, 0, "%s", words);
    cr_assert_eq(tare_graph_unary(graph, TARE_OP_RELU, x), 0);
    tare_plan *plan;
    REFUSED(tare_plan_create(graph, NULL, &plan, &error), status, words);
    cr_assert_null(plan);
    tare_graph_release(graph);
}

#define REJECTS(call, status, words) (begin(), end(call, TARE_ERROR_##status, words))

Test(graph, names_bad_declarations) {
    REJECTS(tare_graph_symbol(graph, "n", 3, 2), ARGUMENT, "'n' runs from 3 to 2");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F32, SHAPE(0)), ARGUMENT, "y: axis 0 is 0");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F32, SHAPE(4, -2)), ARGUMENT, "axis 1 is -2");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F32, SHAPE(1, 1, 1, 1, 1)), ARGUMENT, "has 5");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F32, 2, NULL), ARGUMENT, "has 0");
    REJECTS(tare_graph_input(graph, "y", 99, SHAPE(1)), ARGUMENT, "no type 99");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F16, SHAPE(1)), UNSUPPORTED, "type f16");
    REJECTS(tare_graph_input(graph, "y", TARE_TYPE_F32, SHAPE(1 << 30, 1 << 30, 1 << 30)), BOUNDS,
            "limit of 1.0 TiB");
    REJECTS(tare_graph_state(graph, "s", TARE_TYPE_F32, SHAPE(rows, 4)), ARGUMENT, "[rows, 4]");
    REJECTS(tare_graph_state(graph, "s", TARE_TYPE_Q8_0, SHAPE(4, 40)), ARGUMENT, "blocks of 32");
    REJECTS(tare_graph_weight(graph, "w", TARE_TYPE_F32, SHAPE(4), NULL, 0), ARGUMENT, "no source");
    REJECTS(tare_graph_constant(graph, "c", TARE_TYPE_F32, SHAPE(4), NULL), ARGUMENT, "no data");
    REJECTS(tare_graph_output(graph, "y", cache), UNSUPPORTED, "neither f32 nor i32");
}

Test(graph, names_bad_views) {
    REJECTS(tare_graph_reshape(graph, x, SHAPE(128)), ARGUMENT,
            "f32[rows, 16] cannot become [128]");
    REJECTS(tare_graph_reshape(graph, x, SHAPE(2, rows, 8)), ARGUMENT, "cannot become");
    REJECTS(tare_graph_reshape(graph, packed, SHAPE(8, 16)), ARGUMENT, "cannot become");
    REJECTS(tare_graph_permute(graph, x, (uint32_t[]){1, 1}), ARGUMENT, "listed once");
    REJECTS(tare_graph_permute(graph, packed, (uint32_t[]){1, 0}), UNSUPPORTED, "in blocks");
    REJECTS(tare_graph_slice(graph, x, 0, 0, 1), ARGUMENT, "symbolic");
    REJECTS(tare_graph_slice(graph, x, 2, 0, 1), ARGUMENT, "no axis 2");
    REJECTS(tare_graph_slice(graph, x, 1, 9, 8), BOUNDS, "8 elements from 9");
    REJECTS(tare_graph_slice(graph, x, 1, INT64_MAX, INT64_MAX), BOUNDS, "does not have");
    REJECTS(tare_graph_slice(graph, packed, 1, 16, 32), ARGUMENT, "every 32");
}

Test(graph, names_bad_operands) {
    REJECTS(tare_graph_unary(graph, TARE_OP_RELU, 0), ARGUMENT, "no tensor 0");
    REJECTS(tare_graph_unary(graph, TARE_OP_RELU, 77), ARGUMENT, "no tensor 77");
    REJECTS(tare_graph_unary(graph, TARE_OP_ADD, x), ARGUMENT, "(add) is not of this kind");
    REJECTS(tare_graph_unary(graph, -4, x), ARGUMENT, "unknown");
    REJECTS(tare_graph_unary(graph, TARE_OP_RELU, ids), ARGUMENT, "type of 'ids' i32[rows]");
    REJECTS(tare_graph_cast(graph, x, TARE_TYPE_Q4_0), UNSUPPORTED, "cannot become q4_0");
    REJECTS(tare_graph_matmul(graph, x, packed), ARGUMENT,
            "x 'x' f32[rows, 16], weight 'packed' q8_0[2, 64]");
    REJECTS(tare_graph_binary(graph, TARE_OP_ADD, x, random_constant(graph, SHAPE(8, 16))),
            ARGUMENT, "broadcast");
    REJECTS(tare_graph_concat(graph, x, x, 0), ARGUMENT, "fixed size");
    REJECTS(tare_graph_gather(graph, x, x), ARGUMENT, "rows cannot have the type");
    REJECTS(tare_graph_write(graph, x, ids, x), ARGUMENT, "needs state");
    REJECTS(tare_graph_write(graph, cache, ids, x), ARGUMENT, "values [m, ...]");
    REJECTS(tare_graph_attention(graph, x, cache, cache, NULL), ARGUMENT, "must have 3 axes");
    REJECTS(tare_graph_attention(graph, tare_graph_reshape(graph, x, SHAPE(rows, 2, 8)), cache,
                                 cache, NULL),
            ARGUMENT, "a divisor of heads");
    REJECTS(tare_graph_norm(graph, TARE_OP_RMS_NORM, x, random_constant(graph, SHAPE(8)), 0, 0),
            ARGUMENT, "gain [width]");
    REJECTS(tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, -1), ARGUMENT, "epsilon");
}

#define CONVOLUTION(...) OPTIONS(tare_convolution_options, __VA_ARGS__)

static tare_tensor taps(tare_dim channels) {
    return random_constant(graph, SHAPE(4, 3, channels));
}

Test(graph, names_bad_signals) {
    REJECTS(tare_graph_convolve(graph, x, taps(15), NULL), ARGUMENT, "weight [outputs, taps, ch");
    REJECTS(tare_graph_convolve(graph, x, x, NULL), ARGUMENT, "must have 3 axes");
    REJECTS(tare_graph_convolve(graph, x, taps(16), CONVOLUTION(.stride = 2)), ARGUMENT,
            "the stride divides");
    REJECTS(tare_graph_convolve(graph, x, taps(16), CONVOLUTION(.past = x)), ARGUMENT, "past [n, ");
    REJECTS(tare_graph_convolve(graph, x, taps(16),
                                CONVOLUTION(.bias = random_constant(graph, SHAPE(5)))),
            ARGUMENT, "bias [outputs]");
    REJECTS(tare_graph_convolve(graph, x, taps(16), CONVOLUTION(.dilation = UINT32_MAX)), BOUNDS,
            "reach over");
    REJECTS(tare_graph_convolve_transposed(graph, x, taps(16), CONVOLUTION(.dilation = 1 << 24)),
            BOUNDS, "the reach of the taps");
    REJECTS(tare_graph_pick_steps(graph, tare_graph_permute(graph, x, (uint32_t[]){1, 0}), 0, ids),
            ARGUMENT, "x [any size, channels]");
    REJECTS(tare_graph_lstm(graph, x, random_constant(graph, SHAPE(16, 5)), 0), ARGUMENT,
            "weight [4 * width, width]");
    REJECTS(tare_graph_lstm(graph, x, random_constant(graph, SHAPE(16, 4)), x), ARGUMENT,
            "initial [2, width]");
    cr_assert_eq(tare_graph_convolve_transposed(NULL, 1, 1, NULL), 0);
    cr_assert_eq(tare_graph_lstm(NULL, 1, 1, 0), 0);
}

Test(graph, keeps_results_within_their_stage) {
    begin();
    tare_tensor y = tare_graph_unary(graph, TARE_OP_RELU, x);
    cr_assert_eq(tare_graph_stage(graph), 1);
    end(tare_graph_output(graph, "y", y), TARE_ERROR_ARGUMENT, "belongs to stage 0");
}

Test(graph, is_frozen_by_planning) {
    begin();
    tare_graph_retain(graph);
    tare_plan_release(plan_graph(graph, NULL));
    end(tare_graph_output(graph, "y", x), TARE_ERROR_STATE, "planned already");
}

Test(graph, refuses_a_weight_that_ends_past_its_source) {
    begin();
    tare_runtime *runtime = open_runtime((tare_runtime_options){0});
    tare_source *source;
    OK(tare_source_wrap(runtime, test_memory(64), 64, &source, &error));
    tare_runtime_release(runtime);
    cr_assert(tare_graph_weight(graph, "w", TARE_TYPE_F32, SHAPE(4), source, 48));
    end(tare_graph_weight(graph, "w", TARE_TYPE_F32, SHAPE(4), source, 49), TARE_ERROR_BOUNDS,
        "16 bytes from 49");
    tare_source_release(source);
}

Test(graph, takes_null_handles) {
    tare_plan *plan;
    cr_assert_eq(tare_graph_input(NULL, "x", TARE_TYPE_F32, SHAPE(1)), 0);
    cr_assert_eq(tare_graph_attention(NULL, 1, 1, 1, NULL), 0);
    cr_assert_eq(tare_graph_dim(NULL, 1, 0), 0);
    REFUSED(tare_plan_create(NULL, NULL, &plan, &error), TARE_ERROR_ARGUMENT, "graph is null");
    cr_assert_eq(tare_session_run(NULL, 0, NULL, 0, NULL), TARE_ERROR_ARGUMENT);
}
