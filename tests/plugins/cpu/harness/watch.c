#include "tests/plugins/cpu/harness/watch.h"

#include "conformance/guard.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 2, SHUFFLED_WORKERS = 5 };

static struct {
    enum isa isa;
    /* The host's threads give way to make-believe workers, which take the tasks last first. */
    bool is_shuffled;
    tare_host host;
} watch;

static void run_shuffled(void *context, tare_task_function function, void *function_context,
                         uint32_t task_count) {
    (void)context;
    for (uint32_t task = task_count; task-- > 0;)
        function(function_context, task, task_count > 1 ? (task * 3 + 4) % SHUFFLED_WORKERS : 0);
}

static const char *environment(void *context, const char *name) {
    (void)context;
    return strcmp(name, "TARE_CPU_ISA") == 0 ? isa_name(watch.isa) : NULL;
}

tare_status watch_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    watch.host = *host;
    watch.host.environment = environment;
    if (watch.is_shuffled) {
        watch.host.worker_count = SHUFFLED_WORKERS;
        watch.host.parallel = run_shuffled;
    }
    return guard_open(tare_plugin_open, &watch.host, plugin, error);
}

enum isa watch_isa(void) {
    return watch.isa;
}

static void print_failure(const char *label, const char *failure) {
    if (failure)
        fprintf(stderr, "%s, %s: %s\n", isa_name(watch.isa), label, failure);
}

static struct verdict run_once(case_function function, const char *device, enum isa isa,
                               bool is_shuffled) {
    tare_runtime_options options = {.struct_size = sizeof options,
                                    .flags = TARE_RUNTIME_IGNORE_ENVIRONMENT,
                                    .thread_count = is_shuffled ? 1 : THREADS,
                                    .devices = device,
                                    .linked_plugins = (tare_plugin_entry[]){watch_open, NULL}};
    watch.isa = isa;
    watch.is_shuffled = is_shuffled;
    tare_runtime *runtime;
    tare_error error;
    if (tare_runtime_create(&options, &runtime, &error) != TARE_OK) {
        print_failure("setting up", error.message);
        return (struct verdict){.failures = 1};
    }
    struct verdict verdict = trial_perform(function, runtime, print_failure);
    tare_runtime_release(runtime);
    return verdict;
}

int case_run(case_function function, const char *device, enum isa isa) {
    return run_once(function, device, isa, false).failures;
}

int case_run_natively(case_function function, const char *device) {
    int failures = 0;
    for (enum isa isa = 0; isa <= isa_detect(); isa++) {
        struct verdict plain = run_once(function, device, isa, false);
        failures += plain.failures;
        if (failures || strcmp(device, "cpu") != 0)
            continue;
        struct verdict shuffled = run_once(function, device, isa, true);
        failures += shuffled.failures;
        if (plain.digest != shuffled.digest) {
            print_failure("the case", "the results depend on the workers");
            failures++;
        }
    }
    return failures;
}
