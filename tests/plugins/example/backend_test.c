/* The example plugin, and one program that the environment sends to each backend. */
#include "tests/cli/spawn.h"

#include <stdio.h>
#include <stdlib.h>
#include <tare/plugin.h>
#include <tare/tare.h>

TestSuite(example, .init = sandbox_enter, .fini = sandbox_leave, .timeout = 120);

/* The softmax of 3, 1 and 2. */
#define ODDS "odds: 0.6652 0.0900 0.2447\n"

static struct outcome run_on(const char *devices) {
    setenv("TARE_DEVICES", devices, 1);
    return SPAWN(.program = WHERE, .words = (const char *const[]){NULL});
}

static void check_output(struct outcome outcome, const char *expected) {
    cr_assert_eq(outcome.status, 0, "%s", outcome.messages);
    cr_expect_str_eq(outcome.output, expected);
}

Test(example, one_program_runs_on_the_hosts_backends) {
    check_output(run_on("cpu"), "nodes on cpu: 2\n" ODDS);
    if (HAS_BLAS)
        check_output(run_on("blas"), "nodes on blas: 1\nnodes on cpu: 1\n" ODDS);
    cr_expect(strstr(run_on("example").messages, "has a device 'example'"));
    setenv("TARE_PLUGIN_PATH", PLUGIN_FOLDER, 1);
    check_output(run_on("example"),
                 "nodes on example: 1\nnodes on cpu: 2\n" ODDS "median: 0.2447\n");
    check_output(run_on("cpu"), "nodes on cpu: 3\n" ODDS "median: 0.2447\n");
}

Test(example, the_same_program_runs_on_vulkan, .disabled = !HAS_VULKAN) {
    /* Drivers keep memory until the process ends. */
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
    struct outcome outcome = run_on("vulkan0");
    if (strstr(outcome.messages, "has a device 'vulkan0'") && !getenv("TARE_REQUIRE_VULKAN")) {
        fputs("[SKIP] example: there is no Vulkan device\n", stderr);
        cr_skip_test();
    }
    check_output(outcome, "nodes on vulkan0: 2\n" ODDS);
    setenv("TARE_PLUGIN_PATH", PLUGIN_FOLDER, 1);
    check_output(run_on("vulkan0"),
                 "nodes on cpu: 1\nnodes on vulkan0: 2\n" ODDS "median: 0.2447\n");
}

Test(example, it_passes_the_conformance_cases) {
    const char *path = PLUGIN_FOLDER "/libtare-example.so";
    const json_t *result = TARE_JSON("check", path, "--only", "reduction/e");
    cr_expect_gt(integer_at(result, "passed"), 0);
    cr_expect_eq(integer_at(result, "failed"), 0);
}

Test(example, its_operator_finds_every_rank_among_ties) {
    tare_runtime *runtime;
    tare_runtime_options options = {sizeof options, .plugin_path = PLUGIN_FOLDER,
                                    .plugins = "cpu,example"};
    cr_assert_eq(tare_runtime_create(&options, &runtime, NULL), TARE_OK);
    cr_expect_null(tare_runtime_custom(runtime, "example"));
    const tare_custom *kth = tare_runtime_custom(runtime, "example.kth_smallest");
    cr_assert(kth);
    enum { WIDTH = 6, ORDERS = WIDTH * WIDTH * WIDTH * WIDTH * WIDTH * WIDTH };
    for (int order = 0; order < ORDERS; order++) {
        float row[WIDTH], scratch[WIDTH], value;
        for (int i = 0, rest = order; i < WIDTH; i++, rest /= WIDTH)
            row[i] = (float)(rest % WIDTH);
        int32_t k = order / 7 % WIDTH, below = 0, up_to = 0;
        tare_custom_call call = {
            .inputs = (const tare_view *[]){&(tare_view){.rank = 1, .data = row, .shape = {WIDTH}}},
            .result = &(tare_view){.rank = 1, .data = &value},
            .parameters = &k,
            .workspace = scratch};
        kth->run(NULL, &call, NULL);
        for (int i = 0; i < WIDTH; i++) {
            below += row[i] < value;
            up_to += row[i] <= value;
        }
        if (below > k || up_to <= k)
            cr_assert_fail("order %d gave %g for k = %d", order, value, k);
    }
    tare_runtime_release(runtime);
}
