#include "runtime/devices/devices.h"

#include "runtime/devices/buffers.h"
#include "runtime/devices/lists.h"
#include "support/error.h"

tare_status devices_list(struct devices *devices, const struct plugins *plugins,
                         struct region *region, tare_error *error) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < plugins->count; i++)
        count += plugins->items[i].table ? plugins->items[i].table->device_count : 0;
    devices->items = region_allocate(region, count, sizeof *devices->items);
    if (!devices->items)
        return fail_memory(error, "listing devices");
    for (uint32_t i = 0; i < plugins->count; i++) {
        const tare_plugin *table = plugins->items[i].table;
        for (uint32_t d = 0; table && d < table->device_count; d++) {
            const tare_device *own = table->devices[d];
            struct device *device = &devices->items[devices->count++];
            *device = (struct device){.info = {sizeof device->info, own->kind, own->name,
                                               own->description, table->name, "host",
                                               .costs = &device->costs},
                                      .plugin = table,
                                      .own = own,
                                      .build = plugins->items[i].build};
        }
    }
    return TARE_OK;
}

static struct device *find(const struct devices *devices, struct list_item name) {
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

static bool is_usable(const struct devices *devices, const struct device *device) {
    for (uint32_t i = 0; i < devices->usable_count; i++)
        if (devices->usable[i] == device)
            return true;
    return false;
}

static void use(struct devices *devices, struct device *device) {
    if (device->info.exclusion || is_usable(devices, device))
        return;
    if (devices->usable_count + (device->info.kind != TARE_DEVICE_CPU) >= MAX_USABLE_DEVICES) {
        device->info.exclusion = "there are more devices than a plan can use";
        return;
    }
    devices->usable[devices->usable_count++] = device;
    struct space space = {{device, 0}, {device, 0}};
    if (kind_is_host(space.tensors))
        return;
    while (!kind_is_reachable(space.reachable))
        space.reachable.type++;
    device->space = devices->space_count++;
    devices->spaces[device->space] = space;
}

tare_status devices_choose(struct devices *devices, const struct plugins *plugins,
                           const char *names, tare_error *error) {
    devices->space_count = 1;
    for (int wants_exclusions = 1; wants_exclusions >= 0; wants_exclusions--) {
        const char *rest = names;
        for (struct list_item name; list_next(&rest, ',', &name);) {
            int is_exclusion = name.text[0] == '-';
            if (is_exclusion != wants_exclusions)
                continue;
            struct device *device = find(
                devices, (struct list_item){name.text + is_exclusion, name.length - is_exclusion});
            if (!device && !is_exclusion)
                return fail_unknown(devices, plugins, name, error);
            if (!is_exclusion)
                use(devices, device);
            else if (device)
                device->info.exclusion = "it was excluded";
            devices->is_named |= !is_exclusion;
        }
    }
    struct device *cpu = NULL;
    for (struct device *device = devices->items; device < devices->items + devices->count;
         device++) {
        if (device->info.exclusion)
            continue;
        if (!cpu && device->info.kind == TARE_DEVICE_CPU)
            cpu = device;
        else if (devices->is_named && !is_usable(devices, device))
            device->info.exclusion = "other devices were named";
        else if (!devices->is_named && device->own->is_software &&
                 device->costs_source != COSTS_GIVEN)
            device->info.exclusion = "it is emulated in software, and was not named";
        else
            use(devices, device);
    }
    if (cpu)
        use(devices, cpu);
    return TARE_OK;
}
