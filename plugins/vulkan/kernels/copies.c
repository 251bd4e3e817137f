/* Casts, joins, gathers and writes, which are all strided copies. */
#include "plugins/vulkan/kernels/listing.h"

struct copy {
    const tare_operand *source, *result;
    const tare_operand *shape; /* of what is copied */
    uint32_t part;             /* of the source */
    uint64_t result_offset;
    const tare_operand *rows; /* index the source, or if `scatters` the result; may be null */
    bool scatters;
};

/* The shader indexes the first of four axes, so that is where a tensor's first must go. */
static void move_to_front(uint32_t *axes, uint32_t rank, uint32_t filler) {
    uint32_t first = axes[TARE_MAX_RANK - rank];
    axes[TARE_MAX_RANK - rank] = filler;
    axes[0] = first;
}

static void add_rows(struct listing *listing, const struct copy *copy,
                     struct copy_parameters *parameters) {
    const tare_operand *indexed = copy->scatters ? copy->result : copy->source;
    struct part part = operand_part(indexed, copy->part);
    parameters->rows = listing_read(listing, copy->rows);
    parameters->row_count = extent_of(operand_dimension(indexed, 0));
    parameters->first_row = part.first_row;
    parameters->part_rows = part.rows;
    move_to_front(parameters->extents, indexed->rank, 1);
    move_to_front(parameters->source.strides, indexed->rank, 0);
    move_to_front(parameters->result.strides, indexed->rank, 0);
}

static void emit_copy(struct listing *listing, struct copy copy) {
    struct copy_parameters parameters = {
        .source = with_strides(listing_read_part(listing, copy.source, copy.part), copy.source),
        .result =
            with_strides(listing_write(listing, copy.result) + copy.result_offset, copy.result)};
    struct grid grid = element_grid(copy.shape, parameters.extents);
    tare_type from = copy.source->type, to = copy.result->type;
    if (is_quantised(from) || is_quantised(to)) {
        grid.factors[3] = in_blocks(grid.factors[3], QUANTISED_UNIT);
        grid.work *= QUANTISED_UNIT;
        parameters.extents[3] /= QUANTISED_UNIT;
        (is_quantised(from) ? &parameters.result : &parameters.source)->strides[3] *=
            QUANTISED_UNIT;
    }
    if (copy.rows)
        add_rows(listing, &copy, &parameters);
    /* A copy keeps bits, so types of one size share a pipeline. */
    if (from == to)
        from = to = from == TARE_TYPE_F32 || from == TARE_TYPE_I32 ? TARE_TYPE_F32 : TARE_TYPE_F16;
    listing_emit(listing, (struct pipeline){SHADER_COPY, from, .variant = (uint32_t)to}, &grid,
                 copy.scatters ? COPY_SCATTERS : 0, &parameters, sizeof parameters);
}

void list_cast(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    emit_copy(listing, (struct copy){node->inputs[0], node->result, .shape = node->result});
}

void list_concat(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    const tare_operand *a = node->inputs[0], *b = node->inputs[1];
    emit_copy(listing, (struct copy){a, node->result, .shape = a});
    emit_copy(listing, (struct copy){b, node->result, .shape = b,
                                     .result_offset = a->shape[node->integer] *
                                                      node->result->strides[node->integer]});
}

void list_gather(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    for (uint32_t part = 0; part < count_parts(node->inputs[0]); part++)
        emit_copy(listing, (struct copy){node->inputs[0], node->result, .shape = node->result,
                                         .part = part, .rows = node->inputs[1]});
}

void list_write(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    emit_copy(listing, (struct copy){node->inputs[2], node->result, .shape = node->inputs[2],
                                     .rows = node->inputs[1], .scatters = true});
}
