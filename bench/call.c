/* Times one tare_session_run of graphs so small that the runtime's own work is all there is. */
#include "support/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <tare/tare.h>
#include <time.h>

enum { WIDTH = 16, RUNS = 20000, ROUNDS = 9 };

static const float zeros[WIDTH * WIDTH];

static tare_tensor input(tare_graph *graph, tare_dim rows) {
    return tare_graph_input(graph, "x", TARE_TYPE_F32, 2, (tare_dim[]){rows, WIDTH});
}

static tare_tensor matrix(tare_graph *graph) {
    return tare_graph_constant(graph, "w", TARE_TYPE_F32, 2, (tare_dim[]){WIDTH, WIDTH}, zeros);
}

static void one_sum(tare_graph *graph, tare_dim rows) {
    tare_tensor x = input(graph, rows);
    tare_graph_output(graph, "y", tare_graph_binary(graph, TARE_OP_ADD, x, x));
}

static void two_layers(tare_graph *graph, tare_dim rows) {
    tare_tensor x = tare_graph_matmul(graph, input(graph, rows), matrix(graph));
    x = tare_graph_matmul(graph, tare_graph_unary(graph, TARE_OP_RELU, x), matrix(graph));
    tare_graph_output(graph, "y", tare_graph_unary(graph, TARE_OP_SOFTMAX, x));
}

static void lookup(tare_graph *graph, tare_dim rows) {
    tare_tensor ids = tare_graph_input(graph, "ids", TARE_TYPE_I32, 1, &rows);
    tare_graph_output(graph, "y", tare_graph_gather(graph, matrix(graph), ids));
}

static const struct sample {
    const char *name;
    void (*build)(tare_graph *graph, tare_dim rows);
} samples[] = {
    {"one sum", one_sum}, {"a lookup", lookup}, {"two layers and a softmax", two_layers}};

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static tare_status time_runs(const char *name, tare_session *session, tare_error *error) {
    const int64_t rows = 1;
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = seconds();
        for (int run = 0; run < RUNS; run++)
            if (tare_session_run(session, 0, &rows, 1, error))
                return error->status;
        rounds[round] = (seconds() - start) / RUNS;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare);
    printf("%-26s %6.2f us\n", name, rounds[ROUNDS / 2] * 1e6);
    return TARE_OK;
}

static tare_status measure(tare_runtime *runtime, const struct sample *sample, tare_error *error) {
    tare_graph *graph = NULL;
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    tare_status status = tare_graph_create(runtime, &graph, error);
    if (status)
        return status;
    sample->build(graph, tare_graph_symbol(graph, "rows", 1, 64));
    if (!(status = tare_plan_create(graph, NULL, &plan, error)) &&
        !(status = tare_program_load(plan, NULL, &program, error)) &&
        !(status = tare_session_open(program, &session, error)))
        status = time_runs(sample->name, session, error);
    tare_session_release(session);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
    return status;
}

int main(void) {
    tare_error error;
    tare_runtime *runtime = NULL;
    tare_status status = tare_runtime_create(NULL, &runtime, &error);
    for (size_t i = 0; !status && i < COUNT_OF(samples); i++)
        status = measure(runtime, &samples[i], &error);
    tare_runtime_release(runtime);
    if (status)
        fprintf(stderr, "tare-bench-call: %s\n", error.message);
    return status != TARE_OK;
}
