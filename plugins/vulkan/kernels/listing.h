/* Lists a group's dispatches. Offering and recording run the same code, so they cannot disagree. */
#ifndef TARE_VULKAN_LISTING_H
#define TARE_VULKAN_LISTING_H

#include "plugins/vulkan/kernels/keys.h"
#include "plugins/vulkan/kernels/operands.h"

/* Debian's lavapipe silently ends a thread's loops after 65,535 iterations in all. On a software
 * device, nodes that would come near that are split further or declined. */
enum {
    SOFTWARE_MAX_DEPTH = 1 << 16,
    SOFTWARE_MAX_WINDOW = 1 << 15,
    SOFTWARE_MAX_WIDTH = 1 << 21,
    SOFTWARE_MAX_SPLIT_VALUES = 1 << 22 /* of keys */
};

/* Each step of an LSTM is a command, so longer ones are left to the CPU. */
enum { MAX_LSTM_STEPS = 4096 };

/* Up to here, a workgroup takes one token or a few, and tiles are not worth their preparation. */
enum { FEW_TOKENS = 16 };

/* About as many as it takes to fill a large card. */
enum { AMPLE_WORKGROUPS = 256 };

struct listing {
    const struct kernel_device *device;
    const tare_node *const *nodes; /* from the group's first */
    uint32_t available;            /* nodes that it may take */
    /* A family sets the count of nodes if that is not 1, the workspace and what it overwrites. */
    tare_group group;
    const struct kernel_memory *memory; /* null while planning */
    kernel_visitor visit;
    void *context;
    struct kernel_dispatch next; /* being made */
};

/* These return the address of an operand, or 0 for an absent one, and note that the next dispatch
 * touches it. */
uint64_t listing_read(struct listing *listing, const tare_operand *operand);
uint64_t listing_write(struct listing *listing, const tare_operand *operand);
uint64_t listing_workspace(struct listing *listing, uint64_t offset, uint64_t bytes,
                           bool is_written);

/* Notes that the next dispatch uses the block's counters. */
void listing_count(struct listing *listing);

/* Rows of a weight that lie in one buffer. A tensor that is not split is one part. */
struct part {
    uint32_t first_row, rows;
};

uint32_t count_parts(const tare_operand *operand);
struct part operand_part(const tare_operand *operand, uint32_t index);
uint64_t listing_read_part(struct listing *listing, const tare_operand *operand, uint32_t index);

/* The strides of its last four axes, outermost first. */
strided with_strides(uint64_t address, const tare_operand *operand);
/* As the shaders' size_of reads it. */
uint32_t extent_of(dimension size);
dimension in_blocks(dimension size, uint32_t block);

/* Each workgroup takes `items_each` of the grid's items, and does `work` on each at most. */
struct grid {
    dimension factors[TARE_MAX_RANK]; /* those left out are 1 */
    uint32_t items_each;
    uint64_t work;
};

/* A thread for each element of a shape, which is also put in `extents`. */
struct grid element_grid(const tare_operand *shape, uint32_t *extents);

void listing_emit(struct listing *listing, struct pipeline pipeline, const struct grid *grid,
                  uint32_t options, const void *parameters, size_t bytes);

/* The families of kernels. */
void list_map(struct listing *listing);
void list_rotary_table(struct listing *listing);
void list_rotate(struct listing *listing);
void list_cast(struct listing *listing);
void list_concat(struct listing *listing);
void list_gather(struct listing *listing);
void list_write(struct listing *listing);
void list_rows(struct listing *listing);
void list_product(struct listing *listing);
void list_attention(struct listing *listing);
void list_convolve(struct listing *listing);
void list_pick_steps(struct listing *listing);
void list_lstm(struct listing *listing);

#endif
