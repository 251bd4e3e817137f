/* Seeded random graphs give the same outputs planned, with dead bytes poisoned, as they do unfused
 * with bytes of its own for each tensor. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <math.h>

TestSuite(random_graphs, .fini = end_test);

enum { MOST_TENSORS = 64, SLOTS = 300, STAGES = 2, OUTPUTS = 3, RUNS = 4 };

/* Every tensor here is [a symbol, a multiple of 8]. */
struct builder {
    tare_graph *graph;
    tare_dim symbols[2];
    tare_tensor inputs[2], picks, slots, cache;
    tare_tensor tensors[MOST_TENSORS];
    uint32_t count;
    tare_tensor outputs[STAGES][OUTPUTS];
};

static tare_dim width_of(const struct builder *b, tare_tensor x) {
    return tare_graph_dim(b->graph, x, -1);
}

/* Mostly a recent one, so that there are chains to fuse and to run in place. */
static tare_tensor pick(const struct builder *b) {
    uint32_t reach = random_below(3) ? 2 : b->count;
    return b->tensors[b->count - 1 - random_below(reach)];
}

static tare_tensor pick_like(const struct builder *b, tare_tensor x, bool same_width) {
    for (int tries = 0; tries < 8; tries++) {
        tare_tensor y = b->tensors[random_below(b->count)];
        if (tare_graph_dim(b->graph, y, 0) == tare_graph_dim(b->graph, x, 0) &&
            (!same_width || width_of(b, y) == width_of(b, x)))
            return y;
    }
    return x;
}

/* Through a weight that is scaled, and sometimes transposed, at load. */
static tare_tensor project(const struct builder *b, tare_tensor x, tare_dim width) {
    tare_graph *graph = b->graph;
    tare_tensor weight = random_constant(graph, SHAPE(width, width_of(b, x)));
    if (random_below(2))
        weight = tare_graph_permute(graph,
                                    tare_graph_reshape(graph, weight, SHAPE(width_of(b, x), width)),
                                    (uint32_t[]){1, 0});
    float scale = 1 / sqrtf((float)width_of(b, x));
    weight = tare_graph_binary(graph, TARE_OP_MULTIPLY, weight,
                               tare_graph_constant(graph, NULL, TARE_TYPE_F32, SHAPE(1), &scale));
    return tare_graph_matmul(graph, x, weight);
}

static tare_tensor activate(const struct builder *b, tare_tensor x) {
    static const tare_op ops[] = {TARE_OP_RELU, TARE_OP_GELU,    TARE_OP_SILU,
                                  TARE_OP_TANH, TARE_OP_SIGMOID, TARE_OP_SOFTMAX};
    return tare_graph_unary(b->graph, ops[random_below(COUNT_OF(ops))], x);
}

static tare_tensor feed_forward(const struct builder *b, tare_tensor x) {
    tare_graph *graph = b->graph;
    tare_dim hidden = 64 << random_below(4);
    tare_tensor normed = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 0.1F);
    tare_tensor y = activate(b, project(b, normed, hidden));
    if (random_below(2))
        y = tare_graph_binary(graph, TARE_OP_MULTIPLY, y, project(b, normed, hidden));
    return tare_graph_binary(graph, TARE_OP_ADD, x, project(b, y, width_of(b, x)));
}

static tare_tensor attend(const struct builder *b, tare_tensor x) {
    tare_graph *graph = b->graph;
    tare_dim rows = tare_graph_dim(graph, x, 0), width = width_of(b, x);
    tare_tensor heads = tare_graph_reshape(graph, x, SHAPE(rows, width / 8, 8));
    if (rows == b->symbols[0] && random_below(2))
        tare_graph_write(graph, b->cache, b->slots, tare_graph_slice(graph, heads, 1, 0, 1));
    heads = tare_graph_attention(graph, heads, b->cache, b->cache, NULL);
    return tare_graph_reshape(graph, heads, SHAPE(rows, width));
}

static tare_tensor shuffle(const struct builder *b, tare_tensor x) {
    tare_dim rows = tare_graph_dim(b->graph, x, 0), width = width_of(b, x);
    x = tare_graph_reshape(b->graph, x, SHAPE(rows, 4, width / 4));
    x = tare_graph_permute(b->graph, x, (uint32_t[]){0, 2, 1});
    return tare_graph_reshape(b->graph, random_below(2) ? activate(b, x) : x, SHAPE(rows, width));
}

static tare_tensor random_node(const struct builder *b, tare_tensor x) {
    tare_graph *graph = b->graph;
    tare_dim width = width_of(b, x);
    switch (random_below(14)) {
    case 0:
        return project(b, x, 8 + 8 * random_below(8));
    case 1:
        return feed_forward(b, x);
    case 2:
        return attend(b, x);
    case 3:
        return shuffle(b, x);
    case 4: {
        int64_t first = 8 * random_below(width / 8);
        return tare_graph_slice(graph, x, 1, first, 8 + 8 * random_below((width - first) / 8));
    }
    case 5:
        return width > 64 ? x : tare_graph_concat(graph, x, pick_like(b, x, false), 1);
    case 6:
        return tare_graph_dim(graph, x, 0) == b->symbols[0] ? tare_graph_gather(graph, x, b->picks)
                                                            : x;
    case 7:
        return tare_graph_norm(graph, TARE_OP_LAYER_NORM, x, random_constant(graph, SHAPE(width)),
                               0, 0.1F);
    case 8:
        return tare_graph_binary(graph, TARE_OP_SUBTRACT, x,
                                 tare_graph_unary(graph, TARE_OP_MEAN, pick_like(b, x, false)));
    case 9:
        return tare_graph_binary(graph, TARE_OP_ADD, x, random_constant(graph, SHAPE(width)));
    case 10:
        return tare_graph_binary(graph, TARE_OP_ADD, pick_like(b, x, true), x);
    case 11:
        return tare_graph_binary(graph, TARE_OP_MULTIPLY, x,
                                 tare_graph_unary(graph, TARE_OP_TANH, pick_like(b, x, true)));
    default:
        return activate(b, x);
    }
}

static struct builder build(tare_runtime *runtime, uint64_t seed) {
    random_seed(seed);
    struct builder b = {.graph = open_graph(runtime)};
    tare_graph *graph = b.graph;
    b.symbols[0] = tare_graph_symbol(graph, "rows", 1, 1 + random_below(seed % 4 ? 40 : SLOTS));
    b.symbols[1] = tare_graph_symbol(graph, "picked", 0, 1 + random_below(9));
    b.inputs[0] = tare_graph_input(graph, "a", TARE_TYPE_F32, SHAPE(b.symbols[0], 32));
    b.inputs[1] = tare_graph_input(graph, "b", TARE_TYPE_F32, SHAPE(b.symbols[0], 32));
    b.picks = tare_graph_input(graph, "picks", TARE_TYPE_I32, SHAPE(b.symbols[1]));
    b.slots = tare_graph_input(graph, "slots", TARE_TYPE_I32, SHAPE(b.symbols[0]));
    b.cache = tare_graph_state(graph, "cache", TARE_TYPE_F32, SHAPE(SLOTS, 1, 8));
    for (uint32_t stage = 0; stage < STAGES; stage = tare_graph_stage(graph)) {
        b.count = 0;
        b.tensors[b.count++] = b.inputs[0];
        b.tensors[b.count++] = b.inputs[1];
        for (uint32_t end = 4 + random_below(MOST_TENSORS - 4); b.count < end; b.count++)
            b.tensors[b.count] = random_node(&b, pick(&b));
        for (int i = 0; i < OUTPUTS; i++)
            b.outputs[stage][i] = tare_graph_output(graph, NULL, pick(&b));
    }
    return b;
}

/* Returns the sizes through `sizes`, and fills the inputs alike for one seed. */
static void run(tare_session *session, const struct builder *b, uint64_t seed, int turn,
                int64_t *sizes) {
    random_seed(seed * RUNS + turn);
    int64_t most = tare_session_view(session, b->slots)->shape[0];
    const int64_t choices[RUNS] = {most, 1, min_i64(most, 16), 1 + random_below(most)};
    sizes[0] = choices[turn];
    sizes[1] = random_below(tare_session_view(session, b->picks)->shape[0] + 1);
    for (int i = 0; i < 2; i++)
        fill_randomly(floats_of(session, b->inputs[i]), sizes[0] * 32);
    for (int i = 0; i < sizes[0]; i++)
        integers_of(session, b->slots)[i] = (i + 11 * turn) % SLOTS;
    for (int i = 0; i < sizes[1]; i++)
        integers_of(session, b->picks)[i] = (int32_t)random_below(sizes[0]);
    for (uint32_t stage = 0; stage < STAGES; stage++)
        OK(tare_session_run(session, stage, sizes, 2, &error));
}

static tare_runtime *open_mocked(const char *devices, uint64_t host_bytes, uint64_t card_bytes) {
    const tare_costs cpu = mock_cpu_costs(), first = mock_card_costs("card0", 20),
                     second = mock_card_costs("card1", 8);
    const tare_budget budgets[] = {
        {"host", host_bytes}, {"card0", card_bytes}, {"card1", card_bytes}};
    return open_runtime(
        (tare_runtime_options){.devices = devices,
                               .linked_plugins = all_mocks,
                               .budget_count = COUNT_OF(budgets),
                               .budgets = budgets,
                               .costs = (const tare_costs *[]){&cpu, &first, &second, NULL}});
}

static int split_count;

/* A tight plan has the host's least budget; each card has a share of what would hold everything.
 * True if the plan was tiled. */
static bool check_seed(uint64_t seed, const char *devices, bool is_tight, double card_share) {
    struct builder b = build(open_mocked(devices, 1024 * MIB, CARD_BYTES), seed);
    tare_plan *plan = plan_graph(b.graph, NULL);
    uint64_t card_bytes = (uint64_t)(card_share * (double)tare_plan_ledger(plan, 1)->total);
    for (int turn = 0; turn <= is_tight; turn++) {
        uint64_t host_bytes = turn ? tare_plan_ledger(plan, 0)->min_budget : 1024 * MIB;
        tare_plan_release(plan);
        b = build(open_mocked(devices, host_bytes, card_bytes), seed);
        plan = plan_graph(b.graph, NULL);
    }
    split_count += tare_plan_describe(plan)->large_run_copied_bytes > 0;
    mock_record.cards[0].peak_bytes = mock_record.cards[1].peak_bytes = 0;
    bool is_tiled = tare_plan_describe(plan)->tile_rows;
    tare_session *planned = open_session(plan);
    tare_session *plain =
        open_session(plan_graph(build(open_mocked("cpu", 1024 * MIB, 0), seed).graph,
                                OPTIONS(tare_plan_options, .flags = TARE_PLAN_PLAIN)));
    for (int turn = 0; turn < RUNS; turn++) {
        int64_t sizes[2];
        run(planned, &b, seed, turn, sizes);
        run(plain, &b, seed, turn, sizes);
        for (int i = 0; i < STAGES * OUTPUTS; i++) {
            tare_tensor output = b.outputs[i / OUTPUTS][i % OUTPUTS];
            int64_t rows = sizes[tare_graph_dim(b.graph, output, 0) == b.symbols[1]];
            /* Fusing changes only the order of F32 sums. */
            double difference = largest_difference(
                floats_of(planned, output), floats_of(plain, output), rows * width_of(&b, output));
            if (difference > 1e-4)
                cr_assert_fail("seed %d, run %d, output %d: off by %g", (int)seed, turn, i,
                               difference);
        }
    }
    tare_session_release(planned);
    tare_session_release(plain);
    cr_assert_leq(max_u64(mock_record.cards[0].peak_bytes, mock_record.cards[1].peak_bytes),
                  card_bytes);
    return is_tiled;
}

Test(random_graphs, agree_with_dead_bytes_poisoned) {
    for (uint64_t seed = 0; seed < 150; seed++)
        check_seed(seed, "poison", false, 0);
    cr_assert_gt(mock_record.in_place_count, 1000);
    cr_assert_gt(mock_record.poisoned_bytes, 10 * MIB);
}

Test(random_graphs, agree_under_the_smallest_budget) {
    int tiled_count = 0;
    for (uint64_t seed = 1000; seed < 1080; seed++)
        tiled_count += check_seed(seed, "poison,-cpu", true, 0);
    cr_assert_gt(tiled_count, 10);
}

Test(random_graphs, agree_when_two_devices_share_the_arena) {
    for (uint64_t seed = 2000; seed < 2050; seed++)
        check_seed(seed, "picky,poison", false, 0);
}

Test(random_graphs, agree_on_a_device_with_its_own_memory) {
    for (uint64_t seed = 3000; seed < 3030; seed++)
        check_seed(seed, "card0", false, 1);
    cr_assert_gt(mock_record.cards[0].peak_bytes, 0);
    cr_assert_eq(split_count, 0);
}

Test(random_graphs, agree_when_split_between_the_host_and_two_cards) {
    for (uint64_t seed = 4000; seed < 4035; seed++) {
        mock_record.declined_op = seed % 5 ? 0 : TARE_OP_ATTENTION;
        check_seed(seed, seed % 2 ? "card0,card1" : "-poison,-picky", seed % 3 == 0,
                   0.3 + 0.1 * (seed % 7));
    }
    cr_assert_gt(split_count, 12);
}

Test(random_graphs, agree_when_buffers_are_small) {
    mock_record.max_buffer_bytes = 256 << 10;
    int spread_count = 0;
    for (uint64_t seed = 5000; seed < 5080; seed += 4) {
        tare_plan *plan =
            plan_graph(build(open_mocked("card0", 1024 * MIB, CARD_BYTES), seed).graph, NULL);
        const tare_ledger *card = tare_plan_ledger(plan, 1);
        spread_count += card->activations + card->workspace > mock_record.max_buffer_bytes;
        tare_plan_release(plan);
        check_seed(seed, "card0", false, 1);
    }
    cr_assert_gt(spread_count, 3, "%d arenas were spread", spread_count);
}
