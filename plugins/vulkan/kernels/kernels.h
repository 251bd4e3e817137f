/* Chooses the shaders that run each group of nodes. Nothing here calls Vulkan or allocates.
 *
 * Shaders reach memory by buffer device address, so there are no descriptors and no binding limit:
 * every pipeline has the same layout, KERNEL_PUSH_BYTES of push constants. Offsets within an
 * operand have 32 bits, so no buffer may be larger than KERNEL_MAX_BUFFER_BYTES.
 *
 * A device must have, and be created with, bufferDeviceAddress, shaderInt64, scalarBlockLayout and
 * storageBuffer16BitAccess. Its compute stage needs basic, arithmetic and shuffle subgroup
 * operations, subgroups of 4 to 128, 256 invocations a workgroup and 32 KiB of shared memory. */
#ifndef TARE_VULKAN_KERNELS_H
#define TARE_VULKAN_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <tare/plugin.h>

#define KERNEL_MAX_BUFFER_BYTES ((UINT64_C(1) << 32) - 4096)
#define KERNEL_IDLE UINT32_MAX

enum {
    KERNEL_PUSH_BYTES = 128,
    KERNEL_MAX_SYMBOLS = 256,
    KERNEL_COUNTERS = 256,
    KERNEL_MAX_MIRRORS = 8,
    KERNEL_MAX_CONSTANTS = 16,
    KERNEL_MAX_RANGES = 12,
    KERNEL_MAX_SLICE = 65535, /* workgroups in one command */
    KERNEL_ALIGNMENT = 256    /* of buffers' addresses, and the buffer types' `alignment` */
};

/* What a device can do. Claim an optional ability only if the features named beside it are on. */
struct kernel_device {
    uint32_t subgroup_size;     /* the default */
    uint32_t min_subgroup_size; /* both equal the default if the driver does not tell */
    uint32_t max_subgroup_size;
    uint32_t shared_bytes; /* of a workgroup */
    /* subgroupSizeControl and computeFullSubgroups, with compute in requiredSubgroupSizeStages */
    bool sets_subgroup_size;
    bool has_integer_dot; /* shaderIntegerDotProduct, accelerated for packed signed bytes */
    bool is_software;
    /* M, N and K of a cooperative matrix product of subgroup scope, with F16 A and B and F32 C and
     * result: 16, 16, 16 if listed, or else any; zeros if there is none. Needs cooperativeMatrix,
     * shaderFloat16, vulkanMemoryModel and vulkanMemoryModelDeviceScope. */
    uint32_t matrix_shape[3];
};

/* ---- Pipelines ---- */

struct kernel_program {
    const char *name;
    const uint32_t *code; /* SPIR-V 1.5, with the entry point "main" */
    size_t code_bytes;
    uint32_t constant_count;
    uint32_t constants[KERNEL_MAX_CONSTANTS]; /* the one at index i has constant_id i */
    uint32_t subgroup_size;                   /* if not 0, require this size and full subgroups */
};

/* For a key that this device's groups have listed. */
void kernels_describe(const struct kernel_device *device, uint64_t key,
                      struct kernel_program *program);

/* Text that changes whenever a shader does. */
const char *kernels_hash(void);

/* ---- Dispatches ---- */

/* What changes between launches. Every workgroup reads it, so it is best in the device's memory. */
struct kernel_block {
    uint32_t clamped; /* a shader stores 1 here when it clamps an index or a span */
    /* Of finished workgroups. They are 0 between dispatches, and must last from slice to slice. */
    uint32_t counters[KERNEL_COUNTERS];
    uint32_t sizes[KERNEL_MAX_SYMBOLS];
};

/* The push constants. With `first_workgroup` at KERNEL_IDLE and the rest zero, one workgroup of any
 * pipeline returns without touching memory: that is how to run it once for measuring. */
struct kernel_push {
    uint64_t block;           /* set by the caller: the address of a struct kernel_block */
    uint32_t first_workgroup; /* set by the caller */
    uint32_t words[29];
};

struct kernel_range {
    uint64_t address;
    uint64_t bytes;
    bool is_written; /* and perhaps read */
};

/* ceil(size * multiple / divisor), where the size is the launch's for `symbol`, less `first`,
 * within 0 to `most`; or just `most` if the symbol is TARE_FIXED. */
struct kernel_factor {
    int32_t symbol;
    uint32_t first;
    uint32_t most;
    uint32_t multiple;
    uint32_t divisor;
};

/* Workgroups are numbered along X alone, and none waits for another. Run them in slices of any
 * length up to KERNEL_MAX_SLICE, each with its `first_workgroup`, in any order and without barriers
 * between. Workgroups past the launch's count do nothing, so a direct dispatch of the most is also
 * right. */
struct kernel_dispatch {
    uint64_t key;
    struct kernel_push push;
    struct kernel_factor factors[TARE_MAX_RANK]; /* their product is the number of items */
    uint32_t items_each;                         /* that a workgroup takes */
    uint64_t work;  /* of one workgroup at most, in multiply-adds; a byte moved counts as 16 */
    bool is_steady; /* idle workgroups cost less here than an indirect dispatch would */
    /* All that it may touch at any size, apart from the block, mirrors and weights. Barriers follow
     * from these alone, within a group as between groups. */
    uint32_t range_count;
    struct kernel_range ranges[KERNEL_MAX_RANGES];
};

/* The count for a launch's sizes, or the most if `sizes` is null. */
uint32_t kernels_count_workgroups(const struct kernel_dispatch *dispatch, const int64_t *sizes);

/* The plugin's `offer`, but for `command_bytes`. Returns the group's number of dispatches. */
uint32_t kernels_offer(const struct kernel_device *device, const tare_node *const *nodes,
                       uint32_t end, tare_group *group);

typedef void (*kernel_visitor)(void *context, const struct kernel_dispatch *dispatch);

/* A copy, to be read in place of bytes that the work does not change. */
struct kernel_mirror {
    uint64_t original, bytes, address;
};

struct kernel_memory {
    uint64_t *addresses; /* of each of the work's buffers */
    uint32_t mirror_count;
    struct kernel_mirror mirrors[KERNEL_MAX_MIRRORS];
};

/* Null if none holds all of those bytes. */
const struct kernel_mirror *kernels_mirror(const struct kernel_memory *memory, uint64_t address,
                                           uint64_t bytes);

/* Visits an offered group's dispatches in order. While planning, `memory` may be null, and then
 * only keys, counts and work are right. */
void kernels_list(const struct kernel_device *device, const tare_node *const *nodes,
                  const tare_group *group, const struct kernel_memory *memory, kernel_visitor visit,
                  void *context);

#endif
