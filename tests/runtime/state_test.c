/* Reading and writing rows of state, wherever and however a device keeps them. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

TestSuite(state, .fini = end_test);

enum { SLOTS = 1200, HEADS = 2, WIDTH = 64, ROW = HEADS * WIDTH };

struct cached {
    tare_session *session;
    tare_tensor keys, values, slots, rows, result;
};

/* Stores rows as keys and as values, and attends to them. A gather keeps the layouts public. */
static struct cached open_cached(const char *device, tare_type type, bool is_public) {
    tare_graph *graph = open_graph(
        open_runtime((tare_runtime_options){.devices = device, .linked_plugins = all_mocks}));
    struct cached c;
    tare_dim count = tare_graph_symbol(graph, "count", 0, SLOTS);
    c.keys = tare_graph_state(graph, "keys", type, SHAPE(SLOTS, HEADS, WIDTH));
    c.values = tare_graph_state(graph, "values", type, SHAPE(SLOTS, HEADS, WIDTH));
    cr_assert_eq(c.values, c.keys + 1);
    c.slots = tare_graph_input(graph, "slots", TARE_TYPE_I32, SHAPE(count));
    c.rows = tare_graph_input(graph, "rows", TARE_TYPE_F32, SHAPE(count, HEADS, WIDTH));
    tare_graph_write(graph, c.keys, c.slots, c.rows);
    tare_graph_write(graph, c.values, c.slots, c.rows);
    for (tare_tensor x = c.keys; is_public && x <= c.values; x++)
        tare_graph_output(graph, NULL, tare_graph_gather(graph, x, c.slots));
    random_seed(1);
    tare_tensor queries = random_constant(graph, SHAPE(1, HEADS, WIDTH));
    c.result = tare_graph_output(graph, "result",
                                 tare_graph_attention(graph, queries, c.keys, c.values, NULL));
    c.session = open_session(plan_graph(graph, NULL));
    return c;
}

static void run(const struct cached *c, int64_t count) {
    OK(tare_session_run(c->session, 0, &count, 1, &error));
}

static void fill(const struct cached *c) {
    fill_randomly(floats_of(c->session, c->rows), (uint64_t)SLOTS * ROW);
    for (int i = 0; i < SLOTS; i++)
        integers_of(c->session, c->slots)[i] = i;
    run(c, SLOTS);
}

static void check_exchange(const char *device, tare_type type, bool is_public) {
    const tare_type_info *info = tare_type_describe(type);
    size_t row_bytes = (size_t)ROW / info->block_values * info->block_bytes;
    char *wanted = test_memory(SLOTS * row_bytes), *got = test_memory(SLOTS * row_bytes);
    struct cached plain = open_cached("cpu", type, true);
    struct cached from = open_cached(device, type, is_public);
    struct cached to = open_cached(device, type, is_public);
    fill(&plain);
    uint64_t calls = watched.calls;
    memcpy(floats_of(from.session, from.rows), floats_of(plain.session, plain.rows),
           sizeof(float) * SLOTS * ROW);
    memcpy(integers_of(from.session, from.slots), integers_of(plain.session, plain.slots),
           sizeof(int32_t) * SLOTS);
    run(&from, SLOTS);
    OK(tare_session_read_state(plain.session, plain.keys, 0, SLOTS, wanted, &error));
    if (type == TARE_TYPE_F32)
        cr_assert_arr_eq(wanted, floats_of(plain.session, plain.rows), SLOTS * row_bytes);
    const int64_t cuts[] = {0, 5, 37, SLOTS};
    for (tare_tensor x = from.keys; x <= from.values; x++) {
        for (size_t i = 0; i + 1 < COUNT_OF(cuts); i++) {
            char *part = got + cuts[i] * row_bytes;
            int64_t count = cuts[i + 1] - cuts[i];
            OK(tare_session_read_state(from.session, x, cuts[i], count, part, &error));
            OK(tare_session_write_state(to.session, x, cuts[i], count, part, &error));
        }
        cr_assert_arr_eq(got, wanted, SLOTS * row_bytes, "%s on %s", info->name, device);
    }
    run(&to, 0);
    cr_assert_eq(watched.calls, calls);
    cr_assert_lt(largest_difference(floats_of(to.session, to.result),
                                    floats_of(from.session, from.result), ROW),
                 1e-6);
    tare_session_release(plain.session);
    tare_session_release(from.session);
    tare_session_release(to.session);
}

Test(state, rows_have_one_form_on_every_device_and_in_every_layout) {
    const tare_type types[] = {TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        check_exchange("cpu", types[i], false);
        check_exchange("card0", types[i], false);
        check_exchange("card0", types[i], true);
    }
}

Test(state, what_is_no_row_of_a_state_is_refused) {
    struct cached c = open_cached("cpu", TARE_TYPE_F32, false);
    float row[ROW];
    REFUSED(tare_session_read_state(NULL, c.keys, 0, 1, row, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_session_read_state(c.session, c.rows, 0, 1, row, &error), TARE_ERROR_ARGUMENT,
            "not a whole state");
    REFUSED(tare_session_write_state(c.session, 999, 0, 1, row, &error), TARE_ERROR_ARGUMENT,
            "not a whole state");
    REFUSED(tare_session_write_state(c.session, c.keys, SLOTS, 1, row, &error), TARE_ERROR_BOUNDS,
            "that has 1200");
    REFUSED(tare_session_read_state(c.session, c.keys, -1, 1, row, &error), TARE_ERROR_BOUNDS,
            "-1");
    REFUSED(tare_session_read_state(c.session, c.keys, 0, 1, NULL, &error), TARE_ERROR_ARGUMENT,
            "null");
    tare_session_release(c.session);
}
