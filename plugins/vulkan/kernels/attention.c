/* Chooses the shader of attention, and splits the context when workgroups would be too few. */
#include "plugins/vulkan/kernels/listing.h"

#include "support/numbers.h"

enum {
    MAX_QUERIES = 32,
    TOKEN_HEADS = 2, /* that a workgroup takes of a single token */
    MAX_TOKEN_WIDTH = 256,
    MAX_MATRIX_WIDTH = 128,
    MIN_SPLIT_SLOTS = 128,
    UNSPLIT_SLOTS = 256,
    MAX_SPLITS = 64
};

_Static_assert((int)AMPLE_WORKGROUPS <= (int)KERNEL_COUNTERS, "each split row needs a counter");

struct shape {
    dimension tokens, slots;
    uint32_t key_heads, group, width;
    struct pipeline pipeline;
    uint32_t rows_each; /* of a workgroup */
    dimension row_blocks;
    uint32_t other_blocks; /* of columns, or of a token's heads */
    uint32_t splits;
};

static uint32_t power_of_two_within(uint64_t wanted, uint32_t least, uint32_t most) {
    while (least < wanted && least < most)
        least *= 2;
    return least;
}

static uint32_t count_software_splits(const struct shape *shape) {
    return divide_up(shape->slots.most * max_u64(shape->width, 128), SOFTWARE_MAX_SPLIT_VALUES);
}

static uint32_t count_splits(const struct kernel_device *device, const struct shape *shape) {
    if (device->is_software)
        return count_software_splits(shape);
    uint64_t slots = shape->slots.most;
    uint64_t workgroups = divide_up((uint64_t)shape->row_blocks.most * shape->row_blocks.multiple,
                                    shape->row_blocks.divisor) *
                          shape->key_heads * shape->other_blocks;
    /* A short context takes less time than joining its splits would. */
    uint64_t most = slots <= UNSPLIT_SLOTS ? 1 : min_u64(slots / MIN_SPLIT_SLOTS, MAX_SPLITS);
    return min_u64(max_u64(AMPLE_WORKGROUPS / workgroups, 1), most);
}

static void take_rows(struct shape *shape, uint32_t rows) {
    shape->rows_each = rows;
    shape->row_blocks = in_blocks(shape->tokens, rows);
    shape->row_blocks.multiple = shape->group;
}

static struct shape choose_shape(const struct kernel_device *device, const tare_node *node) {
    const tare_operand *queries = node->inputs[0], *keys = node->inputs[1];
    struct shape shape = {.tokens = operand_dimension(queries, 0),
                          .slots = operand_dimension(keys, 0),
                          .key_heads = (uint32_t)keys->shape[1],
                          .group = (uint32_t)(queries->shape[1] / keys->shape[1]),
                          .width = (uint32_t)queries->shape[2],
                          .other_blocks = 1,
                          .splits = 1};
    uint32_t eights = power_of_two_within(divide_up(shape.width, 8), 8, 32);
    /* Ragged keys are views or of an odd width, and seldom a cache. */
    bool is_rough = is_ragged(keys) || is_ragged(node->inputs[2]);
    bool is_usual = !is_rough && !node->inputs[4] &&
                    (!device->is_software || count_software_splits(&shape) == 1);
    if (is_usual && shape.tokens.most <= FEW_TOKENS && shape.width <= MAX_TOKEN_WIDTH) {
        shape.rows_each = min_u64(shape.group, TOKEN_HEADS);
        shape.row_blocks = shape.tokens;
        shape.other_blocks = divide_up(shape.group, shape.rows_each);
        shape.pipeline =
            (struct pipeline){SHADER_TOKEN_ATTENTION, keys->type, false, shape.rows_each, eights};
    } else if (is_usual && device_attends_by_matrices(device) && keys->type == TARE_TYPE_F16 &&
               shape.width % MATRIX_ATTENTION_SLOTS == 0 && shape.width <= MAX_MATRIX_WIDTH) {
        take_rows(&shape, MATRIX_ATTENTION_ROWS);
        shape.pipeline =
            (struct pipeline){SHADER_MATRIX_ATTENTION, keys->type, .breadth = shape.width};
        return shape;
    } else {
        take_rows(&shape, min_u64(MAX_QUERIES, 4 * STANDARD_THREADS / eights));
        shape.other_blocks = divide_up(shape.width, 8 * eights);
        shape.pipeline =
            (struct pipeline){SHADER_ATTENTION, keys->type, is_rough, shape.rows_each, eights};
    }
    shape.splits = count_splits(device, &shape);
    return shape;
}

/* The shader for a few tokens joins its own splits. */
static bool needs_merge(const struct shape *shape) {
    return shape->splits > 1 && shape->pipeline.shader == SHADER_ATTENTION;
}

static void copy_strides(uint32_t *strides, const tare_operand *operand) {
    for (int axis = 0; operand && axis < 2; axis++)
        strides[axis] = operand_stride(operand, axis);
}

static uint64_t touch_parts(struct listing *listing, const struct shape *shape, bool is_written) {
    uint64_t rows = (uint64_t)shape->tokens.most * shape->key_heads * shape->group;
    return listing_workspace(
        listing, 0, rows * shape->splits * (shape->width + SPLIT_TAIL) * sizeof(float), is_written);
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
    parameters.result = needs_merge(shape) ? touch_parts(listing, shape, true)
                                           : listing_write(listing, node->result);
    if (shape->splits > 1 && !needs_merge(shape)) {
        parameters.bias = touch_parts(listing, shape, true);
        listing_count(listing);
    }
    copy_strides(parameters.query_strides, inputs[0]);
    copy_strides(parameters.key_strides, inputs[1]);
    copy_strides(parameters.value_strides, inputs[2]);
    copy_strides(parameters.bias_strides, inputs[4]);
    parameters.span_stride = inputs[3] ? operand_stride(inputs[3], 0) : 0;

    struct grid grid = {.factors = {fixed_dimension(shape->other_blocks),
                                    fixed_dimension(shape->splits), shape->row_blocks,
                                    fixed_dimension(shape->key_heads)},
                        .items_each = 1,
                        .work = divide_up(shape->slots.most, shape->splits) * shape->width * 2 *
                                (shape->rows_each + 32)};
    listing_emit(listing, shape->pipeline, &grid, 0, &parameters, sizeof parameters);
}

static void emit_merge(struct listing *listing, const struct shape *shape,
                       struct attention_parameters parameters) {
    const tare_operand *result = listing->nodes[0]->result;
    parameters.bias = touch_parts(listing, shape, false);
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
    if (needs_merge(&shape))
        emit_merge(listing, &shape, parameters);
    /* Then no workgroup writes a query that another has yet to read. */
    if (shape.pipeline.shader != SHADER_ATTENTION || shape.splits > 1 || shape.other_blocks == 1)
        listing->group.overwrites = node->inputs[0];
}
