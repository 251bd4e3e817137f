/* Weights that are cast in tiles while loading. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <math.h>
#include <unistd.h>

TestSuite(conversion, .fini = end_test);

/* A matrix of F32 in a file, of which a graph casts a part, and looks up three rows. */
struct cast {
    tare_dim rows, columns; /* of the result */
    tare_type type;
    bool is_transposed;
    tare_dim margin; /* before the part, along both axes */
};

enum { OFFSET = 3, LOOKUPS = 3 }; /* as in old safetensors files, the values are not aligned */

static const char *path;
static tare_tensor indices, result;

static float value_at(int64_t row, int64_t column) {
    return (float)((row * 7919 + column * 104729 + row * column) % 2039) / 1024 - 1;
}

static void write_matrix(struct cast cast) {
    int64_t rows = cast.rows + cast.margin, columns = cast.columns + cast.margin;
    char *data = test_memory(OFFSET + rows * columns * sizeof(float));
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t row = cast.is_transposed ? i % rows : i / columns;
        int64_t column = cast.is_transposed ? i / rows : i % columns;
        float value = value_at(row - cast.margin, column - cast.margin);
        memcpy(data + OFFSET + i * sizeof value, &value, sizeof value);
    }
    path = test_file("matrix", data, OFFSET + rows * columns * sizeof(float));
}

static tare_graph *build(struct cast cast, tare_runtime_options options) {
    options.linked_plugins = all_mocks;
    options.devices = options.devices ? options.devices : "cpu";
    tare_runtime *runtime = open_runtime(options);
    tare_source *source;
    OK(tare_source_open(runtime, path, &source, &error));
    tare_graph *graph = open_graph(runtime);
    tare_dim sizes[] = {cast.rows + cast.margin, cast.columns + cast.margin};
    tare_tensor x = tare_graph_weight(graph, "matrix", TARE_TYPE_F32,
                                      SHAPE(sizes[cast.is_transposed], sizes[!cast.is_transposed]),
                                      source, OFFSET);
    tare_source_release(source);
    x = tare_graph_permute(graph, x, (uint32_t[]){cast.is_transposed, !cast.is_transposed});
    x = tare_graph_slice(graph, x, 0, cast.margin, cast.rows);
    x = tare_graph_slice(graph, x, 1, cast.margin, cast.columns);
    indices = tare_graph_input(graph, "rows", TARE_TYPE_I32, SHAPE(LOOKUPS));
    x = tare_graph_gather(graph, tare_graph_cast(graph, x, cast.type), indices);
    result = tare_graph_output(graph, "result", x);
    return graph;
}

/* Checks every value of the result, or of a tall one every 97th row. */
static void check(struct cast cast, const char *device) {
    tare_plan *plan =
        plan_graph(build(cast, (tare_runtime_options){.devices = device, .thread_count = 1}), NULL);
    cr_assert_eq(tare_plan_ledger(plan, 0)->weights == 0, strcmp(device, "card0") == 0);
    tare_session *session = open_session(plan);
    double tolerance = cast.type == TARE_TYPE_F32 ? 0 : cast.type == TARE_TYPE_Q8_0 ? 0.0045 : 0.15;
    int64_t step = cast.rows > 2000 ? 97 : 1;
    for (int64_t last = cast.rows - 1; last >= 0; last -= LOOKUPS * step) {
        int32_t *rows = integers_of(session, indices);
        for (int i = 0; i < LOOKUPS; i++)
            rows[i] = (int32_t)max_i64(last - i * step, 0);
        OK(tare_session_run(session, 0, NULL, 0, &error));
        const float *got = floats_of(session, result);
        for (int64_t i = 0; i < LOOKUPS * cast.columns; i++)
            if (!(fabsf(got[i] - value_at(rows[i / cast.columns], i % cast.columns)) <= tolerance))
                cr_assert_fail("row %d, column %d is %g on %s", rows[i / cast.columns],
                               (int)(i % cast.columns), got[i], device);
    }
    tare_session_release(session);
}

static void check_everywhere(struct cast cast) {
    write_matrix(cast);
    check(cast, "cpu");
    check(cast, "card0");
}

Test(conversion, covers_a_matrix_of_several_tiles) {
    check_everywhere((struct cast){701, 800, .type = TARE_TYPE_Q8_0});
    check_everywhere((struct cast){701, 768, TARE_TYPE_Q4_K, .margin = 5});
}

Test(conversion, covers_a_transposed_matrix) {
    check_everywhere((struct cast){701, 803, TARE_TYPE_F32, .is_transposed = true});
    check_everywhere((struct cast){701, 800, TARE_TYPE_Q8_0, true, .margin = 5});
}

Test(conversion, cuts_lines_that_are_longer_than_a_tile) {
    check_everywhere((struct cast){2, 300000, .type = TARE_TYPE_Q8_0});
    check_everywhere((struct cast){16500, 288, TARE_TYPE_Q8_0, .is_transposed = true});
}

Test(conversion, fills_a_weight_that_is_split_among_buffers) {
    mock_record.max_buffer_bytes = 200 << 10;
    struct cast cast = {530, 544, TARE_TYPE_Q8_0, .is_transposed = true};
    write_matrix(cast);
    check(cast, "card0");
}

static uint64_t reported_bytes, reported_total;

static int32_t record(void *limit, uint64_t done, uint64_t total) {
    cr_assert_gt(done, reported_bytes);
    reported_bytes = done;
    reported_total = total;
    return done >= *(const uint64_t *)limit;
}

static tare_status load(tare_plan *plan, uint64_t cancel_at_bytes) {
    tare_program *program;
    reported_bytes = 0;
    tare_status status = tare_program_load(
        plan, OPTIONS(tare_load_options, .progress = record, .progress_context = &cancel_at_bytes),
        &program, &error);
    tare_program_release(program);
    return status;
}

Test(conversion, needs_less_than_the_weight_and_no_more_than_was_planned) {
    for (int variant = 0; variant < 2; variant++) {
        struct cast cast = {2048, 2048, TARE_TYPE_Q4_0, .is_transposed = variant};
        uint64_t source_bytes = cast.rows * cast.columns * sizeof(float);
        write_matrix(cast);
        tare_runtime_options options = {.flags = variant ? TARE_RUNTIME_NO_MMAP : 0,
                                        .budget_count = 1,
                                        .budgets = &(tare_budget){"host", source_bytes / 2}};
        tare_plan *plan = plan_graph(build(cast, options), NULL);
        OK(load(plan, UINT64_MAX));
        cr_expect_leq(watched.peak_bytes, tare_plan_ledger(plan, 0)->total);
        cr_expect(reported_bytes == source_bytes && reported_total == source_bytes);
        tare_plan_release(plan);
    }
}

Test(conversion, stops_cleanly_when_cancelled_refused_memory_or_cut_short) {
    struct cast cast = {1100, 1024, .type = TARE_TYPE_Q8_0};
    write_matrix(cast);
    tare_plan *plan = plan_graph(build(cast, (tare_runtime_options){.devices = "card0"}), NULL);
    REFUSED(load(plan, 1), TARE_ERROR_CANCELLED, "cancelled");
    cr_assert_lt(reported_bytes, reported_total);
    watched.calls = 0;
    OK(load(plan, UINT64_MAX));
    for (uint64_t call = watched.calls; call > 0; call--) {
        watched.calls = 0;
        watched.refuse_call = call;
        REFUSED(load(plan, UINT64_MAX), TARE_ERROR_MEMORY, "memory");
    }
    watched.refuse_call = 0;
    cr_assert_eq(truncate(path, 3 * MIB), 0);
    REFUSED(load(plan, UINT64_MAX), TARE_ERROR_FILE, "has been cut");
    tare_plan_release(plan);
}
