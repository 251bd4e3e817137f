// What the shaders of attention share. A row is one query head of one token. The includer defines
// PARTS, as the parameter that holds the address of the splits' parts.
#include "decoders.glsl"
#include "softmax.glsl"

// Eight values of a row of the cache, or zeros past its end.
mat2x4 load_eight(uint64_t row, uint eight) {
    if (!IS_QUANTISED) {
        Unit unit = load_unit(row, eight, p.width);
        return mat2x4(unit_quad(unit, 0), unit_quad(unit, 1));
    }
    uint64_t start = row + 34 * (eight / 4), at = start + (2 + 8 * (eight % 4));
    uvec2 words = uvec2(load_half_bits(at) | load_half_bits(at + 2) << 16,
                        load_half_bits(at + 4) | load_half_bits(at + 6) << 16) ^ 128 * ONES;
    return mat2x4(centred_floats(words.x), centred_floats(words.y)) * load_half(start);
}

// A place is a token and a query head.
uint64_t query_of(uvec2 place) {
    return p.queries + (place.x * p.query_strides[0] + place.y * p.query_strides[1]);
}

// The rows that share a head of keys are numbered by token, and then by head.
uvec2 place_in_group(uint key_head, uint row) {
    uint member = take(row, p.group);
    return uvec2(row, key_head * p.group + member);
}

uint number_of(uvec2 place) {
    return place.x * p.key_heads * p.group + place.y;
}

uvec2 span_of(uint token) {
    uint slots = size_of(p.slots);
    if (p.spans == 0)
        return uvec2(0, slots);
    uint64_t at = p.spans + token * p.span_stride;
    uvec2 given = uvec2(Word(at).value, Word(at + 4).value);
    return uvec2(clamp_index(given.x, slots), clamp_index(given.y, slots));
}

// The least range that holds both. An empty one is (~0, 0).
uvec2 cover(uvec2 range, uvec2 span) {
    return span.x < span.y ? uvec2(min(range.x, span.x), max(range.y, span.y)) : range;
}

// A row that sees nothing is zeros.
void store_mean(uint number, uint column, float sum, float total) {
    store_float(p.result, number * p.width + column, floatBitsToUint(total) == 0 ? 0 : sum / total);
}

// ---- Splits ----

// Other workgroups of the same dispatch may read these.
layout(buffer_reference, scalar, buffer_reference_align = 4) coherent buffer Part { float value; };

uint64_t part_of(uint number, uint split, uint column) {
    return PARTS + 4 * ((number * p.splits + split) * (p.width + SPLIT_TAIL) + column);
}

// `sum` is that of the values in one column. The tail is the same for every column.
void store_part(uint number, uint split, uint column, float sum, vec3 tail) {
    Part(part_of(number, split, column)).value = sum;
    [[unroll]] for (uint i = 0; i < SPLIT_TAIL; i++)
        if (column == 0)
            Part(part_of(number, split, p.width + i)).value = tail[i];
}

void join_splits(uint number, uint column, uint used) {
    float peak = LOWEST_SCORE, sum = 0, total = 0;
    // Four splits at a time, so that their loads overlap.
    for (uint first = 0; first < used; first += 4) {
        vec4 sums, peaks, totals;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint split = min(first + i, used - 1);
            sums[i] = Part(part_of(number, split, column)).value;
            peaks[i] = Part(part_of(number, split, p.width)).value;
            totals[i] = Part(part_of(number, split, p.width + 1)).value;
        }
        float next = max(peak, largest_of(peaks));
        vec4 factors = softmax_weights(peaks - next);
        factors = mix(vec4(0), factors, lessThan(first + uvec4(0, 1, 2, 3), uvec4(used)));
        float fading = softmax_weights(vec4(peak - next)).x;
        sum = add_products(sum * fading, sums, factors);
        total = add_products(total * fading, totals, factors);
        peak = next;
    }
    store_mean(number, column, sum, total);
}
