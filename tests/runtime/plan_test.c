/* Ledgers and budgets. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <unistd.h>

TestSuite(plan, .fini = end_test);

enum { LAYER_WEIGHT_BYTES = (LAYER_ROWS + 2 * LAYER_HIDDEN) * LAYER_WIDTH * 4 };

static struct layer layer;

static tare_plan *plan_layer(uint64_t budget_bytes) {
    return plan_graph(layer_graph(open_budgeted_runtime(budget_bytes), &layer), NULL);
}

static tare_ledger ledger_of(tare_plan *plan) {
    tare_ledger ledger = *tare_plan_ledger(plan, 0);
    tare_plan_release(plan);
    return ledger;
}

Test(plan, lines_add_up_and_sessions_multiply_theirs) {
    tare_ledger one = ledger_of(plan_layer(64 * MIB));
    cr_assert_eq(one.total, one.weights + one.state + one.activations + one.workspace +
                                one.staging + one.pipelines + one.overhead);
    cr_assert_eq(one.weights, LAYER_WEIGHT_BYTES);
    cr_assert_eq(one.budget, 64 * MIB);
    tare_ledger three = ledger_of(plan_graph(layer_graph(open_budgeted_runtime(64 * MIB), &layer),
                                             OPTIONS(tare_plan_options, .session_count = 3)));
    cr_assert_eq(three.weights, one.weights);
    cr_assert_eq(three.state, 3 * one.state);
    cr_assert_eq(three.activations + three.workspace, 3 * (one.activations + one.workspace));
}

Test(plan, covers_all_that_is_allocated_even_while_loading) {
    static const tare_plugin_entry mocks[] = {picky_open, NULL};
    tare_runtime *runtime = open_runtime((tare_runtime_options){
        .flags = TARE_RUNTIME_NO_MMAP, .devices = "picky", .linked_plugins = mocks});
    uint64_t runtime_bytes = watched.live_bytes;
    tare_runtime_retain(runtime);
    /* Even an empty plan counts the threads and the runtime, which are not under test here. */
    tare_plan *empty = plan_graph(open_graph(runtime), NULL);
    uint64_t empty_bytes = watched.live_bytes - runtime_bytes;
    uint64_t common_bytes = ledger_of(empty).total - 2 * empty_bytes - 48 * 1024;

    tare_plan *plan = plan_graph(layer_graph(runtime, &layer), NULL);
    uint64_t planned_bytes = tare_plan_ledger(plan, 0)->total - common_bytes;
    tare_session *session = open_session(plan);
    OK(layer_run(session, &layer, 0, LAYER_TOKENS));
    cr_assert_leq(watched.peak_bytes - runtime_bytes, planned_bytes);
    cr_assert_geq(watched.peak_bytes - runtime_bytes, planned_bytes * 9 / 10);
    tare_session_release(session);
}

Test(plan, counts_the_excess_of_loading_as_staging) {
    tare_graph *graph = open_graph(open_budgeted_runtime(64 * MIB));
    tare_tensor wide = tare_graph_binary(graph, TARE_OP_ADD, random_constant(graph, SHAPE(1024, 1)),
                                         random_constant(graph, SHAPE(1024)));
    tare_graph_output(graph, "sums", tare_graph_unary(graph, TARE_OP_SUM, wide));
    tare_plan *plan = plan_graph(graph, NULL);
    tare_ledger ledger = *tare_plan_ledger(plan, 0);
    cr_assert_eq(ledger.staging + ledger.activations, 4 * MIB + 2 * 4096);
    tare_session_release(open_session(plan));
    cr_assert(watched.peak_bytes > 4 * MIB && watched.peak_bytes <= ledger.total);
}

static int32_t count_calls(void *count, uint64_t done, uint64_t total) {
    cr_assert_leq(done, total);
    ++*(int *)count;
    return 0;
}

Test(plan, the_smallest_budget_runs_and_one_byte_less_reads_nothing) {
    tare_ledger ample = ledger_of(plan_layer(64 * MIB));
    cr_assert_lt(ample.min_budget, ample.total);

    tare_plan *plan = plan_layer(ample.min_budget);
    cr_assert(tare_plan_describe(plan)->fits && tare_plan_describe(plan)->tile_rows);
    tare_session *session = open_session(plan);
    OK(layer_run(session, &layer, 0, LAYER_TOKENS));
    tare_session_release(session);

    plan = plan_layer(ample.min_budget - 1);
    cr_assert_not(tare_plan_describe(plan)->fits);
    cr_assert_eq(tare_plan_ledger(plan, 0)->total, ample.min_budget);
    tare_program *program;
    int calls = 0;
    REFUSED(tare_program_load(
                plan,
                OPTIONS(tare_load_options, .progress = count_calls, .progress_context = &calls),
                &program, &error),
            TARE_ERROR_BUDGET, "of pool host, 1 byte more than");
    cr_assert(strstr(error.message, test_text("%lu bytes", (unsigned long)ample.min_budget)));
    cr_assert_eq(calls, 0);
    tare_plan_release(plan);
}

Test(plan, more_memory_never_means_smaller_tiles) {
    tare_ledger ample = ledger_of(plan_layer(64 * MIB));
    uint32_t previous = 0;
    for (int step = 0; step <= 20; step++) {
        uint64_t budget = ample.min_budget + (ample.total - ample.min_budget) * step / 20;
        tare_plan *plan = plan_layer(budget);
        uint32_t rows = tare_plan_describe(plan)->tile_rows - 1; /* no limit is the most */
        cr_assert_geq(rows, previous);
        cr_assert_leq(ledger_of(plan).total, budget);
        previous = rows;
    }
    cr_assert_eq(previous, UINT32_MAX);
}

Test(plan, programs_share_one_account) {
    tare_ledger one = ledger_of(plan_layer(64 * MIB));
    tare_runtime *runtime = open_budgeted_runtime(one.total + one.weights / 2);
    tare_runtime_retain(runtime);
    tare_plan *plan = plan_graph(layer_graph(runtime, &layer), NULL);
    tare_program *first, *second;
    OK(tare_program_load(plan, NULL, &first, &error));
    cr_assert_eq(tare_runtime_reserved_bytes(runtime, 0), one.total);
    REFUSED(tare_program_load(plan, NULL, &second, &error), TARE_ERROR_BUDGET, "other programs");
    tare_program_release(first);
    cr_assert_eq(tare_runtime_reserved_bytes(runtime, 0), 0);
    OK(tare_program_load(plan, NULL, &second, &error));
    tare_program_release(second);
    tare_plan_release(plan);
    tare_runtime_release(runtime);
}

Test(plan, reads_no_weight) {
    tare_graph *graph = layer_graph(open_budgeted_runtime(64 * MIB), &layer);
    cr_assert_eq(truncate(layer_file(), 0), 0);
    tare_plan *plan = plan_graph(graph, NULL);
    tare_program *program;
    REFUSED(tare_program_load(plan, NULL, &program, &error), TARE_ERROR_FILE, "has been cut");
    tare_plan_release(plan);
}

static tare_tensor add_chain(tare_graph *graph, tare_dim width) {
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(256, width));
    tare_graph_unary(graph, TARE_OP_EXP, x); /* reaches nothing */
    for (int i = 0; i < 10; i++)
        x = tare_graph_unary(graph, TARE_OP_SOFTMAX, x);
    return tare_graph_output(graph, "y", x);
}

Test(plan, drops_dead_nodes_works_in_place_and_shares_the_arena_between_stages) {
    tare_graph *graph = open_graph(open_budgeted_runtime(64 * MIB));
    add_chain(graph, 1024);
    tare_graph_stage(graph);
    add_chain(graph, 512);
    tare_plan *plan = plan_graph(graph, NULL);
    cr_assert_eq(tare_plan_node_count(plan, 0), 20);
    cr_assert_eq(tare_plan_describe(plan)->arena_bytes, MIB);
    cr_assert_eq(tare_plan_describe(plan)->arena_lower_bound_bytes, MIB);
    const tare_block *block = tare_plan_block(plan, 0);
    cr_assert(block->bytes == MIB && block->first_step == 0 && block->last_step == 9);
    cr_assert_null(tare_plan_block(plan, 1));
    cr_assert_eq(ledger_of(plan).activations, MIB + 3 * MIB);
}

/* The same bytes under two names, mapped, read, and read because they are misaligned. */
Test(plan, counts_tied_weights_once) {
    enum { COUNT = 3000 };
    char *bytes = test_memory(8 + COUNT * sizeof(float));
    float *values = test_memory(COUNT * sizeof(float)),
          *doubled = test_memory(COUNT * sizeof(float));
    fill_randomly(values, COUNT);
    for (int i = 0; i < COUNT; i++)
        doubled[i] = 2 * values[i];
    for (int variant = 0; variant < 3; variant++) {
        uint64_t offset = variant == 2 ? 7 : 8;
        memcpy(bytes + offset, values, COUNT * sizeof(float));
        tare_runtime *runtime =
            open_runtime((tare_runtime_options){.flags = variant == 1 ? TARE_RUNTIME_NO_MMAP : 0});
        tare_source *source;
        OK(tare_source_open(runtime, test_file("tied", bytes, 8 + COUNT * sizeof(float)), &source,
                            &error));
        tare_graph *graph = open_graph(runtime);
        tare_tensor x = tare_graph_input(graph, "zeros", TARE_TYPE_F32, SHAPE(COUNT));
        for (int i = 0; i < 2; i++)
            x = tare_graph_binary(
                graph, TARE_OP_ADD, x,
                tare_graph_weight(graph, "w", TARE_TYPE_F32, SHAPE(COUNT), source, offset));
        x = tare_graph_output(graph, "y", x);
        tare_source_release(source);
        tare_plan *plan = plan_graph(graph, NULL);
        cr_assert_eq(tare_plan_ledger(plan, 0)->weights / 64,
                     (COUNT * sizeof(float) + (variant ? 63 : 0)) / 64);
        tare_session *session = open_session(plan);
        OK(tare_session_run(session, 0, NULL, 0, &error));
        cr_assert_eq(largest_difference(floats_of(session, x), doubled, COUNT), 0);
        tare_session_release(session);
    }
}
