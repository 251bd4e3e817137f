/* Small graphs, run through the public API and compared with expected values.
 *
 *     trial_begin(trial, "relu of %d", n);
 *     struct sample x = trial_input(trial, DIMS(trial_symbol(trial, n, 100), 8));
 *     tare_tensor y = trial_output(trial, tare_graph_unary(trial->graph, TARE_OP_RELU, x.tensor));
 *     trial_compare(trial, y, expected, 0, 0);
 *
 * A plugin that runs under guard.h is also checked for the bytes that it writes. After a failure
 * the case goes on. Memory lasts until the next trial_begin. */
#ifndef TARE_CONFORMANCE_TRIAL_H
#define TARE_CONFORMANCE_TRIAL_H

#include "support/numbers.h"

#include <stdbool.h>
#include <stddef.h>
#include <tare/tare.h>

/* A rank and a shape, as two arguments. */
#define DIMS(...) COUNT_OF(((tare_dim[]){__VA_ARGS__})), ((tare_dim[]){__VA_ARGS__})

enum { TRIAL_MAX_SYMBOLS = 8 };

struct trial {
    tare_runtime *runtime;
    tare_graph *graph;
    tare_plan_options options;        /* zeroed by trial_begin */
    tare_plan *plan;                  /* once it has run */
    int64_t sizes[TRIAL_MAX_SYMBOLS]; /* may be lowered, for another trial_run */
    struct trial_state *state;
};

/* A tensor, and its values as a dense array at the sizes first given. An input's may be changed
 * before a run. */
struct sample {
    tare_tensor tensor;
    int64_t count;
    union {
        float *values;
        int32_t *integers;
    };
};

/* Starts a new graph, and names it for failures. */
void trial_begin(struct trial *trial, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Counts a failure unless `condition` holds, and returns the condition. */
bool trial_check(struct trial *trial, bool condition, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Seeded anew for each case. */
uint32_t trial_random(struct trial *trial);
float trial_uniform(struct trial *trial); /* from -1 to 1 */

/* Zeroed. */
void *trial_allocate(struct trial *trial, int64_t count, int64_t item_bytes);
/* Zeroed, and followed at once by a page that faults. */
void *trial_guarded(struct trial *trial, int64_t bytes);

/* A symbol from 0 to `max`, which runs at `size`. */
tare_dim trial_symbol(struct trial *trial, int64_t size, int64_t max);
/* An F32 input from -1 to 1. Elements past the symbols' sizes are NaN. */
struct sample trial_input(struct trial *trial, uint32_t rank, const tare_dim *shape);
/* An I32 input of zeros. */
struct sample trial_integers(struct trial *trial, uint32_t rank, const tare_dim *shape);
/* A weight whose bytes are a guarded copy of `data`, unless loading moves them. */
tare_tensor trial_weight(struct trial *trial, tare_type type, uint32_t rank, const tare_dim *shape,
                         const void *data);
tare_tensor trial_output(struct trial *trial, tare_tensor x);

/* Runs a stage with the samples' values, planning first if need be. False, and counted, if it
 * fails. */
bool trial_run(struct trial *trial, uint32_t stage);
/* An F32 or I32 output as a dense array, after running stage 0 if nothing has run. If the run
 * failed, its count is 0. */
struct sample trial_result(struct trial *trial, tare_tensor output);
/* Each element must be within absolute + relative * |expected|, or equal, or NaN as expected. */
bool trial_compare(struct trial *trial, tare_tensor output, const double *expected, double absolute,
                   double relative);

typedef void (*case_function)(struct trial *trial);

/* Is told of each graph as it ends, with its first failure or null. */
typedef void (*trial_observer)(const char *label, const char *failure);

struct verdict {
    int failures;
    uint64_t digest; /* of every result */
};

struct verdict trial_perform(case_function function, tare_runtime *runtime,
                             trial_observer observer);

#endif
