/* Each fusion must happen, and agree with a plan that runs node by node, whose kernels the other
 * cases check against references. */
#include "conformance/reference.h"
#include "tests/plugins/cpu/harness/case.h"
#include "tests/plugins/vulkan/kernels/rig.h"

#include <stdlib.h>

enum { MAX_OUTPUTS = 4, HEAD_WIDTH = 12, PAIRS = 4, SLOTS = 90, WIDTH = 96 };

struct recipe {
    tare_type type;
    int tokens; /* fixed, so that there is one schedule; if negative, symbolic */
    int variant;
};

struct net {
    struct trial *trial;
    tare_graph *graph;
    struct recipe recipe;
    uint32_t seed;
    tare_dim tokens;
    tare_tensor x; /* a copy of the input, which a result may overwrite */
    int output_count;
    tare_tensor outputs[MAX_OUTPUTS];
};

typedef void (*builder)(struct net *net);

/* Both plans must see the same values, so they come from the net's own generator. */
static float next_value(struct net *net) {
    net->seed = net->seed * 1664525 + 1013904223;
    return (float)(net->seed >> 8) * 0x1p-23f - 1;
}

static tare_tensor input(struct net *net, uint32_t rank, const tare_dim *shape) {
    struct sample sample = trial_input(net->trial, rank, shape);
    for (int64_t i = 0; i < sample.count; i++)
        sample.values[i] = next_value(net);
    return sample.tensor;
}

static tare_dim width_of(const struct net *net, tare_tensor x) {
    return tare_graph_dim(net->graph, x, -1);
}

/* Q8_0 with every scale at 1/512, or F32. */
static tare_tensor linear(struct net *net, tare_tensor x, tare_dim rows) {
    tare_type type = net->recipe.type;
    tare_dim depth = width_of(net, x);
    int64_t bytes = bytes_for(type, rows * depth);
    void *data = trial_allocate(net->trial, bytes, 1);
    for (int64_t i = 0; type == TARE_TYPE_F32 && i < rows * depth; i++)
        ((float *)data)[i] = next_value(net) / 4;
    for (int64_t i = 0; type == TARE_TYPE_Q8_0 && i < bytes; i++)
        ((int8_t *)data)[i] = (int8_t)(i % 34 < 2 ? i % 34 * 0x18 : (int)(next_value(net) * 127));
    return tare_graph_matmul(net->graph, x,
                             trial_weight(net->trial, type, DIMS(rows, depth), data));
}

static tare_tensor add(const struct net *net, tare_tensor a, tare_tensor b) {
    return tare_graph_binary(net->graph, TARE_OP_ADD, a, b);
}

static tare_tensor biased(struct net *net, tare_tensor x, tare_dim rows) {
    tare_tensor product = linear(net, x, rows);
    return add(net, product, input(net, DIMS(rows)));
}

static tare_tensor norm(struct net *net, tare_op op, bool is_shifted) {
    tare_tensor gain = input(net, DIMS(WIDTH));
    return tare_graph_norm(net->graph, op, net->x, gain, is_shifted ? input(net, DIMS(WIDTH)) : 0,
                           1e-5f);
}

/* Through a copy, so that the result lies in the arena. */
static void output(struct net *net, tare_tensor x) {
    net->outputs[net->output_count++] =
        trial_output(net->trial, tare_graph_cast(net->graph, x, TARE_TYPE_F32));
}

static struct net make_net(struct trial *trial, builder build, struct recipe recipe,
                           bool is_plain) {
    trial_begin(trial, "type %d, %d tokens, variant %d", recipe.type, recipe.tokens,
                recipe.variant);
    trial->options.flags = is_plain ? TARE_PLAN_PLAIN : 0;
    struct net net = {trial, trial->graph, recipe, .seed = 1, .tokens = recipe.tokens};
    if (recipe.tokens < 0)
        net.tokens = trial_symbol(trial, -recipe.tokens, 40 - recipe.tokens);
    net.x = tare_graph_cast(net.graph, input(&net, DIMS(net.tokens, WIDTH)), TARE_TYPE_F32);
    build(&net);
    rig_take_dispatches();
    return net;
}

/* Returns the fused plan's dispatches, apart from the copies of the input and outputs. A value may
 * round the other way in an F16 cache or in a prepared input; `tolerance` is for that. */
static uint32_t compare(struct trial *trial, builder build, struct recipe recipe,
                        double tolerance) {
    double *expected[MAX_OUTPUTS] = {0};
    struct net net = make_net(trial, build, recipe, true);
    for (int i = 0; i < net.output_count; i++) {
        struct sample result = trial_result(trial, net.outputs[i]);
        if (!(expected[i] = calloc(result.count + 1, sizeof(double))))
            abort();
        for (int64_t j = 0; j < result.count; j++)
            expected[i][j] = result.values[j];
    }
    net = make_net(trial, build, recipe, false);
    for (int i = 0; i < net.output_count; i++)
        trial_compare(trial, net.outputs[i], expected[i], 2e-5, tolerance);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        free(expected[i]);
    return rig_take_dispatches() - 1 - net.output_count;
}

static void expect_dispatches(struct trial *trial, uint32_t count, uint32_t expected) {
    trial_check(trial, count == expected, "it took %u dispatches, not %u", count, expected);
}

static const int token_counts[] = {1, 6, 70};

static struct recipe recipe_number(int i) {
    return (struct recipe){i / 3 % 2 ? TARE_TYPE_Q8_0 : TARE_TYPE_F32, token_counts[i % 3], i / 6};
}

static tare_tensor heads(struct net *net, tare_tensor x, tare_dim count) {
    return tare_graph_reshape(net->graph, biased(net, x, count * HEAD_WIDTH),
                              DIMS(net->tokens, count, HEAD_WIDTH));
}

static tare_tensor store(struct net *net, tare_tensor rows, tare_tensor values) {
    tare_type type = net->recipe.variant ? TARE_TYPE_F16 : TARE_TYPE_F32;
    tare_tensor state = tare_graph_state(net->graph, "cache", type, DIMS(SLOTS, 3, HEAD_WIDTH));
    return tare_graph_write(net->graph, state, rows, values);
}

static void build_heads(struct net *net) {
    tare_pairing pairing = net->recipe.variant;
    struct sample rows = trial_integers(net->trial, DIMS(net->tokens));
    for (int64_t i = 0; i < rows.count; i++)
        rows.integers[i] = (int32_t)((i * 7 + 5) % SLOTS);
    tare_tensor table = input(net, DIMS(net->tokens, 2, PAIRS));
    tare_tensor normed = norm(net, TARE_OP_RMS_NORM, false);
    tare_tensor queries = heads(net, normed, 6), keys = heads(net, normed, 3);
    tare_tensor values = heads(net, normed, 3);
    queries = tare_graph_rotate(net->graph, queries, table, pairing);
    keys = store(net, rows.tensor, tare_graph_rotate(net->graph, keys, table, pairing));
    values = store(net, rows.tensor, values);
    output(net, queries);
    output(net, keys);
    output(net, values);
}

CASE(fusion, of_queries_keys_and_values) {
    for (int i = 0; i < 12; i++) {
        struct recipe recipe = recipe_number(i);
        uint32_t count = compare(trial, build_heads, recipe, recipe.variant ? 0x1p-10 : 0);
        /* Only the queries are many enough for matrix units, and so need a form of their own. */
        bool has_two_forms =
            device_multiplies_matrices(&rig.device) && recipe.type != TARE_TYPE_F32;
        expect_dispatches(trial, count, 3 + (recipe.tokens > 16 ? 1 + has_two_forms : 0));
    }
}

static void build_feed_forward(struct net *net) {
    enum { WIDE = 160 };
    static const tare_op activations[] = {TARE_OP_SILU, TARE_OP_GELU_TANH, TARE_OP_GELU};
    int variant = net->recipe.variant;
    tare_tensor normed = norm(net, variant == 1 ? TARE_OP_LAYER_NORM : TARE_OP_RMS_NORM, variant);
    tare_tensor wide = variant ? biased(net, normed, WIDE) : linear(net, normed, WIDE);
    wide = tare_graph_unary(net->graph, activations[variant], wide);
    if (variant != 1) {
        tare_tensor up = variant ? biased(net, normed, WIDE) : linear(net, normed, WIDE);
        wide = tare_graph_binary(net->graph, TARE_OP_MULTIPLY, variant ? up : wide,
                                 variant ? wide : up);
    }
    output(net, add(net, net->x, biased(net, wide, WIDTH)));
}

CASE(fusion, of_feed_forwards) {
    for (int i = 0; i < 18; i++) {
        struct recipe recipe = recipe_number(i);
        expect_dispatches(trial, compare(trial, build_feed_forward, recipe, 1e-5),
                          recipe.tokens > 16 ? 4 : 2);
    }
}

static uint64_t arena_bytes(struct trial *trial) {
    return trial->plan ? tare_plan_describe(trial->plan)->arena_bytes : 0;
}

CASE(fusion, in_passes) {
    for (int tokens = -70; tokens <= 70; tokens += 140) {
        struct recipe recipe = {TARE_TYPE_F32, tokens, tokens > 0};
        compare(trial, build_feed_forward, recipe, 1e-5);
        uint64_t whole_bytes = arena_bytes(trial);
        rig.tile_rows = 32;
        compare(trial, build_feed_forward, recipe, 1e-5);
        trial_check(trial, arena_bytes(trial) < whole_bytes * 2 / 3, "passes saved little");
        compare(trial, build_heads, recipe, 0x1p-10);
        rig.tile_rows = 0;
    }
}

static uint64_t usual_limit;

/* Only the fused plan, which is made second, has to split the weight. */
static void build_large_head(struct net *net) {
    enum { ROWS = 6001 };
    if (!(net->trial->options.flags & TARE_PLAN_PLAIN))
        usual_limit = rig_limit_buffers(1 << 20);
    tare_tensor y = biased(net, norm(net, TARE_OP_RMS_NORM, false), ROWS);
    output(net, add(net, y, input(net, DIMS(ROWS))));
}

CASE(fusion, with_a_split_weight) {
    for (int tokens = 1; tokens <= 17; tokens += 8) {
        uint32_t count =
            compare(trial, build_large_head, (struct recipe){TARE_TYPE_F32, tokens, 0}, 1e-5);
        rig_limit_buffers(usual_limit);
        expect_dispatches(trial, count, 3 + (tokens > 16));
    }
}

/* Graphs that look like the patterns, but would go wrong if they were fused as such. */
static void build_near_miss(struct net *net) {
    tare_graph *graph = net->graph;
    tare_tensor y = net->recipe.variant == 0 ? norm(net, TARE_OP_RMS_NORM, false) : net->x;
    tare_tensor product = linear(net, y, WIDTH);
    switch (net->recipe.variant) {
    case 0: /* the norm is needed again */
    case 1: /* the addend is also the input, so the sum cannot take its place */
        output(net, add(net, product, y));
        break;
    case 2:
        output(net, tare_graph_binary(graph, TARE_OP_MULTIPLY, product, product));
        break;
    case 3: /* the addend is broadcast along rows */
        output(net, add(net, product, input(net, DIMS(net->tokens, 1))));
        break;
    case 4: /* the product is needed again */
        output(net, tare_graph_unary(graph, TARE_OP_RELU, product));
        output(net, product);
        break;
    default: /* the activation comes after the addend */
        output(net, tare_graph_unary(graph, TARE_OP_TANH, add(net, add(net, product, y), y)));
    }
}

CASE(fusion, stops_where_it_must) {
    for (int i = 0; i < 18; i++)
        compare(trial, build_near_miss, (struct recipe){TARE_TYPE_F32, token_counts[i % 3], i / 3},
                1e-5);
}
