// Products for one token or a few, where reading the weights is the cost.
//
// A team of lanes walks along VECTOR_ROWS rows, each lane decoding one unit of each at a step. The
// workgroup stages each step's input in shared memory for all its teams, and normalises it on the
// way. All arithmetic is in F32.
#version 460
#define PARAMETERS product_parameters
#include "lib/common.glsl"
#include "lib/decoders.glsl"
#include "lib/product.glsl"
#include "lib/teams.glsl"

#include "lib/norm.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint TOKENS = 1; // at most 4
layout(constant_id = CONSTANT_BREADTH) const uint MAX_LANES = 64;

// An odd pitch puts the lanes in different banks.
const uint QUADS = UNIT / 4, PITCH = QUADS + 1;
shared vec4 staged[TOKENS * MAX_LANES * PITCH];

// A component for each token. An RMS norm with no shift is just a factor of the sums, so it needs
// no pass of its own: the squares are added up while staging.
vec4 means = vec4(0), scales = vec4(1), squares = vec4(0);

vec4 load_quad(uint64_t row, uint first) {
    return RAGGED ? load_floats(row, first, product.depth)
                  : uintBitsToFloat(Loose(row + 4 * first).value);
}

void stage(uint first_unit, bool is_normed) {
    for (uint quad = thread(); quad < p.lanes * QUADS; quad += STANDARD_THREADS) {
        uint first = first_unit * UNIT + 4 * quad;
        if (first >= product.depth && !RAGGED)
            break;
        vec4 gain = is_normed && p.gain != 0 ? load_quad(p.gain, first) : vec4(1);
        vec4 shift = is_normed && p.shift != 0 ? load_quad(p.shift, first) : vec4(0);
        [[unroll]] for (uint t = 0; t < TOKENS; t++) {
            vec4 x = load_quad(input_of(t), first);
            squares[t] += dot(x, x);
            staged[t * MAX_LANES * PITCH + quad + quad / QUADS] =
                (x - means[t]) * scales[t] * gain + shift;
        }
    }
}

// Each of `sums` is a token's, with a component for each row.
void accumulate(Unit units[VECTOR_ROWS], uint lane, inout vec4 sums[TOKENS]) {
    [[unroll]] for (uint run = 0; run < 2; run++) {
        vec4 parts[TOKENS], totals = vec4(0);
        [[unroll]] for (uint t = 0; t < TOKENS; t++)
            parts[t] = vec4(0);
        [[unroll]] for (uint quad = 0; quad < RUN_QUADS; quad++) {
            vec4 weights[VECTOR_ROWS];
            [[unroll]] for (uint r = 0; r < VECTOR_ROWS; r++)
                weights[r] = unscaled_quad(units[r].runs[run], quad);
            [[unroll]] for (uint t = 0; t < TOKENS; t++) {
                vec4 x = staged[(t * MAX_LANES + lane) * PITCH + run * RUN_QUADS + quad];
                totals[t] += (x.x + x.y) + (x.z + x.w);
                [[unroll]] for (uint r = 0; r < VECTOR_ROWS; r++)
                    parts[t][r] = add_products(parts[t][r], weights[r], x);
            }
        }
        [[unroll]] for (uint t = 0; t < TOKENS; t++) {
            [[unroll]] for (uint r = 0; r < VECTOR_ROWS; r++) {
                sums[t][r] += parts[t][r] * units[r].scales[run];
                if (HAS_OFFSETS)
                    sums[t][r] += totals[t] * units[r].offsets[run];
            }
        }
    }
}

void main() {
    uint lane_bits = findLSB(p.lanes), lane = thread() & p.lanes - 1, team = thread() >> lane_bits;
    if (!open_product(TOKENS, (STANDARD_THREADS >> lane_bits) * VECTOR_ROWS / 2))
        return;
    bool is_normed = has_option(PRODUCT_RMS_NORM | PRODUCT_LAYER_NORM);
    bool is_deferred = has_option(PRODUCT_RMS_NORM) && p.shift == 0;
    if (is_normed && !is_deferred) {
        [[dont_unroll]] for (uint t = 0; t < TOKENS; t++) {
            Norm norm = measure_norm(input_of(t), product.depth, has_option(PRODUCT_LAYER_NORM));
            bvec4 is_token = equal(uvec4(0, 1, 2, 3), uvec4(t));
            means = mix(means, vec4(norm.mean), is_token);
            scales = mix(scales, vec4(norm.scale), is_token);
        }
    }

    uint64_t rows[VECTOR_ROWS];
    vec4 sums[TOKENS];
    [[unroll]] for (uint r = 0; r < VECTOR_ROWS; r++)
        rows[r] = weights_of(team * VECTOR_ROWS + r);
    [[unroll]] for (uint t = 0; t < TOKENS; t++)
        sums[t] = vec4(0);
    uint unit_count = divide_up(product.depth, UNIT);
    for (uint first = 0; first < unit_count; first += p.lanes) {
        // The weights come from farthest away, so they are asked for first.
        Unit units[VECTOR_ROWS];
        [[unroll]] for (uint r = 0; r < VECTOR_ROWS; r++)
            units[r] = load_unit(rows[r], min(first + lane, unit_count - 1), product.depth);
        if (first > 0)
            barrier();
        stage(first, is_normed);
        barrier();
        if (first + lane < unit_count)
            accumulate(units, lane, sums);
    }

    vec4 factors = vec4(1);
    if (is_deferred)
        factors = inversesqrt(team_sum(squares, STANDARD_THREADS) / product.depth + p.epsilon);
    // Two lanes finish each token.
    vec2 pair = vec2(0);
    [[unroll]] for (uint t = 0; t < TOKENS; t++) {
        vec4 total = team_sum(sums[t], p.lanes) * (product.depth > 0 ? factors[t] : 0);
        if (lane / 2 == t)
            pair = lane % 2 == 0 ? total.xy : total.zw;
    }
    if (lane < 2 * TOKENS)
        finish(lane / 2, 2 * team + lane % 2, pair);
}
