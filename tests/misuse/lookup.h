/* Runtimes for each backend, and a small graph with every kind of index. */
#ifndef TARE_TESTS_MISUSE_LOOKUP_H
#define TARE_TESTS_MISUSE_LOOKUP_H

#include "tests/common.h"

/* "cpu", "blas" or "vulkan0". It skips the test if that was not built. */
tare_runtime *open_device(const char *device, uint32_t flags);
/* The `fini` of suites that may use a card. */
void end_device_test(void);

/* The tests SUITE/NAME_on_cpu and so on, whose body gets the device's name. */
#define DEVICE_TEST(suite, name)                                                                   \
    static void name(const char *device);                                                          \
    Test(suite, name##_on_cpu) {                                                                   \
        name("cpu");                                                                               \
    }                                                                                              \
    Test(suite, name##_on_blas) {                                                                  \
        name("blas");                                                                              \
    }                                                                                              \
    Test(suite, name##_on_vulkan) {                                                                \
        name("vulkan0");                                                                           \
    }                                                                                              \
    static void name(const char *device)

#define CHAT_TEMPLATE "{% for message in messages %}{{ message.content }};{% endfor %}"

enum { LOOKUP_ROWS = 4, LOOKUP_WIDTH = 32 };
enum { INDEX_ROW, INDEX_SLOT, INDEX_SPAN_END, INDEX_COUNT };

/* It gathers a row, multiplies it, writes that to a slot of the state, and attends to a span. */
struct lookup {
    tare_runtime *runtime;
    tare_source *source;
    tare_graph *graph;
    tare_plan *plan;
    tare_program *program;
    tare_session *session;
    tare_tensor rows, slots, spans, state, result;
};

/* Both take over the reference to the runtime. */
struct lookup open_lookup(tare_runtime *runtime, uint32_t plan_flags);
/* Its indices pass through a custom operator, so that only the device can check them. */
struct lookup open_veiled_lookup(tare_runtime *runtime);

tare_status run_lookup(const struct lookup *lookup, const int32_t indices[INDEX_COUNT]);
/* Runs it with good indices, and checks the result. */
void check_lookup(const struct lookup *lookup);
void release_lookup(const struct lookup *lookup);

#endif
