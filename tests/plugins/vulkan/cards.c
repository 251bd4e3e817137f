#include "tests/plugins/vulkan/cards.h"

#include "support/numbers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_MESSAGE_BYTES = 4096 };

static int messages = -1; /* reads the file that standard output has become */

/* For LeakSanitizer. The validation layer never frees what it records of submits. */
LAYER_API const char *leak_suppressions(void) __asm__("__lsan_default_suppressions");
const char *leak_suppressions(void) {
    return "leak:libVkLayer_khronos_validation.so";
}

LAYER_API const char *leak_options(void) __asm__("__lsan_default_options");
const char *leak_options(void) {
    return "print_suppressions=0";
}

/* The plugin measures resident memory around the driver's compiler, and AddressSanitizer's usual
 * quarantine would add 256 MiB of freed blocks to that. */
LAYER_API const char *address_options(void) __asm__("__asan_default_options");
const char *address_options(void) {
    return "quarantine_size_mb=8";
}

static void lack(const char *what) {
    if (getenv("TARE_REQUIRE_VULKAN"))
        cr_assert_fail("%s is missing", what);
    /* Criterion shows its own notice only with --verbose. */
    fprintf(stderr, "[SKIP] %s::%s: %s is missing\n", criterion_current_suite->name,
            criterion_current_test->name, what);
    cr_skip_test();
}

/* The first manifest whose library can be loaded. The library then stays loaded, which saves each
 * new instance the time, and keeps what it allocates once from looking like a leak. */
static struct manifest find_manifest(const char *pattern, const char *section) {
    struct manifest found = {0};
    glob_t paths = {0};
    glob(pattern, GLOB_BRACE, NULL, &paths);
    for (size_t i = 0; !found.path && i < paths.gl_pathc; i++) {
        json_t *manifest = json_load_file(paths.gl_pathv[i], 0, NULL);
        const char *library;
        if (json_unpack(manifest, "{s{ss}}", section, "library_path", &library) == 0 &&
            dlopen(library, RTLD_LAZY | RTLD_NODELETE))
            found = (struct manifest){test_text("%s", paths.gl_pathv[i]), test_text("%s", library)};
        json_decref(manifest);
    }
    globfree(&paths);
    return found;
}

#define SYSTEM_MANIFESTS "{/usr/local/share,/usr/share,/etc}/vulkan/"

struct manifest lavapipe_manifest(void) {
    const char *chosen = getenv("TARE_TEST_VULKAN_DRIVER");
    struct manifest found =
        find_manifest(chosen ? chosen : SYSTEM_MANIFESTS "icd.d/lvp_icd*.json", "ICD");
    if (!found.path)
        lack(chosen ? chosen : "lavapipe (mesa-vulkan-drivers)");
    return found;
}

/* The loader gives a device for each manifest, even if they name one library. */
static const char *list_drivers(uint32_t count) {
    const char *manifest = lavapipe_manifest().path, *list = manifest;
    for (uint32_t i = 1; i < count; i++) {
        const char *copy = test_text("%s/driver%u.json", test_folder(), i);
        json_t *contents = json_load_file(manifest, 0, NULL);
        cr_assert_eq(json_dump_file(contents, copy, 0), 0);
        json_decref(contents);
        list = test_text("%s:%s", list, copy);
    }
    return list;
}

static void choose_layers(void) {
    const char *pattern = SYSTEM_MANIFESTS "explicit_layer.d/VkLayer_khronos_validation.json";
    const char *validation = find_manifest(pattern, "layer").path;
    if (!validation)
        lack("the validation layer (vulkan-validationlayers)");
    /* Some loaders take the order from the first variable, and some from the second. */
    setenv("VK_LAYER_PATH", test_text("%s:%s", validation, TEST_LAYER_MANIFEST), 1);
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation:VK_LAYER_TARE_cards", 1);
    setenv("NODEVICE_SELECT", "1", 1);
    const char *settings =
        "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n"
        "khronos_validation.log_filename = stdout\n"
        "khronos_validation.report_flags = error,warn,perf\n"
        "khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT,"
        "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT\n";
    setenv("VK_LAYER_SETTINGS_PATH", test_file("vk_layer_settings.txt", settings, strlen(settings)),
           1);
    setenv("XDG_CACHE_HOME", TEST_DRIVER_CACHE, 1);
}

static void collect_messages(void) {
    const char *path = test_file("messages", "", 0);
    cr_assert(freopen(path, "a", stdout));
    messages = open(path, O_RDONLY | O_CLOEXEC);
    cr_assert_geq(messages, 0);
}

void install_cards(const struct card *cards, uint32_t count) {
    const char *drivers = list_drivers(count);
    setenv("VK_DRIVER_FILES", drivers, 1);
    setenv("VK_ICD_FILENAMES", drivers, 1);
    if (messages < 0) {
        choose_layers();
        collect_messages();
    }
    check_cards("with the earlier cards");
    layer_set_cards(cards, count);
}

void expect_device_loss(void) {
    setenv("VK_LAYER_MESSAGE_ID_FILTER",
           "VUID-vkDestroyCommandPool-commandPool-00041:VUID-vkDestroySemaphore-semaphore-01137:"
           "VUID-vkDestroyBuffer-buffer-00922:VUID-vkFreeMemory-memory-00677:"
           "VUID-vkDestroyPipeline-pipeline-00765",
           1);
}

void leave_out_validation(void) {
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_TARE_cards", 1);
}

const char *take_messages(void) {
    static char text[MAX_MESSAGE_BYTES];
    fflush(stdout);
    text[max_i64(read(messages, text, sizeof text - 1), 0)] = '\0';
    lseek(messages, 0, SEEK_END);
    return text;
}

void check_cards(const char *occasion) {
    const char *text = take_messages();
    struct layer_counts counts = layer_counts();
    uint64_t live = counts.live_instances;
    for (uint32_t i = 0; i < LAYER_MAX_CARDS; i++)
        live += layer_card_counts(i).live_total;
    if (*text || counts.misuse)
        cr_assert_fail("%s: %s", occasion, counts.misuse ? counts.misuse : text);
    if (live)
        cr_assert_fail("%s: %" PRIu64 " Vulkan objects are left", occasion, live);
}

void end_card_test(void) {
    end_test();
    if (messages >= 0)
        check_cards("at the end");
}

tare_status try_card_runtime(tare_runtime_options options, tare_runtime **runtime) {
    options.struct_size = sizeof options;
    options.flags |= TARE_RUNTIME_IGNORE_ENVIRONMENT;
    options.thread_count = options.thread_count ? options.thread_count : 2;
    options.allocator = options.allocator ? options.allocator : &watched_allocator;
    options.devices = options.devices ? options.devices : "vulkan0";
    options.plugins = options.plugins ? options.plugins : "cpu,vulkan";
    options.cache_folder = options.cache_folder ? options.cache_folder : "";
    return tare_runtime_create(&options, runtime, &error);
}

tare_runtime *open_card_runtime(tare_runtime_options options) {
    tare_runtime *runtime;
    OK(try_card_runtime(options, &runtime));
    return runtime;
}

const tare_ledger *ledger_of(const tare_plan *plan, const char *pool) {
    const tare_ledger *ledger;
    for (uint32_t i = 0; (ledger = tare_plan_ledger(plan, i)); i++)
        if (strcmp(ledger->pool, pool) == 0)
            return ledger;
    cr_assert_fail("the plan has no pool %s", pool);
    abort();
}

uint32_t nodes_on(const tare_runtime *runtime, const tare_plan *plan, const char *device) {
    const tare_device_info *info;
    for (uint32_t i = 0; (info = tare_runtime_device(runtime, i)); i++)
        if (strcmp(info->name, device) == 0)
            return tare_plan_node_count(plan, i);
    return 0;
}

void check_only_on(const tare_runtime *runtime, const tare_plan *plan, const char *device) {
    const tare_device_info *info;
    for (uint32_t i = 0; (info = tare_runtime_device(runtime, i)); i++)
        if (strcmp(info->name, device) != 0 && tare_plan_node_count(plan, i))
            cr_assert_fail("%u nodes are on %s", tare_plan_node_count(plan, i), info->name);
    if (!nodes_on(runtime, plan, device))
        cr_assert_fail("no node is on %s", device);
}
