/* Recording, submitting and waiting. Each queue has a timeline semaphore, and a fence is a value of
 * it with the queue's index in the lowest bit. Any thread may submit and wait. */
#ifndef TARE_VULKAN_QUEUES_H
#define TARE_VULKAN_QUEUES_H

#include "plugins/vulkan/adapter.h"

#include <pthread.h>

struct gpu;

struct queue {
    pthread_mutex_t lock;
    VkQueue handle;
    VkSemaphore timeline;
    _Atomic uint64_t submitted;
};

tare_status queues_open(struct gpu *gpu, tare_error *error);
void queues_close(struct gpu *gpu);

tare_status queues_submit(struct gpu *gpu, uint32_t index, const VkCommandBuffer *buffers,
                          uint32_t count, tare_fence after, tare_fence *done, tare_error *error);
/* Whatever it returns, the work no longer uses its resources. */
tare_status queues_wait(struct gpu *gpu, tare_fence fence, tare_error *error);
/* Waits for all that has been submitted so far. */
void queues_finish(struct gpu *gpu);

/* A pool and `count` command buffers in it. The caller destroys the pool, even after a failure. */
tare_status recording_open(struct gpu *gpu, uint32_t queue, VkCommandPoolCreateFlags flags,
                           VkCommandPool *pool, VkCommandBuffer *buffers, uint32_t count,
                           tare_error *error);
VkResult recording_begin(VkCommandBuffer buffer);
/* Orders the stages' accesses, and makes the earlier ones' writes visible to the later. */
void recording_barrier(VkCommandBuffer buffer, VkPipelineStageFlags earlier,
                       VkPipelineStageFlags later);

int64_t clock_nanoseconds(void);

#endif
