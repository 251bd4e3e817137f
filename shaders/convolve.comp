// Convolution as a tiled product whose windows are unfolded straight into shared memory. A workgroup
// takes STEPS steps by OUTPUTS outputs, and each thread 8 steps by 4 outputs of them.
#version 460
#define PARAMETERS convolve_parameters
#include "lib/common.glsl"
#include "lib/signal.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint OUTPUTS = 64;
const uint STEPS = CONVOLVE_TILE / OUTPUTS;
const uint OUTPUT_LANES = OUTPUTS / 4, STEP_LANES = STEPS / 8;

// Each round stages 4 * QUADS values of every row. An odd pitch spreads rows over the banks.
const uint QUADS = 4, PITCH = QUADS + 1, ROWS_AT_ONCE = STANDARD_THREADS / QUADS;
shared vec4 windows[STEPS * PITCH], weights[OUTPUTS * PITCH];

// Four values of a window, from `position` on.
vec4 load_window(uint step, uint position) {
    int first = int(step * p.stride) + p.first_step;
    vec4 values = vec4(0);
    uint64_t from;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uint tap = position + i, channel = take(tap, p.signal.channels);
        if (i == 0 || RAGGED)
            from = step_address(first + int(tap * p.dilation));
        if (from != 0 && position + i < p.depth)
            values[i] = load_float(from, channel);
    }
    return values;
}

void main() {
    if (is_idle())
        return;
    uint steps = size_of(p.frames) * p.frame_steps, first_step = workgroup();
    uint first_output = take(first_step, divide_up(p.outputs, OUTPUTS)) * OUTPUTS;
    first_step *= STEPS;
    if (first_step >= steps)
        return;
    uint id = gl_LocalInvocationIndex, output_lane = id % OUTPUT_LANES, step_lane = id / OUTPUT_LANES;
    vec4 sums[8];
    [[unroll]] for (uint s = 0; s < 8; s++)
        sums[s] = vec4(0);

    for (uint first = 0; first < p.depth; first += 4 * QUADS) {
        uint quad = id % QUADS, position = first + 4 * quad;
        for (uint row = id / QUADS; row < STEPS; row += ROWS_AT_ONCE)
            windows[row * PITCH + quad] = load_window(min(first_step + row, steps - 1), position);
        for (uint row = id / QUADS; row < OUTPUTS; row += ROWS_AT_ONCE)
            weights[row * PITCH + quad] = load_floats(
                p.weight + min(first_output + row, p.outputs - 1) * p.weight_stride, position, p.depth);
        barrier();
        for (quad = 0; quad < QUADS; quad++) {
            vec4 w[4];
            [[unroll]] for (uint o = 0; o < 4; o++)
                w[o] = weights[(o * OUTPUT_LANES + output_lane) * PITCH + quad];
            [[unroll]] for (uint s = 0; s < 8; s++) {
                vec4 x = windows[(s * STEP_LANES + step_lane) * PITCH + quad];
                [[unroll]] for (uint o = 0; o < 4; o++)
                    sums[s][o] = add_products(sums[s][o], w[o], x);
            }
        }
        barrier();
    }

    [[unroll]] for (uint o = 0; o < 4; o++) {
        uint column = first_output + o * OUTPUT_LANES + output_lane;
        float bias = p.bias != 0 && column < p.outputs ? load_float(p.bias, column) : 0;
        [[unroll]] for (uint s = 0; s < 8; s++) {
            uint step = first_step + s * STEP_LANES + step_lane;
            if (column < p.outputs && step < steps)
                store_float(p.result, step * p.outputs + column, sums[s][o] + bias);
        }
    }
}
