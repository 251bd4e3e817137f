/* Heaps, allocations and buffers. Heap 0 is the card's own. Every memory type is lavapipe's first,
 * which the layer keeps mapped. */
#include "tests/plugins/vulkan/layer/state.h"

#include <string.h>

#define PAGE_BYTES (64 * KIB)
#define SYSTEM_HEAP_BYTES (64 * GIB)

struct memory {
    struct object object;
    uint64_t bytes;
    char *data;
    bool is_mappable;
};

struct buffer {
    struct object object;
    const char *data;
};

void heap_describe(const struct card *card, VkPhysicalDeviceMemoryProperties *memory) {
    enum {
        LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
        MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
        CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
    };
    const VkMemoryHeap own = {card->heap_bytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    if (card->kind == CARD_DISCRETE)
        *memory = (VkPhysicalDeviceMemoryProperties){
            3 + card->has_mappable_heap,
            {{LOCAL, 0}, {MAPPABLE, 1}, {MAPPABLE | CACHED, 1}, {LOCAL | MAPPABLE, 0}},
            2,
            {own, {SYSTEM_HEAP_BYTES, 0}}};
    else
        *memory = (VkPhysicalDeviceMemoryProperties){1, {{LOCAL | MAPPABLE | CACHED, 0}}, 1, {own}};
}

VkResult heap_take(struct board *board, struct charge *charge) {
    LOCKED;
    const struct card *card = &board->card;
    struct card_counts *counts = &board->counts;
    uint64_t held_bytes = counts->heap_bytes + card->foreign_bytes + card->hidden_bytes;
    if (!charge->is_system && held_bytes + charge->bytes > card->heap_bytes) {
        if (!card->spills) {
            counts->refusals++;
            *charge = (struct charge){0};
            return VK_ERROR_OUT_OF_DEVICE_MEMORY;
        }
        charge->is_system = true;
        counts->spilled_bytes += charge->bytes;
    }
    *(charge->is_system ? &counts->system_bytes : &counts->heap_bytes) += charge->bytes;
    counts->peak_heap_bytes = max_u64(counts->peak_heap_bytes, counts->heap_bytes);
    counts->peak_system_bytes = max_u64(counts->peak_system_bytes, counts->system_bytes);
    if (charge->is_pipeline) {
        board->pipeline_heap_bytes += charge->is_system ? 0 : charge->bytes;
        counts->allocated_before_pipelines_bytes =
            max_u64(counts->allocated_before_pipelines_bytes, counts->allocated_bytes);
    }
    return VK_SUCCESS;
}

void heap_return(struct board *board, const struct charge *charge) {
    LOCKED;
    *(charge->is_system ? &board->counts.system_bytes : &board->counts.heap_bytes) -= charge->bytes;
    if (charge->is_pipeline && !charge->is_system)
        board->pipeline_heap_bytes -= charge->bytes;
}

static VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                const VkAllocationCallbacks *allocator, VkDeviceMemory *handle) {
    ENTER(device, AllocateMemory);
    LOCKED;
    struct board *board = board_of(device);
    if (info->allocationSize > board->card.max_allocation_bytes) {
        layer_note_misuse("an allocation was above maxMemoryAllocationSize");
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    VkPhysicalDeviceMemoryProperties heaps;
    heap_describe(&board->card, &heaps);
    const VkMemoryType type = heaps.memoryTypes[info->memoryTypeIndex];
    struct charge charge = {round_up(info->allocationSize, PAGE_BYTES),
                            .is_system = type.heapIndex};
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = 0;
    if ((result = heap_take(board, &charge)) ||
        (result = below.AllocateMemory(device, &real, allocator, handle))) {
        heap_return(board, &charge);
        return result;
    }
    struct memory *memory = object_add(board, OBJECT_MEMORY, *handle, sizeof *memory);
    memory->object.charge = charge;
    memory->bytes = info->allocationSize;
    memory->is_mappable = type.propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    board->counts.allocated_bytes += memory->bytes;
    board->counts.largest_allocation_bytes =
        max_u64(board->counts.largest_allocation_bytes, memory->bytes);
    if (below.MapMemory(device, *handle, 0, VK_WHOLE_SIZE, 0, (void **)&memory->data))
        layer_note_misuse("the driver below the layer cannot map its memory");
    else if (!board->card.skips_dispatches)
        memset(memory->data, 0xFF, memory->bytes);
    else if (memory->is_mappable)
        memset(memory->data, 0, memory->bytes);
    return VK_SUCCESS;
}

static void free_memory(VkDevice device, VkDeviceMemory handle,
                        const VkAllocationCallbacks *allocator) {
    LOCKED;
    const struct memory *memory = object_find(handle);
    if (memory)
        memory->object.board->counts.allocated_bytes -= memory->bytes;
    object_remove(handle);
    below.FreeMemory(device, handle, allocator);
}

static VkResult map_memory(VkDevice device, VkDeviceMemory handle, VkDeviceSize offset,
                           VkDeviceSize bytes, VkMemoryMapFlags flags, void **data) {
    (void)bytes, (void)flags;
    ENTER(device, MapMemory);
    const struct memory *memory = object_find(handle);
    if (!memory->is_mappable) {
        layer_note_misuse("memory was mapped that the host cannot reach");
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    *data = memory->data + offset;
    return VK_SUCCESS;
}

static void unmap_memory(VkDevice device, VkDeviceMemory handle) {
    (void)device, (void)handle;
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkBuffer *handle) {
    ENTER(device, CreateBuffer);
    VkBufferCreateInfo real = *info;
    real.sharingMode = VK_SHARING_MODE_EXCLUSIVE;
    if ((result = below.CreateBuffer(device, &real, allocator, handle)))
        return result;
    object_add(board_of(device), OBJECT_BUFFER, *handle, sizeof(struct buffer));
    return VK_SUCCESS;
}

static void destroy_buffer(VkDevice device, VkBuffer handle,
                           const VkAllocationCallbacks *allocator) {
    object_remove(handle);
    below.DestroyBuffer(device, handle, allocator);
}

static void get_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
    VkPhysicalDeviceMemoryProperties heaps;
    heap_describe(&board_of(device)->card, &heaps);
    below.GetBufferMemoryRequirements(device, buffer, needs);
    needs->memoryTypeBits = (1U << heaps.memoryTypeCount) - 1;
}

static VkResult bind_buffer(VkDevice device, VkBuffer handle, VkDeviceMemory memory,
                            VkDeviceSize offset) {
    ENTER(device, BindBufferMemory);
    struct buffer *buffer = object_find(handle);
    buffer->data = ((struct memory *)object_find(memory))->data + offset;
    return below.BindBufferMemory(device, handle, memory, offset);
}

const char *buffer_data(VkBuffer buffer) {
    return ((struct buffer *)object_find(buffer))->data;
}

const struct hook memory_hooks[] = {HOOK(AllocateMemory, allocate_memory),
                                    HOOK(FreeMemory, free_memory),
                                    HOOK(MapMemory, map_memory),
                                    HOOK(UnmapMemory, unmap_memory),
                                    HOOK(CreateBuffer, create_buffer),
                                    HOOK(DestroyBuffer, destroy_buffer),
                                    HOOK(GetBufferMemoryRequirements, get_needs),
                                    HOOK(BindBufferMemory, bind_buffer),
                                    {0}};
