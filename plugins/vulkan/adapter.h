/* A physical device as the driver describes it: whether it will do, and what it can do. */
#ifndef TARE_VULKAN_ADAPTER_H
#define TARE_VULKAN_ADAPTER_H

#include "plugins/vulkan/kernels/kernels.h"

#include <vulkan/vulkan.h>

enum extension {
    EXTENSION_BUDGET,
    EXTENSION_STATISTICS,
    EXTENSION_SUBGROUP_SIZE,
    EXTENSION_INTEGER_DOT,
    EXTENSION_MATRICES,
    EXTENSION_PORTABILITY,
    /* The rest are only asked about, and never enabled. */
    EXTENSION_BUS,
    EXTENSION_BUFFER_SIZE,
    EXTENSION_AMD_CORES,
    EXTENSION_NVIDIA_CORES,
    EXTENSION_COUNT
};

enum { QUEUE_COMPUTE, QUEUE_TRANSFER, QUEUE_COUNT };

struct adapter {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceVulkan11Properties core11;
    VkPhysicalDeviceVulkan12Properties core12;
    VkPhysicalDevicePCIBusInfoPropertiesEXT bus;
    VkPhysicalDeviceMemoryProperties memory;
    bool has[EXTENSION_COUNT];
    uint32_t families[QUEUE_COUNT];
    uint32_t queue_count; /* 1 if no family is for transfers alone */
    uint64_t max_buffer_bytes;
    uint32_t resident_subgroups; /* the most that run at once, or a guess at the largest card's */
    struct kernel_device abilities;
    const char *lack; /* why it will not do, or null */
};

/* `disabled` lists optional abilities to leave unused, and may be null. */
VkResult adapter_describe(struct adapter *adapter, VkInstance instance, VkPhysicalDevice handle,
                          const tare_host *host, const char *disabled);

/* With one queue of each family, and the features that `abilities` claims. */
VkResult adapter_create_device(const struct adapter *adapter, VkDevice *device);

static inline bool adapter_is_discrete(const struct adapter *adapter) {
    return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

#endif
