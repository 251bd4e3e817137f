/* Finding plugins, and passing over those that cannot be used. */
#include "support/error.h"
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

TestSuite(plugins, .fini = end_test);

static void expect_reason(const tare_runtime *runtime, const char *path, const char *words) {
    const tare_plugin_info *info;
    for (uint32_t i = 0; (info = tare_runtime_plugin(runtime, i)); i++)
        if (info->status && strstr(info->path, path) && strstr(info->reason, words))
            return;
    cr_assert_fail("nothing at '%s' was passed over with '%s'", path, words);
}

Test(plugins, each_path_tried_has_its_reason) {
    const char *folder = test_folder();
    test_file("libtare-text.so", "not a library", 13);
    cr_assert_eq(
        symlink(TARE_BUILD_DIR "/lib/libtare.so", test_text("%s/libtare-other.so", folder)), 0);
    cr_assert_eq(symlink(PLUGIN_FOLDER "/libtare-cpu.so", test_text("%s/libtare-cpu.so", folder)),
                 0);
    cr_assert_eq(symlink(PLUGIN_FOLDER "/libtare-cpu.so", test_text("%s/libtare-copy.so", folder)),
                 0);
    test_file("libtare-unwanted.so", "", 0);
    cr_assert_eq(chdir(PLUGIN_FOLDER), 0);
    tare_runtime *runtime = open_runtime((tare_runtime_options){
        .plugin_path = test_text(".::%s/none:%s:%s", folder, PLUGIN_FOLDER, folder),
        .plugins = "text, other,cpu,copy"});
    expect_reason(runtime, ".", "not an absolute path");
    expect_reason(runtime, "/none", "No such file");
    expect_reason(runtime, "libtare-text.so", "too short");
    expect_reason(runtime, "libtare-other.so", "does not export tare_plugin_open");
    expect_reason(runtime, test_text("%s/libtare-cpu.so", folder), "comes first");
    expect_reason(runtime, "libtare-copy.so", "comes first");
    expect_reason(runtime, "libtare-unwanted.so", "does not list it");
    cr_assert_str_eq(tare_runtime_device(runtime, 0)->name, "cpu");
    cr_assert_null(tare_runtime_device(runtime, 1));
    tare_runtime_release(runtime);
}

static tare_status refuse(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    (void)plugin;
    return fail(failure, TARE_ERROR_UNSUPPORTED, "needs more than version %u", host->max_version);
}

static tare_plugin faulty_table;

static tare_status open_faulty(const tare_host *host, const tare_plugin **plugin,
                               tare_error *failure) {
    (void)host, (void)failure;
    *plugin = &faulty_table;
    return TARE_OK;
}

Test(plugins, versions_are_negotiated) {
    const struct {
        tare_plugin table;
        const char *reason;
    } cases[] = {
        {{.struct_size = sizeof(tare_plugin), .version = 2},
         "version 2, and this runtime drives 1 to 1"},
        {{.struct_size = 16, .version = 1}, "too short"},
        {{.struct_size = sizeof(tare_plugin), .version = 1, .name = "bare"}, "required entry"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        faulty_table = cases[i].table;
        tare_runtime *runtime = open_runtime((tare_runtime_options){
            .linked_plugins = (tare_plugin_entry[]){refuse, open_faulty, NULL}});
        expect_reason(runtime, "", "needs more than version 1");
        expect_reason(runtime, "", cases[i].reason);
        cr_assert_str_eq(tare_runtime_device(runtime, 0)->name, "cpu");
        tare_runtime_release(runtime);
    }
}

Test(plugins, a_missing_one_is_explained) {
    tare_runtime *runtime;
    REFUSED(try_runtime((tare_runtime_options){.devices = "cpu,tpu"}, &runtime), TARE_ERROR_DEVICE,
            "'tpu' (devices: cpu)");
    REFUSED(
        try_runtime((tare_runtime_options){.budget_count = 1, .budgets = &(tare_budget){"ram", 1}},
                    &runtime),
        TARE_ERROR_ARGUMENT, "'ram'");
    tare_graph *graph =
        open_graph(open_runtime((tare_runtime_options){.plugin_path = test_folder()}));
    tare_plan *plan;
    REFUSED(tare_plan_create(graph, NULL, &plan, &error), TARE_ERROR_DEVICE,
            test_text("tried %s: it holds no libtare-*.so", test_folder()));
    tare_graph_release(graph);
}

Test(plugins, the_environment_orders_devices_unless_it_is_ignored) {
    setenv("TARE_PLUGIN_PATH", PLUGIN_FOLDER, 1);
    setenv("TARE_DEVICES", "picky", 1);
    for (uint32_t flags = 0; flags <= TARE_RUNTIME_IGNORE_ENVIRONMENT; flags++) {
        tare_runtime *runtime;
        OK(tare_runtime_create(OPTIONS(tare_runtime_options, .flags = flags, .plugins = "cpu",
                                       .plugin_path = flags ? PLUGIN_FOLDER : NULL,
                                       .linked_plugins = (tare_plugin_entry[]){picky_open, NULL}),
                               &runtime, &error));
        struct layer layer;
        tare_plan *plan = plan_graph(layer_graph(runtime, &layer), NULL);
        cr_assert_eq(tare_plan_node_count(plan, 0), flags ? 0 : 1);
        cr_assert_eq(tare_plan_node_count(plan, 1), flags ? 8 : 7);
        tare_plan_release(plan);
    }
}

Test(plugins, options_of_older_and_newer_programs_work) {
    struct {
        tare_runtime_options known;
        uint64_t newer;
    } options = {{.struct_size = sizeof options, .thread_count = 3, .plugins = ""}, 0};
    tare_runtime *runtime;
    OK(tare_runtime_create(&options.known, &runtime, &error));
    tare_runtime_release(runtime);
    options.newer = 1;
    REFUSED(tare_runtime_create(&options.known, &runtime, &error), TARE_ERROR_UNSUPPORTED, "field");
    options.known.struct_size = offsetof(tare_runtime_options, budget_count);
    options.known.devices = "not read";
    OK(tare_runtime_create(&options.known, &runtime, &error));
    cr_assert_eq(tare_runtime_thread_count(runtime), 3);
    tare_runtime_release(runtime);
}

Test(plugins, the_library_finds_its_own_and_can_be_unloaded) {
    for (int i = 0; i < 100; i++) {
        void *library = dlopen(TARE_BUILD_DIR "/lib/libtare.so", RTLD_NOW | RTLD_LOCAL);
        cr_assert(library, "%s", dlerror());
#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))
        tare_runtime *runtime;
        OK(CALL(tare_runtime_create)(OPTIONS(tare_runtime_options, .plugins = "cpu"), &runtime,
                                     &error));
        cr_assert_str_eq(CALL(tare_runtime_device)(runtime, 0)->name, "cpu");
        CALL(tare_runtime_release)(runtime);
        dlclose(library);
    }
    cr_assert_null(dlopen(PLUGIN_FOLDER "/libtare-cpu.so", RTLD_NOW | RTLD_NOLOAD));
}
