/* A work's commands, recorded once and replayed at every launch.
 *
 * Dispatches are cut into slices, and slices gathered into chunks: command buffers whose work is
 * short even on a slow device. A submit is an opening, which brings the block and the
 * mirrors to the device; as many chunks as the measured speed allows; and a closing, which brings
 * back what shaders wrote in the block. Slices whose length depends on the sizes are dispatched
 * indirectly.
 */
#ifndef TARE_VULKAN_COMMANDS_H
#define TARE_VULKAN_COMMANDS_H

#include "plugins/vulkan/gpu.h"

struct slice {
    const struct kernel_dispatch *dispatch;
    uint32_t first; /* workgroup */
    uint32_t most;
    bool is_indirect;
};

struct chunk {
    uint32_t end; /* of its slices */
    double work;  /* at the current launch's sizes */
};

/* In memory that the host writes and the device reads. */
struct parameters {
    struct kernel_block block;
    VkDispatchIndirectCommand counts[]; /* by slice */
};

struct commands {
    struct commands *next; /* in the device's list */
    struct kernel_dispatch *dispatches;
    struct slice *slices;
    struct chunk *chunks;
    uint32_t dispatch_count, slice_count, chunk_count;
    struct buffer parameters;
    VkCommandPool pool;
    VkCommandBuffer *buffers; /* the opening, the chunks and the closing */
    VkCommandBuffer *submit;  /* room for as many */

    double allowance;           /* the work of one submit; 0 until one has been timed */
    _Atomic tare_fence pending; /* the last submit, until it has been waited for */
    double pending_work;
    int64_t pending_since;
};

/* The host memory that any `prepare` takes. */
uint64_t commands_fixed_bytes(const struct gpu *gpu);

void commands_offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                    tare_group *group);
tare_status commands_prepare(const tare_device *device, const tare_work *work, void **prepared,
                             tare_error *error);
void commands_discard(const tare_device *device, void *prepared);

/* Returns once the last submit is made. A clamped index is reported by a wait on `done` itself. */
tare_status commands_launch(const tare_device *device, void *prepared, const tare_launch *launch,
                            tare_fence *done, tare_error *error);
tare_status commands_wait(const tare_device *device, tare_fence fence, tare_error *error);

#endif
