// Operators along the last axis, a workgroup for each row. It also prepares the input of a tiled
// product, normalised or not, in the FORM that the product reads.
#version 460
#define PARAMETERS rows_parameters
#include "lib/common.glsl"
#include "lib/functions.glsl"
#include "lib/halves.glsl"
#include "lib/teams.glsl"

#include "lib/norm.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint FORM = FORM_EXACT;

uint64_t source, result;
uint width;
Norm norm;

// Zeros past the row's end.
vec4 normed_quad(uint first) {
    vec4 x = (load_floats(source, first, width) - norm.mean) * norm.scale;
    if (p.gain != 0)
        x *= load_floats(p.gain, first, width);
    if (p.shift != 0)
        x += load_floats(p.shift, first, width);
    return within_row(x, first, width);
}

void write_exact() {
    for (uint first = 4 * thread(); first < width; first += 4 * THREADS) {
        vec4 x = normed_quad(first);
        [[unroll]] for (uint i = 0; i < 4; i++)
            if (first + i < width)
                store_float(result, first + i, x[i]);
    }
}

void write_floats(uint padded) {
    for (uint first = 4 * thread(); first < padded; first += 4 * THREADS)
        Wide(result + 4 * first).value = floatBitsToUint(normed_quad(first));
}

// Eight threads share a block. One value that is not finite makes its scale NaN.
void write_bytes(uint padded) {
    for (uint start = 0; start < padded; start += 4 * THREADS) {
        uint first = start + 4 * thread(), quad = thread() % 8;
        vec4 x = normed_quad(first);
        bool is_sound = is_finite(x.x) && is_finite(x.y) && is_finite(x.z) && is_finite(x.w);
        vec2 largest = team_max(vec4(largest_of(abs(x)), is_sound ? 0 : 1, 0, 0), 8).xy;
        float scale = largest.y == 0 ? largest.x / 127 : NAN;
        vec4 steps = largest.y == 0 && scale > 2e-38 ? roundEven(x * (1 / scale)) : vec4(0);
        float sum = sum_of(steps);
        vec2 sums = team_sum(vec4(quad < 4 ? sum : 0, quad < 4 ? 0 : sum, 0, 0), 8).xy;
        if (first < padded) {
            uint64_t unit = result + 48 * (first / QUANTISED_UNIT);
            uvec4 bytes = (uvec4(ivec4(steps)) & 0xFF) << uvec4(0, 8, 16, 24);
            Word(unit + 4 * quad).value = bytes.x | bytes.y | bytes.z | bytes.w;
            if (quad == 0)
                Wide(unit + 32).value = floatBitsToUint(vec4(scale, scale, scale * sums));
        }
    }
}

void write_halves(uint padded) {
    float largest = 0;
    for (uint first = 4 * thread(); first < width; first += 4 * THREADS)
        largest = max(largest, largest_of(abs(normed_quad(first))));
    int exponent = half_exponent(workgroup_max(largest));
    for (uint first = 4 * thread(); first < padded; first += 4 * THREADS) {
        vec4 x = normed_quad(first) * power_of_two(-exponent);
        Word(result + 2 * first).value = round_to_half(x.x) | round_to_half(x.y) << 16;
        Word(result + (2 * first + 4)).value = round_to_half(x.z) | round_to_half(x.w) << 16;
    }
    if (thread() == 0)
        Float(result + (p.result.strides[2] - PREPARED_TAIL)).value = power_of_two(exponent);
}

// NaN if any value is.
float row_max() {
    vec4 found = vec4(-INFINITY, 0, 0, 0);
    for (uint i = thread(); i < width; i += THREADS) {
        float x = load_float(source, i);
        found.xy = is_nan(x) ? vec2(found.x, 1) : vec2(max(found.x, x), found.y);
    }
    found = team_max(found, THREADS);
    return found.y == 0 ? found.x : NAN;
}

void softmax(float largest) {
    float sum = 0;
    for (uint i = thread(); i < width; i += THREADS)
        sum += exponential(load_float(source, i) - largest);
    sum = workgroup_sum(sum);
    for (uint i = thread(); i < width; i += THREADS)
        store_float(result, i, exponential(load_float(source, i) - largest) / sum);
}

void reduce() {
    bool sums = options == OP_SUM || options == OP_MEAN;
    float value = sums ? row_sum(source, width) : row_max();
    if (options == OP_SOFTMAX)
        softmax(value);
    else if (thread() == 0)
        Float(result).value = options != OP_MEAN ? value : width > 0 ? value / width : NAN;
}

void main() {
    if (is_idle())
        return;
    uvec4 sizes = sizes_of(p.extents), index;
    if (!locate(workgroup(), uvec4(sizes.xyz, 1), index))
        return;
    source = address_of(p.x, index);
    result = address_of(p.result, index);
    width = sizes.w;
    if (FORM == FORM_EXACT && options >= OP_SOFTMAX) {
        reduce();
        return;
    }
    norm = options == 0 ? Norm(0, 1) : measure_norm(source, width, options == OP_LAYER_NORM);
    uint padded = divide_up(width, PREPARED_STEP) * PREPARED_STEP;
    switch (FORM) {
    case FORM_EXACT: write_exact(); break;
    case FORM_FLOATS: write_floats(padded); break;
    case FORM_BYTES: write_bytes(padded); break;
    case FORM_HALVES: write_halves(padded); break;
    }
}
