/* Faults while a runtime starts and calibrates, and in the calls that it makes into a plugin. */
#include "tests/faults/plugins.h"
#include "tests/faults/sweep.h"
#include "tests/runtime/mocks.h"

TestSuite(runtime, .fini = end_test, .timeout = 300);

/* With libc's allocator, and with the threads and the budget that the machine gives. */
Test(runtime, starting) {
    const struct life life = {
        .runtime = {.plugins = "cpu,blas", .devices = HAS_BLAS ? "blas,cpu" : "cpu"},
        .has_default_allocator = true,
        .steps = {start_runtime}};
    sweep(&life, 0,
          ONLY(INJECT_MALLOC) | ONLY(INJECT_LIBRARY) | ONLY(INJECT_OPEN) | ONLY(INJECT_INSPECT));
}

/* Fresh pages would take most of the time. The idle CPU reads nothing, so large blocks can all be
 * the same memory. */
enum { LARGE_BYTES = 256 << 10, BUDGET_BYTES = 145 << 20 };

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    static _Alignas(4096) char large[BUDGET_BYTES / 3];
    if (injector_strikes(INJECT_ALLOCATOR, "allocate") || bytes > sizeof large)
        return NULL;
    if (bytes < LARGE_BYTES)
        return watched_allocator.allocate(context, bytes, alignment);
    watched.live_bytes += bytes;
    return large;
}

static void release(void *context, void *memory, uint64_t bytes) {
    watched_allocator.release(context, bytes < LARGE_BYTES ? memory : NULL, bytes);
}

Test(runtime, calibrating_and_its_cache) {
    const struct life life = {
        .runtime = {.thread_count = 1,
                    .budget_count = 1,
                    .budgets = &(tare_budget){"host", BUDGET_BYTES},
                    .allocator = &(tare_allocator){NULL, allocate, release},
                    .plugins = "none",
                    .linked_plugins = (tare_plugin_entry[]){idle_cpu_open, NULL},
                    .cache_folder = test_text("%s/" WRITTEN, test_folder())},
        .steps = {start_runtime, calibrate}};
    sweep(&life, 0, ONLY(INJECT_ALLOCATOR) | ONLY(INJECT_PLUGIN) | READING | ONLY(INJECT_WRITE));
}

/* The card declines one operator, so that each run goes to and fro. Its pipelines are larger than
 * their price, so that loading plans again. */
Test(runtime, each_call_into_a_plugin) {
    mock_record.declined_op = TARE_OP_ROTARY_TABLE;
    mock_record.true_bytes = 4096;
    const struct life life = {
        .runtime = {.devices = "card0,cpu",
                    .linked_plugins = (tare_plugin_entry[]){faulty_card_open, NULL}},
        .path = fixture("mistral.gguf"),
        .options = MODEL(.context_tokens = 32, .batch_tokens = 2),
        .file = test_text("%s/" WRITTEN "/sequence", test_folder()),
        .steps = {TEXT_STEPS, save, restore, score}};
    sweep(&life, 0, ONLY(INJECT_PLUGIN));
    sweep(&life, 2, ONLY(INJECT_READ));
}
