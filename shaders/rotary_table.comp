// Cosines and sines of angles of any size. Vulkan's own are good to 11 bits, and only up to pi.
#version 460
#define PARAMETERS rotary_table_parameters
#include "lib/common.glsl"

// 2^192 / (2 pi), low word first.
const uint64_t TURNS[] = {0x36D8A5664F10E410ul, 0x7F09D5F47D4D3770ul, 0x28BE60DB9391054Aul, 0ul};
const int64_t HALF_PI = 0x6487ED51l; // times 2^30

// What is left of an angle above pi / 4 after the nearest whole number of quarter turns.
float reduce(float angle, out uint quarters) {
    uint bits = floatBitsToUint(angle), shift = 278 - (bits >> 23), word = shift / 64;
    uint64_t window = TURNS[word] >> shift % 64 | TURNS[word + 1] << 1 << 63 - shift % 64;
    uint64_t turn = window * (bits & 0x7FFFFF | 0x800000); // its fraction, times 2^64
    quarters = uint(turn + (1ul << 61) >> 62);
    return float(int(int(turn >> 30) * HALF_PI >> 31)) / 2147483648.0;
}

vec2 cosine_and_sine(float angle) {
    uint quarters = 0;
    float x = abs(angle) < 0.78 ? abs(angle) : reduce(abs(angle), quarters), s = x * x;
    float even = 1.0 / 24 - s * (1.0 / 720 - s * (1.0 / 40320 - s * (1.0 / 3628800)));
    float odd = 1.0 / 6 - s * (1.0 / 120 - s * (1.0 / 5040 - s * (1.0 / 362880)));
    precise vec2 point = vec2(1 - s * (0.5 - s * even), x - x * s * odd);
    point = quarters % 2 == 1 ? vec2(-point.y, point.x) : point;
    point = quarters >= 2 ? -point : point;
    return is_finite(angle) ? vec2(point.x, angle < 0 ? -point.y : point.y) : vec2(NAN);
}

void main() {
    uvec4 index;
    if (is_idle() || !locate(item(), uvec4(1, 1, size_of(p.tokens), size_of(p.pairs)), index))
        return;
    int position = int(Word(p.positions + 4 * index.z).value);
    vec2 point = cosine_and_sine(position * load_float(p.frequencies, index.w)) * p.magnitude;
    uint64_t row = p.result + index.z * p.result_strides[0];
    store_float(row, index.w, point.x);
    store_float(row + p.result_strides[1], index.w, point.y);
}
