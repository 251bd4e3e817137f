/* Makes a layer of one matrix in a file, and plans it:  example-checkpoint FILE TENSOR */
#include <inttypes.h>
#include <stdio.h>
#include <tare/models.h>

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: example-checkpoint FILE TENSOR\n", stderr);
        return 2;
    }
    const char *path = argv[1], *name = argv[2];
    tare_error error = {0};

    tare_checkpoint *file = NULL;
    tare_graph *graph = NULL;
    tare_tensor matrix;
    if (!tare_checkpoint_open(NULL, path, &file, &error) &&
        !tare_graph_create(tare_checkpoint_runtime(file), &graph, &error) &&
        !tare_checkpoint_weight(file, name, graph, &matrix, &error)) {
        tare_dim shape[] = {tare_value_integer(tare_checkpoint_metadata(file, "batch"), 1),
                            tare_graph_dim(graph, matrix, 1)};
        tare_tensor x = tare_graph_input(graph, "x", TARE_TYPE_F32, 2, shape);
        tare_graph_output(graph, "y", tare_graph_matmul(graph, x, matrix));
    }
    tare_checkpoint_release(file); /* the graph keeps what it uses */

    tare_plan *plan = NULL;
    if (error.status || tare_plan_create(graph, NULL, &plan, &error))
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%" PRIu64 " bytes of weights\n", tare_plan_ledger(plan, 0)->weights);
    tare_plan_release(plan);
    tare_graph_release(graph);
    return error.status != TARE_OK;
}
