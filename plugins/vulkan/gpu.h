/* One listed device. Until gpu_start it is a description, and holds no Vulkan object.
 *
 * Every submit ends with a barrier against all later work and the host, so work on one queue is
 * ordered, and its results are readable once its fence has passed. */
#ifndef TARE_VULKAN_GPU_H
#define TARE_VULKAN_GPU_H

#include "plugins/vulkan/buffers.h"
#include "plugins/vulkan/copies.h"
#include "plugins/vulkan/footprint.h"
#include "plugins/vulkan/heaps.h"
#include "plugins/vulkan/queues.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BLOCK_BUFFER_BYTES = 32 << 10 };

struct gpu {
    tare_device shown;
    const tare_host *host;
    struct adapter adapter;
    struct heaps heaps;
    const tare_buffer_type *buffer_types[MAX_BUFFER_TYPES];
    char name[24];
    char description[320];
    char identity[512];

    /* Held to start, allocate, free and compile, so that a change in heap usage has one cause. */
    pthread_mutex_t heap_lock;
    VkDevice device; /* null until started */
    atomic_bool is_lost;
    struct queue queues[QUEUE_COUNT];
    VkPipelineLayout layout;
    struct buffer block; /* the kernel_block and the mirrors of whichever submit is running */
    struct copies copies;
    struct footprints footprints;

    pthread_mutex_t list_lock;
    struct commands *prepared; /* a list, for finding those that a fence belongs to */
};

/* Completes a gpu whose `adapter` and `heaps` are set, in the place where it will stay. */
void gpu_describe(struct gpu *gpu, const tare_host *host, uint32_t index);

/* Creates the device unless it exists. The caller holds `heap_lock`. */
tare_status gpu_start(struct gpu *gpu, tare_error *error);
void gpu_stop(struct gpu *gpu);

/* The status for a result, with "cannot <action>: <cause>" if it is a failure. */
tare_status result_check(VkResult result, const char *action, tare_error *error);
/* The same, but it names the device and remembers its loss. */
tare_status gpu_check(struct gpu *gpu, VkResult result, const char *action, tare_error *error);

#endif
