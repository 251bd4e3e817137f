#include "plugins/vulkan/commands.h"

#include "plugins/vulkan/addresses.h"
#include "plugins/vulkan/pipelines.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <string.h>

enum { CHUNK_SLICES = 64, MAX_UNORDERED_RANGES = 64 };

/* Upper estimates of the host memory that a driver takes. */
enum {
    DRIVER_SLICE_BYTES = 1 << 10,
    HARDWARE_BUFFER_BYTES = 64 << 10,
    SOFTWARE_BUFFER_BYTES = 4 << 10,
    POOL_BYTES = 128 << 10
};

/* ---- Slices and chunks ---- */

/* In multiply-adds: about a tenth of a second on the slowest device of each kind. */
static uint64_t chunk_work(const struct gpu *gpu) {
    return UINT64_C(1) << (gpu->adapter.abilities.is_software   ? 27
                           : adapter_is_discrete(&gpu->adapter) ? 35
                                                                : 32);
}

static uint64_t command_buffer_bytes(const struct gpu *gpu) {
    return gpu->adapter.abilities.is_software ? SOFTWARE_BUFFER_BYTES : HARDWARE_BUFFER_BYTES;
}

/* Counts dispatches, slices and chunks, and lists them too if `commands` has the arrays. */
struct cutter {
    struct commands *commands;
    uint64_t chunk_work;
    uint64_t open_work; /* in the last chunk */
    uint32_t open_slices;
    uint64_t total_work;
};

static bool varies(const struct kernel_dispatch *dispatch) {
    bool has_symbol = false;
    for (int i = 0; i < TARE_MAX_RANK; i++)
        has_symbol |= dispatch->factors[i].symbol != TARE_FIXED;
    return has_symbol && !dispatch->is_steady;
}

static void add_slice(struct cutter *cutter, struct slice slice, uint64_t work) {
    struct commands *commands = cutter->commands;
    if (!commands->chunk_count || cutter->open_slices == CHUNK_SLICES ||
        cutter->open_work + work > cutter->chunk_work) {
        commands->chunk_count++;
        cutter->open_work = cutter->open_slices = 0;
    }
    cutter->open_work += work;
    cutter->open_slices++;
    cutter->total_work += work;
    if (commands->slices) {
        commands->slices[commands->slice_count] = slice;
        commands->chunks[commands->chunk_count - 1].end = commands->slice_count + 1;
    }
    commands->slice_count++;
}

static void cut(void *context, const struct kernel_dispatch *dispatch) {
    struct cutter *cutter = context;
    struct commands *commands = cutter->commands;
    uint64_t count = kernels_count_workgroups(dispatch, NULL);
    if (!count)
        return;
    if (commands->dispatches)
        dispatch =
            memcpy(&commands->dispatches[commands->dispatch_count], dispatch, sizeof *dispatch);
    commands->dispatch_count++;
    uint64_t work = min_u64(max_u64(dispatch->work, 1), cutter->chunk_work);
    uint64_t longest = min_u64(cutter->chunk_work / work, KERNEL_MAX_SLICE);
    /* Equal slices, since a short last one would leave most of the device idle. */
    uint64_t length = divide_up(count, divide_up(count, longest));
    for (uint64_t first = 0; first < count; first += length) {
        struct slice slice = {dispatch, first, min_u64(length, count - first), varies(dispatch)};
        add_slice(cutter, slice, slice.most * work);
    }
}

static void cut_work(const struct gpu *gpu, const tare_work *work,
                     const struct addresses *addresses, struct commands *commands) {
    struct cutter cutter = {commands, .chunk_work = chunk_work(gpu)};
    commands->dispatch_count = commands->slice_count = commands->chunk_count = 0;
    for (uint32_t i = 0; i < work->group_count; i++)
        kernels_list(&gpu->adapter.abilities, work->nodes, work->groups[i], &addresses->memory, cut,
                     &cutter);
}

uint64_t commands_fixed_bytes(const struct gpu *gpu) {
    return POOL_BYTES + 4 * command_buffer_bytes(gpu) +
           gpu->heaps.types[gpu->heaps.staging_type].shown.slack_bytes;
}

void commands_offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                    tare_group *group) {
    const struct gpu *gpu = device->state;
    kernels_offer(&gpu->adapter.abilities, nodes, end, group);
    if (!group->node_count)
        return;
    struct commands counts = {0};
    struct cutter cutter = {&counts, .chunk_work = chunk_work(gpu)};
    kernels_list(&gpu->adapter.abilities, nodes, group, NULL, cut, &cutter);
    /* Any two chunks in a row that ended for their work hold more than one chunk's worth. */
    uint64_t buffer_bytes = command_buffer_bytes(gpu);
    group->command_bytes =
        counts.dispatch_count * sizeof(struct kernel_dispatch) +
        counts.slice_count * (sizeof(struct slice) + sizeof(VkDispatchIndirectCommand) +
                              DRIVER_SLICE_BYTES + buffer_bytes / CHUNK_SLICES) +
        divide_up(2 * cutter.total_work, cutter.chunk_work / buffer_bytes);
}

/* ---- Recording ---- */

/* What the dispatches since the last barrier may touch. */
struct unordered {
    struct kernel_range ranges[MAX_UNORDERED_RANGES];
    uint32_t count;
};

static bool is_hazard(const struct kernel_range *a, const struct kernel_range *b) {
    return (a->is_written || b->is_written) && a->address < b->address + b->bytes &&
           b->address < a->address + a->bytes;
}

static void order(struct unordered *unordered, const struct kernel_dispatch *dispatch,
                  VkCommandBuffer buffer) {
    bool must_wait = unordered->count + dispatch->range_count > MAX_UNORDERED_RANGES;
    for (uint32_t i = 0; i < unordered->count; i++)
        for (uint32_t j = 0; j < dispatch->range_count; j++)
            must_wait |= is_hazard(&unordered->ranges[i], &dispatch->ranges[j]);
    if (must_wait) {
        recording_barrier(buffer, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                          VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
        unordered->count = 0;
    }
    for (uint32_t i = 0; i < dispatch->range_count; i++)
        unordered->ranges[unordered->count++] = dispatch->ranges[i];
}

static VkResult record_chunk(const struct gpu *gpu, const tare_work *work,
                             const struct commands *commands, uint32_t chunk,
                             struct unordered *unordered) {
    VkCommandBuffer buffer = commands->buffers[1 + chunk];
    VkResult result = recording_begin(buffer);
    if (result)
        return result;
    VkPipeline bound = VK_NULL_HANDLE;
    for (uint32_t i = chunk ? commands->chunks[chunk - 1].end : 0; i < commands->chunks[chunk].end;
         i++) {
        const struct slice *slice = &commands->slices[i];
        if (!slice->first)
            order(unordered, slice->dispatch, buffer);
        VkPipeline pipeline = pipelines_find(work->pipelines, slice->dispatch->key);
        if (pipeline != bound)
            vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, bound = pipeline);
        struct kernel_push push = slice->dispatch->push;
        push.block = gpu->block.address;
        push.first_workgroup = slice->first;
        vkCmdPushConstants(buffer, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, &push);
        if (slice->is_indirect)
            vkCmdDispatchIndirect(buffer, commands->parameters.handle,
                                  offsetof(struct parameters, counts[i]));
        else
            vkCmdDispatch(buffer, slice->most, 1, 1);
    }
    return vkEndCommandBuffer(buffer);
}

static VkResult record_opening(const struct gpu *gpu, const struct addresses *addresses,
                               const struct commands *commands) {
    VkCommandBuffer buffer = commands->buffers[0];
    const VkBufferCopy block = {.size = sizeof(struct kernel_block)};
    VkResult result = recording_begin(buffer);
    if (result)
        return result;
    vkCmdCopyBuffer(buffer, commands->parameters.handle, gpu->block.handle, 1, &block);
    addresses_record_mirroring(addresses, gpu, buffer);
    recording_barrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT,
                      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT);
    return vkEndCommandBuffer(buffer);
}

static VkResult record_closing(const struct gpu *gpu, const struct commands *commands) {
    const VkPipelineStageFlags device =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkBufferCopy written = {.size = offsetof(struct kernel_block, sizes)};
    VkCommandBuffer buffer = commands->buffers[1 + commands->chunk_count];
    VkResult result = recording_begin(buffer);
    if (result)
        return result;
    recording_barrier(buffer, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT);
    vkCmdCopyBuffer(buffer, gpu->block.handle, commands->parameters.handle, 1, &written);
    recording_barrier(buffer, device, device | VK_PIPELINE_STAGE_HOST_BIT);
    return vkEndCommandBuffer(buffer);
}

static tare_status record(struct gpu *gpu, const tare_work *work, const struct addresses *addresses,
                          struct commands *commands, tare_error *error) {
    for (uint32_t i = 0; i < commands->dispatch_count; i++)
        if (!pipelines_find(work->pipelines, commands->dispatches[i].key))
            return fail(error, TARE_ERROR_INTERNAL, "%s: a group's pipeline was not compiled",
                        gpu->name);
    tare_status status = recording_open(gpu, QUEUE_COMPUTE, 0, &commands->pool, commands->buffers,
                                        commands->chunk_count + 2, error);
    if (status)
        return status;
    struct unordered unordered = {.count = 0};
    VkResult result = record_opening(gpu, addresses, commands);
    for (uint32_t i = 0; !result && i < commands->chunk_count; i++)
        result = record_chunk(gpu, work, commands, i, &unordered);
    return gpu_check(gpu, result ? result : record_closing(gpu, commands), "record commands",
                     error);
}

/* ---- Preparing ---- */

static bool list_slices(const struct gpu *gpu, const tare_work *work,
                        const struct addresses *addresses, struct commands *commands) {
    const tare_allocator *allocator = gpu->host->allocator;
    cut_work(gpu, work, addresses, commands);
    uint64_t buffer_count = commands->chunk_count + 2;
    commands->dispatches =
        memory_allocate(allocator, commands->dispatch_count, sizeof *commands->dispatches);
    commands->slices = memory_allocate(allocator, commands->slice_count, sizeof *commands->slices);
    commands->chunks = memory_allocate(allocator, commands->chunk_count, sizeof *commands->chunks);
    commands->buffers = memory_allocate(allocator, 2 * buffer_count, sizeof(VkCommandBuffer));
    if (!commands->dispatches || !commands->slices || !commands->chunks || !commands->buffers)
        return false;
    commands->submit = commands->buffers + buffer_count;
    cut_work(gpu, work, addresses, commands);
    return true;
}

static tare_status set_up(struct gpu *gpu, const tare_work *work, struct addresses *addresses,
                          struct commands *commands, tare_error *error) {
    tare_status status = gpu_start(gpu, error);
    if (status)
        return status;
    if (!addresses_open(addresses, gpu, work) || !list_slices(gpu, work, addresses, commands))
        return fail_memory(error, "preparing commands");
    uint64_t bytes = offsetof(struct parameters, counts[commands->slice_count]);
    status = buffer_allocate(gpu, gpu->heaps.staging_type, bytes, &commands->parameters, error);
    if (status)
        return status;
    memset(commands->parameters.data, 0, bytes);
    return record(gpu, work, addresses, commands, error);
}

tare_status commands_prepare(const tare_device *device, const tare_work *work, void **prepared,
                             tare_error *error) {
    struct gpu *gpu = device->state;
    struct commands *commands = memory_allocate(gpu->host->allocator, 1, sizeof *commands);
    if (!commands)
        return fail_memory(error, "preparing commands");
    pthread_mutex_lock(&gpu->list_lock);
    commands->next = gpu->prepared;
    gpu->prepared = commands;
    pthread_mutex_unlock(&gpu->list_lock);

    struct addresses addresses = {0};
    pthread_mutex_lock(&gpu->heap_lock);
    tare_status status = set_up(gpu, work, &addresses, commands, error);
    pthread_mutex_unlock(&gpu->heap_lock);
    addresses_close(&addresses);
    if (status)
        commands_discard(device, commands);
    else
        *prepared = commands;
    return status;
}

void commands_discard(const tare_device *device, void *prepared) {
    struct gpu *gpu = device->state;
    struct commands *commands = prepared;
    pthread_mutex_lock(&gpu->list_lock);
    struct commands **link = &gpu->prepared;
    while (*link != commands)
        link = &(*link)->next;
    *link = commands->next;
    pthread_mutex_unlock(&gpu->list_lock);

    queues_wait(gpu, commands->pending, NULL);
    pthread_mutex_lock(&gpu->heap_lock);
    if (commands->pool)
        vkDestroyCommandPool(gpu->device, commands->pool, NULL);
    buffer_free(gpu, &commands->parameters);
    pthread_mutex_unlock(&gpu->heap_lock);
    memory_free(commands->buffers);
    memory_free(commands->chunks);
    memory_free(commands->slices);
    memory_free(commands->dispatches);
    memory_free(commands);
}
