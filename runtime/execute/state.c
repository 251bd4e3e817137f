#include "runtime/execute/state.h"

#include "support/error.h"

#include <inttypes.h>

static tare_status check(const tare_graph *graph, tare_tensor state, const tare_exchange *rows,
                         tare_error *error) {
    if (!state || state >= graph->tensor_count || graph->tensors[state].root != state ||
        graph->tensors[state].role != ROLE_STATE)
        return fail(error, TARE_ERROR_ARGUMENT, "tensor %u is not a whole state", state);
    const struct tensor *tensor = &graph->tensors[state];
    const tare_type_info *type = tare_type_describe(tensor->type);
    if (tensor->shape.rank == 1 && type->block_values > 1)
        return fail(error, TARE_ERROR_UNSUPPORTED, "a %s state of one axis has no rows",
                    type->name);
    int64_t count = dim_max(graph, tensor->shape.dims[0]);
    if (rows->first_row < 0 || rows->row_count < 0 || rows->row_count > count - rows->first_row)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot copy %" PRId64 " rows from row %" PRId64
                    " of a state that has %" PRId64,
                    rows->row_count, rows->first_row, count);
    if (rows->row_count && (!rows->data || (uintptr_t)rows->data % type->alignment))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the memory for rows of a state is null, or not aligned to %u bytes",
                    type->alignment);
    return TARE_OK;
}

/* Only the device of the nodes that use a state can have laid it out. */
static tare_status ask_device(struct mover mover, uint32_t storage, tare_exchange rows) {
    const tare_plan *plan = mover.plan;
    for (const struct schedule *schedule = plan->schedules; schedule < plan->folding; schedule++) {
        const struct segment *segment = schedule->segments;
        for (uint32_t n = 0; n < schedule->node_count; n++) {
            segment += n == segment->end_node;
            const tare_node *node = schedule->nodes[n];
            for (uint32_t i = 0; i < node->input_count; i++) {
                if (!node->inputs[i] || node->inputs[i]->storage != storage)
                    continue;
                rows.state = node->inputs[i];
                rows.buffer = &mover.buffers[rows.state->buffer];
                return segment->device->plugin->exchange(segment->device->own, &rows, mover.error);
            }
        }
    }
    return fail(mover.error, TARE_ERROR_INTERNAL, "a state has a layout but no use");
}

tare_status state_exchange(struct mover mover, tare_tensor state, tare_exchange rows) {
    const tare_plan *plan = mover.plan;
    tare_status status = check(plan->graph, state, &rows, mover.error);
    if (status || !rows.row_count)
        return status;
    for (uint32_t space = 0; space < plan->runtime->devices.space_count; space++) {
        uint32_t storage = plan_storage(plan, space, state);
        const struct place *place = &plan->places[storage];
        if (!place->is_lasting)
            continue;
        if (place->layout)
            return ask_device(mover, storage, rows);
        uint64_t row_bytes = plan->graph->tensors[state].strides[0];
        uint64_t offset = place->offset + rows.first_row * row_bytes;
        uint64_t bytes = rows.row_count * row_bytes;
        if (rows.is_write)
            return move_bytes(mover, (struct origin){.data = rows.data},
                              (struct target){place->buffer, offset, 0}, 0, bytes);
        return move_to_host(mover, (struct origin){.buffer = place->buffer, .offset = offset},
                            rows.data, bytes);
    }
    return fail(mover.error, TARE_ERROR_ARGUMENT,
                "no node uses the state that is tensor %u, so it has no memory", state);
}
