/* A program as someone built it against the released headers. It prints which devices ran a small
 * graph, its result, and the tokens that a model draws.
 *
 *     released-program MODEL */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/models.h>

static tare_error error;

static void check(tare_status status) {
    if (status == TARE_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static void run_graph(tare_runtime *runtime) {
    tare_graph *graph;
    check(tare_graph_create(runtime, &graph, &error));
    tare_dim count = tare_graph_symbol(graph, "count", 1, 8);
    tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, 1, &count);
    tare_tensor positive = tare_graph_unary(graph, TARE_OP_RELU, x);
    tare_tensor y =
        tare_graph_output(graph, "y", tare_graph_binary(graph, TARE_OP_ADD, positive, x));

    tare_plan *plan;
    tare_program *program;
    tare_session *session;
    check(tare_plan_create(graph, &(tare_plan_options){.struct_size = sizeof(tare_plan_options)},
                           &plan, &error));
    check(tare_program_load(plan, NULL, &program, &error));
    check(tare_session_open(program, &session, &error));
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (tare_plan_node_count(plan, i))
            printf("%s runs %u\n", device->name, tare_plan_node_count(plan, i));

    memcpy(tare_session_view(session, x)->data, (float[]){-1, 2, -3}, 3 * sizeof(float));
    check(tare_session_run(session, 0, &(int64_t){3}, 1, &error));
    const float *result = tare_session_view(session, y)->data;
    printf("result %g %g %g\n", result[0], result[1], result[2]);
    tare_session_release(session);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
}

static void run_model(tare_runtime *runtime, const char *path) {
    const tare_model_options options = {.struct_size = sizeof options, .context_tokens = 32};
    const tare_reply_options reply = {
        .struct_size = sizeof reply, .flags = TARE_REPLY_IGNORE_END, .max_tokens = 8};
    tare_model *model;
    tare_sequence *sequence;
    check(tare_model_open(runtime, path, &options, &model, &error));
    check(tare_sequence_open(model, &sequence, &error));
    check(tare_sequence_prompt(sequence, "Once", TARE_WHOLE_STRING, &reply, &error));
    printf("tokens");
    const tare_piece *piece;
    while (check(tare_sequence_next(sequence, &piece, &error)), piece)
        printf(" %d", piece->token);
    putchar('\n');
    tare_sequence_release(sequence);
    tare_model_release(model);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return EXIT_FAILURE;
    tare_runtime *runtime;
    check(tare_runtime_create(&(tare_runtime_options){.struct_size = sizeof(tare_runtime_options)},
                              &runtime, &error));
    run_graph(runtime);
    run_model(runtime, argv[1]);
    tare_runtime_release(runtime);
    return EXIT_SUCCESS;
}
