#include "plugins/vulkan/kernels/rows.h"

void emit_rows(struct listing *listing, const tare_node *node, uint32_t form, struct grid grid,
               struct rows_parameters *parameters) {
    if (node && is_norm(node->op)) {
        parameters->gain = listing_read(listing, node->inputs[1]);
        parameters->shift = listing_read(listing, node->inputs[2]);
        parameters->epsilon = node->real;
    }
    grid.items_each = 1;
    grid.work *= grid.factors[3].most;
    grid.factors[3] = fixed_dimension(1);
    listing_emit(listing, (struct pipeline){.shader = SHADER_ROWS, .variant = form}, &grid,
                 node ? (uint32_t)node->op : 0, parameters, sizeof *parameters);
}

void list_rows(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    const tare_operand *x = node->inputs[0];
    struct rows_parameters parameters = {
        .x = with_strides(listing_read(listing, x), x),
        .result = with_strides(listing_write(listing, node->result), node->result)};
    if (is_norm(node->op) || node->op == TARE_OP_SOFTMAX)
        listing->group.overwrites = x;
    emit_rows(listing, node, FORM_EXACT, element_grid(x, parameters.extents), &parameters);
}
