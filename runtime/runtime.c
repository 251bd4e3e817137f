#include "runtime/runtime.h"

#include "runtime/devices/allocator.h"
#include "runtime/devices/costs.h"
#include "runtime/devices/lists.h"
#include "runtime/devices/machine.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KNOWN_FLAGS = TARE_RUNTIME_IGNORE_ENVIRONMENT | TARE_RUNTIME_NO_MMAP | TARE_RUNTIME_ALL_DEVICES
};

const char *tare_version(void) {
    return TARE_VERSION;
}

static void host_log(void *runtime, tare_log_level level, const char *message) {
    tare_runtime_log(runtime, level, message);
}

static void host_parallel(void *context, tare_task_function function, void *function_context,
                          uint32_t task_count) {
    const tare_runtime *runtime = context;
    workers_run(runtime->workers, function, function_context, task_count);
}

static const char *host_environment(void *context, const char *name) {
    const tare_runtime *runtime = context;
    return runtime->flags & TARE_RUNTIME_IGNORE_ENVIRONMENT ? NULL : secure_getenv(name);
}

static bool begins_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static tare_demand host_demand(void *context, const char *prefix) {
    const tare_runtime *runtime = context;
    const tare_runtime_options *options = runtime->opening;
    bool is_named = !options || options->flags & TARE_RUNTIME_ALL_DEVICES, has_names = false;
    if (is_named)
        return TARE_DEMAND_ALL;
    const char *names = options->devices;
    for (struct list_item name; list_next(&names, ',', &name);) {
        is_named |= begins_with(name.text, prefix);
        has_names |= name.text[0] != '-';
    }
    for (uint32_t i = 0; i < options->budget_count; i++)
        is_named |= begins_with(options->budgets[i].pool, prefix);
    for (const tare_costs *const *costs = options->costs; costs && *costs; costs++)
        is_named |= !has_names && begins_with((*costs)->device, prefix);
    return is_named ? TARE_DEMAND_ALL : has_names ? TARE_DEMAND_NONE : TARE_DEMAND_HARDWARE;
}

/* False for lack of memory. */
static bool find_cache_folder(tare_runtime *runtime, const char *folder) {
    char usual[PATH_MAX];
    if (!folder) {
        cache_find_folder(host_environment, runtime, usual, sizeof usual);
        folder = usual;
    }
    if (!*folder)
        return true;
    runtime->host.cache_folder = region_string(&runtime->region, folder);
    return runtime->host.cache_folder != NULL;
}

static tare_status check_options(const tare_runtime_options *options, tare_error *error) {
    if (options->flags & ~KNOWN_FLAGS)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown runtime flags %#x", options->flags);
    if (options->thread_count > MAX_WORKERS)
        return fail(error, TARE_ERROR_BOUNDS, "%u threads were asked for; the limit is %d",
                    options->thread_count, MAX_WORKERS);
    if (options->allocator && !(options->allocator->allocate && options->allocator->release))
        return fail(error, TARE_ERROR_ARGUMENT, "an allocator needs both allocate and release");
    if (options->budget_count && !options->budgets)
        return fail(error, TARE_ERROR_ARGUMENT, "budget_count is %u, but budgets is null",
                    options->budget_count);
    return TARE_OK;
}

static tare_status set_up(tare_runtime *runtime, tare_runtime_options *options, tare_error *error) {
    struct kernel kernel = {.root = ""};
    uint32_t worker_count = options->thread_count;
    if (!worker_count)
        worker_count = (uint32_t)min_u64(machine_core_count(&kernel), MAX_WORKERS);
    tare_status status = kernel_status(&kernel, "how many cores are available", error);
    if (status)
        return status;
    runtime->workers = workers_create(&runtime->allocator, worker_count);
    if (!runtime->workers)
        return fail_memory(error, "creating the runtime");
    runtime->host = (tare_host){.struct_size = sizeof runtime->host,
                                .min_version = TARE_PLUGIN_VERSION,
                                .max_version = TARE_PLUGIN_VERSION,
                                .worker_count = worker_count,
                                .allocator = &runtime->allocator,
                                .context = runtime,
                                .log = host_log,
                                .parallel = host_parallel,
                                .environment = host_environment,
                                .demand = host_demand};
    if (!find_cache_folder(runtime, options->cache_folder))
        return fail_memory(error, "creating the runtime");
    if (!options->devices)
        options->devices = host_environment(runtime, "TARE_DEVICES");

    runtime->opening = options;
    status = plugins_open(&runtime->plugins, &runtime->host, options, &runtime->region, error);
    runtime->opening = NULL;
    if (status ||
        (status = devices_list(&runtime->devices, &runtime->plugins, &runtime->region, error)) ||
        (status = costs_set_up(&runtime->devices, &runtime->host, options->costs, error)) ||
        (status = devices_choose(&runtime->devices, &runtime->plugins, options->devices, error)))
        return status;
    return pools_create(&runtime->pools, &runtime->devices, &runtime->plugins, options,
                        worker_count, &runtime->region, error);
}

tare_status tare_runtime_create(const tare_runtime_options *given, tare_runtime **result,
                                tare_error *error) {
    if (!result)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_runtime_create: runtime is null");
    *result = NULL;
    tare_runtime_options options;
    tare_status status =
        options_read(&options, sizeof options, given, "tare_runtime_options", error);
    if (status || (status = check_options(&options, error)))
        return status;

    tare_allocator allocator = options.allocator ? *options.allocator : default_allocator;
    tare_runtime *runtime =
        allocator.allocate(allocator.context, sizeof *runtime, _Alignof(tare_runtime));
    if (!runtime)
        return fail_memory(error, "creating the runtime");
    *runtime = (tare_runtime){.allocator = allocator,
                              .region = {.allocator = &runtime->allocator},
                              .flags = options.flags,
                              .process = getpid(),
                              .log = options.log,
                              .log_context = options.log_context,
                              .pools = {.lock = PTHREAD_MUTEX_INITIALIZER}};
    status = set_up(runtime, &options, error);
    if (status) {
        tare_runtime_release(runtime);
        return status;
    }
    *result = runtime;
    return TARE_OK;
}

void tare_runtime_retain(tare_runtime *runtime) {
    if (runtime)
        references_add(&runtime->references);
}

void tare_runtime_release(tare_runtime *runtime) {
    /* A child cannot join its parent's threads or close its devices, so it leaves them be. */
    if (!runtime || !references_drop(&runtime->references) || runtime_is_inherited(runtime))
        return;
    workers_destroy(runtime->workers);
    plugins_close(&runtime->plugins);
    region_free(&runtime->region);
    tare_allocator allocator = runtime->allocator;
    allocator.release(allocator.context, runtime, sizeof *runtime);
}

bool runtime_is_inherited(const tare_runtime *runtime) {
    return runtime->process != getpid();
}

tare_status runtime_check_process(const tare_runtime *runtime, tare_error *error) {
    if (runtime_is_inherited(runtime))
        return fail(error, TARE_ERROR_STATE,
                    "this handle was inherited through fork; create a new runtime in the child");
    return TARE_OK;
}

const tare_plugin_info *tare_runtime_plugin(const tare_runtime *runtime, uint32_t index) {
    return runtime && index < runtime->plugins.count ? &runtime->plugins.items[index].info : NULL;
}

const tare_device_info *tare_runtime_device(const tare_runtime *runtime, uint32_t index) {
    return runtime && index < runtime->devices.count ? &runtime->devices.items[index].info : NULL;
}

const tare_pool_info *tare_runtime_pool(const tare_runtime *runtime, uint32_t index) {
    return runtime && index < runtime->pools.count ? &runtime->pools.items[index].info : NULL;
}

uint64_t tare_runtime_reserved_bytes(const tare_runtime *runtime, uint32_t pool) {
    if (!tare_runtime_pool(runtime, pool))
        return 0;
    uint64_t held_bytes = runtime->pools.items[pool].held_bytes;
    return held_bytes ? held_bytes + runtime->pools.items[pool].common_bytes : 0;
}

uint32_t tare_runtime_thread_count(const tare_runtime *runtime) {
    return runtime ? runtime->host.worker_count : 0;
}

const tare_allocator *tare_runtime_allocator(const tare_runtime *runtime) {
    return runtime ? &runtime->allocator : NULL;
}

void tare_runtime_log(const tare_runtime *runtime, tare_log_level level, const char *message) {
    if (!runtime || !runtime->log || !message)
        return;
    tare_error line;
    error_set(&line, TARE_OK, "%s", message);
    runtime->log(runtime->log_context, level, line.message);
}
