/* Chains of views against a model that copies every element at each step. */
#include "tests/runtime/harness.h"

TestSuite(views, .fini = end_test);

enum { COUNT = 2 * 3 * 4 * 6 };

struct array {
    uint32_t rank;
    tare_dim shape[TARE_MAX_RANK];
    float values[COUNT];
};

static int64_t count_of(const struct array *array) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        count *= array->shape[axis];
    return count;
}

/* Axis a of `to` is axis axes[a] of `from`, from firsts[a] on. */
static void copy_elements(struct array *to, struct array from, const uint32_t *axes,
                          const int64_t *firsts) {
    for (int64_t i = 0; i < count_of(to); i++) {
        int64_t index[TARE_MAX_RANK] = {0}, flat = 0, rest = i;
        for (uint32_t axis = to->rank; axis-- > 0; rest /= to->shape[axis])
            index[axes[axis]] = rest % to->shape[axis] + firsts[axis];
        for (uint32_t axis = 0; axis < from.rank; axis++)
            flat = flat * from.shape[axis] + index[axis];
        to->values[i] = from.values[flat];
    }
}

static tare_tensor random_view(tare_graph *graph, tare_tensor x, struct array *array) {
    const struct array old = *array;
    uint32_t axes[] = {0, 1, 2, 3}, a = random_below(old.rank), b = random_below(old.rank);
    int64_t firsts[TARE_MAX_RANK] = {0};
    switch (random_below(5)) {
    case 0:
        firsts[a] = random_below(old.shape[a]);
        array->shape[a] = 1 + random_below(old.shape[a] - firsts[a]);
        copy_elements(array, old, axes, firsts);
        return tare_graph_slice(graph, x, (int32_t)(a - old.rank), firsts[a], array->shape[a]);
    case 1:
    case 2:
        axes[a] = b;
        axes[b] = a;
        array->shape[a] = old.shape[b];
        array->shape[b] = old.shape[a];
        copy_elements(array, old, axes, firsts);
        return tare_graph_permute(graph, x, axes);
    default:
        array->rank = 1 + random_below(TARE_MAX_RANK);
        int64_t rest = count_of(&old);
        for (uint32_t axis = 0; axis < array->rank; rest /= array->shape[axis++])
            for (array->shape[axis] = axis + 1 < array->rank ? 1 + random_below(8) : rest;
                 rest % array->shape[axis];)
                array->shape[axis]--;
        return tare_graph_reshape(graph, x, array->rank, array->shape);
    }
}

Test(views, match_a_model_that_copies) {
    for (int seed = 0; seed < 400; seed++) {
        struct array first = {4, {2, 3, 4, 6}, {0}};
        for (int i = 0; i < COUNT; i++)
            first.values[i] = (float)i;
        struct array array = first;
        tare_graph *graph = open_graph(open_runtime((tare_runtime_options){.thread_count = 1}));
        /* Views of a constant are resolved while folding, those of an input in each run. */
        tare_tensor input = tare_graph_input(graph, "x", TARE_TYPE_F32, 4, first.shape);
        tare_tensor x =
            seed % 2 ? input
                     : tare_graph_constant(graph, "x", TARE_TYPE_F32, 4, first.shape, first.values);
        for (int step = 0; step < 6; step++)
            x = random_view(graph, x, &array);
        x = tare_graph_output(graph, "y", tare_graph_unary(graph, TARE_OP_RELU, x));
        tare_session *session = open_session(plan_graph(graph, NULL));
        memcpy(floats_of(session, input), first.values, sizeof first.values);
        OK(tare_session_run(session, 0, NULL, 0, &error));
        cr_assert_eq(largest_difference(floats_of(session, x), array.values, count_of(&array)), 0,
                     "seed %d", seed);
        tare_session_release(session);
    }
}

Test(views, copy_nothing_where_strides_will_do) {
    tare_graph *graph = open_graph(open_runtime((tare_runtime_options){0}));
    tare_dim rows = tare_graph_symbol(graph, "rows", 1, 9);
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(rows, 96));
    x = tare_graph_reshape(graph, tare_graph_slice(graph, x, 1, 32, 32), SHAPE(rows, 4, 8));
    x = tare_graph_permute(graph, x, (uint32_t[]){1, 0, 2});
    x = tare_graph_reshape(graph, x, SHAPE(2, 2, rows, 8));
    tare_graph_output(graph, "y", tare_graph_unary(graph, TARE_OP_RELU, x));
    tare_plan *plan = plan_graph(graph, NULL);
    cr_assert_eq(tare_plan_node_count(plan, 0), 1);
    tare_plan_release(plan);
}
