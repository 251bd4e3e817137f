/* Running: bounds, cancelling, threads, fork, and every allocation made to fail. */
#include "tests/keep_plugins.h"
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(session, .fini = end_test);

static struct layer layer;

static tare_session *open_layer(tare_runtime_options options) {
    return open_session(plan_graph(layer_graph(open_runtime(options), &layer), NULL));
}

/* The last token's result, after those before it in batches of the given size. */
static const float *last_row(tare_session *session, int batch) {
    for (int first = 0; first < LAYER_TOKENS - 1; first += batch)
        OK(layer_run(session, &layer, first, (int)min_i64(batch, LAYER_TOKENS - 1 - first)));
    OK(layer_run(session, &layer, LAYER_TOKENS - 1, 1));
    return floats_of(session, layer.result);
}

Test(session, one_plan_serves_every_batch_without_allocating) {
    tare_session *whole = open_layer((tare_runtime_options){0});
    tare_session *session = open_layer((tare_runtime_options){0});
    uint64_t calls = watched.calls;
    const float *expected = last_row(whole, LAYER_TOKENS);
    for (int batch = 1; batch < 40; batch++)
        cr_assert_eq(largest_difference(last_row(session, batch), expected, LAYER_WIDTH), 0);
    cr_assert_eq(watched.calls, calls);
    tare_session_release(whole);
    tare_session_release(session);
}

Test(session, refuses_what_is_out_of_bounds_and_changes_nothing) {
    tare_session *session = open_layer((tare_runtime_options){0});
    float expected[LAYER_WIDTH];
    memcpy(expected, last_row(session, 50), sizeof expected);
    const int64_t two = 2;
    REFUSED(tare_session_run(session, 0, &(int64_t){LAYER_TOKENS + 1}, 1, &error),
            TARE_ERROR_BOUNDS, "tokens is 201, but was planned for 1 to 200");
    REFUSED(tare_session_run(session, 0, &(int64_t){0}, 1, &error), TARE_ERROR_BOUNDS, "is 0");
    REFUSED(tare_session_run(session, 0, NULL, 0, &error), TARE_ERROR_ARGUMENT, "1 symbols");
    REFUSED(tare_session_run(session, 1, &two, 1, &error), TARE_ERROR_BOUNDS, "no stage 1");

    /* The first token would write other values over slot 0. */
    integers_of(session, layer.slots)[0] = 0;
    int32_t *const victims[] = {integers_of(session, layer.tokens) + 1,
                                integers_of(session, layer.slots) + 1,
                                integers_of(session, layer.spans) + 3};
    const int32_t too_large[] = {LAYER_ROWS, LAYER_TOKENS, LAYER_TOKENS + 1};
    for (int i = 0; i < 6; i++) {
        int32_t sound = *victims[i / 2];
        *victims[i / 2] = i % 2 ? -1 : too_large[i / 2];
        REFUSED(tare_session_run(session, 0, &two, 1, &error), TARE_ERROR_BOUNDS, "row 1 of");
        *victims[i / 2] = sound;
    }
    OK(layer_run(session, &layer, LAYER_TOKENS - 1, 1));
    cr_assert_eq(largest_difference(floats_of(session, layer.result), expected, LAYER_WIDTH), 0);
    tare_session_release(session);
}

Test(session, state_starts_as_zeros_and_outlasts_runs_and_stages) {
    tare_graph *graph = open_graph(open_runtime((tare_runtime_options){0}));
    tare_tensor state = tare_graph_state(graph, "state", TARE_TYPE_F32, SHAPE(3, 1));
    /* Rotates the rows, which needs them all read before any is written. */
    tare_tensor rows =
        tare_graph_constant(graph, "rows", TARE_TYPE_I32, SHAPE(3), (int32_t[]){1, 2, 0});
    tare_graph_write(graph, state, rows, state);
    tare_graph_stage(graph);
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(3, 1));
    tare_tensor before = tare_graph_output(graph, "before", state);
    tare_graph_write(graph, state, rows, x);
    tare_session *session = open_session(plan_graph(graph, NULL));
    cr_assert_null(tare_session_view(session, state));

    memcpy(floats_of(session, x), (float[]){1, 2, 3}, 3 * sizeof(float));
    OK(tare_session_run(session, 1, NULL, 0, &error));
    cr_assert_eq(largest_difference(floats_of(session, before), (float[]){0, 0, 0}, 3), 0);
    OK(tare_session_run(session, 0, NULL, 0, &error));
    OK(tare_session_run(session, 1, NULL, 0, &error));
    cr_assert_eq(largest_difference(floats_of(session, before), (float[]){2, 3, 1}, 3), 0);
    tare_session_release(session);
}

Test(session, a_cancel_ends_one_run) {
    tare_session *session = open_layer((tare_runtime_options){0});
    tare_session_cancel(session);
    REFUSED(layer_run(session, &layer, 0, 5), TARE_ERROR_CANCELLED, "cancelled");
    OK(layer_run(session, &layer, 0, 5));
    tare_session_release(session);
}

static int32_t cancel_at_once(void *context, uint64_t done, uint64_t total) {
    (void)context;
    return done < total;
}

Test(session, loading_can_be_cancelled) {
    tare_plan *plan =
        plan_graph(layer_graph(open_runtime((tare_runtime_options){0}), &layer), NULL);
    tare_program *program;
    REFUSED(tare_program_load(plan, OPTIONS(tare_load_options, .progress = cancel_at_once),
                              &program, &error),
            TARE_ERROR_CANCELLED, "loading");
    tare_plan_release(plan);
}

static void *run_in_sevens(void *session) {
    for (int i = 0; i < 10; i++)
        last_row(session, 7);
    return NULL;
}

Test(session, as_many_as_planned_run_side_by_side) {
    tare_plan *plan = plan_graph(layer_graph(open_runtime((tare_runtime_options){0}), &layer),
                                 OPTIONS(tare_plan_options, .session_count = 2));
    tare_program *program;
    tare_session *sessions[3];
    OK(tare_program_load(plan, NULL, &program, &error));
    OK(tare_session_open(program, &sessions[0], &error));
    OK(tare_session_open(program, &sessions[1], &error));
    REFUSED(tare_session_open(program, &sessions[2], &error), TARE_ERROR_BUDGET, "2 at once");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, run_in_sevens, sessions[1]), 0);
    run_in_sevens(sessions[0]);
    pthread_join(thread, NULL);
    cr_assert_arr_eq(floats_of(sessions[0], layer.result), floats_of(sessions[1], layer.result),
                     LAYER_WIDTH * sizeof(float));

    tare_session_release(sessions[0]);
    OK(tare_session_open(program, &sessions[2], &error));
    cr_assert_arr_eq(last_row(sessions[2], 7), floats_of(sessions[1], layer.result),
                     LAYER_WIDTH * sizeof(float));
    tare_plan_release(plan);
    tare_session_release(sessions[1]);
    tare_program_release(program);
    tare_session_release(sessions[2]);
}

Test(session, a_child_process_gets_errors_and_can_release) {
    tare_session *session = open_layer((tare_runtime_options){0});
    OK(layer_run(session, &layer, 0, LAYER_TOKENS));
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        tare_status status = layer_run(session, &layer, 0, LAYER_TOKENS);
        tare_session_release(session);
        _exit(status);
    }
    int outcome;
    cr_assert_eq(waitpid(child, &outcome, 0), child);
    cr_assert(WIFEXITED(outcome) && WEXITSTATUS(outcome) == TARE_ERROR_STATE);
    OK(layer_run(session, &layer, 0, LAYER_TOKENS));
    tare_session_release(session);
}

static const tare_plugin_entry card_only[] = {card0_open, NULL};

Test(session, a_lost_device_ends_it) {
    tare_session *session =
        open_layer((tare_runtime_options){.devices = "card0", .linked_plugins = card_only});
    mock_record.is_card_lost = true;
    REFUSED(layer_run(session, &layer, 0, 5), TARE_ERROR_DEVICE, "the card is gone");
    mock_record.is_card_lost = false;
    REFUSED(layer_run(session, &layer, 0, 5), TARE_ERROR_DEVICE, "earlier run");
    tare_session_release(session);
}

static tare_status try_everything(const char *devices) {
    tare_runtime *runtime = NULL;
    tare_graph *graph = NULL;
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    tare_status status = try_runtime(
        (tare_runtime_options){.devices = devices, .linked_plugins = card_only}, &runtime);
    if (!status && !(status = layer_build(runtime, layer_file(), &graph, &layer)) &&
        !(status = tare_plan_create(graph, NULL, &plan, &error)) &&
        !(status = tare_program_load(plan, NULL, &program, &error)) &&
        !(status = tare_session_open(program, &session, &error)))
        status = layer_run(session, &layer, 0, 3);
    tare_graph_release(graph);
    tare_program_release(program);
    tare_session_release(session);
    tare_plan_release(plan);
    cr_assert_eq(tare_runtime_reserved_bytes(runtime, 0), 0);
    tare_runtime_release(runtime);
    return status;
}

Test(session, survives_the_failure_of_each_allocation) {
    keep_plugins();
    for (int i = 0; i < 2; i++) {
        const char *devices = i ? "card0" : "cpu";
        watched.calls = watched.refuse_call = 0;
        OK(try_everything(devices));
        for (uint64_t call = watched.calls; call > 0; call--) {
            watched.calls = 0;
            watched.refuse_call = call;
            REFUSED(try_everything(devices), TARE_ERROR_MEMORY, "memory");
            cr_assert_eq(watched.live_bytes, 0);
        }
    }
}

Test(session, an_empty_graph_runs_and_can_be_cancelled) {
    tare_session *session =
        open_session(plan_graph(open_graph(open_runtime((tare_runtime_options){0})), NULL));
    tare_session_cancel(session);
    REFUSED(tare_session_run(session, 0, NULL, 0, &error), TARE_ERROR_CANCELLED, "cancelled");
    OK(tare_session_run(session, 0, NULL, 0, &error));
    tare_session_release(session);
}

Test(session, checks_rows_that_are_a_column_of_an_input) {
    tare_graph *graph = open_graph(open_runtime((tare_runtime_options){0}));
    tare_tensor pairs = tare_graph_input(graph, "pairs", TARE_TYPE_I32, SHAPE(2, 2));
    tare_tensor rows = tare_graph_reshape(graph, tare_graph_slice(graph, pairs, 1, 1, 1), SHAPE(2));
    tare_graph_output(graph, "y",
                      tare_graph_gather(graph, random_constant(graph, SHAPE(3, 4)), rows));
    tare_session *session = open_session(plan_graph(graph, NULL));
    memcpy(integers_of(session, pairs), (int32_t[]){9, 2, 9, 0}, 4 * sizeof(int32_t));
    OK(tare_session_run(session, 0, NULL, 0, &error));
    integers_of(session, pairs)[3] = 3;
    REFUSED(tare_session_run(session, 0, NULL, 0, &error), TARE_ERROR_BOUNDS, "row 1 of 'pairs'");
    tare_session_release(session);
}
