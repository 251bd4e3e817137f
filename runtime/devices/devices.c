#include "runtime/devices/devices.h"

#include "runtime/devices/lists.h"
#include "support/error.h"

static void prefer(struct devices *devices, const struct device *device) {
    for (uint32_t i = 0; i < devices->preferred_count; i++)
        if (devices->preferred[i] == device)
            return;
    devices->preferred[devices->preferred_count++] = device;
}

static const struct device *find(const struct devices *devices, struct list_item name) {
    for (uint32_t i = 0; i < devices->count; i++)
        if (list_item_is(name, devices->items[i].info.name))
            return &devices->items[i];
    return NULL;
}

static tare_status fail_unknown(const struct devices *devices, const struct plugins *plugins,
                                struct list_item name, tare_error *error) {
    tare_error known = {.message = "none"};
    for (uint32_t i = 0; i < devices->count; i++) {
        tare_error before = known;
        error_set(&known, TARE_OK, "%s%s%s", i ? before.message : "", i ? ", " : "",
                  devices->items[i].info.name);
    }
    error_set(error, TARE_ERROR_DEVICE,
              "no plugin that was found has a device '%.*s' (devices: %s)", name.length, name.text,
              known.message);
    plugins_explain(plugins, error);
    return TARE_ERROR_DEVICE;
}

tare_status devices_list(struct devices *devices, const struct plugins *plugins, const char *names,
                         struct region *region, tare_error *error) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < plugins->count; i++)
        count += plugins->items[i].table ? plugins->items[i].table->device_count : 0;
    devices->items = region_allocate(region, count, sizeof *devices->items);
    devices->preferred = region_allocate(region, count, sizeof(struct device *));
    if (!devices->items || !devices->preferred)
        return fail_memory(error, "listing devices");

    const struct device *cpu = NULL;
    for (uint32_t i = 0; i < plugins->count; i++) {
        const tare_plugin *table = plugins->items[i].table;
        for (uint32_t d = 0; table && d < table->device_count; d++) {
            const tare_device *own = table->devices[d];
            struct device *device = &devices->items[devices->count++];
            *device = (struct device){.info = {sizeof device->info, own->kind, own->name,
                                               own->description, table->name, "host"},
                                      .plugin = table,
                                      .own = own};
            if (!cpu && own->kind == TARE_DEVICE_CPU)
                cpu = device;
        }
    }
    for (struct list_item name; list_next(&names, ',', &name);) {
        const struct device *device = find(devices, name);
        if (!device)
            return fail_unknown(devices, plugins, name, error);
        prefer(devices, device);
    }
    if (cpu)
        prefer(devices, cpu);
    return TARE_OK;
}
