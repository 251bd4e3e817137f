#include "plugins/vulkan/kernels/listing.h"

#include "support/numbers.h"

#include <assert.h>
#include <string.h>

enum { ELEMENT_WORK = 256 };

#define FITS(parameters)                                                                           \
    _Static_assert(sizeof(struct parameters) <= KERNEL_PUSH_BYTES - 16, #parameters " is too "     \
                                                                                    "large")
FITS(map_parameters);
FITS(copy_parameters);
FITS(rotate_parameters);
FITS(rows_parameters);
FITS(product_parameters);
FITS(attention_parameters);
FITS(convolve_parameters);

_Static_assert(offsetof(struct kernel_block, counters) == sizeof(uint32_t[BLOCK_COUNTERS]) &&
                   offsetof(struct kernel_block, sizes) == sizeof(uint32_t[BLOCK_SIZES]),
               "the shaders see another block");

static void add_range(struct listing *listing, struct kernel_range range) {
    struct kernel_dispatch *next = &listing->next;
    assert(next->range_count < KERNEL_MAX_RANGES);
    next->ranges[next->range_count++] = range;
}

static uint64_t touch(struct listing *listing, uint32_t buffer, uint64_t offset, uint64_t bytes,
                      bool is_written) {
    const struct kernel_memory *memory = listing->memory;
    uint64_t address = memory ? memory->addresses[buffer] + offset : 0;
    if (!bytes)
        return address;
    const struct kernel_mirror *mirror = memory ? kernels_mirror(memory, address, bytes) : NULL;
    if (mirror)
        return mirror->address + (address - mirror->original);
    add_range(listing, (struct kernel_range){address, bytes, is_written});
    return address;
}

const struct kernel_mirror *kernels_mirror(const struct kernel_memory *memory, uint64_t address,
                                           uint64_t bytes) {
    for (const struct kernel_mirror *m = memory->mirrors;
         m < memory->mirrors + memory->mirror_count; m++)
        if (address >= m->original && address + bytes <= m->original + m->bytes)
            return m;
    return NULL;
}

/* No buffer has the address 0. */
void listing_count(struct listing *listing) {
    add_range(listing, (struct kernel_range){0, 1, true});
}

uint64_t listing_read_part(struct listing *listing, const tare_operand *operand, uint32_t index) {
    bool is_constant = operand->flags & TARE_OPERAND_WEIGHT || operand->part_rows;
    return touch(listing, operand->buffer + index, index ? 0 : operand->offset,
                 is_constant ? 0 : operand_span(operand), false);
}

uint64_t listing_read(struct listing *listing, const tare_operand *operand) {
    return operand ? listing_read_part(listing, operand, 0) : 0;
}

uint64_t listing_write(struct listing *listing, const tare_operand *operand) {
    return touch(listing, operand->buffer, operand->offset, operand_span(operand), true);
}

uint64_t listing_workspace(struct listing *listing, uint64_t offset, uint64_t bytes,
                           bool is_written) {
    tare_group *group = &listing->group;
    group->workspace_bytes = max_u64(group->workspace_bytes, offset + bytes);
    return touch(listing, group->workspace_buffer, group->workspace_offset + offset, bytes,
                 is_written);
}

uint32_t count_parts(const tare_operand *operand) {
    return operand->part_rows ? (uint32_t)divide_up(operand->shape[0], operand->part_rows) : 1;
}

struct part operand_part(const tare_operand *operand, uint32_t index) {
    int64_t first = index * operand->part_rows, rest = operand->shape[0] - first;
    return (struct part){first, operand->part_rows ? min_i64(rest, operand->part_rows) : rest};
}

strided with_strides(uint64_t address, const tare_operand *operand) {
    strided tensor = {.address = address};
    for (int axis = 0; operand && axis < TARE_MAX_RANK; axis++)
        tensor.strides[axis] = operand_stride(operand, axis - TARE_MAX_RANK);
    return tensor;
}

uint32_t extent_of(dimension size) {
    return size.symbol == TARE_FIXED ? size.most : SYMBOLIC | (uint32_t)size.symbol;
}

dimension in_blocks(dimension size, uint32_t block) {
    size.divisor = block;
    return size;
}

struct grid element_grid(const tare_operand *shape, uint32_t *extents) {
    struct grid grid = {.items_each = STANDARD_THREADS, .work = ELEMENT_WORK};
    for (int axis = 0; axis < TARE_MAX_RANK; axis++) {
        grid.factors[axis] = operand_dimension(shape, axis - TARE_MAX_RANK);
        extents[axis] = extent_of(grid.factors[axis]);
    }
    return grid;
}

uint32_t kernels_count_workgroups(const struct kernel_dispatch *dispatch, const int64_t *sizes) {
    uint64_t items = 1;
    for (size_t i = 0; i < COUNT_OF(dispatch->factors); i++) {
        const struct kernel_factor *factor = &dispatch->factors[i];
        int64_t size = factor->most;
        if (sizes && factor->symbol != TARE_FIXED)
            size = min_i64(max_i64(sizes[factor->symbol] - factor->first, 0), size);
        items *= divide_up((uint64_t)size * factor->multiple, factor->divisor);
    }
    return (uint32_t)divide_up(items, dispatch->items_each);
}

/* A factor that is only ever 0 or 1 is nearly always 1. */
static bool is_steady(const struct kernel_dispatch *dispatch) {
    bool varies = false;
    for (size_t i = 0; i < COUNT_OF(dispatch->factors); i++) {
        const struct kernel_factor *factor = &dispatch->factors[i];
        varies |= factor->symbol != TARE_FIXED && factor->most > 1 &&
                  (uint64_t)factor->most * factor->multiple > factor->divisor;
    }
    return !varies || kernels_count_workgroups(dispatch, NULL) <= AMPLE_WORKGROUPS / 4;
}

void listing_emit(struct listing *listing, struct pipeline pipeline, const struct grid *grid,
                  uint32_t options, const void *parameters, size_t bytes) {
    struct kernel_dispatch *next = &listing->next;
    next->key = pipeline_key(pipeline);
    next->push.words[0] = options;
    memcpy(next->push.words + 1, parameters, bytes);
    for (size_t i = 0; i < COUNT_OF(next->factors); i++)
        next->factors[i] = grid->factors[i].divisor ? grid->factors[i] : fixed_dimension(1);
    next->items_each = grid->items_each;
    next->work = grid->work * grid->items_each;
    next->is_steady = is_steady(next);
    listing->visit(listing->context, next);
    *next = (struct kernel_dispatch){0};
}
