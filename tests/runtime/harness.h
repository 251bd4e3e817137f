/* What the runtime's tests share. Each test has a process of its own, and so its own globals. */
#ifndef TARE_TESTS_RUNTIME_HARNESS_H
#define TARE_TESTS_RUNTIME_HARNESS_H

#include "support/numbers.h"
#include "tests/common.h"

#define PLUGIN_FOLDER TARE_BUILD_DIR "/lib/tare"
#define MIB (UINT64_C(1) << 20)

/* Takes the built plugins, the watched allocator and two threads, unless the options name others.
 */
tare_status try_runtime(tare_runtime_options options, tare_runtime **runtime);
tare_runtime *open_runtime(tare_runtime_options options);
tare_runtime *open_budgeted_runtime(uint64_t host_bytes);

/* Each of these takes over the reference that it is given. */
tare_graph *open_graph(tare_runtime *runtime);
tare_plan *plan_graph(tare_graph *graph, const tare_plan_options *options);
tare_session *open_session(tare_plan *plan);

float *floats_of(tare_session *session, tare_tensor port);
int32_t *integers_of(tare_session *session, tare_tensor port);

/* Seeded, from -1 to 1. */
void fill_randomly(float *values, uint64_t count);
tare_tensor random_constant(tare_graph *graph, uint32_t rank, const tare_dim *shape);

/* A small transformer layer, with a cache, a weight folded at load and weights in a file. */
enum { LAYER_TOKENS = 200, LAYER_WIDTH = 64, LAYER_HIDDEN = 2048, LAYER_ROWS = 50 };
struct layer {
    tare_tensor tokens, slots, spans, result;
};
const char *layer_file(void);
tare_status layer_build(tare_runtime *runtime, const char *path, tare_graph **graph,
                        struct layer *layer);
tare_graph *layer_graph(tare_runtime *runtime, struct layer *layer);
/* Runs `count` tokens from position `first` on. */
tare_status layer_run(tare_session *session, const struct layer *layer, int first, int count);

#endif
