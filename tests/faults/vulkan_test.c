/* The Vulkan plugin starts threads of its own. Faults of the driver are in tests/plugins/vulkan. */
#include "tests/faults/sweep.h"
#include "tests/plugins/vulkan/card_models.h"

TestSuite(vulkan, .fini = end_card_test, .timeout = 300);

Test(vulkan, threads_that_compile_pipelines) {
    INSTALL_CARDS({.skips_dispatches = true});
    leave_out_validation();
    const struct life life = {.runtime = {.plugins = "cpu,vulkan", .devices = "vulkan0,cpu"},
                              .path = fixture("llama.gguf"),
                              .options = SMALL_LLAMA,
                              .steps = {LOADING}};
    sweep(&life, 0, ONLY(INJECT_THREAD));
}
