#include "cli/devices/setup.h"

#include "cli/devices/costs.h"
#include "cli/helper.h"
#include "cli/output/console.h"
#include "support/cache.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(void *context, const char *name) {
    (void)context;
    return getenv(name);
}

/* Empty if there is none. The runtime is told, so that both keep their files in one place. */
static struct path cache_folder(void) {
    struct path path;
    cache_find_folder(variable, NULL, path.text, sizeof path.text);
    return path;
}

/* As tare_runtime_options wants it. */
static struct path device_list(const struct arguments *arguments) {
    const char *preset = arguments->devices.count ? NULL : setting("TARE_DEVICES");
    struct path list = path_format("%s", preset ? preset : "");
    for (const char *const *name = arguments->devices.items; *name; name++)
        list = path_format("%s%s%s", list.text, *list.text ? "," : "", *name);
    for (const char *const *name = arguments->exclusions.items; *name; name++)
        list = path_format("%s%s-%s", list.text, *list.text ? "," : "", *name);
    return list;
}

static bool has_device(const tare_runtime *runtime, const char *name) {
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (strcmp(device->name, name) == 0)
            return true;
    return false;
}

tare_status setup_runtime(const struct arguments *arguments, tare_runtime_options options,
                          tare_runtime **runtime, tare_error *error) {
    struct cost_file *costs = NULL;
    struct path folder = cache_folder(), devices = device_list(arguments);
    tare_status status =
        arguments->costs ? cost_file_read(arguments->costs, &costs, error) : TARE_OK;
    options.struct_size = sizeof options;
    options.flags |= arguments->no_mmap ? TARE_RUNTIME_NO_MMAP : 0;
    options.thread_count = arguments->threads;
    options.budget_count = arguments->budgets.count;
    options.budgets = arguments->budgets.items;
    options.devices = devices.text;
    options.cache_folder = folder.text;
    options.costs = costs ? costs->list : NULL;
    if (status == TARE_OK)
        status = tare_runtime_create(&options, runtime, error);
    /* With a list of devices, the drivers of others may not have been started. */
    for (size_t i = 0; status == TARE_OK && costs && !*devices.text && costs->list[i]; i++)
        if (!has_device(*runtime, costs->list[i]->device))
            console_say("%s describes '%s', but there is no such device", arguments->costs,
                        costs->list[i]->device);
    cost_file_free(costs);
    return status;
}

/* ---- Calibrating before a first run ---- */

static bool has_default_costs(const tare_runtime *runtime) {
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (strcmp(device->costs_source, "default") == 0)
            return true;
    return false;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return cache_hash(hash, text, strlen(text) + 1);
}

/* A calibration passes over devices that are excluded, emulated or short of memory. An empty file
 * of this name records that it has left things as they are now, so that it is not tried again. */
static struct path attempt_name(const struct arguments *arguments, const tare_runtime *runtime) {
    enum { AMPLE_BYTES = 512 << 20, STEP_BYTES = 32 << 20 };
    uint64_t hash = hash_text(tare_runtime_thread_count(runtime), device_list(arguments).text);
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        hash = hash_text(hash_text(hash, device->description), device->costs_source);
    const tare_pool_info *pool;
    for (uint32_t i = 0; (pool = tare_runtime_pool(runtime, i)); i++) {
        uint64_t steps = min_u64(pool->budget_bytes, AMPLE_BYTES) / STEP_BYTES;
        hash = cache_hash(hash, &steps, sizeof steps);
    }
    return path_format("calibrated-%016" PRIx64, hash);
}

static bool is_due(const struct arguments *arguments, const tare_runtime *runtime) {
    if (arguments->costs || !has_default_costs(runtime))
        return false;
    struct path folder = cache_folder();
    void *attempt = cache_read(tare_runtime_allocator(runtime), folder.text,
                               attempt_name(arguments, runtime).text, 0, &(uint64_t){0});
    bool is_new = !attempt;
    memory_free(attempt);
    return is_new && cache_write(folder.text, "writable", "", 0);
}

struct command_line {
    const char *words[5 + 6 * MAX_REPEATS + 1];
    char budgets[MAX_REPEATS][MAX_NAME_BYTES + 24];
    int count;
};

static void add_option(struct command_line *line, const char *name, const char *value) {
    line->words[line->count++] = name;
    line->words[line->count++] = value;
}

/* The child gets what this process leaves of the host's budget. */
static void calibrate_apart(const struct arguments *arguments, uint32_t thread_count,
                            uint64_t own_bytes) {
    struct path program = helper_path(NULL), threads = path_format("%" PRIu32, thread_count);
    struct command_line line = {{program.text, "calibrate", "--missing"}, .count = 3};
    add_option(&line, "--threads", threads.text);
    for (const char *const *name = arguments->devices.items; *name; name++)
        add_option(&line, "--device", *name);
    for (const char *const *name = arguments->exclusions.items; *name; name++)
        add_option(&line, "--exclude", *name);
    for (uint32_t i = 0; i < arguments->budgets.count; i++) {
        tare_budget budget = arguments->budgets.items[i];
        if (strcmp(budget.pool, "host") == 0)
            budget.bytes -= min_u64(own_bytes, budget.bytes - 1);
        snprintf(line.budgets[i], sizeof line.budgets[i], "%s=%" PRIu64, budget.pool, budget.bytes);
        add_option(&line, "--budget", line.budgets[i]);
    }
    /* The system would report the peak of a child that is reaped as this process's own. */
    signal(SIGCHLD, SIG_IGN);
    struct helper helper;
    tare_error error;
    if (helper_start(line.words, &helper, &error) == TARE_OK)
        helper_finish(&helper);
    else
        console_say("%s", error.message);
    signal(SIGCHLD, SIG_DFL);
}

tare_status setup_calibrated_runtime(const struct arguments *arguments,
                                     tare_runtime_options options, tare_runtime **runtime,
                                     tare_error *error) {
    tare_status status = setup_runtime(arguments, options, runtime, error);
    if (status != TARE_OK || !is_due(arguments, *runtime))
        return status;
    console_say("measuring the speed of this machine, once; it takes two seconds");
    uint32_t thread_count = tare_runtime_thread_count(*runtime);
    tare_runtime_release(*runtime);
    *runtime = NULL;
    calibrate_apart(arguments, thread_count, options.process_bytes);
    status = setup_runtime(arguments, options, runtime, error);
    if (status == TARE_OK && has_default_costs(*runtime))
        cache_write(cache_folder().text, attempt_name(arguments, *runtime).text, "", 0);
    return status;
}
