// Products of a few tokens in F32, for any type and any device.
#version 460
#define PARAMETERS product_parameters
#include "lib/common.glsl"
#include "lib/decoders.glsl"

const uint UNIT_VECTORS = UNIT / 4, STAGED_UNITS = 4096 / UNIT;
#include "lib/vector.glsl"

void stage_eight(uint token, uint eight, mat2x4 x) {
    [[unroll]] for (uint i = 0; i < 2; i++)
        staged[staged_at(token, eight / EIGHTS, eight % EIGHTS * 2 + i)] = floatBitsToUint(x[i]);
}

void accumulate(Unit first, Unit second, uint unit) {
    [[unroll]] for (uint run = 0; run < 2; run++) {
        vec3 parts[TOKENS]; // for each row, and then the sum of the input
        [[unroll]] for (uint t = 0; t < TOKENS; t++)
            parts[t] = vec3(0);
        [[unroll]] for (uint quad = 0; quad < RUN_QUADS; quad++) {
            vec4 a = unscaled_quad(first.runs[run], quad);
            vec4 b = unscaled_quad(second.runs[run], quad);
            [[unroll]] for (uint t = 0; t < TOKENS; t++) {
                vec4 x = uintBitsToFloat(staged[staged_at(t, unit, run * RUN_QUADS + quad)]);
                parts[t] = vec3(add_products(parts[t].x, a, x), add_products(parts[t].y, b, x),
                                parts[t].z + sum_of(x));
            }
        }
        [[unroll]] for (uint t = 0; t < TOKENS; t++) {
            sums[t] += parts[t].xy * vec2(first.scales[run], second.scales[run]);
            if (HAS_OFFSETS)
                sums[t] += parts[t].z * vec2(first.offsets[run], second.offsets[run]);
        }
    }
}
