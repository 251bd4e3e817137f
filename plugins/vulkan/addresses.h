/* Where shaders find a work's operands.
 *
 * A card takes microseconds to read the host's memory, and every layer of a model reads the same
 * few indices from there. So small inputs of integers are mirrored: each submit begins by copying
 * them to the card, behind the block. */
#ifndef TARE_VULKAN_ADDRESSES_H
#define TARE_VULKAN_ADDRESSES_H

#include "plugins/vulkan/gpu.h"

struct addresses {
    struct kernel_memory memory;
    struct {
        VkBuffer source;
        VkBufferCopy region;
    } copies[KERNEL_MAX_MIRRORS];
};

/* Fills zeroed addresses, once the device has started. False for lack of memory. */
bool addresses_open(struct addresses *addresses, const struct gpu *gpu, const tare_work *work);
void addresses_record_mirroring(const struct addresses *addresses, const struct gpu *gpu,
                                VkCommandBuffer buffer);
void addresses_close(struct addresses *addresses);

#endif
