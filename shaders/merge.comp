// Joins the splits of attention, a thread for each value of the result.
#version 460
#define PARAMETERS attention_parameters
#include "lib/common.glsl"
#include "lib/softmax.glsl"

void main() {
    if (is_idle())
        return;
    uint row = item(), column = take(row, p.width), pitch = p.width + SPLIT_TAIL;
    if (row >= size_of(p.tokens) * p.key_heads * p.group)
        return;
    uint64_t parts = p.values + 4 * row * p.splits * pitch;
    uint used = Word(parts + 4 * (p.width + 2)).value;
    float peak = LOWEST_SCORE, sum = 0, total = 0;
    // Four splits at a time, so that their loads overlap.
    for (uint first = 0; first < used; first += 4) {
        vec4 sums, peaks, totals;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint at = min(first + i, used - 1) * pitch;
            sums[i] = load_float(parts, at + column);
            peaks[i] = load_float(parts, at + p.width);
            totals[i] = load_float(parts, at + p.width + 1);
        }
        float next = max(peak, max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
        vec4 factors = softmax_weights(peaks - next);
        factors = mix(vec4(0), factors, lessThan(first + uvec4(0, 1, 2, 3), uvec4(used)));
        float fading = softmax_weights(vec4(peak - next)).x;
        sum = add_products(sum * fading, sums, factors);
        total = add_products(total * fading, totals, factors);
        peak = next;
    }
    store_float(p.result, item(), floatBitsToUint(total) == 0 ? 0 : sum / total);
}
