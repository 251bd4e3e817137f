/* Null and extreme arguments to each function of tare.h. */
#include "tests/misuse/arguments.h"
#include "tests/misuse/lookup.h"

#include <tare/plugin.h>

TestSuite(runtime, .fini = end_test);

Test(runtime, handles_may_be_null) {
    tare_runtime_retain(NULL), tare_runtime_release(NULL);
    tare_source_retain(NULL), tare_source_release(NULL);
    tare_graph_retain(NULL), tare_graph_release(NULL);
    tare_plan_retain(NULL), tare_plan_release(NULL);
    tare_program_retain(NULL), tare_program_release(NULL);
    tare_session_retain(NULL), tare_session_release(NULL);
    tare_session_cancel(NULL);
    tare_runtime_log(NULL, TARE_LOG_WARNING, "nobody hears this");
    cr_expect_not_null(tare_version());
}

Test(runtime, runtimes_and_sources) {
    GIVES_NOTHING(tare_type_describe(N(TARE_TYPE_F32)));
    GIVES_NOTHING(tare_type_find(P("f32")));
    tare_runtime *runtime;
    REFUSES(tare_runtime_create(
        SIZED(tare_runtime_options, .flags = N(0U), .thread_count = N(1U), .budget_count = 1,
              .budgets = P((&(tare_budget){P("host"), 1})), .plugins = "cpu",
              .allocator = &(tare_allocator){NULL, P(watched_allocator.allocate),
                                             P(watched_allocator.release)},
              .costs = (const tare_costs *[]){SIZED(tare_costs, .device = P("cpu")), NULL}),
        P(&runtime), E));
    runtime = open_device("cpu", 0);
    GIVES_NOTHING(tare_runtime_plugin(P(runtime), N(0U)));
    GIVES_NOTHING(tare_runtime_device(P(runtime), N(0U)));
    GIVES_NOTHING(tare_runtime_custom(P(runtime), P("acme.top_k")));
    GIVES_NOTHING(tare_runtime_pool(P(runtime), N(0U)));
    GIVES_NOTHING(tare_runtime_thread_count(P(runtime)));
    GIVES_NOTHING(tare_runtime_allocator(P(runtime)));
    REFUSES(tare_runtime_calibrate(P(runtime), N(0U), E));
    tare_runtime_log(runtime, INT32_MIN, NULL);

    tare_source *source;
    const char *path = test_file("source", "bytes", 5);
    char data[5];
    REFUSES(tare_source_open(P(runtime), P(path), P(&source), E));
    REFUSES(tare_source_wrap(P(runtime), P(&data), sizeof data, P(&source), E));
    OK(tare_source_open(runtime, path, &source, &error));
    GIVES_NOTHING(tare_source_bytes(P(source)));
    REFUSES(tare_source_read(P(source), N((uint64_t)1), P(&data), N((uint64_t)4), E));
    tare_source_release(source);
    tare_runtime_release(runtime);
}

/* A graph for each turn, since it keeps its first error. */
static tare_runtime *runtime;
static tare_graph *graph;
static tare_tensor row, matrix, cube, wide, rows, spans, table, state;
static const float zeros[4];

static void renew_graph(void) {
    tare_graph_release(graph);
    OK(tare_graph_create(runtime, &graph, &error));
    row = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(4));
    matrix = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(4, 4));
    cube = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(4, 4, 4));
    wide = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(4, 1));
    rows = tare_graph_input(graph, NULL, TARE_TYPE_I32, SHAPE(4));
    spans = tare_graph_input(graph, NULL, TARE_TYPE_I32, SHAPE(4, 2));
    table = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(4, 2, 2));
    state = tare_graph_state(graph, NULL, TARE_TYPE_F32, SHAPE(4, 4));
}

/* The graph that a call was given: the test's own, or null. */
static tare_graph *given;
#define G (given = P(graph))

/* Unspoiled, the call succeeds. Otherwise it gives 0, and the graph has an error or is null. */
#define BUILDS_NOTHING(call)                                                                       \
    renew_graph(), (void)(call), check_status(tare_graph_status(graph, &error), 0, "", #call);     \
    EACH_TURN renew_graph(), check_nothing(!(call), #call),                                        \
        check_refusal(tare_graph_status(given, E), #call)

static tare_status keep_shape(void *context, const tare_custom_call *call, tare_error *failure) {
    (void)context, (void)failure;
    *call->result = *call->inputs[0];
    return TARE_OK;
}

#define DECLARED(type) N(type), N(1U), P(((tare_dim[TARE_MAX_RANK]){N((tare_dim)4)}))

Test(runtime, building_graphs) {
    runtime = open_device("cpu", 0);
    tare_source *source;
    OK(tare_source_wrap(runtime, zeros, sizeof zeros, &source, &error));
    REFUSES(tare_graph_create(P(runtime), P(&graph), E));
    BUILDS_NOTHING(tare_graph_symbol(G, NULL, N((int64_t)1), N((int64_t)4)));
    BUILDS_NOTHING(tare_graph_stage(G));
    BUILDS_NOTHING(tare_graph_input(G, NULL, DECLARED(TARE_TYPE_I32)));
    BUILDS_NOTHING(tare_graph_weight(G, NULL, DECLARED(TARE_TYPE_F32), P(source), N((uint64_t)0)));
    BUILDS_NOTHING(tare_graph_constant(G, NULL, DECLARED(TARE_TYPE_F32), P(&zeros)));
    BUILDS_NOTHING(tare_graph_state(G, NULL, DECLARED(TARE_TYPE_F16)));
    BUILDS_NOTHING(tare_graph_output(G, NULL, N(row)));
    BUILDS_NOTHING(tare_graph_name(G, NULL, N(row)));
    BUILDS_NOTHING(tare_graph_reshape(G, N(row), N(1U), P(&(tare_dim){N((tare_dim)4)})));
    BUILDS_NOTHING(tare_graph_permute(G, N(row), P(&(uint32_t){N(0U)})));
    BUILDS_NOTHING(tare_graph_slice(G, N(row), N(0), N((int64_t)1), N((int64_t)2)));
    BUILDS_NOTHING(tare_graph_cast(G, N(row), N(TARE_TYPE_F16)));
    BUILDS_NOTHING(tare_graph_concat(G, N(row), N(row), N(0)));
    BUILDS_NOTHING(tare_graph_gather(G, N(matrix), N(rows)));
    BUILDS_NOTHING(tare_graph_write(G, N(state), N(rows), N(matrix)));
    BUILDS_NOTHING(tare_graph_matmul(G, N(matrix), N(matrix)));
    BUILDS_NOTHING(
        tare_graph_attention(G, N(cube), N(cube), N(cube),
                             SIZED(tare_attention_options, .spans = N(spans), .bias = N(cube))));
    BUILDS_NOTHING(tare_graph_rotary_table(G, N(rows), N(row), 1));
    BUILDS_NOTHING(tare_graph_rotate(G, N(cube), N(table), N(TARE_PAIRING_HALVES)));
    BUILDS_NOTHING(tare_graph_norm(G, N(TARE_OP_RMS_NORM), N(matrix), N(row), N(row), 1));
    BUILDS_NOTHING(tare_graph_binary(G, N(TARE_OP_ADD), N(matrix), N(row)));
    BUILDS_NOTHING(tare_graph_unary(G, N(TARE_OP_EXP), N(row)));
#define WINDOW                                                                                     \
    SIZED(tare_convolution_options, .bias = N(row), .past = N(matrix), .stride = N(2U),            \
          .dilation = N(1U), .lookahead = N(1U))
    BUILDS_NOTHING(tare_graph_convolve(G, N(matrix), N(cube), WINDOW));
    BUILDS_NOTHING(tare_graph_convolve_transposed(G, N(matrix), N(cube), WINDOW));
    BUILDS_NOTHING(tare_graph_pick_steps(G, N(matrix), N(matrix), N(rows)));
    BUILDS_NOTHING(tare_graph_lstm(G, N(matrix), N(wide), 0));
    BUILDS_NOTHING(
        tare_graph_custom(G, P(SIZED(tare_custom, .name = P("same"), .shape = P(keep_shape))),
                          P(&(tare_tensor){N(row)}), N(1U), P(&zeros), sizeof zeros));

    renew_graph();
    REFUSES(tare_graph_status(P(graph), E));
    GIVES_NOTHING(tare_graph_type(P(graph), N(row)));
    GIVES_NOTHING(tare_graph_rank(P(graph), N(row)));
    GIVES_NOTHING(tare_graph_dim(P(graph), N(row), N(0)));
    tare_graph_release(graph);
    tare_source_release(source);
    tare_runtime_release(runtime);
}

Test(runtime, plans_programs_and_sessions) {
    struct lookup lookup = open_lookup(open_device("cpu", 0), TARE_PLAN_TRACED);
    tare_plan *plan;
    REFUSES(tare_plan_create(
        P(lookup.graph),
        SIZED(tare_plan_options, .flags = N(0U), .pins = (tare_pin[]){{"*", P("cpu")}, {0}}),
        P(&plan), E));
    plan = lookup.plan;
    GIVES_NOTHING(tare_plan_describe(P(plan)));
    GIVES_NOTHING(tare_plan_ledger(P(plan), N(0U)));
    GIVES_NOTHING(tare_plan_node_count(P(plan), N(0U)));
    GIVES_NOTHING(tare_plan_idle_reason(P(plan), N(0U)));
    GIVES_NOTHING(tare_plan_resident(P(plan), N(0U)));
    GIVES_NOTHING(tare_plan_block(P(plan), N(0U)));
    GIVES_NOTHING(tare_runtime_reserved_bytes(P(lookup.runtime), N(0U)));

    tare_program *program;
    tare_session *session;
    REFUSES(tare_program_load(P(plan), SIZED(tare_load_options, .flags = N(0U)), P(&program), E));
    GIVES_NOTHING(tare_program_plan(P(lookup.program)));
    REFUSES(tare_session_open(P(lookup.program), P(&session), E));
    session = lookup.session;
    GIVES_NOTHING(tare_session_view(P(session), N(lookup.result)));
    REFUSES(tare_session_run(P(session), N(0U), P(&(int64_t){N((int64_t)1)}), N(1U), E));
    float data[LOOKUP_WIDTH];
#define STATE_ROWS P(session), N(lookup.state), N((int64_t)0), N((int64_t)1), P(&data), E
    REFUSES(tare_session_read_state(STATE_ROWS));
    REFUSES(tare_session_write_state(STATE_ROWS));
    REFUSES(tare_session_trace(P(session), NULL, NULL, E));
    check_lookup(&lookup);
    release_lookup(&lookup);
}
