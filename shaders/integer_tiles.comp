// Tiled products of quantised weights and inputs of 8 bits, by integer dot products.
//
// A staged unit is three vectors: two runs of signed bytes, then each run's scale and either its
// offset (weights) or the sum of its values (inputs).
#version 460
#extension GL_EXT_spirv_intrinsics : require
#define PARAMETERS product_parameters
#include "lib/common.glsl"

const uint STEP = 64, STEP_VECTORS = 6;
#include "lib/tile.glsl"

#include "lib/dot.glsl"
#include "lib/register_tile.glsl"

int run_dot(uvec4 a, uvec4 b) {
    return packed_dot(a.x, b.x, 0) + packed_dot(a.y, b.y, 0) + packed_dot(a.z, b.z, 0) +
           packed_dot(a.w, b.w, 0);
}

uvec4 encode_weights(uint first, uint i) {
    Unit unit = units[0];
    vec4 factors = mix(vec4(0), vec4(unit.scales, unit.offsets), bvec4(first < product.depth));
    uvec4 bytes = unit.runs[i % 2] + (128 - ZERO) * ONES ^ 128 * ONES;
    return mix(floatBitsToUint(factors), bytes, bvec4(i < 2));
}

struct Staged {
    uvec4 first, second;
    vec4 factors;
};

Staged read_unit(uint at) {
    return Staged(staged[at], staged[at + 1], uintBitsToFloat(staged[at + 2]));
}

float add_unit(float sum, Staged weights, Staged x) {
    int first = run_dot(weights.first, x.first), second = run_dot(weights.second, x.second);
    vec4 w = weights.factors;
    if (HAS_OFFSETS)
        sum += RUNS_DIFFER ? dot(w.zw, x.factors.zw) : w.z * (x.factors.z + x.factors.w);
    return sum + x.factors.x * (RUNS_DIFFER ? w.x * first + w.y * second : w.x * (first + second));
}

void multiply_step() {
    for (uint at = 0; at < STEP_VECTORS; at += 3) {
        // Four tokens at a time fit the registers.
        [[unroll]] for (uint first = 0; first < TOKENS_EACH; first += 4) {
            Staged x[4];
            [[unroll]] for (uint t = 0; t < 4; t++)
                x[t] = read_unit(inputs_at(first + t) + at);
            [[unroll]] for (uint r = 0; r < 8; r++) {
                Staged weights = read_unit(weights_at(r) + at);
                [[unroll]] for (uint t = 0; t < 4; t++) {
                    uint i = 2 * (first + t) + r / 4;
                    sums[i][r % 4] = add_unit(sums[i][r % 4], weights, x[t]);
                }
            }
        }
    }
}
