/* Shapes the workgroups of attention.comp, and splits the context when they would be too few. */
#include "plugins/vulkan/kernels/listing.h"

#include "support/numbers.h"

enum { MAX_QUERIES = 32, MIN_SPLIT_SLOTS = 128, UNSPLIT_SLOTS = 512, MAX_SPLITS = 64 };

struct shape {
    dimension tokens, slots;
    uint32_t key_heads, group, width;
    uint32_t queries, eights; /* QUERIES and EIGHTS in the shader */
    uint32_t column_blocks, splits;
    bool is_ragged;
};

static uint32_t power_of_two_within(uint64_t wanted, uint32_t least, uint32_t most) {
    while (least < wanted && least < most)
        least *= 2;
    return least;
}

static uint32_t count_splits(const struct kernel_device *device, const struct shape *shape) {
    uint64_t slots = shape->slots.most;
    if (device->is_software)
        return divide_up(slots * max_u64(shape->width, 128), SOFTWARE_MAX_SPLIT_VALUES);
    uint64_t workgroups = divide_up((uint64_t)shape->tokens.most * shape->group, shape->queries) *
                          shape->key_heads * shape->column_blocks;
    /* A short context takes less time than the second dispatch would. */
    uint64_t most = slots <= UNSPLIT_SLOTS ? 1 : min_u64(slots / MIN_SPLIT_SLOTS, MAX_SPLITS);
    return min_u64(max_u64(AMPLE_WORKGROUPS / workgroups, 1), most);
}

static struct shape choose_shape(const struct kernel_device *device, const tare_node *node) {
    const tare_operand *queries = node->inputs[0], *keys = node->inputs[1];
    struct shape shape = {.tokens = operand_dimension(queries, 0),
                          .slots = operand_dimension(keys, 0),
                          .key_heads = (uint32_t)keys->shape[1],
                          .group = (uint32_t)(queries->shape[1] / keys->shape[1]),
                          .width = (uint32_t)queries->shape[2]};
    shape.eights = power_of_two_within(divide_up(shape.width, 8), 8, 32);
    /* Ragged keys are views or of an odd width, and seldom a cache: one pipeline does for them. */
    shape.is_ragged = is_ragged(keys) || is_ragged(node->inputs[2]);
    uint64_t rows = shape.is_ragged ? MAX_QUERIES : (uint64_t)shape.tokens.most * shape.group;
    shape.queries =
        power_of_two_within(rows, 4, min_u64(MAX_QUERIES, 4 * STANDARD_THREADS / shape.eights));
    shape.column_blocks = divide_up(shape.width, 8 * shape.eights);
    shape.splits = count_splits(device, &shape);
    return shape;
}

static void copy_strides(uint32_t *strides, const tare_operand *operand) {
    for (int axis = 0; operand && axis < 2; axis++)
        strides[axis] = operand_stride(operand, axis);
}

static uint64_t split_bytes(const struct shape *shape) {
    return (uint64_t)shape->tokens.most * shape->key_heads * shape->group * shape->splits *
           (shape->width + SPLIT_TAIL) * sizeof(float);
}

static void emit_splits(struct listing *listing, const struct shape *shape,
                        struct attention_parameters parameters) {
    const tare_node *node = listing->nodes[0];
    const tare_operand *const *inputs = node->inputs;
    parameters.queries = listing_read(listing, inputs[0]);
    parameters.keys = listing_read(listing, inputs[1]);
    parameters.values = listing_read(listing, inputs[2]);
    parameters.spans = listing_read(listing, inputs[3]);
    parameters.bias = listing_read(listing, inputs[4]);
    parameters.result = shape->splits > 1 ? listing_workspace(listing, 0, split_bytes(shape), true)
                                          : listing_write(listing, node->result);
    copy_strides(parameters.query_strides, inputs[0]);
    copy_strides(parameters.key_strides, inputs[1]);
    copy_strides(parameters.value_strides, inputs[2]);
    copy_strides(parameters.bias_strides, inputs[4]);
    parameters.span_stride = inputs[3] ? operand_stride(inputs[3], 0) : 0;

    dimension row_blocks = in_blocks(shape->tokens, shape->queries);
    row_blocks.multiple = shape->group;
    struct grid grid = {.factors = {fixed_dimension(shape->column_blocks),
                                    fixed_dimension(shape->splits), row_blocks,
                                    fixed_dimension(shape->key_heads)},
                        .items_each = 1,
                        .work = divide_up(shape->slots.most, shape->splits) * shape->width * 2 *
                                (shape->queries + 32)};
    struct pipeline pipeline = {SHADER_ATTENTION, inputs[1]->type, shape->is_ragged, shape->queries,
                                shape->eights};
    listing_emit(listing, pipeline, &grid, 0, &parameters, sizeof parameters);
}

static void emit_merge(struct listing *listing, const struct shape *shape,
                       struct attention_parameters parameters) {
    const tare_operand *result = listing->nodes[0]->result;
    parameters.values = listing_workspace(listing, 0, split_bytes(shape), false);
    parameters.result = listing_write(listing, result);
    struct grid grid = element_grid(result, (uint32_t[TARE_MAX_RANK]){0});
    grid.work *= shape->splits;
    listing_emit(listing, (struct pipeline){.shader = SHADER_MERGE}, &grid, 0, &parameters,
                 sizeof parameters);
}

void list_attention(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    struct shape shape = choose_shape(listing->device, node);
    struct attention_parameters parameters = {.tokens = extent_of(shape.tokens),
                                              .slots = extent_of(shape.slots),
                                              .key_heads = shape.key_heads,
                                              .group = shape.group,
                                              .width = shape.width,
                                              .splits = shape.splits,
                                              .scale = node->real};
    emit_splits(listing, &shape, parameters);
    if (shape.splits > 1)
        emit_merge(listing, &shape, parameters);
    /* Then no workgroup writes a query that another has yet to read. */
    if (shape.splits > 1 || shape.column_blocks == 1)
        listing->group.overwrites = node->inputs[0];
}
