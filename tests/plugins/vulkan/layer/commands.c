/* Command buffers. Dispatches are held back until a barrier orders them, and then recorded in
 * reverse. The validation layer cannot see what a shader reaches by address; this shows a missing
 * barrier as a wrong result. */
#include "tests/plugins/vulkan/layer/state.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PUSH_BYTES = 256 };

struct dispatch {
    VkPipeline pipeline;
    VkPipelineLayout layout;
    uint32_t push_bytes;
    char push[MAX_PUSH_BYTES];
    VkDispatchIndirectCommand counts;
    VkBuffer indirect; /* if not null, it holds the counts at `offset` */
    VkDeviceSize offset;
};

struct commands {
    struct object object;
    struct pool *pool;
    struct commands *sibling;
    struct dispatch bound; /* the state that the next dispatch gets */
    struct dispatch *dispatches;
    size_t count, capacity;
    size_t passed_count; /* that the driver has been given */
    uint64_t copied_bytes;
    int pending_count; /* submits of it that nothing has waited for */
};

struct pool {
    struct object object;
    struct commands *members;
};

static VkResult create_pool(VkDevice device, const VkCommandPoolCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkCommandPool *handle) {
    ENTER(device, CreateCommandPool);
    VkCommandPoolCreateInfo real = *info;
    real.queueFamilyIndex = 0;
    if (!(result = below.CreateCommandPool(device, &real, allocator, handle)))
        object_add(board_of(device), OBJECT_COMMAND_POOL, *handle, sizeof(struct pool));
    return result;
}

static void check_idle(const struct commands *commands) {
    LOCKED;
    if (commands->pending_count)
        layer_note_misuse("a command buffer was freed or reset before anything waited for it");
}

static void forget(struct commands *commands) {
    check_idle(commands);
    struct commands **link = &commands->pool->members;
    while (*link != commands)
        link = &(*link)->sibling;
    *link = commands->sibling;
    free(commands->dispatches);
    object_remove(commands->object.handle);
}

static void destroy_pool(VkDevice device, VkCommandPool handle,
                         const VkAllocationCallbacks *allocator) {
    const struct pool *pool = object_find(handle);
    while (pool && pool->members)
        forget(pool->members);
    object_remove(handle);
    below.DestroyCommandPool(device, handle, allocator);
}

static VkResult allocate_commands(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *handles) {
    memset(handles, 0, info->commandBufferCount * sizeof(VkCommandBuffer));
    ENTER(device, AllocateCommandBuffers);
    result = below.AllocateCommandBuffers(device, info, handles);
    for (uint32_t i = 0; !result && i < info->commandBufferCount; i++) {
        struct commands *commands =
            object_add(board_of(device), OBJECT_COMMAND_BUFFER, handles[i], sizeof *commands);
        commands->pool = object_find(info->commandPool);
        commands->sibling = commands->pool->members;
        commands->pool->members = commands;
    }
    return result;
}

static void free_commands(VkDevice device, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer *handles) {
    for (uint32_t i = 0; i < count; i++)
        if (handles[i])
            forget(object_find(handles[i]));
    below.FreeCommandBuffers(device, pool, count, handles);
}

/* ---- Recording ---- */

static void pass_dispatches(VkCommandBuffer handle) {
    struct commands *commands = object_find(handle);
    for (size_t i = commands->count;
         !commands->object.board->card.skips_dispatches && i-- > commands->passed_count;) {
        const struct dispatch *dispatch = &commands->dispatches[i];
        below.CmdBindPipeline(handle, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch->pipeline);
        if (dispatch->push_bytes)
            below.CmdPushConstants(handle, dispatch->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   dispatch->push_bytes, dispatch->push);
        if (dispatch->indirect)
            below.CmdDispatchIndirect(handle, dispatch->indirect, dispatch->offset);
        else
            below.CmdDispatch(handle, dispatch->counts.x, dispatch->counts.y, dispatch->counts.z);
    }
    commands->passed_count = commands->count;
}

static VkResult begin(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    ENTER(handle, BeginCommandBuffer);
    struct commands *commands = object_find(handle);
    check_idle(commands);
    commands->bound = (struct dispatch){0};
    commands->count = commands->passed_count = commands->copied_bytes = 0;
    return below.BeginCommandBuffer(handle, info);
}

static VkResult end(VkCommandBuffer handle) {
    ENTER(handle, EndCommandBuffer);
    LOCKED;
    const struct commands *commands = object_find(handle);
    commands->object.board->counts.recordings += commands->count > 0;
    pass_dispatches(handle);
    return below.EndCommandBuffer(handle);
}

static void bind_pipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline) {
    (void)point;
    ((struct commands *)object_find(handle))->bound.pipeline = pipeline;
}

static void push_constants(VkCommandBuffer handle, VkPipelineLayout layout,
                           VkShaderStageFlags stages, uint32_t offset, uint32_t bytes,
                           const void *values) {
    (void)stages;
    struct dispatch *bound = &((struct commands *)object_find(handle))->bound;
    bound->layout = layout;
    bound->push_bytes = max_u64(bound->push_bytes, offset + bytes);
    memcpy(bound->push + offset, values, bytes);
}

static struct dispatch *add_dispatch(VkCommandBuffer handle) {
    struct commands *commands = object_find(handle);
    if (commands->count == commands->capacity) {
        commands->capacity = 2 * commands->capacity + 16;
        commands->dispatches = grow(commands->dispatches, commands->count * sizeof(struct dispatch),
                                    commands->capacity * sizeof(struct dispatch));
    }
    commands->dispatches[commands->count] = commands->bound;
    return &commands->dispatches[commands->count++];
}

static void dispatch_direct(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z) {
    add_dispatch(handle)->counts = (VkDispatchIndirectCommand){x, y, z};
}

static void dispatch_indirect(VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset) {
    struct dispatch *dispatch = add_dispatch(handle);
    dispatch->indirect = buffer;
    dispatch->offset = offset;
}

static void barrier(VkCommandBuffer handle, VkPipelineStageFlags earlier,
                    VkPipelineStageFlags later, VkDependencyFlags flags, uint32_t count,
                    const VkMemoryBarrier *barriers, uint32_t buffer_count,
                    const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                    const VkImageMemoryBarrier *images) {
    if (earlier & (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_ALL_COMMANDS_BIT |
                   VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT))
        pass_dispatches(handle);
    below.CmdPipelineBarrier(handle, earlier, later, flags, count, barriers, buffer_count, buffers,
                             image_count, images);
}

static void copy_buffer(VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count,
                        const VkBufferCopy *regions) {
    struct commands *commands = object_find(handle);
    for (uint32_t i = 0; i < count; i++)
        commands->copied_bytes += regions[i].size;
    below.CmdCopyBuffer(handle, from, to, count, regions);
}

void commands_add_pending(VkCommandBuffer handle, int change) {
    struct commands *commands = object_find(handle);
    if (commands)
        commands->pending_count += change;
}

void commands_add_work(VkCommandBuffer handle, struct work *work) {
    const struct commands *commands = object_find(handle);
    work->dispatches += commands->count;
    work->copied_bytes += commands->copied_bytes;
    for (size_t i = 0; i < commands->count; i++) {
        const struct dispatch *dispatch = &commands->dispatches[i];
        VkDispatchIndirectCommand counts = dispatch->counts;
        if (dispatch->indirect)
            memcpy(&counts, buffer_data(dispatch->indirect) + dispatch->offset, sizeof counts);
        if ((counts.x | counts.y | counts.z) > UINT16_MAX)
            layer_note_misuse("a dispatch was above the least maxComputeWorkGroupCount");
        work->workgroups += (uint64_t)counts.x * counts.y * counts.z;
    }
}

const struct hook command_hooks[] = {HOOK(CreateCommandPool, create_pool),
                                     HOOK(DestroyCommandPool, destroy_pool),
                                     HOOK(AllocateCommandBuffers, allocate_commands),
                                     HOOK(FreeCommandBuffers, free_commands),
                                     HOOK(BeginCommandBuffer, begin),
                                     HOOK(EndCommandBuffer, end),
                                     HOOK(CmdBindPipeline, bind_pipeline),
                                     HOOK(CmdPushConstants, push_constants),
                                     HOOK(CmdDispatch, dispatch_direct),
                                     HOOK(CmdDispatchIndirect, dispatch_indirect),
                                     HOOK(CmdPipelineBarrier, barrier),
                                     HOOK(CmdCopyBuffer, copy_buffer),
                                     {0}};
