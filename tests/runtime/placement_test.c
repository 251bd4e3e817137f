/* The search for a placement, against brute force and against splits by whole layers. */
#include "runtime/place/predict.h"
#include "runtime/plan/draft.h"
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <math.h>

TestSuite(placement, .fini = end_test);

enum { ROWS = 16 };

static tare_runtime *open_machine(const char *devices, uint64_t card_bytes, tare_costs card) {
    const tare_costs cpu = mock_cpu_costs(), second = mock_card_costs("card1", 4);
    const tare_budget budgets[] = {
        {"host", 1024 * MIB}, {"card0", card_bytes}, {"card1", card_bytes / 2}};
    return open_runtime((tare_runtime_options){
        .devices = devices,
        .linked_plugins = (tare_plugin_entry[]){card0_open, card1_open, NULL},
        .budget_count = COUNT_OF(budgets),
        .budgets = budgets,
        .costs = (const tare_costs *[]){&cpu, &card, &second, NULL}});
}

/* Judges any placement of a graph, with a full draft for its memory. */
struct judge {
    struct study study;
    struct survey survey;
    placement *choices;
};

static void judge_open(struct judge *judge, tare_graph *graph) {
    judge->study = (struct study){.graph = graph,
                                  .devices = &graph->runtime->devices,
                                  .options = {.session_count = 1},
                                  .error = &error};
    OK(study_graph(&judge->study));
    OK(survey_times(&judge->survey, &judge->study));
    judge->choices = test_memory(placement_bytes(&judge->study));
}

static void judge_close(struct judge *judge) {
    region_free(&judge->survey.region);
    region_free(&judge->study.region);
}

static double improve(struct judge *judge, double best) {
    double seconds = predict_workload(&judge->survey, judge->choices);
    if (seconds >= best)
        return best;
    tare_plan *plan;
    OK(draft(&judge->study, judge->choices, DRAFT_UNTILED, &plan));
    bool fits = draft_shortfall(plan) == 0;
    tare_plan_release(plan);
    return fits ? seconds : best;
}

static double planned_seconds(struct judge *judge) {
    tare_plan *plan;
    OK(tare_plan_create(judge->study.graph, NULL, &plan, &error));
    cr_assert(tare_plan_describe(plan)->fits);
    double seconds = predict_workload(&judge->survey, plan->choices);
    tare_plan_release(plan);
    return seconds;
}

enum { SMALL_NODES = 6 };

static tare_graph *small_graph(tare_runtime *runtime, tare_tensor *weights,
                               uint32_t *weight_count) {
    tare_graph *graph = open_graph(runtime);
    tare_dim rows = tare_graph_symbol(graph, "rows", 1, ROWS);
    tare_tensor results[SMALL_NODES + 1] = {
        tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(rows, 64))};
    for (int n = 0; n < SMALL_NODES; n++) {
        tare_tensor x = results[n];
        tare_dim width = tare_graph_dim(graph, x, 1);
        tare_tensor other = results[random_below(n + 1)];
        if (random_below(2)) {
            tare_tensor weight = weights[(*weight_count)++] =
                random_constant(graph, SHAPE(16 << random_below(5), width));
            results[n + 1] = tare_graph_matmul(graph, x, weight);
        } else {
            results[n + 1] = other == x ? tare_graph_unary(graph, TARE_OP_TANH, x)
                                        : tare_graph_concat(graph, x, other, 1);
        }
    }
    tare_graph_output(graph, "y", results[SMALL_NODES]);
    return graph;
}

Test(placement, small_graphs_are_within_two_percent_of_brute_force) {
    int mixed_count = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        random_seed(seed);
        tare_costs card = mock_card_costs("card0", 0.7 + random_below(30));
        card.launch_seconds = card.copy_seconds = 1e-6 * (1 + random_below(10));
        card.copy_bytes_per_second = 1e8 * (1 + random_below(30));
        tare_tensor weights[SMALL_NODES];
        uint32_t weight_count = 0;
        struct judge judge;
        judge_open(&judge, small_graph(open_machine("-card1", 4096 << random_below(8), card),
                                       weights, &weight_count));
        cr_assert_eq(judge.study.choice_count, 2 * SMALL_NODES);

        /* Each node of each class on either device, and each weight resident or streamed. */
        double seconds = planned_seconds(&judge), best = seconds;
        for (uint32_t bits = 1U << (2 * SMALL_NODES + weight_count); bits-- > 0;) {
            for (uint32_t i = 0; i < 2 * SMALL_NODES; i++)
                judge.choices[i] = bits >> i & 1;
            for (uint32_t w = 0; w < weight_count; w++)
                judge.choices[2 * SMALL_NODES + weights[w]] = bits >> (2 * SMALL_NODES + w) & 1;
            best = improve(&judge, best);
        }
        cr_expect_leq(seconds, 1.02 * best, "seed %d: %g against %g", (int)seed, seconds, best);
        memset(judge.choices, 1, judge.study.choice_count);
        mixed_count += seconds < predict_workload(&judge.survey, judge.choices);
        judge_close(&judge);
        tare_graph_release(judge.study.graph);
    }
    cr_assert_gt(mixed_count, 6);
}

enum { LAYERS = 12, NODES_PER_LAYER = 13, WIDTH = 64, SLOTS = 256, BATCH = 128 };

struct stack {
    tare_graph *graph;
    tare_tensor x, slots, y;
};

static tare_tensor project(tare_graph *graph, tare_tensor x, tare_dim width) {
    return tare_graph_matmul(graph, x,
                             random_constant(graph, SHAPE(width, tare_graph_dim(graph, x, 1))));
}

static struct stack build_stack(tare_runtime *runtime) {
    random_seed(1);
    tare_graph *graph = open_graph(runtime);
    tare_dim rows = tare_graph_symbol(graph, "rows", 1, BATCH);
    struct stack stack = {graph, tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(rows, WIDTH)),
                          tare_graph_input(graph, "slots", TARE_TYPE_I32, SHAPE(rows)), 0};
    tare_tensor x = stack.x;
    for (int i = 0; i < LAYERS; i++) {
        tare_tensor cache = tare_graph_state(graph, "cache", TARE_TYPE_F32, SHAPE(SLOTS, 1, WIDTH));
        tare_tensor y = tare_graph_norm(graph, TARE_OP_RMS_NORM, x,
                                        random_constant(graph, SHAPE(WIDTH)), 0, 0.1F);
        tare_tensor queries =
            tare_graph_reshape(graph, project(graph, y, WIDTH), SHAPE(rows, 1, WIDTH));
        tare_graph_write(
            graph, cache, stack.slots,
            tare_graph_reshape(graph, project(graph, y, WIDTH), SHAPE(rows, 1, WIDTH)));
        y = tare_graph_attention(graph, queries, cache, cache,
                                 OPTIONS(tare_attention_options, .scale = 0.01F));
        y = project(graph, tare_graph_reshape(graph, y, SHAPE(rows, WIDTH)), WIDTH);
        x = tare_graph_binary(graph, TARE_OP_ADD, x, y);
        y = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 0.1F);
        y = tare_graph_unary(graph, TARE_OP_SILU, project(graph, y, 4 * WIDTH));
        x = tare_graph_binary(graph, TARE_OP_ADD, x, project(graph, y, WIDTH));
        x = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 0.1F);
    }
    stack.y = tare_graph_output(graph, "y", x);
    return stack;
}

static double best_split_by_layers(struct judge *judge) {
    double best = INFINITY;
    for (uint32_t cut = 0; cut <= LAYERS; cut++)
        for (int card_first = 0; card_first < 2; card_first++) {
            for (uint32_t i = 0; i < judge->study.choice_count; i++)
                judge->choices[i] = (i / NODES_PER_LAYER % LAYERS < cut) == card_first
                                        ? 0
                                        : judge->survey.device_count - 1;
            best = improve(judge, best);
        }
    return best;
}

static void sweep_budgets(const char *devices) {
    double previous = INFINITY, first = 0;
    for (uint64_t card_bytes = 0; card_bytes <= 4 * MIB; card_bytes += 149 * 1024) {
        struct judge judge;
        judge_open(
            &judge,
            build_stack(open_machine(devices, card_bytes, mock_card_costs("card0", 20))).graph);
        cr_assert_eq(judge.study.choice_count, 3 * LAYERS * NODES_PER_LAYER);
        double seconds = planned_seconds(&judge);
        cr_expect_leq(seconds, best_split_by_layers(&judge), "%d bytes", (int)card_bytes);
        cr_expect_leq(seconds, previous, "%d bytes: %g after %g", (int)card_bytes, seconds,
                      previous);
        previous = seconds;
        first = card_bytes ? first : seconds;
        judge_close(&judge);
        tare_graph_release(judge.study.graph);
    }
    cr_assert_lt(previous, first / 10);
}

Test(placement, one_card_beats_whole_layers_and_more_is_never_slower) {
    sweep_budgets("-card1");
}

Test(placement, two_cards_do_too) {
    sweep_budgets(NULL);
}

static tare_session *run_stack(struct stack stack, tare_plan *plan) {
    tare_session *session = open_session(plan);
    random_seed(2);
    fill_randomly(floats_of(session, stack.x), BATCH * WIDTH);
    for (int i = 0; i < BATCH; i++)
        integers_of(session, stack.slots)[i] = i;
    OK(tare_session_run(session, 0, &(int64_t){BATCH}, 1, &error));
    return session;
}

Test(placement, weights_stream_beside_compute_in_large_runs_only) {
    struct stack stack =
        build_stack(open_machine("-card1", 3 * MIB / 2, mock_card_costs("card0", 20)));
    tare_plan *plan = plan_graph(stack.graph, NULL);
    const tare_plan_info *info = tare_plan_describe(plan);
    cr_assert_gt(info->large_run_copied_bytes, tare_plan_ledger(plan, 0)->weights * 9 / 10);
    cr_assert_lt(info->small_run_copied_bytes, 16 * 1024);
    tare_session *split = run_stack(stack, plan);
    cr_assert_gt(mock_record.overlap_count, 5);
    cr_assert_leq(mock_record.cards[0].peak_bytes, 3 * MIB / 2);

    stack = build_stack(open_machine("cpu", 0, mock_card_costs("card0", 20)));
    tare_session *alone = run_stack(stack, plan_graph(stack.graph, NULL));
    cr_assert_leq(
        largest_difference(floats_of(split, stack.y), floats_of(alone, stack.y), BATCH * WIDTH),
        1e-4);
    tare_session_release(split);
    tare_session_release(alone);
}

Test(placement, a_slow_card_is_idle_unless_it_is_named) {
    const char *const lists[] = {"-card1", "card0"};
    for (int is_named = 0; is_named < 2; is_named++) {
        tare_plan *plan = plan_graph(
            build_stack(open_machine(lists[is_named], 2 * MIB, mock_card_costs("card0", 0.5)))
                .graph,
            NULL);
        if (is_named)
            cr_assert_gt(tare_plan_ledger(plan, 1)->total, 2 * MIB - 128 * 1024);
        cr_assert_str_eq(tare_plan_idle_reason(plan, 0),
                         is_named ? "" : "it would not make the work faster");
        tare_plan_release(plan);
    }
}
