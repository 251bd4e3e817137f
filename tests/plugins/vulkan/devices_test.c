/* Which of the loader's devices become tare's. */
#include "tests/plugins/vulkan/card_models.h"

#include <vulkan/vulkan.h>

TestSuite(devices, .fini = end_card_test, .timeout = 300);

static const tare_device_info *gpu_at(const tare_runtime *runtime, uint32_t wanted) {
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (strcmp(device->name, test_text("vulkan%u", wanted)) == 0)
            break;
    return device;
}

static const char *plugin_reason(const tare_runtime *runtime) {
    const tare_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = tare_runtime_plugin(runtime, i)); i++)
        if (strcmp(plugin->name, "vulkan") == 0)
            return plugin->reason;
    return "";
}

#define LISTING_RUNTIME() CARD_RUNTIME(.flags = TARE_RUNTIME_ALL_DEVICES)

Test(devices, one_card_under_two_drivers_is_one_device) {
    INSTALL_CARDS({.slot = 3, .driver = VK_DRIVER_ID_AMD_OPEN_SOURCE},
                  {.slot = 3, .driver = VK_DRIVER_ID_MESA_RADV});
    tare_runtime *runtime = LISTING_RUNTIME();
    cr_expect(gpu_at(runtime, 0) && !gpu_at(runtime, 1) && !tare_runtime_pool(runtime, 2));
    cr_expect(strstr(plugin_reason(runtime), "same card"), "%s", plugin_reason(runtime));
    tare_runtime_release(runtime);
}

/* By nvidia-smi, that driver keeps up to 40 MiB for a process that Vulkan does not show. */
Test(devices, nvidias_driver_is_charged_what_it_hides) {
    uint64_t overheads[2];
    for (int i = 0; i < 2; i++) {
        INSTALL_CARDS({.driver = i ? VK_DRIVER_ID_NVIDIA_PROPRIETARY : VK_DRIVER_ID_MESA_RADV});
        tare_model *model = open_model_on(CARD_RUNTIME(), fixture("llama"), NULL);
        overheads[i] = tare_plan_ledger(tare_model_plan(model), 1)->overhead;
        tare_model_release(model);
    }
    cr_expect_geq(overheads[1], overheads[0] + 40 * MIB);
}

Test(devices, two_identical_cards_are_two_devices_with_a_pool_each) {
    INSTALL_CARDS({0}, {.foreign_bytes = GIB});
    tare_runtime *runtime = LISTING_RUNTIME();
    cr_assert(gpu_at(runtime, 1) && tare_runtime_pool(runtime, 2));
    cr_expect_str_eq(gpu_at(runtime, 0)->pool, "vulkan0");
    cr_expect_str_eq(gpu_at(runtime, 1)->pool, "vulkan1");
    cr_expect_leq(tare_runtime_pool(runtime, 2)->budget_bytes, DEFAULT_HEAP_BYTES - GIB);
    cr_expect_gt(tare_runtime_pool(runtime, 1)->budget_bytes, DEFAULT_HEAP_BYTES - GIB);
    tare_runtime_release(runtime);

    check_llama(CARD_RUNTIME(.devices = "vulkan1"), "vulkan1");
    cr_expect_eq(layer_card_counts(0).made_total, 0);
    cr_expect_gt(layer_card_counts(1).workgroups, 0);
}

Test(devices, a_card_comes_before_an_integrated_gpu_that_is_listed_first) {
    INSTALL_CARDS({CARD_SOFTWARE, .name = "Emulator"},
                  {CARD_INTEGRATED, .name = "Slow", .heap_bytes = 32 * GIB},
                  {CARD_DISCRETE, .name = "Fast"});
    tare_runtime *runtime = LISTING_RUNTIME();
    const char *const names[] = {"Fast", "Slow", "Emulator"};
    for (uint32_t i = 0; i < 3; i++) {
        const tare_device_info *gpu = gpu_at(runtime, i);
        cr_assert(gpu && strstr(gpu->description, names[i]));
        cr_expect_str_eq(gpu->pool, i ? "host" : "vulkan0");
    }
    tare_runtime_release(runtime);
}

Test(devices, a_device_that_does_not_exist_is_refused_by_name) {
    INSTALL_CARDS({0});
    tare_runtime *runtime;
    REFUSED(try_card_runtime((tare_runtime_options){.devices = "vulkan1"}, &runtime),
            TARE_ERROR_DEVICE, "vulkan1");
}

Test(devices, naming_the_cpu_starts_no_driver) {
    INSTALL_CARDS({0});
    tare_runtime_release(CARD_RUNTIME(.devices = "cpu"));
    cr_expect_eq(layer_counts().calls, 0);
}
