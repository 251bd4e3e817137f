/* Starting Vulkan, and choosing which of its devices to list. */
#ifndef TARE_VULKAN_DISCOVERY_H
#define TARE_VULKAN_DISCOVERY_H

#include "plugins/vulkan/gpu.h"

struct discovery {
    VkInstance instance;
    struct gpu *gpus; /* the likely fastest first */
    uint32_t gpu_count;
    tare_error notes; /* its message tells of the devices that were passed over */
};

/* Starts from zeros, and fails unless it finds a device. Close it either way. */
tare_status discovery_open(struct discovery *discovery, const tare_host *host, tare_error *error);
void discovery_close(struct discovery *discovery);

#endif
