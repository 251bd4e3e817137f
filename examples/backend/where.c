/* Runs one small graph and says which devices ran its nodes. It names no device itself:
 *
 *     TARE_DEVICES=blas ./where
 *     TARE_DEVICES=example TARE_PLUGIN_PATH=$PWD ./where */
#include <stdio.h>
#include <string.h>
#include <tare/tare.h>

static void report(const tare_runtime *runtime, const tare_plan *plan) {
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (tare_plan_node_count(plan, i) > 0)
            printf("nodes on %s: %u\n", device->name, tare_plan_node_count(plan, i));
}

int main(void) {
    tare_error error = {0};
    tare_runtime *runtime = NULL;
    tare_graph *graph = NULL;
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    if (tare_runtime_create(NULL, &runtime, &error) || tare_graph_create(runtime, &graph, &error))
        goto done;

    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, 2, (tare_dim[]){1, 2});
    tare_tensor weight = tare_graph_constant(graph, "weight", TARE_TYPE_F32, 2, (tare_dim[]){3, 2},
                                             (float[]){1, 1, 1, 0, 0, 1});
    tare_tensor scores = tare_graph_matmul(graph, x, weight);
    tare_tensor odds =
        tare_graph_output(graph, "odds", tare_graph_unary(graph, TARE_OP_SOFTMAX, scores));

    const struct tare_custom *kth = tare_runtime_custom(runtime, "example.kth_smallest");
    tare_tensor median = 0;
    if (kth) {
        int32_t k = 1;
        median = tare_graph_custom(graph, kth, &odds, 1, &k, sizeof k);
        median = tare_graph_output(graph, "median", median);
    }

    if (tare_plan_create(graph, NULL, &plan, &error) ||
        tare_program_load(plan, NULL, &program, &error) ||
        tare_session_open(program, &session, &error))
        goto done;
    memcpy(tare_session_view(session, x)->data, (float[]){1, 2}, 2 * sizeof(float));
    if (tare_session_run(session, 0, NULL, 0, &error))
        goto done;
    report(runtime, tare_program_plan(program));
    const float *values = tare_session_view(session, odds)->data;
    printf("odds: %.4f %.4f %.4f\n", values[0], values[1], values[2]);
    if (median)
        printf("median: %.4f\n", *(const float *)tare_session_view(session, median)->data);

done:
    if (error.status)
        fprintf(stderr, "%s\n", error.message);
    tare_session_release(session);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
    tare_runtime_release(runtime);
    return error.status != TARE_OK;
}
