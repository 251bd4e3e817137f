#include "plugins/vulkan/gpu.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

/* A smaller allocation may come from a block that the driver already holds. */
enum { MIN_TRACEABLE_BYTES = 64 << 10 };

static VkResult create_handle(const struct gpu *gpu, uint64_t bytes, struct buffer *buffer) {
    const struct adapter *adapter = &gpu->adapter;
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = round_up(max_u64(bytes, 1), KERNEL_ALIGNMENT),
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT,
        .sharingMode =
            adapter->queue_count > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = adapter->queue_count,
        .pQueueFamilyIndices = adapter->families};
    VkResult result = vkCreateBuffer(gpu->device, &info, NULL, &buffer->handle);
    if (result)
        buffer->handle = VK_NULL_HANDLE;
    return result;
}

static tare_status take_memory(struct gpu *gpu, const struct buffer_type *type,
                               struct buffer *buffer, tare_error *error) {
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, buffer->handle, &needs);
    const VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = &flags,
        .allocationSize = needs.size,
        .memoryTypeIndex = heaps_memory_type(&gpu->adapter, type, needs.memoryTypeBits)};
    if (info.memoryTypeIndex == NO_MEMORY_TYPE)
        return fail(error, TARE_ERROR_DEVICE, "%s: its %s memory cannot hold buffers", gpu->name,
                    type->shown.name);

    /* Past the budget a driver may evict something, or use system memory, instead of failing. */
    bool is_watched = type->shown.in_device_pool && gpu->adapter.has[EXTENSION_BUDGET];
    struct usage before = is_watched ? heaps_usage(&gpu->heaps, &gpu->adapter) : (struct usage){0};
    if (is_watched && needs.size > before.free)
        return fail(error, TARE_ERROR_MEMORY, "%s: out of device memory: %s is free now", gpu->name,
                    size_text(before.free).text);
    VkResult result = vkAllocateMemory(gpu->device, &info, NULL, &buffer->memory);
    if (result) {
        buffer->memory = VK_NULL_HANDLE;
        return gpu_check(gpu, result, "allocate a buffer", error);
    }
    if (!is_watched || needs.size < MIN_TRACEABLE_BYTES)
        return TARE_OK;
    struct usage after = heaps_usage(&gpu->heaps, &gpu->adapter);
    if (growth(before.own, after.own) < needs.size / 2 &&
        growth(before.other, after.other) >= needs.size / 2)
        return fail(error, TARE_ERROR_MEMORY,
                    "%s: out of device memory: the driver put the buffer in system memory",
                    gpu->name);
    return TARE_OK;
}

static VkResult attach(const struct gpu *gpu, const struct buffer_type *type,
                       struct buffer *buffer) {
    VkResult result = vkBindBufferMemory(gpu->device, buffer->handle, buffer->memory, 0);
    if (!result && type->shown.flags & TARE_BUFFER_MAPPED)
        result = vkMapMemory(gpu->device, buffer->memory, 0, VK_WHOLE_SIZE, 0, &buffer->data);
    const VkBufferDeviceAddressInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                            .buffer = buffer->handle};
    if (!result)
        buffer->address = vkGetBufferDeviceAddress(gpu->device, &info);
    return result;
}

tare_status buffer_allocate(struct gpu *gpu, uint32_t index, uint64_t bytes, struct buffer *buffer,
                            tare_error *error) {
    const struct buffer_type *type = &gpu->heaps.types[index];
    *buffer = (struct buffer){0};
    if (bytes > type->shown.max_bytes)
        return fail(error, TARE_ERROR_MEMORY, "%s: a buffer of %s is above its limit of %s",
                    gpu->name, size_text(bytes).text, size_text(type->shown.max_bytes).text);
    tare_status status;
    if ((status = gpu_check(gpu, create_handle(gpu, bytes, buffer), "create a buffer", error)) ||
        (status = take_memory(gpu, type, buffer, error)) ||
        (status = gpu_check(gpu, attach(gpu, type, buffer), "bind or map a buffer", error)))
        buffer_free(gpu, buffer);
    return status;
}

void buffer_free(struct gpu *gpu, struct buffer *buffer) {
    if (buffer->handle)
        vkDestroyBuffer(gpu->device, buffer->handle, NULL);
    if (buffer->memory)
        vkFreeMemory(gpu->device, buffer->memory, NULL);
    *buffer = (struct buffer){0};
}

tare_status buffers_create(const tare_device *device, uint32_t type, uint64_t bytes,
                           tare_buffer *shown, tare_error *error) {
    struct gpu *gpu = device->state;
    struct buffer *buffer = memory_allocate(gpu->host->allocator, 1, sizeof *buffer);
    if (!buffer)
        return fail_memory(error, "creating a buffer");
    pthread_mutex_lock(&gpu->heap_lock);
    tare_status status = gpu_start(gpu, error);
    if (!status)
        status = buffer_allocate(gpu, type, bytes, buffer, error);
    pthread_mutex_unlock(&gpu->heap_lock);
    if (status)
        memory_free(buffer);
    else
        *shown = (tare_buffer){buffer, buffer->data, bytes};
    return status;
}

void buffers_destroy(const tare_device *device, const tare_buffer *shown) {
    struct gpu *gpu = device->state;
    queues_finish(gpu); /* a caller that is unwinding may have left a copy in flight */
    pthread_mutex_lock(&gpu->heap_lock);
    buffer_free(gpu, shown->handle);
    pthread_mutex_unlock(&gpu->heap_lock);
    memory_free(shown->handle);
}
