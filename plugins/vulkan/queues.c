#include "plugins/vulkan/gpu.h"

#include <sched.h>
#include <time.h>

enum {
    /* Being woken costs tens of microseconds, which only matters to work shorter than this. */
    POLLING_NANOSECONDS = 2000000,
    SLEEP_NANOSECONDS = 100000000 /* between looks at whether another thread saw the device lost */
};

int64_t clock_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

tare_status queues_open(struct gpu *gpu, tare_error *error) {
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                        .pNext = &type};
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; !result && i < gpu->adapter.queue_count; i++) {
        VkSemaphore timeline;
        vkGetDeviceQueue(gpu->device, gpu->adapter.families[i], 0, &gpu->queues[i].handle);
        if (!(result = vkCreateSemaphore(gpu->device, &info, NULL, &timeline)))
            gpu->queues[i].timeline = timeline;
    }
    return gpu_check(gpu, result, "create a semaphore", error);
}

void queues_close(struct gpu *gpu) {
    for (int i = 0; i < QUEUE_COUNT; i++) {
        vkDestroySemaphore(gpu->device, gpu->queues[i].timeline, NULL);
        gpu->queues[i].timeline = VK_NULL_HANDLE;
    }
}

tare_status queues_submit(struct gpu *gpu, uint32_t index, const VkCommandBuffer *buffers,
                          uint32_t count, tare_fence after, tare_fence *done, tare_error *error) {
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    struct queue *queue = &gpu->queues[index];
    uint32_t wait_count = after && (after & 1) != index;
    pthread_mutex_lock(&queue->lock);
    const uint64_t awaited = after >> 1, value = queue->submitted + 1;
    const VkTimelineSemaphoreSubmitInfo values = {
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = wait_count,
        .pWaitSemaphoreValues = &awaited,
        .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &value};
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .pNext = &values,
                               .waitSemaphoreCount = wait_count,
                               .pWaitSemaphores = &gpu->queues[after & 1].timeline,
                               .pWaitDstStageMask = &stages,
                               .commandBufferCount = count,
                               .pCommandBuffers = buffers,
                               .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &queue->timeline};
    VkResult result = gpu->is_lost ? VK_ERROR_DEVICE_LOST
                                   : vkQueueSubmit(queue->handle, 1, &info, VK_NULL_HANDLE);
    if (!result) {
        queue->submitted = value;
        *done = value << 1 | index;
    }
    pthread_mutex_unlock(&queue->lock);
    return gpu_check(gpu, result, "submit work", error);
}

static VkResult await_value(struct gpu *gpu, const struct queue *queue, uint64_t value) {
    const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                      .semaphoreCount = 1,
                                      .pSemaphores = &queue->timeline,
                                      .pValues = &value};
    /* A software device needs the core for the work itself. */
    int64_t poll_until =
        gpu->adapter.abilities.is_software ? 0 : clock_nanoseconds() + POLLING_NANOSECONDS;
    while (!gpu->is_lost) {
        bool is_polling = clock_nanoseconds() < poll_until;
        VkResult result = vkWaitSemaphores(gpu->device, &info, is_polling ? 0 : SLEEP_NANOSECONDS);
        if (result != VK_TIMEOUT)
            return result;
        sched_yield();
    }
    return VK_ERROR_DEVICE_LOST;
}

tare_status queues_wait(struct gpu *gpu, tare_fence fence, tare_error *error) {
    struct queue *queue = &gpu->queues[fence & 1];
    VkResult result = fence ? await_value(gpu, queue, fence >> 1) : VK_SUCCESS;
    if (result) {
        /* If this fails too, nothing can tell when the work ends, which is as good as loss. */
        pthread_mutex_lock(&queue->lock);
        if (vkQueueWaitIdle(queue->handle) != VK_SUCCESS)
            gpu->is_lost = true;
        pthread_mutex_unlock(&queue->lock);
    }
    return gpu_check(gpu, result, "finish its work", error);
}

void queues_finish(struct gpu *gpu) {
    for (uint32_t i = 0; i < QUEUE_COUNT; i++) {
        uint64_t value = gpu->queues[i].submitted;
        queues_wait(gpu, value ? value << 1 | i : 0, NULL);
    }
}

tare_status recording_open(struct gpu *gpu, uint32_t queue, VkCommandPoolCreateFlags flags,
                           VkCommandPool *pool, VkCommandBuffer *buffers, uint32_t count,
                           tare_error *error) {
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = flags,
                                          .queueFamilyIndex = gpu->adapter.families[queue]};
    VkResult result = vkCreateCommandPool(gpu->device, &info, NULL, pool);
    if (result)
        *pool = VK_NULL_HANDLE;
    const VkCommandBufferAllocateInfo request = {.sType =
                                                     VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = *pool,
                                                 .commandBufferCount = count};
    if (!result)
        result = vkAllocateCommandBuffers(gpu->device, &request, buffers);
    return gpu_check(gpu, result, "create command buffers", error);
}

VkResult recording_begin(VkCommandBuffer buffer) {
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    return vkBeginCommandBuffer(buffer, &info);
}

static VkAccessFlags accesses_of(VkPipelineStageFlags stages, bool with_reads) {
    VkAccessFlags writes = 0, reads = 0;
    if (stages & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) {
        writes |= VK_ACCESS_SHADER_WRITE_BIT;
        reads |= VK_ACCESS_SHADER_READ_BIT;
    }
    if (stages & VK_PIPELINE_STAGE_TRANSFER_BIT) {
        writes |= VK_ACCESS_TRANSFER_WRITE_BIT;
        reads |= VK_ACCESS_TRANSFER_READ_BIT;
    }
    if (stages & VK_PIPELINE_STAGE_HOST_BIT)
        reads |= VK_ACCESS_HOST_READ_BIT;
    return with_reads ? writes | reads : writes;
}

void recording_barrier(VkCommandBuffer buffer, VkPipelineStageFlags earlier,
                       VkPipelineStageFlags later) {
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = accesses_of(earlier, false),
                                     .dstAccessMask = accesses_of(later, true)};
    vkCmdPipelineBarrier(buffer, earlier, later, 0, 1, &barrier, 0, NULL, 0, NULL);
}
