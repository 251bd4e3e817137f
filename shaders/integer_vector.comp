// Products of a few tokens and quantised weights, by integer dot products. Inputs are rounded to 16
// bits, with a scale for each unit, and multiplied as two signed bytes.
//
// A staged unit is five vectors. Each of the first four has the high bytes of eight values and then
// their low bytes. The last has the scale and each run's sum.
#version 460
#extension GL_EXT_spirv_intrinsics : require
#define PARAMETERS product_parameters
#include "lib/common.glsl"
#include "lib/decoders.glsl"
#include "lib/dot.glsl"

const uint UNIT_VECTORS = 5, STAGED_UNITS = 256;
#include "lib/vector.glsl"

const float LARGEST_INPUT = 127 * 256, LEAST_MAGNITUDE = 1e-33;

// Rounds four values to a word of high bytes and one of low bytes. The sum with this constant has
// the nearest integer, plus 128, in its low bits.
uvec2 to_bytes(vec4 x, float factor) {
    uvec4 bits = floatBitsToUint(fma(x, vec4(factor), vec4(0xC00080)));
    uint even = bitfieldInsert(bits.x, bits.z, 16, 16);
    uint odd = bitfieldInsert(bits.y, bits.w, 16, 16);
    return uvec2(even >> 8 & 0x00FF00FF | odd & 0xFF00FF00,
                 (even & 0x00FF00FF | odd << 8 & 0xFF00FF00) ^ 128 * ONES);
}

// `sums` are those with high bytes and with low ones.
ivec2 add_dots(ivec2 sums, uvec2 weights, uvec4 x) {
    return sums + ivec2(packed_dot(weights.x, x.x, 0), packed_dot(weights.x, x.z, 0)) +
           ivec2(packed_dot(weights.y, x.y, 0), packed_dot(weights.y, x.w, 0));
}

// One value that is not finite makes its unit's scale NaN.
void stage_eight(uint token, uint eight, mat2x4 x) {
    uvec4 sizes = max(floatBitsToUint(x[0]) & 0x7FFFFFFF, floatBitsToUint(x[1]) & 0x7FFFFFFF);
    uint size = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    size = max(size, subgroupShuffleXor(size, 1));
    size = max(size, subgroupShuffleXor(size, 2));
    float largest = max(uintBitsToFloat(size), LEAST_MAGNITUDE), factor = LARGEST_INPUT / largest;
    uvec4 bytes = uvec4(to_bytes(x[0], factor), to_bytes(x[1], factor)).xzyw;
    staged[staged_at(token, eight / 4, eight % 4)] = bytes;

    ivec2 parts = add_dots(ivec2(0), uvec2(ONES), bytes);
    int sum = 256 * parts.x + parts.y;
    sum += subgroupShuffleXor(sum, 1);
    int second_sum = subgroupShuffleXor(sum, 2);
    float scale = size < 0x7F800000 ? largest * (1 / LARGEST_INPUT) : NAN;
    if (eight % 4 == 0)
        staged[staged_at(token, eight / 4, 4)] = uvec4(floatBitsToUint(scale), sum, second_sum, 0);
}

// The product with a staged unit, short of that unit's scale.
float multiply(Unit weights, uvec4 x[4], ivec2 input_sums) {
    ivec2 dots;
    [[unroll]] for (uint run = 0; run < 2; run++) {
        uvec4 bytes = HAS_WHOLE_BYTES ? weights.runs[run] ^ 128 * ONES : weights.runs[run];
        ivec2 parts = ivec2(0, HAS_WHOLE_BYTES ? 0 : -int(ZERO) * input_sums[run]);
        parts = add_dots(add_dots(parts, bytes.xy, x[2 * run]), bytes.zw, x[2 * run + 1]);
        dots[run] = 256 * parts.x + parts.y;
    }
    if (RUNS_DIFFER)
        return dot(weights.scales, dots) + (HAS_OFFSETS ? dot(weights.offsets, input_sums) : 0);
    float sum = weights.scales.x * (dots.x + dots.y);
    return HAS_OFFSETS ? sum + weights.offsets.x * (input_sums.x + input_sums.y) : sum;
}

void accumulate(Unit first, Unit second, uint unit) {
    [[unroll]] for (uint t = 0; t < TOKENS; t++) {
        uvec4 x[4], factors = staged[staged_at(t, unit, 4)];
        [[unroll]] for (uint i = 0; i < 4; i++)
            x[i] = staged[staged_at(t, unit, i)];
        ivec2 input_sums = ivec2(factors.yz);
        sums[t] += vec2(multiply(first, x, input_sums), multiply(second, x, input_sums)) *
                   uintBitsToFloat(factors.x);
    }
}
