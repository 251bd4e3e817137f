// Tiled products in F32, for any type and any device.
#version 460
#define PARAMETERS product_parameters
#include "lib/common.glsl"

const uint STEP = 32, STEP_VECTORS = 8;
#include "lib/tile.glsl"

#include "lib/register_tile.glsl"

void stage_weights(uint64_t row, uint first, uint to) {
    vec4 values[4] = load_run(row, first);
    [[unroll]] for (uint quad = 0; quad < 4; quad++)
        staged[to + quad] = floatBitsToUint(values[quad]);
}

void multiply_step() {
    for (uint quad = 0; quad < STEP_VECTORS; quad++) {
        vec4 x[TOKENS_EACH];
        [[unroll]] for (uint t = 0; t < TOKENS_EACH; t++)
            x[t] = uintBitsToFloat(staged[inputs_at(t) + quad]);
        [[unroll]] for (uint r = 0; r < 8; r++) {
            vec4 weights = uintBitsToFloat(staged[weights_at(r) + quad]);
            [[unroll]] for (uint t = 0; t < TOKENS_EACH; t++) {
                uint i = 2 * t + r / 4;
                sums[i][r % 4] = add_products(sums[i][r % 4], weights, x[t]);
            }
        }
    }
}
