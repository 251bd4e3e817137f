#include "plugins/vulkan/gpu.h"
#include "support/numbers.h"

#include <string.h>

enum { WORD_BYTES = 4 };

static uint32_t copy_queue(const struct gpu *gpu) {
    return gpu->adapter.queue_count > 1 ? QUEUE_TRANSFER : QUEUE_COMPUTE;
}

tare_status copies_open(struct gpu *gpu, tare_error *error) {
    struct copies *copies = &gpu->copies;
    tare_status status =
        buffer_allocate(gpu, gpu->heaps.staging_type, WORD_BYTES, &copies->zeros, error);
    if (status)
        return status;
    memset(copies->zeros.data, 0, WORD_BYTES);
    return recording_open(gpu, copy_queue(gpu), VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                          &copies->pool, copies->buffers, COPIES_IN_FLIGHT, error);
}

void copies_close(struct gpu *gpu) {
    vkDestroyCommandPool(gpu->device, gpu->copies.pool, NULL);
    gpu->copies.pool = VK_NULL_HANDLE;
    buffer_free(gpu, &gpu->copies.zeros);
}

static void record_bytes(VkCommandBuffer commands, const struct buffer *from,
                         const struct buffer *to, VkBufferCopy region) {
    if (region.size)
        vkCmdCopyBuffer(commands, from->handle, to->handle, 1, &region);
}

static VkResult record(const struct gpu *gpu, VkCommandBuffer commands, const tare_copy *copy) {
    const struct buffer *to = copy->to->handle;
    VkResult result = recording_begin(commands);
    if (result)
        return result;
    if (copy->from) {
        record_bytes(commands, copy->from->handle, to,
                     (VkBufferCopy){copy->from_offset, copy->to_offset, copy->bytes});
    } else {
        uint64_t lead = min_u64(-copy->to_offset % WORD_BYTES, copy->bytes);
        uint64_t tail = (copy->bytes - lead) % WORD_BYTES;
        record_bytes(commands, &gpu->copies.zeros, to, (VkBufferCopy){0, copy->to_offset, lead});
        if (copy->bytes > lead + tail)
            vkCmdFillBuffer(commands, to->handle, copy->to_offset + lead, copy->bytes - lead - tail,
                            0);
        record_bytes(commands, &gpu->copies.zeros, to,
                     (VkBufferCopy){0, copy->to_offset + copy->bytes - tail, tail});
    }
    recording_barrier(
        commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT |
            (copy_queue(gpu) == QUEUE_COMPUTE ? VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT : 0));
    return vkEndCommandBuffer(commands);
}

tare_status copies_start(const tare_device *device, const tare_copy *copy, tare_fence *done,
                         tare_error *error) {
    struct gpu *gpu = device->state;
    struct copies *copies = &gpu->copies;
    *done = copy->after;
    if (!copy->bytes)
        return TARE_OK;
    pthread_mutex_lock(&copies->lock);
    uint32_t slot = copies->next++ % COPIES_IN_FLIGHT;
    tare_status status = queues_wait(gpu, copies->fences[slot], error);
    if (!status)
        status = gpu_check(gpu, record(gpu, copies->buffers[slot], copy), "record a copy", error);
    if (!status)
        status = queues_submit(gpu, copy_queue(gpu), &copies->buffers[slot], 1, copy->after, done,
                               error);
    copies->fences[slot] = status ? 0 : *done;
    pthread_mutex_unlock(&copies->lock);
    return status;
}
