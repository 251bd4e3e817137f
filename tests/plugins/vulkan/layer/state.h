/* The inside of the layer. One lock guards all of it, and no call that may take long holds it. */
#ifndef TARE_TESTS_VULKAN_LAYER_STATE_H
#define TARE_TESTS_VULKAN_LAYER_STATE_H

#include "support/numbers.h"
#include "tests/plugins/vulkan/layer/layer.h"

#include <stddef.h>
#include <vulkan/vulkan.h>

/* ---- Calls ---- */

/* clang-format off */
#define INSTANCE_CALLS(X)                                                                          \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)           \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)

#define DEVICE_CALLS(X)                                                                            \
    X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle) X(WaitSemaphores)           \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(CreateBuffer) X(DestroyBuffer)                  \
    X(BindBufferMemory) X(GetBufferMemoryRequirements)                                             \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineCache) X(DestroyPipelineCache)    \
    X(CreateComputePipelines) X(DestroyPipeline) X(CreateCommandPool) X(DestroyCommandPool)        \
    X(AllocateCommandBuffers) X(FreeCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer)      \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdDispatchIndirect)                   \
    X(CmdPipelineBarrier) X(CmdCopyBuffer)

/* Objects that are only counted. */
#define PLAIN_OBJECTS(X) X(PipelineLayout) X(Semaphore)
/* clang-format on */

#define DECLARE_CALL(name) PFN_vk##name name;
#define DECLARE_PAIR(type) DECLARE_CALL(Create##type) DECLARE_CALL(Destroy##type)

/* What lies below. Every card is the same driver, so one table serves all. */
extern struct below {
    DECLARE_CALL(GetInstanceProcAddr)
    DECLARE_CALL(GetDeviceProcAddr)
    INSTANCE_CALLS(DECLARE_CALL)
    DEVICE_CALLS(DECLARE_CALL)
    PLAIN_OBJECTS(DECLARE_PAIR)
} below;

struct hook {
    const char *name;
    PFN_vkVoidFunction function;
};
/* Compiles only if the function has the call's type. */
#define HOOK(call, function)                                                                       \
    { "vk" #call, (PFN_vkVoidFunction) _Generic(function, PFN_vk##call : (function)) }

/* Each ends with a null name. */
extern const struct hook property_hooks[], object_hooks[], memory_hooks[], pipeline_hooks[],
    command_hooks[], queue_hooks[];

void *find_in_chain(const void *chain, VkStructureType type);
/* Vulkan's way of listing: the count alone if `out` is null, or else as many as there is room for.
 */
VkResult list_items(const void *items, uint32_t count, size_t item_bytes, uint32_t *room,
                    void *out);
/* Zeroes what it adds, and aborts if there is no memory. */
void *grow(void *memory, size_t old_bytes, size_t bytes);

/* ---- Cards ---- */

struct board {
    struct card card;
    struct card_counts counts;
    uint64_t pipeline_heap_bytes; /* the part of the heap that is not allocations */
    int64_t busy_until;           /* nanoseconds */
    bool is_lost;
};

extern struct layer {
    struct board boards[LAYER_MAX_CARDS];
    uint32_t board_count;
    struct layer_counts counts;
} layer;

/* Holds the lock until the end of the block. It nests. */
#define LOCKED __attribute__((cleanup(layer_unlock), unused)) const int held = layer_lock()
int layer_lock(void);
void layer_unlock(const int *held);

/* Counts a call that can fail, and says whether it is to. `board` is null before there is one. */
VkResult layer_enter(struct board *board, const char *name);
void layer_note_misuse(const char *what);

/* Bytes in one of a card's heaps. */
struct charge {
    uint64_t bytes;
    bool is_system;
    bool is_pipeline;
};
/* It may move the charge to system memory; on failure it zeroes it. */
VkResult heap_take(struct board *board, struct charge *charge);
void heap_return(struct board *board, const struct charge *charge);
void heap_describe(const struct card *card, VkPhysicalDeviceMemoryProperties *memory);

/* ---- Objects ---- */

/* The start of the layer's record of each object. */
struct object {
    struct object *next;
    const void *handle;
    enum object_kind kind;
    struct board *board;
    struct charge charge; /* returned when it is removed */
};

/* Returns a zeroed record of `bytes`. */
void *object_add(struct board *board, enum object_kind kind, const void *handle, size_t bytes);
/* Null for a null handle. */
void *object_find(const void *handle);
void object_remove(const void *handle);
struct board *board_of(const void *handle);
struct board *board_of_physical(VkPhysicalDevice physical);
/* Begins a hook that can fail. */
#define ENTER(handle, call)                                                                        \
    VkResult result = layer_enter(board_of(handle), "vk" #call);                                   \
    if (result)                                                                                    \
    return result

struct queue {
    void *loader_data; /* first, as in every dispatchable handle */
    struct device *device;
    struct submit *waiting; /* oldest first */
};

enum { FAMILY_COMPUTE, FAMILY_TRANSFER, FAMILY_COUNT };

/* Its charge is the scratch. */
struct device {
    struct object object;
    VkQueue real_queue;
    struct queue queues[FAMILY_COUNT];
};

void queues_open(struct device *device);
void queues_close(struct device *device);

/* Where the host can read a buffer, whatever its memory. */
const char *buffer_data(VkBuffer buffer);

struct work {
    uint64_t dispatches, workgroups, copied_bytes;
};
/* Adds what a command buffer would do, with indirect counts as they are now. */
void commands_add_work(VkCommandBuffer handle, struct work *work);
void commands_add_pending(VkCommandBuffer handle, int change);

#endif
