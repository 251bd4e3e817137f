/* Where costs come from: the caller, the cache folder, a measurement or the defaults. */
#include "tests/runtime/harness.h"
#include "tests/runtime/mocks.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>

TestSuite(costs, .fini = end_test);

static const char *source_with(tare_runtime_options options) {
    options.cache_folder = options.cache_folder ? options.cache_folder : test_folder();
    tare_runtime *runtime = open_runtime(options);
    const char *source = test_text("%s", tare_runtime_device(runtime, 0)->costs_source);
    tare_runtime_release(runtime);
    return source;
}

Test(costs, a_measurement_is_kept_for_the_same_machine_alone) {
    const tare_budget budget = {"host", 160 * MIB};
    tare_runtime *runtime = open_runtime((tare_runtime_options){
        .cache_folder = test_folder(), .budget_count = 1, .budgets = &budget});
    const tare_device_info *cpu = tare_runtime_device(runtime, 0);
    cr_assert_str_eq(cpu->costs_source, "default");
    double guess = cpu->costs->product_bytes_per_second[TARE_TYPE_Q4_K];
    OK(tare_runtime_calibrate(runtime, 0, &error));
    cr_assert_str_eq(cpu->costs_source, "measured");
    cr_assert_leq(watched.peak_bytes, budget.bytes);
    double measured = cpu->costs->product_bytes_per_second[TARE_TYPE_Q4_K];
    cr_assert(measured != guess && measured > 0);
    uint64_t calls = watched.calls;
    OK(tare_runtime_calibrate(runtime, 0, &error));
    cr_assert_eq(watched.calls, calls);
    tare_runtime_release(runtime);

    runtime = open_runtime((tare_runtime_options){.cache_folder = test_folder()});
    cr_assert_eq(tare_runtime_device(runtime, 0)->costs->product_bytes_per_second[TARE_TYPE_Q4_K],
                 measured);
    tare_runtime_release(runtime);
    cr_assert_str_eq(source_with((tare_runtime_options){.thread_count = 3}), "default");
    cr_assert_str_eq(source_with((tare_runtime_options){.cache_folder = ""}), "default");
    cr_assert_str_eq(source_with((tare_runtime_options){.costs = (const tare_costs *[]){NULL}}),
                     "default");

    glob_t files;
    cr_assert_eq(glob(test_text("%s/costs-*", test_folder()), 0, NULL, &files), 0);
    FILE *file = fopen(files.gl_pathv[0], "r+");
    globfree(&files);
    cr_assert(file && fseek(file, -20, SEEK_END) == 0 && fputc(1, file) == 1 && fclose(file) == 0);
    cr_assert_str_eq(source_with((tare_runtime_options){0}), "default");
}

Test(costs, a_card_is_measured_though_the_cache_cannot_be_written) {
    const tare_budget budgets[] = {{"host", 300 * MIB}, {"card0", 160 * MIB}};
    const tare_costs cpu = mock_cpu_costs();
    tare_runtime *runtime = open_runtime(
        (tare_runtime_options){.cache_folder = test_text("%s/below", test_file("file", "", 0)),
                               .linked_plugins = (tare_plugin_entry[]){card0_open, NULL},
                               .budget_count = 2,
                               .budgets = budgets,
                               .costs = (const tare_costs *[]){&cpu, NULL}});
    OK(tare_runtime_calibrate(runtime, TARE_CALIBRATE_AGAIN, &error));
    cr_assert_str_eq(tare_runtime_device(runtime, 0)->costs_source, "measured");
    cr_assert_str_eq(tare_runtime_device(runtime, 1)->costs_source, "given");
    cr_assert(mock_record.cards[0].peak_bytes > 0 &&
              mock_record.cards[0].peak_bytes <= budgets[1].bytes);
    tare_runtime_release(runtime);
}

Test(costs, a_small_budget_keeps_the_defaults) {
    tare_runtime *runtime = open_budgeted_runtime(64 * MIB);
    OK(tare_runtime_calibrate(runtime, 0, &error));
    cr_assert_str_eq(tare_runtime_device(runtime, 0)->costs_source, "default");
    cr_assert_leq(watched.peak_bytes, MIB);
    tare_runtime_release(runtime);
}

Test(costs, given_ones_are_checked_and_completed) {
    tare_costs given = {.struct_size = sizeof given,
                        .device = "cpu",
                        .product_bytes_per_second = {5e9, [TARE_TYPE_F16] = 7e9}};
    tare_runtime_options options = {.costs = (const tare_costs *[]){&given, NULL}};
    tare_runtime *runtime = open_runtime(options);
    const tare_costs *costs = tare_runtime_device(runtime, 0)->costs;
    cr_assert_eq(costs->product_bytes_per_second[TARE_TYPE_F16], 7e9);
    cr_assert_eq(costs->product_bytes_per_second[TARE_TYPE_Q8_0], 5e9);
    cr_assert_gt(costs->attention_operations_per_second, 0);
    tare_runtime_release(runtime);
    const double faults[] = {-1, NAN, INFINITY};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        given.node_seconds = faults[i];
        REFUSED(try_runtime(options, &runtime), TARE_ERROR_ARGUMENT, "the costs of 'cpu'");
    }
}

/* "picky" shares the CPU's memory and takes the layer's one activation. */
Test(costs, choose_between_devices_on_the_host) {
    const double factors[] = {0.5, 100};
    for (int i = 0; i < 2; i++) {
        const tare_costs cpu = mock_cpu_costs(), picky = mock_card_costs("picky", factors[i]);
        struct layer layer;
        tare_runtime *runtime = open_runtime(
            (tare_runtime_options){.linked_plugins = (tare_plugin_entry[]){picky_open, NULL},
                                   .costs = (const tare_costs *[]){&cpu, &picky, NULL}});
        tare_plan *plan = plan_graph(layer_graph(runtime, &layer), NULL);
        cr_assert_eq(tare_plan_node_count(plan, 0), (uint32_t)i);
        tare_plan_release(plan);
    }
}
