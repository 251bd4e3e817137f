// Tiled products in F32, for any type and any device.
#version 460
#define PARAMETERS product_parameters
#include "lib/common.glsl"

const uint STEP = 32, STEP_VECTORS = 8;
#include "lib/tile.glsl"

#include "lib/register_tile.glsl"

uvec4 encode_weights(uint first, uint i) {
    return floatBitsToUint(fetched_quad(first, i));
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
