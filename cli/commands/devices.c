/* tare devices. */
#include "cli/commands/commands.h"
#include "cli/output/escape.h"
#include "support/error.h"

#include <inttypes.h>

static const char *kind_name(tare_device_kind kind) {
    return kind == TARE_DEVICE_CPU ? "cpu" : kind == TARE_DEVICE_LIBRARY ? "library" : "gpu";
}

static json_t *describe(const tare_runtime *runtime) {
    json_t *devices = json_array(), *pools = json_array(), *plugins = json_array();
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        json_array_append_new(devices,
                              json_pack("{so ss so so so ss ss}", "name", report_name(device->name),
                                        "kind", kind_name(device->kind), "description",
                                        report_name(device->description), "plugin",
                                        report_name(device->plugin), "pool",
                                        report_name(device->pool), "costs", device->costs_source,
                                        "reason", device->exclusion ? device->exclusion : ""));
    const tare_pool_info *pool;
    for (uint32_t i = 0; (pool = tare_runtime_pool(runtime, i)); i++)
        json_array_append_new(pools, json_pack("{so sI so}", "name", report_name(pool->name),
                                               "budget", (json_int_t)pool->budget_bytes,
                                               "budget_source", report_name(pool->budget_source)));
    const tare_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = tare_runtime_plugin(runtime, i)); i++)
        json_array_append_new(plugins, json_pack("{so so sb so}", "name", report_name(plugin->name),
                                                 "path", report_name(plugin->path), "used",
                                                 plugin->status == TARE_OK, "reason",
                                                 report_name(plugin->reason)));
    return json_pack("{so so so sI}", "devices", devices, "pools", pools, "plugins", plugins,
                     "threads", (json_int_t)tare_runtime_thread_count(runtime));
}

static void print_lists(const tare_runtime *runtime) {
    puts("Devices");
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++) {
        escape_line(stdout, "  %-10s %s (pool %s, %s costs)", device->name, device->description,
                    device->pool, device->costs_source);
        if (device->exclusion)
            escape_line(stdout, "  %-10s passed over: %s", "", device->exclusion);
    }
    puts("Pools");
    const tare_pool_info *pool;
    for (uint32_t i = 0; (pool = tare_runtime_pool(runtime, i)); i++)
        escape_line(stdout, "  %-10s %s (%s)", pool->name, size_text(pool->budget_bytes).text,
                    pool->budget_source);
    puts("Plugins");
    const tare_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = tare_runtime_plugin(runtime, i)); i++) {
        escape_line(stdout, "  %-10s %s", plugin->name, plugin->path);
        if (*plugin->reason)
            escape_line(stdout, "  %-10s %s: %s", "",
                        plugin->status == TARE_OK ? "note" : "passed over", plugin->reason);
    }
    printf("Threads      %" PRIu32 "\n", tare_runtime_thread_count(runtime));
}

tare_status command_devices(struct job *job, tare_error *error) {
    tare_status status = job_start(job, NEED_TOKENIZER, error);
    if (status != TARE_OK)
        return status;
    if (job->arguments.json)
        report_members(&job->report, describe(job->runtime));
    else
        print_lists(job->runtime);
    return TARE_OK;
}
