/* A two-layer network that computes exclusive or: built, planned, loaded and run. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tare/tare.h>

static tare_tensor layer(tare_graph *graph, tare_tensor x, const float *weights,
                         const float *biases) {
    tare_dim shape[] = {2, 2}; /* outputs, inputs */
    tare_tensor weight = tare_graph_constant(graph, "weight", TARE_TYPE_F32, 2, shape, weights);
    tare_tensor bias = tare_graph_constant(graph, "bias", TARE_TYPE_F32, 1, shape, biases);
    return tare_graph_binary(graph, TARE_OP_ADD, tare_graph_matmul(graph, x, weight), bias);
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

    /* One plan will serve any batch of 1 to 64 rows. Planning reports any mistake made here. */
    tare_dim rows = tare_graph_symbol(graph, "rows", 1, 64);
    tare_tensor bits = tare_graph_input(graph, "bits", TARE_TYPE_F32, 2, (tare_dim[]){rows, 2});
    tare_tensor x = layer(graph, bits, (float[]){1, 1, 1, 1}, (float[]){0, -1});
    x = tare_graph_unary(graph, TARE_OP_RELU, x);
    x = layer(graph, x, (float[]){-4, 8, 4, -8}, (float[]){2, -2});
    tare_tensor odds =
        tare_graph_output(graph, "odds", tare_graph_unary(graph, TARE_OP_SOFTMAX, x));

    if (tare_plan_create(graph, NULL, &plan, &error))
        goto done;
    printf("planned %" PRIu64 " bytes\n", tare_plan_ledger(plan, 0)->total);
    if (tare_program_load(plan, NULL, &program, &error) ||
        tare_session_open(program, &session, &error))
        goto done;

    /* From here on, nothing is allocated. */
    const float cases[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    memcpy(tare_session_view(session, bits)->data, cases, sizeof cases);
    if (tare_session_run(session, 0, (int64_t[]){4}, 1, &error))
        goto done;
    const float(*results)[2] = tare_session_view(session, odds)->data;
    for (int i = 0; i < 4; i++)
        printf("%g xor %g is 1 with probability %.2f\n", cases[i][0], cases[i][1], results[i][1]);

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
