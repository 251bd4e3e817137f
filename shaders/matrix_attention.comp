// Attention for many tokens and an F16 cache, on cooperative matrices.
//
// A workgroup takes ROWS rows that share a head of keys, M of them to each subgroup, and stages
// SLOTS keys and values at a step. Scores pass through shared memory to the threads of their row,
// and come back as weights. Queries and weights are each the sum of two F16 numbers, and steps are
// added up outside the matrix units, which truncate; so the result is about as exact as F32's.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define PARAMETERS attention_parameters
#define PARTS p.bias
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/functions.glsl"
#include "lib/halves.glsl"
#include "lib/matrices.glsl"

layout(constant_id = CONSTANT_BREADTH) const uint WIDTH = 64; // a multiple of SLOTS

const uint ROWS = MATRIX_ATTENTION_ROWS, SLOTS = MATRIX_ATTENTION_SLOTS, PIECES = WIDTH / SLOTS;
// The threads of a row, and the quads that each has of its SLOTS numbers.
const uint LANES = SUBGROUP / M, QUADS = SLOTS / 4 / LANES;
const uint VECTORS = WIDTH / 8, SHARE = SLOTS * VECTORS / THREADS;
// Odd pitches keep neighbouring rows in different banks.
const uint PITCH = VECTORS + 1, ROW_PITCH = SLOTS / 4 + 1, FADING_PITCH = N / 4 + 1;
// Small weights would be subnormal as F16.
const float WEIGHT_SCALE = 16384;

shared uvec4 keys[SLOTS * PITCH], values[SLOTS * PITCH];
// For each row, SLOTS floats or their two F16 parts. Only its subgroup touches a row.
shared uvec4 numbers[ROWS * ROW_PITCH];
shared uvec4 fadings[ROWS * FADING_PITCH];
shared uint least_start, greatest_end;

Left queries[2 * WIDTH / K];
Sums sums[WIDTH / N];

uint own_row() {
    return thread() / LANES;
}

uint own_quad(uint i) {
    return thread() % LANES * QUADS + i;
}

uint subgroup_numbers() {
    return gl_SubgroupID * M * ROW_PITCH;
}

float row_max(float value) {
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2)
        value = max(value, subgroupShuffleXor(value, distance));
    return value;
}

// ---- Between threads and matrices ----

// A subgroup's rows of SLOTS numbers, in three forms: this thread's quads; matrices of high parts
// and then of low parts; and matrices of sums.
vec4 quads[QUADS];
Left parts[2 * SLOTS / K];
Sums blocks[SLOTS / N];

void quads_to_parts() {
    subgroupBarrier();
    [[unroll]] for (uint i = 0; i < QUADS; i += 2) {
        // Eleven bits fit F16 however the device rounds.
        vec4 first = uintBitsToFloat(floatBitsToUint(quads[i]) & 0xFFFFE000);
        vec4 second = uintBitsToFloat(floatBitsToUint(quads[i + 1]) & 0xFFFFE000);
        uint at = own_row() * ROW_PITCH + own_quad(i) / 2;
        numbers[at] = uvec4(narrow(first), narrow(second));
        numbers[at + SLOTS / 8] = uvec4(narrow(quads[i] - first), narrow(quads[i + 1] - second));
    }
    subgroupBarrier();
    [[unroll]] for (uint i = 0; i < 2 * SLOTS / K; i++)
        coopMatLoad(parts[i], numbers, subgroup_numbers() + i * K / 8, ROW_PITCH, BY_ROWS);
}

void blocks_to_quads() {
    subgroupBarrier();
    [[unroll]] for (uint i = 0; i < SLOTS / N; i++)
        coopMatStore(blocks[i], numbers, subgroup_numbers() + i * N / 4, ROW_PITCH, BY_ROWS);
    subgroupBarrier();
    [[unroll]] for (uint i = 0; i < QUADS; i++)
        quads[i] = uintBitsToFloat(numbers[own_row() * ROW_PITCH + own_quad(i)]);
}

// Returns what the row was divided by.
float load_queries(uint64_t query) {
    vec4 x[PIECES * QUADS];
    float largest = 0;
    [[unroll]] for (uint i = 0; i < PIECES * QUADS; i++) {
        x[i] = load_floats(query, i / QUADS * SLOTS + 4 * own_quad(i % QUADS), WIDTH);
        largest = max(largest, largest_of(abs(x[i])));
    }
    int exponent = half_exponent(row_max(largest));
    [[unroll]] for (uint piece = 0; piece < PIECES; piece++) {
        [[unroll]] for (uint i = 0; i < QUADS; i++)
            quads[i] = x[piece * QUADS + i] * power_of_two(-exponent);
        quads_to_parts();
        [[unroll]] for (uint i = 0; i < 2 * SLOTS / K; i++)
            queries[(i / (SLOTS / K) * PIECES + piece) * (SLOTS / K) + i % (SLOTS / K)] = parts[i];
    }
    return power_of_two(exponent);
}

// ---- The cache ----

uvec4 next_keys[SHARE], next_values[SHARE];

void fetch_cache(uint key_head, uint first, uint end) {
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        uint slot = thread() + i * THREADS, offset = 16 * take(slot, VECTORS);
        slot = min(first + slot, end - 1);
        next_keys[i] =
            Wide(p.keys + (key_head * p.key_strides[1] + slot * p.key_strides[0] + offset)).value;
        next_values[i] =
            Wide(p.values + (key_head * p.value_strides[1] + slot * p.value_strides[0] + offset))
                .value;
    }
}

// A value that is not finite would reach rows that give it no weight, so it spoils its key instead.
void stage_cache() {
    [[unroll]] for (uint i = 0; i < SHARE; i++) {
        uint slot = thread() + i * THREADS, vector = take(slot, VECTORS);
        uvec4 carries = (next_values[i] & 0x7C007C00) + 0x04000400;
        bool is_spoilt = ((carries.x | carries.y | carries.z | carries.w) & 0x80008000) != 0;
        keys[slot * PITCH + vector] = is_spoilt ? uvec4(0x7E007E00) : next_keys[i];
        values[slot * PITCH + vector] = is_spoilt ? uvec4(0) : next_values[i];
    }
}

// ---- A step ----

// The row's largest score so far, and this thread's part of the sum of its weights.
float peak = LOWEST_SCORE, total = 0;

Sums high_scores, low_scores;
uint scored_block;

void add_scores(uint k) {
    Right key;
    coopMatLoad(key, keys, scored_block * N * PITCH + k * K / 8, PITCH, BY_COLUMNS);
    high_scores = coopMatMulAdd(queries[k], key, high_scores);
    low_scores = coopMatMulAdd(queries[WIDTH / K + k], key, low_scores);
}

void score_block(uint n) {
    scored_block = n;
    high_scores = low_scores = Sums(0);
    FOR_BLOCKS(WIDTH / K, add_scores)
    blocks[n] = high_scores + low_scores;
}

// Turns scores into weights, and leaves in `fadings` what the sums so far lose.
void weigh(float scale, uint first, uvec2 span) {
    float next = peak;
    [[unroll]] for (uint i = 0; i < QUADS; i++) {
        uvec4 offsets = first - span.x + 4 * own_quad(i) + uvec4(0, 1, 2, 3);
        bvec4 is_seen = lessThan(offsets, uvec4(max(span.x, span.y) - span.x));
        quads[i] = mix(vec4(-INFINITY), quads[i] * scale, is_seen);
        next = max(next, largest_of(quads[i]));
    }
    next = row_max(next);
    float fading = softmax_weights(vec4(peak - next)).x;
    peak = next;
    total *= fading;
    [[unroll]] for (uint i = 0; i < QUADS; i++) {
        quads[i] = softmax_weights(quads[i] - peak) * WEIGHT_SCALE;
        total += sum_of(quads[i]);
    }
    for (uint i = thread() % LANES; i < N / 4; i += LANES)
        fadings[own_row() * FADING_PITCH + i] = uvec4(floatBitsToUint(fading));
}

Sums fading_matrix;

void add_values(uint n) {
    Sums sum = Sums(0);
    [[unroll]] for (uint k = 0; k < SLOTS / K; k++) {
        Right value;
        coopMatLoad(value, values, k * K * PITCH + n * N / 8, PITCH, BY_ROWS);
        sum = coopMatMulAdd(parts[SLOTS / K + k], value, sum);
        sum = coopMatMulAdd(parts[k], value, sum);
    }
    sums[n] = sums[n] * fading_matrix + sum;
}

void take_step(float scale, uint first, uvec2 span) {
    FOR_BLOCKS(SLOTS / N, score_block)
    blocks_to_quads();
    weigh(scale, first, span);
    quads_to_parts();
    coopMatLoad(fading_matrix, fadings, gl_SubgroupID * M * FADING_PITCH, FADING_PITCH, BY_ROWS);
    FOR_BLOCKS(WIDTH / N, add_values)
}

void write_row(uint number, bool exists) {
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2)
        total += subgroupShuffleXor(total, distance);
    float factor = floatBitsToUint(total) == 0 ? 0 : 1 / total;
    [[unroll]] for (uint piece = 0; piece < PIECES; piece++) {
        [[unroll]] for (uint n = 0; n < SLOTS / N; n++)
            blocks[n] = sums[piece * (SLOTS / N) + n];
        blocks_to_quads();
        [[unroll]] for (uint i = 0; i < QUADS; i++)
            if (exists)
                Wide(p.result + 4 * (number * WIDTH + piece * SLOTS + 4 * own_quad(i))).value =
                    floatBitsToUint(quads[i] * factor);
    }
}

void main() {
    if (is_idle())
        return;
    uint row_count = size_of(p.tokens) * p.group, row_blocks = divide_up(row_count, ROWS);
    uvec4 index;
    if (!locate(workgroup(), uvec4(1, 1, row_blocks, p.key_heads), index))
        return;
    // Later tokens tend to see more, so they start first. Past the end, the last row serves again.
    uint row = (row_blocks - 1 - index.z) * ROWS + own_row();
    uvec2 place = place_in_group(index.w, min(row, row_count - 1)), span = span_of(place.x);
    float scale = load_queries(query_of(place)) * p.scale;

    if (thread() == 0) {
        least_start = ~0u;
        greatest_end = 0;
    }
    barrier();
    if (span.x < span.y) {
        atomicMin(least_start, span.x);
        atomicMax(greatest_end, span.y);
    }
    barrier();
    uint start = least_start, end = greatest_end;

    [[unroll]] for (uint n = 0; n < WIDTH / N; n++)
        sums[n] = Sums(0);
    if (start < end)
        fetch_cache(index.w, start, end);
    for (uint first = start; first < end; first += SLOTS) {
        stage_cache();
        barrier();
        fetch_cache(index.w, first + SLOTS, end);
        take_step(scale, first, span);
        barrier();
    }
    write_row(number_of(place), row < row_count);
}
