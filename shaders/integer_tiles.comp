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

#include "lib/register_tile.glsl"

// OpSDot on packed bytes, spelt out for compilers that lack GL_EXT_integer_dot_product.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450) int packed_dot(uint a, uint b, spirv_literal int format);

int run_dot(uvec4 a, uvec4 b) {
    return packed_dot(a.x, b.x, 0) + packed_dot(a.y, b.y, 0) + packed_dot(a.z, b.z, 0) +
           packed_dot(a.w, b.w, 0);
}

void stage_weights(uint64_t row, uint first, uint to) {
    Unit unit = load_unit(row, min(first, product.depth - UNIT) / UNIT, product.depth);
    [[unroll]] for (uint run = 0; run < 2; run++)
        staged[to + run] = unit.runs[run] + (128 - ZERO) * ONES ^ 128 * ONES;
    staged[to + 2] =
        first < product.depth ? floatBitsToUint(vec4(unit.scales, unit.offsets)) : uvec4(0);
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
