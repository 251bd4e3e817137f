/* The devices of all plugins, and the order in which they are offered nodes. */
#ifndef TARE_DEVICES_DEVICES_H
#define TARE_DEVICES_DEVICES_H

#include "runtime/devices/plugins.h"

struct device {
    tare_device_info info;
    const tare_plugin *plugin;
    const tare_device *own; /* the plugin's description, and the argument of its functions */
    uint32_t pool;
};

struct devices {
    struct device *items;
    uint32_t count;
    const struct device **preferred; /* the named ones, then a CPU */
    uint32_t preferred_count;
};

/* `names` may be null. A name that no plugin knows is an error that says what was tried. */
tare_status devices_list(struct devices *devices, const struct plugins *plugins, const char *names,
                         struct region *region, tare_error *error);

static inline bool device_uses_host_memory(const struct device *device) {
    return device->own->buffer_types[0]->flags & TARE_BUFFER_HOST;
}

static inline tare_status device_wait(const struct device *device, tare_fence fence,
                                      tare_error *error) {
    return fence ? device->plugin->wait(device->own, fence, error) : TARE_OK;
}

#endif
