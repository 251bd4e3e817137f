/* Copies and fills, on the transfer queue if the device has one. */
#ifndef TARE_VULKAN_COPIES_H
#define TARE_VULKAN_COPIES_H

#include "plugins/vulkan/buffers.h"

#include <pthread.h>

enum { COPIES_IN_FLIGHT = 8 };

/* A ring of command buffers, each recorded again when its last copy is done. */
struct copies {
    pthread_mutex_t lock;
    VkCommandPool pool;
    VkCommandBuffer buffers[COPIES_IN_FLIGHT];
    tare_fence fences[COPIES_IN_FLIGHT];
    uint32_t next;
    struct buffer zeros; /* for the ends of a fill that are not whole words */
};

tare_status copies_open(struct gpu *gpu, tare_error *error);
void copies_close(struct gpu *gpu);

tare_status copies_start(const tare_device *device, const tare_copy *copy, tare_fence *done,
                         tare_error *error);

#endif
