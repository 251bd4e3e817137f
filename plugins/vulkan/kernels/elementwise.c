/* Operators that give each thread one value or one pair. */
#include "plugins/vulkan/kernels/listing.h"

static strided read_strided(struct listing *listing, const tare_operand *operand) {
    return with_strides(listing_read(listing, operand), operand);
}

static strided write_result(struct listing *listing) {
    const tare_operand *result = listing->nodes[0]->result;
    return with_strides(listing_write(listing, result), result);
}

void list_map(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    struct map_parameters parameters = {
        .a = read_strided(listing, node->inputs[0]),
        .b = read_strided(listing, node->input_count > 1 ? node->inputs[1] : NULL),
        .result = write_result(listing)};
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]->last_use == listing->group.first &&
            same_shape(node->inputs[i], node->result))
            listing->group.overwrites = node->inputs[i];
    struct grid grid = element_grid(node->result, parameters.extents);
    listing_emit(listing, (struct pipeline){.shader = SHADER_MAP}, &grid, (uint32_t)node->op,
                 &parameters, sizeof parameters);
}

void list_rotary_table(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    uint32_t extents[TARE_MAX_RANK];
    struct grid grid = element_grid(node->result, extents);
    grid.factors[2] = fixed_dimension(1);
    struct rotary_table_parameters parameters = {
        .positions = listing_read(listing, node->inputs[0]),
        .frequencies = listing_read(listing, node->inputs[1]),
        .result = listing_write(listing, node->result),
        .result_strides = {operand_stride(node->result, 0), operand_stride(node->result, 1)},
        .tokens = extents[1],
        .pairs = extents[3],
        .magnitude = node->real};
    listing_emit(listing, (struct pipeline){.shader = SHADER_ROTARY_TABLE}, &grid, 0, &parameters,
                 sizeof parameters);
}

void list_rotate(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    uint32_t extents[TARE_MAX_RANK];
    struct grid grid = element_grid(node->result, extents);
    grid.factors[3] = in_blocks(grid.factors[3], 2);
    struct rotate_parameters parameters = {.x = read_strided(listing, node->inputs[0]),
                                           .table = read_strided(listing, node->inputs[1]),
                                           .result = write_result(listing),
                                           .extents = {extents[1], extents[2], extents[3]},
                                           .pairs = (uint32_t)node->inputs[1]->shape[2]};
    listing->group.overwrites = node->inputs[0];
    listing_emit(listing, (struct pipeline){.shader = SHADER_ROTATE}, &grid,
                 (uint32_t)node->integer, &parameters, sizeof parameters);
}
