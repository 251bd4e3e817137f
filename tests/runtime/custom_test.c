/* Operators that an application supplies. */
#include "tests/runtime/harness.h"

#include <tare/plugin.h>

TestSuite(custom, .fini = end_test);

/* x [rows, width] and an offset -> I32 [rows]: how many values of each row are above the offset.
 * It counts through its workspace, which has a float for each value. */
static struct counter {
    int runs;
    tare_status run_status;
    tare_type type;
} counter = {.type = TARE_TYPE_I32};

static tare_status count_shape(void *context, const tare_custom_call *call, tare_error *failure) {
    if (call->inputs[0]->rank != 2) {
        strcpy(failure->message, "needs\na matrix");
        return TARE_ERROR_UNSUPPORTED;
    }
    call->result->type = ((struct counter *)context)->type;
    call->result->rank = 1;
    call->result->shape[0] = call->inputs[0]->shape[0];
    return TARE_OK;
}

static uint64_t count_workspace(void *context, const tare_custom_call *call) {
    (void)context;
    return call->inputs[0]->shape[0] * call->inputs[0]->shape[1] * sizeof(float);
}

static tare_status count_run(void *context, const tare_custom_call *call, tare_error *failure) {
    (void)failure;
    const tare_view *x = call->inputs[0];
    float *copy = call->workspace;
    for (int64_t row = 0; row < x->shape[0]; row++, copy += x->shape[1]) {
        memcpy(copy, (char *)x->data + row * x->strides[0], x->shape[1] * sizeof *copy);
        int32_t count = 0;
        for (int64_t i = 0; i < x->shape[1]; i++)
            count += copy[i] > *(const float *)call->parameters;
        ((int32_t *)call->result->data)[row] = count;
    }
    ((struct counter *)context)->runs++;
    return ((struct counter *)context)->run_status;
}

static const tare_custom count = {sizeof count, "test.count",    &counter,
                                  count_shape,  count_workspace, count_run};

static tare_tensor add_count(tare_graph *graph, const tare_custom *custom, tare_tensor x) {
    return tare_graph_custom(graph, custom, &x, 1, &(float){0.5f}, sizeof(float));
}

static tare_graph *new_graph(void) {
    return open_graph(open_runtime((tare_runtime_options){0}));
}

Test(custom, runs_at_each_size_with_a_planned_workspace) {
    tare_graph *graph = new_graph();
    tare_dim rows = tare_graph_symbol(graph, "rows", 0, 1000);
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(3, rows));
    char name[] = "test.count";
    tare_custom passing = count;
    passing.name = name;
    tare_tensor y = add_count(graph, &passing, tare_graph_permute(graph, x, (uint32_t[]){1, 0}));
    memset(name, 0, sizeof name);
    passing = (tare_custom){0};
    y = tare_graph_output(graph, "y", y);
    tare_plan *plan = plan_graph(graph, NULL);
    cr_expect_geq(tare_plan_ledger(plan, 0)->workspace, 1000 * 3 * sizeof(float));
    tare_session *session = open_session(plan);
    float(*values)[1000] = (void *)floats_of(session, x);
    values[0][0] = values[2][0] = values[1][2] = 1;
    integers_of(session, y)[3] = 77;
    uint64_t calls = watched.calls;
    OK(tare_session_run(session, 0, (int64_t[]){0}, 1, &error));
    OK(tare_session_run(session, 0, (int64_t[]){3}, 1, &error));
    cr_expect_arr_eq(integers_of(session, y), ((int32_t[]){2, 0, 1, 77}), 4 * sizeof(int32_t));
    cr_expect_eq(watched.calls, calls);
    counter.run_status = TARE_ERROR_NUMERIC;
    REFUSED(tare_session_run(session, 0, (int64_t[]){3}, 1, &error), TARE_ERROR_NUMERIC,
            "test.count: it failed");
    tare_session_release(session);
}

Test(custom, runs_once_on_weights_alone) {
    tare_graph *graph = new_graph();
    tare_tensor x =
        tare_graph_constant(graph, "x", TARE_TYPE_F32, SHAPE(2, 2), (float[]){1, 1, 0, 1});
    tare_tensor y = tare_graph_output(graph, "y", add_count(graph, &count, x));
    tare_session *session = open_session(plan_graph(graph, NULL));
    OK(tare_session_run(session, 0, NULL, 0, &error));
    OK(tare_session_run(session, 0, NULL, 0, &error));
    cr_expect_arr_eq(integers_of(session, y), ((int32_t[]){2, 1}), 2 * sizeof(int32_t));
    cr_expect_eq(counter.runs, 1);
    tare_session_release(session);
}

Test(custom, without_a_function_it_needs_a_device) {
    tare_graph *graph = new_graph();
    tare_custom bare = {sizeof bare, "test.bare", &counter, .shape = count_shape};
    tare_graph_output(graph, "y", add_count(graph, &bare, random_constant(graph, SHAPE(2, 2))));
    tare_plan *plan;
    REFUSED(tare_plan_create(graph, NULL, &plan, &error), TARE_ERROR_UNSUPPORTED,
            "does not run the test.bare");
    tare_graph_release(graph);
}

static void refuse(const tare_custom *custom, uint32_t rank, uint32_t input_count,
                   const void *parameters, tare_status status, const char *words) {
    tare_graph *graph = new_graph();
    tare_tensor inputs[6] = {random_constant(graph, rank, (tare_dim[]){2, 2, 2})};
    cr_expect_eq(tare_graph_custom(graph, custom, inputs, input_count, parameters, 4), 0);
    REFUSED(tare_graph_status(graph, &error), status, words);
    tare_graph_release(graph);
}

Test(custom, names_each_mistake) {
    const float offset = 0;
    refuse(NULL, 2, 1, &offset, TARE_ERROR_ARGUMENT, "it is null");
    refuse(OPTIONS(tare_custom, .name = "a"), 2, 1, &offset, TARE_ERROR_ARGUMENT, "a shape rule");
    refuse(&count, 2, 0, &offset, TARE_ERROR_ARGUMENT, "1 to 5 inputs, but got 0");
    refuse(&count, 2, 6, &offset, TARE_ERROR_ARGUMENT, "1 to 5 inputs, but got 6");
    refuse(&count, 2, 2, &offset, TARE_ERROR_ARGUMENT, "no tensor 0");
    refuse(&count, 2, 1, NULL, TARE_ERROR_ARGUMENT, "parameters are null");
    refuse(&count, 3, 1, &offset, TARE_ERROR_UNSUPPORTED, "test.count: needs a matrix");
    counter.type = 99;
    refuse(&count, 2, 1, &offset, TARE_ERROR_ARGUMENT, "the type 99");
    cr_expect_eq(add_count(NULL, &count, 1), 0);
    cr_expect_null(tare_runtime_custom(NULL, "a"));
}

Test(custom, survives_each_failed_allocation) {
    static const float parameters[8192]; /* too large to share an allocation */
    tare_status status = TARE_ERROR_MEMORY;
    for (uint64_t nth = 1; status; nth++) {
        watched.refuse_call = 0;
        tare_graph *graph = new_graph();
        tare_tensor x = tare_graph_input(graph, NULL, TARE_TYPE_F32, SHAPE(2, 2));
        watched.refuse_call = watched.calls + nth;
        tare_graph_custom(graph, &count, &x, 1, parameters, sizeof parameters);
        status = tare_graph_status(graph, &error);
        cr_assert(status == TARE_ERROR_MEMORY || (!status && nth > 2), "%s", error.message);
        tare_graph_release(graph);
    }
}
