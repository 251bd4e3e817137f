/* Sequences of graph calls, planned and, if they are small, loaded and run.
 *
 * An input is a list of records: one of options, then one for each call. An operand is either an
 * earlier tensor, which seldom fits, or a new one of the shape that the operator needs. A graph
 * keeps its first error, so it is built again without each call that it refuses.
 *
 * Beyond the frame's findings: an internal error, and results that
 * differ from those of TARE_PLAN_PLAIN. */
#include "support/numbers.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <string.h>

enum {
    RECORD_BYTES = 12,
    MAX_CALLS = 24,
    MAX_KEPT = MAX_CALLS * (TARE_MAX_INPUTS + 2),
    MAX_VALUES = 1 << 13, /* of each tensor in a graph that is run */
    SEED_COUNT = 256,
    RUN_COUNT = 3
};

struct record {
    uint8_t bytes[RECORD_BYTES];
    uint32_t used;
};

struct shape {
    uint32_t rank;
    tare_dim dims[TARE_MAX_RANK + 1];
};
#define SHAPE(...)                                                                                 \
    (struct shape) {                                                                               \
        sizeof((tare_dim[]){__VA_ARGS__}) / sizeof(tare_dim), {                                    \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static struct build {
    tare_graph *graph;
    struct record record;
    tare_tensor tensors[MAX_KEPT];
    uint32_t tensor_count;
    int64_t bounds[MAX_CALLS][2]; /* of symbols */
    uint32_t symbol_count;
    uint32_t stage;
    bool is_large;
} build;

/* Bytes that are a number of moderate size in any field of any type. */
static _Alignas(64) uint8_t numbers[MAX_VALUES * sizeof(float) + UINT8_MAX];
static int32_t indices[MAX_VALUES];
static tare_source *source;

static uint8_t take(void) {
    return build.record.bytes[build.record.used++ % RECORD_BYTES];
}

/* Mostly one of the usual values, and sometimes one at an edge. */
static int64_t usual_or_extreme(uint8_t byte, int64_t usual) {
    static const int64_t edges[] = {0,       -1,        1 << 14,   1 << 24,
                                    1 << 30, INT32_MAX, INT64_MAX, INT64_MIN};
    return byte > UINT8_MAX - COUNT_OF(edges) ? edges[UINT8_MAX - byte] : usual;
}

static int64_t take_below(uint32_t limit) {
    uint8_t byte = take();
    return usual_or_extreme(byte, byte % limit);
}

static tare_dim take_size(void) {
    static const tare_dim sizes[] = {1, 2, 3, 4, 5, 8, 16, 17, 32, 32, 33, 64, 96, 128, 256};
    uint8_t byte = take();
    return usual_or_extreme(byte, sizes[byte % COUNT_OF(sizes)]);
}

static tare_dim take_dim(void) {
    uint8_t byte = take();
    if (build.symbol_count && byte % 2)
        return -1 - (tare_dim)(byte / 2 % build.symbol_count);
    build.record.used--;
    return take_size();
}

static float take_real(void) {
    static const float reals[] = {1e-3F, 1, 0.5F, 0, -1, INFINITY, NAN};
    return reals[take() % COUNT_OF(reals)];
}

static struct shape take_shape(void) {
    struct shape shape = {(uint32_t)take_below(TARE_MAX_RANK) + 1, {0}};
    for (uint32_t axis = 0; axis < shape.rank && axis < COUNT_OF(shape.dims); axis++)
        shape.dims[axis] = axis + 1 < shape.rank ? take_dim() : take_size();
    return shape;
}

static tare_type take_type(void) {
    uint8_t byte = take();
    return byte % 2 ? TARE_TYPE_F32 : byte / 2 % (TARE_TYPE_IQ4_XS + 2);
}

static tare_type take_cache_type(void) {
    return (tare_type[]){TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0}[take() % 3];
}

static struct shape shape_of(tare_tensor x) {
    struct shape shape = {tare_graph_rank(build.graph, x), {0}};
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = tare_graph_dim(build.graph, x, (int32_t)axis);
    return shape;
}

static tare_dim dim_of(tare_tensor x, int32_t axis) {
    return tare_graph_dim(build.graph, x, axis);
}

static bool is_large(struct shape shape) {
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < shape.rank && axis < TARE_MAX_RANK; axis++) {
        uint64_t symbol = ~(uint64_t)shape.dims[axis];
        count = saturating_multiply(count, symbol < build.symbol_count ? build.bounds[symbol][1]
                                                                       : shape.dims[axis]);
    }
    return count > MAX_VALUES;
}

static tare_tensor keep(tare_tensor x) {
    if (x)
        build.tensors[build.tensor_count++] = x;
    build.is_large |= is_large(shape_of(x));
    return x;
}

/* Counted back from the newest. Past the oldest lie numbers that no call has returned. */
static tare_tensor earlier(uint8_t back) {
    return back < build.tensor_count ? build.tensors[build.tensor_count - 1 - back]
                                     : back - build.tensor_count;
}

static tare_tensor take_tensor(void) {
    uint8_t byte = take();
    return earlier(byte < 128 ? 0 : byte < 240 ? byte % 8 : byte - 240);
}

static tare_tensor declare(uint8_t kind, tare_type type, struct shape shape) {
    tare_graph *graph = build.graph;
    for (uint32_t axis = 0; axis < shape.rank && axis < TARE_MAX_RANK; axis++)
        kind = shape.dims[axis] < 0 ? 0 : kind;
    if (kind % 4 == 1 && !is_large(shape))
        return tare_graph_constant(graph, "constant", type, shape.rank, shape.dims,
                                   type == TARE_TYPE_I32 ? (void *)indices : numbers);
    if (kind % 4 == 2)
        return tare_graph_weight(graph, NULL, type, shape.rank, shape.dims, source, kind / 4);
    if (kind % 4 == 3)
        return tare_graph_state(graph, "state", type, shape.rank, shape.dims);
    return tare_graph_input(graph, "input", type, shape.rank, shape.dims);
}

static tare_tensor take_operand(tare_type type, struct shape shape) {
    uint8_t byte = take();
    return byte < 176 ? keep(declare(byte, type, shape)) : earlier(byte % 16);
}

static tare_tensor take_optional(tare_type type, struct shape shape) {
    if (take() % 3 == 0)
        return 0;
    build.record.used--;
    return take_operand(type, shape);
}

/* ---- Calls ---- */

static tare_tensor add_symbol(tare_graph *graph) {
    int64_t *bounds = build.bounds[build.symbol_count];
    bounds[0] = take_below(3);
    bounds[1] = take_size();
    build.symbol_count += tare_graph_symbol(graph, "n", bounds[0], bounds[1]) != 0;
    return 0;
}

static tare_tensor add_stage(tare_graph *graph) {
    build.stage = tare_graph_stage(graph);
    return 0;
}

static tare_tensor add_declaration(tare_graph *graph) {
    uint8_t kind = take();
    tare_type type = take_type();
    return tare_graph_name(graph, "named", declare(kind, type, take_shape()));
}

static tare_tensor add_output(tare_graph *graph) {
    return tare_graph_output(graph, "output", take_tensor());
}

/* Splits an axis, merges two, or tries any shape. */
static tare_tensor add_reshape(tare_graph *graph) {
    tare_tensor x = take_tensor();
    struct shape shape = shape_of(x);
    uint8_t way = take() % 3;
    tare_dim *dim = shape.dims + take() % max_u64(shape.rank, 1);
    tare_dim *end = shape.dims + shape.rank;
    if (way == 0 && shape.rank) {
        memmove(dim + 1, dim, (end - dim) * sizeof *dim);
        dim[1] /= dim[0] = 1 + take() % 8;
        shape.rank++;
    } else if (way == 1 && dim + 1 < end) {
        dim[1] *= dim[0];
        memmove(dim, dim + 1, (end - dim - 1) * sizeof *dim);
        shape.rank--;
    } else {
        shape = take_shape();
    }
    return tare_graph_reshape(graph, x, shape.rank, shape.dims);
}

static tare_tensor add_permute(tare_graph *graph) {
    tare_tensor x = take_tensor();
    uint32_t axes[] = {0, 1, 2, 3}, a = take() % COUNT_OF(axes), b = take() % COUNT_OF(axes);
    axes[a] = b;
    axes[b] = a;
    return tare_graph_permute(graph, x, axes);
}

static tare_tensor add_slice(tare_graph *graph) {
    tare_tensor x = take_tensor();
    int32_t axis = take() % 8 - 4;
    int64_t first = take() % 2 ? take_below(4) : take_size();
    return tare_graph_slice(graph, x, axis, first, take_size());
}

static tare_tensor add_cast(tare_graph *graph) {
    tare_tensor x = take_tensor();
    return tare_graph_cast(graph, x, take_type());
}

static tare_tensor add_concat(tare_graph *graph) {
    tare_tensor a = take_tensor(), b = take_operand(TARE_TYPE_F32, shape_of(a));
    return tare_graph_concat(graph, a, b, take() % 8 - 4);
}

static tare_tensor add_gather(tare_graph *graph) {
    tare_tensor table = take_tensor();
    return tare_graph_gather(graph, table, take_operand(TARE_TYPE_I32, SHAPE(take_dim())));
}

static tare_tensor add_write(tare_graph *graph) {
    tare_tensor values = take_tensor();
    struct shape shape = shape_of(values);
    shape.dims[0] = take_size();
    tare_type type = take_cache_type();
    tare_tensor state = take() % 2 ? take_tensor() : keep(declare(3, type, shape));
    return tare_graph_write(graph, state, take_operand(TARE_TYPE_I32, SHAPE(dim_of(values, 0))),
                            values);
}

static tare_tensor add_matmul(tare_graph *graph) {
    tare_tensor x = take_tensor();
    struct shape shape = take() % 4 ? SHAPE(0, dim_of(x, -1)) : shape_of(x);
    shape.dims[shape.rank > 2 ? shape.rank - 2 : 0] = take_dim();
    return tare_graph_matmul(graph, x, take_operand(take_type(), shape));
}

static tare_tensor add_attention(tare_graph *graph) {
    tare_tensor queries = take_tensor();
    tare_dim tokens = dim_of(queries, 0), heads = dim_of(queries, 1), slots = take_dim();
    struct shape cache = SHAPE(slots, take() % 2 ? heads : 1, dim_of(queries, 2));
    tare_type type = take_cache_type();
    tare_tensor keys = take_operand(type, cache), values = take_operand(type, cache);
    tare_attention_options options = {sizeof options, .scale = take_real()};
    options.spans = take_optional(TARE_TYPE_I32, SHAPE(tokens, 2));
    options.bias = take_optional(TARE_TYPE_F32, SHAPE(take() % 2 ? heads : 1, tokens, slots));
    return tare_graph_attention(graph, queries, keys, values, &options);
}

static tare_tensor add_rotate(tare_graph *graph) {
    tare_tensor x = take_tensor();
    tare_tensor positions = take_operand(TARE_TYPE_I32, SHAPE(dim_of(x, 0)));
    tare_tensor frequencies = take_operand(TARE_TYPE_F32, SHAPE(take_dim()));
    keep(tare_graph_rotary_table(graph, positions, frequencies, take_real()));
    tare_tensor table = take_tensor();
    return tare_graph_rotate(graph, x, table, (tare_pairing)take_below(2));
}

static tare_tensor add_norm(tare_graph *graph) {
    tare_tensor x = take_tensor();
    tare_tensor gain = take_optional(TARE_TYPE_F32, SHAPE(dim_of(x, -1)));
    tare_tensor bias = take_optional(TARE_TYPE_F32, SHAPE(dim_of(x, -1)));
    tare_op op = take() % 2 ? TARE_OP_LAYER_NORM : TARE_OP_RMS_NORM;
    return tare_graph_norm(graph, op, x, gain, bias, take_real());
}

static tare_tensor add_binary(tare_graph *graph) {
    tare_tensor a = take_tensor();
    struct shape shape = take() % 4 ? shape_of(a) : SHAPE(dim_of(a, -1));
    shape.dims[take() % COUNT_OF(shape.dims)] = 1;
    tare_tensor b = take_operand(TARE_TYPE_F32, shape);
    tare_op op = TARE_OP_ADD + take() % 5;
    return take() % 2 ? tare_graph_binary(graph, op, a, b) : tare_graph_binary(graph, op, b, a);
}

static tare_tensor add_unary(tare_graph *graph) {
    tare_tensor x = take_tensor();
    uint8_t byte = take();
    return tare_graph_unary(graph, byte % 3 ? TARE_OP_RELU + byte % 10 : TARE_OP_SOFTMAX + byte % 5,
                            x);
}

static tare_tensor add_convolution(tare_graph *graph) {
    tare_tensor x = take_tensor();
    tare_dim channels = dim_of(x, -1), outputs = take_size(), taps = take_size();
    tare_tensor weight = take_operand(TARE_TYPE_F32, SHAPE(outputs, taps, channels));
    tare_convolution_options options = {.struct_size = sizeof options};
    options.bias = take_optional(TARE_TYPE_F32, SHAPE(outputs));
    options.past = take_optional(TARE_TYPE_F32, SHAPE(3, channels));
    options.stride = (uint32_t)take_below(5);
    options.dilation = (uint32_t)take_below(4);
    options.lookahead = (uint32_t)take_below(6);
    if (take() % 2)
        return tare_graph_convolve(graph, x, weight, &options);
    /* It becomes a plain one, with a tap for each step that it reaches. */
    build.is_large |= options.dilation > UINT8_MAX || options.lookahead > UINT8_MAX;
    return tare_graph_convolve_transposed(graph, x, weight, &options);
}

static tare_tensor add_pick_steps(tare_graph *graph) {
    tare_tensor x = take_tensor(), past = take_optional(TARE_TYPE_F32, SHAPE(3, dim_of(x, -1)));
    return tare_graph_pick_steps(graph, x, past, take_operand(TARE_TYPE_I32, SHAPE(take_dim())));
}

static tare_tensor add_lstm(tare_graph *graph) {
    tare_tensor gates = take_tensor();
    tare_dim width = dim_of(gates, -1) / 4;
    tare_tensor weight = take_operand(TARE_TYPE_F32, SHAPE(4 * width, width));
    return tare_graph_lstm(graph, gates, weight, take_optional(TARE_TYPE_F32, SHAPE(2, width)));
}

static tare_tensor (*const calls[])(tare_graph *) = {
    add_symbol,      add_stage,      add_declaration, add_output, add_reshape,
    add_permute,     add_slice,      add_cast,        add_concat, add_gather,
    add_write,       add_matmul,     add_norm,        add_rotate, add_attention,
    add_convolution, add_pick_steps, add_lstm,        add_binary, add_unary};

static bool is_ok(tare_status status) {
    FUZZ_REQUIRE(status != TARE_ERROR_INTERNAL);
    return fuzz_ok(status);
}

static void begin_record(const uint8_t *data, size_t index) {
    build.record.used = 0;
    memcpy(build.record.bytes, data + index * RECORD_BYTES, RECORD_BYTES);
}

/* Records are counted from 1. Returns that of the call which was refused, or 0. */
static uint32_t try_building(const uint8_t *data, uint32_t call_count, uint32_t left_out) {
    tare_graph_release(build.graph);
    build = (struct build){0};
    FUZZ_REQUIRE(is_ok(tare_graph_create(fuzz_runtime, &build.graph, &fuzz_error)));
    for (uint32_t i = 1; i <= call_count; i++) {
        if (left_out >> i & 1)
            continue;
        begin_record(data, i);
        uint8_t byte = take();
        tare_tensor x = keep(calls[byte % COUNT_OF(calls)](build.graph));
        if (byte >= 160 && tare_graph_type(build.graph, x) == TARE_TYPE_F32)
            keep(tare_graph_output(build.graph, "output", x));
        if (!is_ok(tare_graph_status(build.graph, &fuzz_error)))
            return i;
    }
    return 0;
}

/* ---- Running ---- */

static tare_session *open_session(uint32_t flags) {
    tare_plan_options options = {.struct_size = sizeof options, .flags = flags};
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    if (is_ok(tare_plan_create(build.graph, &options, &plan, &fuzz_error)) && !build.is_large &&
        is_ok(tare_program_load(plan, NULL, &program, &fuzz_error)))
        is_ok(tare_session_open(program, &session, &fuzz_error));
    tare_program_release(program);
    tare_plan_release(plan);
    return session;
}

static size_t value_count(const tare_view *view) {
    return view->shape[0] * view->strides[0] / sizeof(float);
}

/* Outputs too, so that what a run does not write is equal. */
static void fill_ports(tare_session *session, uint8_t index_count) {
    for (uint32_t t = 0; t < build.tensor_count; t++) {
        const tare_view *view = tare_session_view(session, build.tensors[t]);
        if (view && view->type == TARE_TYPE_F32)
            memcpy(view->data, numbers + t, value_count(view) * sizeof(float));
        for (size_t i = 0; view && view->type == TARE_TYPE_I32 && i < value_count(view); i++)
            ((int32_t *)view->data)[i] = index_count ? (int32_t)(i % index_count) : -1;
    }
}

static void exchange_state(tare_session *session, tare_tensor x, int64_t first, int64_t count) {
    static _Alignas(64) char rows[sizeof numbers];
    if (is_ok(tare_session_read_state(session, x, first, count, rows, &fuzz_error)))
        FUZZ_REQUIRE(
            is_ok(tare_session_write_state(session, x, first, count, numbers, &fuzz_error)));
}

/* Fused nodes round differently, by far less than this. */
static void compare_ports(const tare_session *session, const tare_session *plain) {
    for (uint32_t t = 0; t < build.tensor_count; t++) {
        const tare_view *view = tare_session_view(session, build.tensors[t]);
        if (!view || view->type != TARE_TYPE_F32)
            continue;
        const float *got = view->data, *wanted = tare_session_view(plain, build.tensors[t])->data;
        float largest = 1;
        for (size_t i = 0; i < value_count(view); i++)
            largest = isfinite(wanted[i]) ? fmaxf(largest, fabsf(wanted[i])) : INFINITY;
        for (size_t i = 0; isfinite(largest) && i < value_count(view); i++)
            FUZZ_REQUIRE(fabsf(got[i] - wanted[i]) <= 0.05F * largest);
    }
}

static void run_both(tare_session *const sessions[2]) {
    int64_t sizes[MAX_CALLS];
    for (uint32_t i = 0; i < build.symbol_count; i++)
        sizes[i] = take() % 2 ? build.bounds[i][1] : take_below(build.bounds[i][1] + 1);
    uint32_t stage = (uint32_t)take_below(build.stage + 1);
    uint8_t index_count = take() % 8;
    tare_tensor state = take_tensor();
    int64_t first_row = take_below(2), row_count = take_below(4);
    bool has_run[2];
    for (int i = 0; i < 2; i++) {
        fill_ports(sessions[i], index_count);
        exchange_state(sessions[i], state, first_row, row_count);
        has_run[i] =
            is_ok(tare_session_run(sessions[i], stage, sizes, build.symbol_count, &fuzz_error));
    }
    FUZZ_REQUIRE(has_run[0] == has_run[1]);
    if (has_run[0])
        compare_ports(sessions[0], sessions[1]);
}

static void run(const uint8_t *data, size_t bytes) {
    if (bytes < RECORD_BYTES)
        return;
    uint32_t call_count = min_u64(bytes / RECORD_BYTES - 1, MAX_CALLS);
    for (uint32_t left_out = 0, refused; (refused = try_building(data, call_count, left_out));)
        left_out |= 1U << refused;
    begin_record(data, 0);
    tare_session *sessions[] = {open_session(take() % 4 ? 0 : TARE_PLAN_TRACED), NULL};
    if (sessions[0])
        sessions[1] = open_session(TARE_PLAN_PLAIN);
    for (int i = 0; sessions[1] && i < RUN_COUNT; i++)
        run_both(sessions);
    tare_session_release(sessions[0]);
    tare_session_release(sessions[1]);
    tare_graph_release(build.graph);
    build.graph = NULL;
}

static uint8_t random_byte(void) {
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return state >> 56;
}

static void set_up(void) {
    for (size_t i = 0; i < sizeof numbers; i++)
        numbers[i] = 0x3C | (random_byte() & 0x83);
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        indices[i] = (int32_t)(i % 3);
    FUZZ_REQUIRE(
        is_ok(tare_source_wrap(fuzz_runtime, numbers, sizeof numbers, &source, &fuzz_error)));
}

/* Random calls, after a symbol and an F32 input of a few axes. */
static void seed(void) {
    for (int i = 0; i < SEED_COUNT; i++) {
        uint8_t data[MAX_CALLS / 2][RECORD_BYTES];
        for (size_t at = 0; at < sizeof data; at++)
            ((uint8_t *)data)[at] = random_byte();
        data[1][0] = 0;
        memcpy(data[2], (uint8_t[]){2, 0, 1, 1 + i % 2}, 4);
        fuzz_seed(data, sizeof data);
    }
}

const struct fuzzer fuzzer = {.seed = seed,
                              .set_up = set_up,
                              .run = run,
                              .max_input_bytes = (1 + MAX_CALLS) * RECORD_BYTES,
                              .brief_runs = 4000};
