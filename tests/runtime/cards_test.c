/* Devices with memory of their own: ledgers, pipelines, limits on buffers, pins and tracing. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

TestSuite(cards, .fini = end_test);

enum {
    CARD = 2,
    CPU = 4,
    CARD_POOL = 1,
    NODE_COUNT = 8,
    MATRIX_BYTES = LAYER_HIDDEN * LAYER_WIDTH * 4
};

static struct layer layer;

static tare_graph *layer_on(const char *devices, uint64_t card_bytes) {
    const tare_costs cpu = mock_cpu_costs(), card = mock_card_costs("card0", 50);
    return layer_graph(
        open_runtime((tare_runtime_options){.devices = devices,
                                            .linked_plugins = all_mocks,
                                            .budget_count = 1,
                                            .budgets = &(tare_budget){"card0", card_bytes},
                                            .costs = (const tare_costs *[]){&cpu, &card, NULL}}),
        &layer);
}

static tare_plan *plan_pinned(uint64_t card_bytes, const char *pattern, const char *device) {
    return plan_graph(layer_on("card0", card_bytes),
                      OPTIONS(tare_plan_options, .pins = (tare_pin[]){{pattern, device}, {0}}));
}

static uint64_t whole_bytes(void) {
    tare_plan *plan = plan_graph(layer_on("card0", CARD_BYTES), NULL);
    uint64_t bytes = tare_plan_ledger(plan, CARD_POOL)->total;
    tare_plan_release(plan);
    return bytes;
}

/* Takes over the plan. */
static void expect_cpu_results(tare_plan *plan) {
    tare_session *sessions[] = {open_session(plan),
                                open_session(plan_graph(layer_on("cpu", 0), NULL))};
    const int runs[][2] = {{0, LAYER_TOKENS - 10}, {LAYER_TOKENS - 10, 9}, {LAYER_TOKENS - 1, 1}};
    for (size_t r = 0; r < COUNT_OF(runs); r++) {
        for (int i = 0; i < 2; i++)
            OK(layer_run(sessions[i], &layer, runs[r][0], runs[r][1]));
        cr_assert_leq(largest_difference(floats_of(sessions[0], layer.result),
                                         floats_of(sessions[1], layer.result),
                                         runs[r][1] * LAYER_WIDTH),
                      1e-3);
    }
    tare_session_release(sessions[0]);
    tare_session_release(sessions[1]);
}

static const char *memory_of(const tare_plan *plan, const char *name) {
    const tare_resident *resident;
    for (uint32_t i = 0; (resident = tare_plan_resident(plan, i)); i++)
        if (strcmp(resident->name, name) == 0)
            return resident->memory;
    return "";
}

Test(cards, are_charged_exactly_what_they_hold) {
    mock_record.priced_bytes = mock_record.true_bytes = 1000;
    tare_plan *plan = plan_graph(layer_on("card0", whole_bytes()), NULL);
    tare_ledger card = *tare_plan_ledger(plan, CARD_POOL);
    cr_assert_eq(tare_plan_node_count(plan, CARD), NODE_COUNT);
    cr_assert_eq(card.weights, 2 * MATRIX_BYTES + LAYER_ROWS * LAYER_WIDTH * 4);
    cr_assert(card.pipeline_count > 0 && card.pipelines == 1000 * card.pipeline_count);
    cr_assert_eq(card.min_budget, 0);
    cr_assert_eq(tare_plan_ledger(plan, 0)->weights, 0);
    cr_assert_str_eq(tare_plan_idle_reason(plan, CARD), "");
    cr_assert_str_eq(tare_plan_idle_reason(plan, CARD + 1), "other devices were named");
    expect_cpu_results(plan);
    cr_assert_eq(mock_record.cards[0].peak_bytes, card.total);
    cr_assert_eq(mock_record.cards[0].bytes, 0);
}

Test(cards, leave_to_the_cpu_what_does_not_fit_or_is_declined) {
    tare_plan *plan = plan_graph(layer_on("card0", whole_bytes() - 1), NULL);
    cr_assert(tare_plan_node_count(plan, CARD) && tare_plan_node_count(plan, CPU));
    expect_cpu_results(plan);

    plan = plan_graph(layer_on("card0", 0), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CPU), NODE_COUNT);
    cr_assert(strstr(tare_plan_idle_reason(plan, CARD), "does not fit"));
    tare_plan_release(plan);

    mock_record.declined_op = TARE_OP_ATTENTION;
    plan = plan_graph(layer_on("card0", CARD_BYTES), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CPU), 2);
    cr_assert_str_eq(memory_of(plan, "cache"), "host");
    expect_cpu_results(plan);
}

Test(cards, settle_on_measured_pipelines_within_the_budget) {
    mock_record.priced_bytes = 1000;
    uint64_t budget_bytes = whole_bytes();
    mock_record.true_bytes = 20000;
    tare_plan *plan = plan_graph(layer_on("card0", budget_bytes), NULL);
    cr_assert_str_eq(tare_plan_ledger(plan, CARD_POOL)->pipeline_method, "estimate");
    tare_program *program;
    OK(tare_program_load(plan, NULL, &program, &error));
    tare_plan *settled = tare_program_plan(program);
    const tare_ledger *card = tare_plan_ledger(settled, CARD_POOL);
    cr_assert_str_eq(card->pipeline_method, "counted");
    cr_assert_eq(card->pipelines, 20000 * card->pipeline_count);
    cr_assert(tare_plan_node_count(settled, CARD) && tare_plan_node_count(settled, CPU));
    tare_program_release(program);

    mock_record.true_bytes = 800000;
    REFUSED(tare_program_load(plan, OPTIONS(tare_load_options, .flags = TARE_LOAD_KEEP_PLAN),
                              &program, &error),
            TARE_ERROR_BUDGET, "with its pipelines as measured: the plan needs");
    mock_record.true_bytes = 20000;
    mock_record.cards[0].peak_bytes = 0;
    expect_cpu_results(plan);
    cr_assert_leq(mock_record.cards[0].peak_bytes, budget_bytes);
}

Test(cards, compile_once_if_only_the_figure_changes) {
    mock_record.priced_bytes = 20000;
    mock_record.true_bytes = 1000;
    tare_session_release(open_session(plan_graph(layer_on("card0", CARD_BYTES), NULL)));
    cr_assert_eq(mock_record.compile_count, 1);
}

Test(cards, split_weights_and_tile_to_fit_small_buffers) {
    mock_record.max_buffer_bytes = MATRIX_BYTES - 1024;
    tare_plan *plan = plan_graph(layer_on("card0", CARD_BYTES), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CARD), NODE_COUNT);
    cr_assert_gt(tare_plan_describe(plan)->tile_rows, 0);
    expect_cpu_results(plan);

    mock_record.max_buffer_bytes = 4096;
    plan = plan_graph(layer_on("card0", CARD_BYTES), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CPU), NODE_COUNT);
    tare_plan_release(plan);
}

Test(cards, honour_pins_or_refuse) {
    tare_plan *plan = plan_pinned(CARD_BYTES, "u?", "cpu");
    cr_assert_str_eq(memory_of(plan, "up"), "host");
    cr_assert_str_eq(memory_of(plan, "cache"), "card0");
    expect_cpu_results(plan);

    /* The pin passes to the transposed weight, and what is not pinned makes room. */
    plan = plan_pinned(whole_bytes() - 1, "down", "card0");
    cr_assert(tare_plan_describe(plan)->fits);
    cr_assert_str_eq(memory_of(plan, ""), "card0");
    expect_cpu_results(plan);

    plan = plan_pinned(MATRIX_BYTES, "*", "card0");
    tare_program *program;
    REFUSED(tare_program_load(plan, NULL, &program, &error), TARE_ERROR_BUDGET, "pool card0");
    uint64_t least = tare_plan_ledger(plan, CARD_POOL)->min_budget;
    tare_plan_release(plan);
    expect_cpu_results(plan_pinned(least, "*", "card0"));

    tare_graph *graph = layer_on("card0", CARD_BYTES);
    REFUSED(tare_plan_create(graph,
                             OPTIONS(tare_plan_options, .pins = (tare_pin[]){{"upp", "cpu"}, {0}}),
                             &plan, &error),
            TARE_ERROR_ARGUMENT, "'upp' matches");
    REFUSED(tare_plan_create(graph,
                             OPTIONS(tare_plan_options, .pins = (tare_pin[]){{"up", "card1"}, {0}}),
                             &plan, &error),
            TARE_ERROR_DEVICE, "not among the devices in use");
    tare_graph_release(graph);
}

static struct tally {
    uint32_t node_count;
    uint64_t copied_bytes;
    double predicted_seconds;
} tally;

static void count_step(void *context, const tare_step *step) {
    (void)context;
    cr_assert(*step->name && *step->device && step->seconds > 0);
    tally.node_count += step->node_count;
    tally.copied_bytes += step->copied_bytes;
    tally.predicted_seconds += step->predicted_seconds;
}

Test(cards, a_trace_has_every_node_and_copy) {
    tare_plan *plan = plan_graph(layer_on("card0", CARD_BYTES),
                                 OPTIONS(tare_plan_options, .flags = TARE_PLAN_TRACED,
                                         .pins = (tare_pin[]){{"up", "cpu"}, {0}}));
    tare_plan_info info = *tare_plan_describe(plan);
    tare_session *session = open_session(plan);
    OK(tare_session_trace(session, count_step, NULL, &error));
    OK(layer_run(session, &layer, 0, LAYER_TOKENS));
    cr_assert_eq(tally.node_count, NODE_COUNT);
    cr_assert_eq(tally.copied_bytes, LAYER_TOKENS * (LAYER_WIDTH + LAYER_HIDDEN) * 4);
    cr_assert_eq(tally.copied_bytes, info.large_run_copied_bytes);
    cr_assert_float_eq(tally.predicted_seconds, info.large_run_seconds, 1e-5);
    tare_session_release(session);

    session = open_session(plan_graph(layer_on("cpu", 0), NULL));
    REFUSED(tare_session_trace(session, count_step, NULL, &error), TARE_ERROR_STATE,
            "TARE_PLAN_TRACED");
    tare_session_release(session);
}

Test(cards, keep_their_place_in_the_order_of_named_devices) {
    tare_plan *plan = plan_graph(layer_on("picky,card0", CARD_BYTES), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CARD), NODE_COUNT - 1);
    expect_cpu_results(plan);
    plan = plan_graph(layer_on("cpu,card0", CARD_BYTES), NULL);
    cr_assert_eq(tare_plan_node_count(plan, CPU), NODE_COUNT);
    cr_assert_eq(tare_plan_ledger(plan, CARD_POOL)->min_budget, 0);
    tare_plan_release(plan);
}
