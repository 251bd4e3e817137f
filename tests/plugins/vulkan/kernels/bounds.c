/* Indices that the runtime cannot check, because a node computes them. */
#include "tests/plugins/cpu/harness/case.h"

#include <string.h>

enum { ROWS = 5, WIDTH = 8 };
enum use { GATHER, WRITE, FUSED_WRITE, SPAN, USE_COUNT };

static tare_tensor use_indices(struct trial *trial, enum use use, tare_tensor indices) {
    tare_graph *graph = trial->graph;
    tare_tensor state = tare_graph_state(graph, "state", TARE_TYPE_F32, DIMS(ROWS, WIDTH));
    tare_tensor x = trial_input(trial, DIMS(2, WIDTH)).tensor;
    if (use == GATHER)
        return tare_graph_gather(graph, state, indices);
    if (use == SPAN) {
        tare_attention_options options = {sizeof options,
                                          .spans = tare_graph_reshape(graph, indices, DIMS(1, 2))};
        tare_tensor cache = tare_graph_reshape(graph, state, DIMS(ROWS, 1, WIDTH));
        return tare_graph_attention(graph, tare_graph_reshape(graph, x, DIMS(1, 2, WIDTH)), cache,
                                    cache, &options);
    }
    if (use == FUSED_WRITE)
        x = tare_graph_matmul(graph, x, trial_input(trial, DIMS(WIDTH, WIDTH)).tensor);
    return tare_graph_cast(graph, tare_graph_write(graph, state, indices, x), TARE_TYPE_F32);
}

CASE(bounds, are_clamped_and_reported) {
    for (enum use use = 0; use < USE_COUNT; use++) {
        trial_begin(trial, "use %d", use);
        tare_tensor given = tare_graph_input(trial->graph, "indices", TARE_TYPE_I32, DIMS(2));
        tare_tensor indices = tare_graph_cast(trial->graph, given, TARE_TYPE_I32);
        trial_output(trial, use_indices(trial, use, indices));
        tare_program *program = NULL;
        tare_session *session = NULL;
        tare_error error = {0};
        if (!tare_plan_create(trial->graph, NULL, &trial->plan, &error) &&
            !tare_program_load(trial->plan, NULL, &program, &error))
            tare_session_open(program, &session, &error);
        trial_check(trial, session != NULL, "%s", error.message);

        int32_t last = use == SPAN ? ROWS : ROWS - 1;
        const int32_t pairs[][2] = {{0, last + 1}, {0, last}, {-1, 1}, {INT32_MIN, INT32_MAX}};
        for (size_t i = 0; session && i < COUNT_OF(pairs); i++) {
            memcpy(tare_session_view(session, given)->data, pairs[i], sizeof pairs[i]);
            tare_status status = tare_session_run(session, 0, NULL, 0, NULL);
            trial_check(trial, status == (i == 1 ? TARE_OK : TARE_ERROR_BOUNDS),
                        "%d and %d gave status %d", pairs[i][0], pairs[i][1], status);
        }
        tare_session_release(session);
        tare_program_release(program);
    }
}
