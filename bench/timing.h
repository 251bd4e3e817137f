/* What the benchmarks of single graphs share. */
#ifndef TARE_BENCH_TIMING_H
#define TARE_BENCH_TIMING_H

#include "support/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/tare.h>
#include <time.h>

#define DIMS(...) COUNT_OF(((tare_dim[]){__VA_ARGS__})), ((tare_dim[]){__VA_ARGS__})

static inline double timing_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline void timing_require(tare_status status, const tare_error *error) {
    if (status) {
        fprintf(stderr, "%s\n", error->message);
        exit(1);
    }
}

/* On the CPU alone; a `thread_count` of 0 is the default. */
static inline tare_runtime *timing_runtime(uint32_t thread_count) {
    tare_runtime *runtime = NULL;
    tare_error error;
    tare_runtime_options options = {sizeof options, .thread_count = thread_count, .devices = "cpu"};
    timing_require(tare_runtime_create(&options, &runtime, &error), &error);
    return runtime;
}

/* Releases the graph. */
static inline tare_session *timing_open(tare_graph *graph) {
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    tare_session *session = NULL;
    tare_error error;
    timing_require(tare_plan_create(graph, NULL, &plan, &error), &error);
    timing_require(tare_program_load(plan, NULL, &program, &error), &error);
    timing_require(tare_session_open(program, &session, &error), &error);
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
    return session;
}

/* Seconds for one run of a stage, in the best of five rounds of `runs`. */
static inline double timing_best(tare_session *session, uint32_t stage, int64_t runs) {
    double best = INFINITY;
    tare_error error;
    for (int round = 0; round < 5; round++) {
        double start = timing_now();
        for (int64_t run = 0; run < runs; run++)
            timing_require(tare_session_run(session, stage, NULL, 0, &error), &error);
        best = fmin(best, (timing_now() - start) / (double)runs);
    }
    return best;
}

#endif
