/* The Vulkan plugin's entry point. */
#include "plugins/vulkan/commands.h"
#include "plugins/vulkan/discovery.h"
#include "plugins/vulkan/pipelines.h"
#include "support/error.h"
#include "support/memory.h"

struct plugin {
    tare_plugin table; /* first, so that it is also the allocation */
    struct discovery discovery;
    const tare_device **devices;
};

static void close_plugin(const tare_plugin *table) {
    struct plugin *plugin = (struct plugin *)table;
    discovery_close(&plugin->discovery);
    memory_free(plugin->devices);
    memory_free(plugin);
}

static tare_status set_up(struct plugin *plugin, const tare_host *host, tare_error *error) {
    const struct discovery *discovery = &plugin->discovery;
    uint64_t resident_bytes = process_residence().now;
    tare_status status = discovery_open(&plugin->discovery, host, error);
    if (status)
        return status;
    resident_bytes =
        footprint_drivers(discovery->gpus, growth(resident_bytes, process_residence().now));
    plugin->devices = memory_allocate(host->allocator, discovery->gpu_count, sizeof(tare_device *));
    if (!plugin->devices)
        return fail_memory(error, "listing Vulkan devices");
    for (uint32_t i = 0; i < discovery->gpu_count; i++)
        plugin->devices[i] = &discovery->gpus[i].shown;
    plugin->table =
        (tare_plugin){.struct_size = sizeof plugin->table,
                      .version = TARE_PLUGIN_VERSION,
                      .name = "vulkan",
                      .devices = plugin->devices,
                      .device_count = discovery->gpu_count,
                      .close = close_plugin,
                      .offer = commands_offer,
                      .prepare = commands_prepare,
                      .discard = commands_discard,
                      .launch = commands_launch,
                      .wait = commands_wait,
                      .buffer_create = buffers_create,
                      .buffer_destroy = buffers_destroy,
                      .copy = copies_start,
                      .price = footprint_price,
                      .compile = pipelines_compile,
                      .unload = pipelines_unload,
                      .resident_bytes = resident_bytes,
                      .notes = *discovery->notes.message ? discovery->notes.message : NULL};
    return TARE_OK;
}

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **table, tare_error *error) {
    if (host->min_version > TARE_PLUGIN_VERSION || host->max_version < TARE_PLUGIN_VERSION)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "the Vulkan plugin has version %d, but the runtime drives versions %u to %u",
                    TARE_PLUGIN_VERSION, host->min_version, host->max_version);
    struct plugin *plugin = memory_allocate(host->allocator, 1, sizeof *plugin);
    if (!plugin)
        return fail_memory(error, "opening the Vulkan plugin");
    tare_status status = set_up(plugin, host, error);
    if (status)
        close_plugin(&plugin->table);
    else
        *table = &plugin->table;
    return status;
}
