/* Each fusion must happen, and give the same bits as a plan that runs node by node. */
#include "conformance/reference.h"
#include "tests/plugins/cpu/harness/case.h"

#include <string.h>

enum { MAX_OUTPUTS = 6 };

/* A graph on one input of `tokens` rows. */
struct net {
    struct trial *trial;
    tare_graph *graph;
    int64_t tokens;
    struct sample input;
    tare_tensor x; /* a copy of the input, which a result may overwrite; it takes one step */
    int output_count;
    tare_tensor outputs[MAX_OUTPUTS];
};

static struct net begin_net(struct trial *trial, const char *name, int tokens, int width) {
    trial_begin(trial, "%s on %d tokens", name, tokens);
    struct sample input = trial_input(trial, DIMS(trial_symbol(trial, tokens, tokens + 2), width));
    return (struct net){trial, trial->graph, tokens, input,
                        .x = tare_graph_unary(trial->graph, TARE_OP_TANH, input.tensor)};
}

static tare_dim width_of(const struct net *net, tare_tensor x) {
    return tare_graph_dim(net->graph, x, -1);
}

static tare_tensor vector(const struct net *net, tare_dim width) {
    return trial_weight(net->trial, TARE_TYPE_F32, DIMS(width),
                        random_weights(net->trial, TARE_TYPE_F32, width));
}

static tare_tensor linear(const struct net *net, tare_tensor x, tare_type type, tare_dim rows) {
    tare_dim depth = width_of(net, x);
    const uint8_t *data = random_weights(net->trial, type, rows * depth);
    return tare_graph_matmul(net->graph, x,
                             trial_weight(net->trial, type, DIMS(rows, depth), data));
}

static tare_tensor add(const struct net *net, tare_tensor a, tare_tensor b) {
    return tare_graph_binary(net->graph, TARE_OP_ADD, a, b);
}

static tare_tensor biased(const struct net *net, tare_tensor x, tare_type type, tare_dim rows) {
    tare_tensor product = linear(net, x, type, rows);
    return add(net, product, vector(net, rows));
}

static tare_tensor norm(const struct net *net, tare_op op, tare_tensor x) {
    tare_tensor gain = vector(net, width_of(net, x));
    tare_tensor bias = op == TARE_OP_LAYER_NORM ? vector(net, width_of(net, x)) : 0;
    return tare_graph_norm(net->graph, op, x, gain, bias, 1e-5f);
}

static void output(struct net *net, tare_tensor x) {
    net->outputs[net->output_count++] = trial_output(net->trial, x);
}

/* Leaves only the smallest plan within the budget. */
static void squeeze(const struct net *net) {
    tare_plan *plan;
    if (!trial_check(net->trial, tare_plan_create(net->graph, NULL, &plan, NULL) == TARE_OK,
                     "it cannot be planned"))
        return;
    const tare_ledger *ledger = tare_plan_ledger(plan, 0);
    net->trial->options.caller_bytes = ledger->budget - ledger->min_budget;
    tare_plan_release(plan);
}

/* Null on failure. */
static tare_session *run_plainly(const struct net *net) {
    tare_plan_options options = {sizeof options, .flags = TARE_PLAN_PLAIN};
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    tare_error error = {0};
    if (tare_plan_create(net->graph, &options, &plan, &error) == TARE_OK &&
        tare_program_load(plan, NULL, &program, &error) == TARE_OK &&
        tare_session_open(program, &session, &error) == TARE_OK) {
        memcpy(tare_session_view(session, net->input.tensor)->data, net->input.values,
               net->input.count * sizeof(float));
        tare_session_run(session, 0, &net->tokens, 1, &error);
    }
    trial_check(net->trial, error.status == TARE_OK, "%s", error.message);
    tare_program_release(program);
    tare_plan_release(plan);
    return session;
}

/* `steps` is how many groups the nodes after `x` should make. */
static void end_net(const struct net *net, uint32_t steps, bool is_squeezed) {
    struct trial *trial = net->trial;
    double *expected[MAX_OUTPUTS];
    tare_session *plain = run_plainly(net);
    if (!plain)
        return;
    for (int i = 0; i < net->output_count; i++) {
        const float *values = tare_session_view(plain, net->outputs[i])->data;
        int64_t count = net->tokens * width_of(net, net->outputs[i]);
        expected[i] = trial_allocate(trial, count, sizeof(double));
        for (int64_t j = 0; j < count; j++)
            expected[i][j] = values[j];
    }
    tare_session_release(plain);
    if (is_squeezed)
        squeeze(net);
    for (int i = 0; i < net->output_count; i++)
        trial_compare(trial, net->outputs[i], expected[i], 0, 0);
    const tare_plan_info *info = trial->plan ? tare_plan_describe(trial->plan) : NULL;
    if (info)
        trial_check(trial, info->step_count == steps + 1 && (info->tile_rows != 0) == is_squeezed,
                    "it took %u steps, with tiles of %u", info->step_count - 1, info->tile_rows);
}

static const int token_counts[] = {0, 1, 2, 5, 29};

CASE(fusion, of_queries_keys_and_values) {
    static const tare_type types[][3] = {{TARE_TYPE_Q4_K, TARE_TYPE_Q5_K, TARE_TYPE_Q6_K},
                                         {TARE_TYPE_Q2_K, TARE_TYPE_Q3_K, TARE_TYPE_Q4_K},
                                         {TARE_TYPE_Q5_0, TARE_TYPE_Q4_1, TARE_TYPE_Q8_0},
                                         {TARE_TYPE_F16, TARE_TYPE_F32, TARE_TYPE_BF16}};
    for (size_t i = 0; i < COUNT_OF(types) * COUNT_OF(token_counts); i++) {
        const tare_type *type = types[i % COUNT_OF(types)];
        struct net net = begin_net(trial, tare_type_describe(type[0])->name,
                                   token_counts[i / COUNT_OF(types)], 256);
        tare_tensor normed = norm(&net, TARE_OP_RMS_NORM, net.x);
        output(&net, biased(&net, normed, type[0], 70));
        output(&net, linear(&net, normed, type[1], 9));
        output(&net, biased(&net, normed, type[2], 33));
        end_net(&net, 1, false);
    }
}

static void gated(struct net *net, tare_type first, int wide, tare_type second) {
    tare_tensor normed = norm(net, TARE_OP_RMS_NORM, net->x);
    tare_tensor gate = tare_graph_unary(net->graph, TARE_OP_SILU, linear(net, normed, first, wide));
    tare_tensor up = linear(net, normed, first, wide);
    tare_tensor hidden = tare_graph_binary(net->graph, TARE_OP_MULTIPLY, gate, up);
    tare_tensor down = linear(net, hidden, second, width_of(net, net->x));
    output(net, tare_graph_unary(net->graph, TARE_OP_RELU, add(net, net->x, down)));
}

CASE(fusion, of_a_gated_feed_forward) {
    static const struct {
        tare_type first, second;
        int width, wide;
    } shapes[] = {{TARE_TYPE_Q5_0, TARE_TYPE_Q6_K, 32, 512},
                  {TARE_TYPE_Q4_K, TARE_TYPE_Q8_0, 256, 96},
                  {TARE_TYPE_F32, TARE_TYPE_Q4_0, 11, 288},
                  {TARE_TYPE_Q8_0, TARE_TYPE_F16, 32, 301}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        for (size_t i = 0; i < COUNT_OF(token_counts); i++) {
            struct net net = begin_net(trial, tare_type_describe(shapes[s].first)->name,
                                       token_counts[i], shapes[s].width);
            gated(&net, shapes[s].first, shapes[s].wide, shapes[s].second);
            end_net(&net, 1, false);
        }
    }
}

CASE(fusion, in_several_passes) {
    for (int is_squeezed = 0; is_squeezed < 2; is_squeezed++) {
        struct net net = begin_net(trial, is_squeezed ? "tiles" : "passes", 301, 32);
        gated(&net, TARE_TYPE_Q4_0, 288, TARE_TYPE_Q5_1);
        end_net(&net, 1, is_squeezed);
    }
}

/* Floats go straight into the second stage's chunks. With an odd number of strips, and several
 * parts of the tokens, some panels would lie across two. */
CASE(fusion, of_floats_across_chunks) {
    struct net net = begin_net(trial, "floats", 250, 24);
    gated(&net, TARE_TYPE_F32, 288, TARE_TYPE_F32);
    end_net(&net, 1, false);
}

/* Later nodes read the sum, so it can take the place of x. */
CASE(fusion, of_a_plain_feed_forward_in_place) {
    for (size_t i = 0; i < COUNT_OF(token_counts); i++) {
        struct net net = begin_net(trial, "GPT-2", token_counts[i], 70);
        tare_tensor wide = biased(&net, norm(&net, TARE_OP_LAYER_NORM, net.x), TARE_TYPE_F32, 280);
        wide = tare_graph_unary(net.graph, TARE_OP_GELU_TANH, wide);
        tare_tensor sum = add(&net, biased(&net, wide, TARE_TYPE_F16, 70), net.x);
        output(&net, linear(&net, norm(&net, TARE_OP_LAYER_NORM, sum), TARE_TYPE_BF16, 5));
        end_net(&net, 2, false);
    }
}

CASE(fusion, keeps_the_order_of_operands) {
    for (int i = 0; i < 8; i++) {
        struct net net = begin_net(trial, "subtractions", 18, 40);
        tare_tensor pair[2];
        for (int j = 0; j < 2; j++)
            pair[j] = biased(&net, net.x, TARE_TYPE_F32, 40);
        tare_tensor y =
            tare_graph_binary(net.graph, TARE_OP_SUBTRACT, pair[i % 2], pair[1 - i % 2]);
        tare_tensor others[] = {net.x, vector(&net, 1), vector(&net, 40),
                                tare_graph_slice(net.graph, net.input.tensor, -1, 3, 1)};
        tare_tensor other = others[i / 2];
        output(&net,
               tare_graph_binary(net.graph, TARE_OP_DIVIDE, i % 2 ? y : other, i % 2 ? other : y));
        end_net(&net, 1, false);
    }
}

CASE(fusion, stops_where_it_must) {
    enum { TOKENS = 18, WIDTH = 32 };
    struct net net = begin_net(trial, "a norm that is the residual", TOKENS, WIDTH);
    tare_tensor y = norm(&net, TARE_OP_LAYER_NORM, net.x);
    output(&net, add(&net, linear(&net, y, TARE_TYPE_Q8_0, WIDTH), y));
    end_net(&net, 2, false);

    net = begin_net(trial, "two forms of input", TOKENS, WIDTH);
    y = norm(&net, TARE_OP_RMS_NORM, net.x);
    output(&net, linear(&net, y, TARE_TYPE_Q8_0, 5));
    output(&net, linear(&net, y, TARE_TYPE_F16, 5));
    end_net(&net, 2, false);

    net = begin_net(trial, "an intermediate that is read again", TOKENS, WIDTH);
    y = linear(&net, net.x, TARE_TYPE_Q4_0, WIDTH);
    output(&net, add(&net, linear(&net, y, TARE_TYPE_Q4_0, WIDTH), y));
    end_net(&net, 2, false);

    net = begin_net(trial, "a square", TOKENS, WIDTH);
    y = linear(&net, net.x, TARE_TYPE_F32, 7);
    output(&net, tare_graph_binary(net.graph, TARE_OP_MULTIPLY, y, y));
    end_net(&net, 2, false);

    net = begin_net(trial, "a product that is broadcast", TOKENS, WIDTH);
    output(&net, add(&net, linear(&net, net.x, TARE_TYPE_F32, 1), net.x));
    end_net(&net, 2, false);

    net = begin_net(trial, "three products in a row", TOKENS, WIDTH);
    y = net.x;
    for (int i = 0; i < 3; i++)
        y = biased(&net, y, TARE_TYPE_Q5_0, WIDTH);
    output(&net, y);
    end_net(&net, 2, false);

    net = begin_net(trial, "five products of one input", TOKENS, WIDTH);
    for (int i = 0; i < 5; i++)
        output(&net, linear(&net, net.x, TARE_TYPE_F32, 3));
    end_net(&net, 2, false);

    net = begin_net(trial, "a long epilogue", TOKENS, WIDTH);
    y = linear(&net, net.x, TARE_TYPE_F32, 3);
    for (int i = 0; i < 8; i++)
        y = add(&net, y, vector(&net, 3));
    output(&net, y);
    end_net(&net, 2, false);
}

/* x + x times its own transpose: every token reads every row of x, so x must outlast the group. */
CASE(fusion, never_overwrites_its_weights) {
    enum { SIZE = 70 };
    trial_begin(trial, "x as input, weight and residual");
    tare_graph *graph = trial->graph;
    struct sample input = trial_input(trial, DIMS(SIZE, SIZE));
    double *expected = trial_allocate(trial, input.count, sizeof *expected);
    const float *values = input.values;
    for (int64_t i = 0; i < input.count; i++) {
        expected[i] = values[i];
        for (int64_t k = 0; k < SIZE; k++)
            expected[i] += (double)values[i / SIZE * SIZE + k] * values[i % SIZE * SIZE + k];
    }
    tare_tensor x = tare_graph_cast(graph, input.tensor, TARE_TYPE_F32);
    tare_tensor sum = tare_graph_binary(graph, TARE_OP_ADD, x, tare_graph_matmul(graph, x, x));
    trial_compare(trial, trial_output(trial, tare_graph_cast(graph, sum, TARE_TYPE_F32)), expected,
                  SIZE * 0x1p-20, 0);
}
