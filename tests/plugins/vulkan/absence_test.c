/* The command on machines that have no card to use. */
#include "tests/cli/spawn.h"
#include "tests/plugins/vulkan/cards.h"

#include <stdlib.h>

static void leave(void) {
    sandbox_leave();
    end_test();
}

TestSuite(absence, .init = sandbox_enter, .fini = leave, .timeout = 300);

static void use_drivers(const char *manifests) {
    setenv("VK_DRIVER_FILES", manifests, 1);
    setenv("VK_ICD_FILENAMES", manifests, 1);
}

static void check_the_cpu_runs_and_devices_says(const char *words) {
    const json_t *nodes =
        member(TARE_JSON("run", FIXTURE("llama.gguf"), "-p", "a", "-n", "2"), "nodes");
    cr_expect_gt(integer_at(nodes, "cpu"), 0);
    cr_expect_eq(json_integer_value(json_object_get(nodes, "vulkan0")), 0);
    struct outcome devices = TARE("devices");
    cr_expect(devices.status == 0 && strstr(devices.output, words), "%s", devices.output);
}

static void check_naming_it_fails(const char *words) {
    struct outcome outcome = TARE("run", FIXTURE("llama.gguf"), "-p", "a", "--device", "vulkan0");
    cr_expect(outcome.status == 1 && strstr(outcome.messages, words), "%s", outcome.messages);
}

Test(absence, no_driver) {
    use_drivers("/nonexistent/driver.json");
    check_the_cpu_runs_and_devices_says("no Vulkan driver");
    check_naming_it_fails("no Vulkan driver");
}

/* The system's loader cannot be removed, so an empty file is found before it. */
Test(absence, no_loader) {
    test_file("libvulkan.so.1", "", 0);
    setenv("LD_LIBRARY_PATH", test_folder(), 1);
    check_the_cpu_runs_and_devices_says("libvulkan.so.1");
    check_naming_it_fails("libvulkan.so.1");
}

/* Lavapipe leaks when it is unloaded, so it is preloaded, which AddressSanitizer must be told. */
Test(absence, only_a_software_device) {
    struct manifest lavapipe = lavapipe_manifest();
    use_drivers(lavapipe.path);
    setenv("LD_PRELOAD", lavapipe.library, 1);
    setenv("ASAN_OPTIONS", "abort_on_error=1:verify_asan_link_order=0", 1);
    check_the_cpu_runs_and_devices_says("named");
}
