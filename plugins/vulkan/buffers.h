/* Buffers, each with an allocation of its own in its type's heap and in no other. */
#ifndef TARE_VULKAN_BUFFERS_H
#define TARE_VULKAN_BUFFERS_H

#include <tare/plugin.h>
#include <vulkan/vulkan.h>

struct gpu;

/* What a tare_buffer's `handle` points to. */
struct buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    VkDeviceAddress address;
    void *data; /* null unless its type is mapped */
};

/* Of the buffer type at `index`. The caller holds `heap_lock`; freeing leaves the buffer zeroed. */
tare_status buffer_allocate(struct gpu *gpu, uint32_t index, uint64_t bytes, struct buffer *buffer,
                            tare_error *error);
void buffer_free(struct gpu *gpu, struct buffer *buffer);

tare_status buffers_create(const tare_device *device, uint32_t type, uint64_t bytes,
                           tare_buffer *shown, tare_error *error);
void buffers_destroy(const tare_device *device, const tare_buffer *shown);

#endif
