/* The operators along time. */
#include "plugins/vulkan/kernels/listing.h"

/* For a node whose first inputs are x and past. */
static signal_parameters read_signal(struct listing *listing) {
    const tare_operand *x = listing->nodes[0]->inputs[0], *past = listing->nodes[0]->inputs[1];
    return (signal_parameters){.x = listing_read(listing, x),
                               .past = listing_read(listing, past),
                               .frames = extent_of(operand_dimension(x, 0)),
                               .frame_steps = x->rank == 3 ? (uint32_t)x->shape[1] : 1,
                               .channels = operand_dimension(x, -1).most,
                               .frame_stride = operand_stride(x, 0),
                               .step_stride = operand_stride(x, -2),
                               .past_steps = past ? (uint32_t)past->shape[0] : 0,
                               .past_stride = past ? operand_stride(past, 0) : 0};
}

void list_pick_steps(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    uint32_t extents[TARE_MAX_RANK];
    struct grid grid = element_grid(node->result, extents);
    struct pick_parameters parameters = {.signal = read_signal(listing),
                                         .steps = listing_read(listing, node->inputs[2]),
                                         .result = listing_write(listing, node->result),
                                         .count = extents[2]};
    listing_emit(listing, (struct pipeline){.shader = SHADER_PICK}, &grid, 0, &parameters,
                 sizeof parameters);
}

void list_convolve(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    const tare_operand *weight = node->inputs[2], *result = node->result;
    const tare_window *window = node->parameters;
    struct convolve_parameters parameters = {.signal = read_signal(listing),
                                             .weight = listing_read(listing, weight),
                                             .bias = listing_read(listing, node->inputs[3]),
                                             .result = listing_write(listing, result),
                                             .weight_stride = operand_stride(weight, 0),
                                             .outputs = (uint32_t)weight->shape[0],
                                             .depth = (uint32_t)weight->shape[1],
                                             .frames = extent_of(operand_dimension(result, 0)),
                                             .frame_steps =
                                                 result->rank == 3 ? (uint32_t)result->shape[1] : 1,
                                             .stride = (uint32_t)window->stride,
                                             .dilation = (uint32_t)window->dilation,
                                             .first_step = window->first_step};
    uint32_t outputs = parameters.outputs <= 32 ? 16 : 64;
    dimension steps = in_blocks(operand_dimension(result, 0), CONVOLVE_TILE / outputs);
    steps.multiple = parameters.frame_steps;
    struct grid grid = {.factors = {steps, in_blocks(fixed_dimension(parameters.outputs), outputs)},
                        .items_each = 1,
                        .work = (uint64_t)2 * CONVOLVE_TILE * parameters.depth};
    struct pipeline pipeline = {.shader = SHADER_CONVOLVE,
                                .is_ragged = parameters.signal.channels % 4 != 0,
                                .variant = outputs};
    listing_emit(listing, pipeline, &grid, 0, &parameters, sizeof parameters);
}

/* Workgroups cannot wait for one another, so each step that a launch may have is a dispatch. */
void list_lstm(struct listing *listing) {
    const tare_node *node = listing->nodes[0];
    const tare_operand *gates = node->inputs[0], *weight = node->inputs[1];
    const tare_operand *initial = node->inputs[2], *result = node->result;
    dimension steps = operand_dimension(gates, 0);
    uint32_t width = (uint32_t)weight->shape[1];
    for (uint32_t step = 0; step < steps.most; step++) {
        struct lstm_parameters parameters = {
            .gates = listing_read(listing, gates) + step * gates->strides[0],
            .weight = listing_read(listing, weight),
            .result = listing_write(listing, result) + step * result->strides[0],
            .weight_stride = operand_stride(weight, 0),
            .width = width,
            .step = step,
            .steps = extent_of(steps)};
        if (step > 0 || initial) {
            parameters.old_hidden =
                step > 0 ? parameters.result - result->strides[0] : listing_read(listing, initial);
            parameters.old_cells =
                parameters.old_hidden + operand_stride(step > 0 ? result : initial, -2);
        }
        dimension is_reached = {steps.symbol, .first = step, .most = 1, .multiple = 1,
                                .divisor = 1};
        struct grid grid = {.factors = {is_reached, fixed_dimension(width)},
                            .items_each = STANDARD_THREADS / LSTM_LANES,
                            .work = (uint64_t)width * 4 * 16 * sizeof(float)};
        listing_emit(listing, (struct pipeline){.shader = SHADER_LSTM}, &grid, 0, &parameters,
                     sizeof parameters);
    }
}
