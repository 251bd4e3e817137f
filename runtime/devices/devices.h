/* The devices of all plugins, those of them that plans may use, and the memories that these share.
 */
#ifndef TARE_DEVICES_DEVICES_H
#define TARE_DEVICES_DEVICES_H

#include "runtime/devices/plugins.h"

enum { MAX_USABLE_DEVICES = 32, HOST_SPACE = 0 };

enum costs_source { COSTS_DEFAULT, COSTS_MEASURED, COSTS_GIVEN };

struct device {
    tare_device_info info;
    const tare_plugin *plugin;
    const tare_device *own; /* the plugin's description, and the argument of its functions */
    uint64_t build;         /* of its plugin */
    uint32_t pool;
    uint32_t space;
    tare_costs costs;
    enum costs_source costs_source;
};

/* A buffer type of a device; with no device, the process's ordinary memory. */
struct memory_kind {
    const struct device *device;
    uint32_t type;
};

/* Memory in which tensors need no copy: the host's, or the buffers of one device. */
struct space {
    struct memory_kind tensors;
    struct memory_kind reachable; /* by the host too: for inputs, outputs and staging */
};

struct devices {
    struct device *items;
    uint32_t count;
    /* Those that were named, in their order, or else all that costs may choose; a CPU is last. */
    const struct device *usable[MAX_USABLE_DEVICES];
    uint32_t usable_count;
    bool is_named;
    struct space spaces[1 + MAX_USABLE_DEVICES];
    uint32_t space_count;
};

tare_status devices_list(struct devices *devices, const struct plugins *plugins,
                         struct region *region, tare_error *error);

/* `names` may be null. A name that no plugin knows is an error that says what was tried. */
tare_status devices_choose(struct devices *devices, const struct plugins *plugins,
                           const char *names, tare_error *error);

static inline const char *space_name(const struct devices *devices, uint32_t space) {
    return space == HOST_SPACE ? "host" : devices->spaces[space].tensors.device->info.name;
}

static inline tare_status device_wait(const struct device *device, tare_fence fence,
                                      tare_error *error) {
    return fence ? device->plugin->wait(device->own, fence, error) : TARE_OK;
}

#endif
