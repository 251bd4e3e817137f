// Attention without a matrix of scores, in F32.
//
// A workgroup takes QUERIES rows that share a head of keys (a row is one query head of one token),
// one split of the slots that they see, and up to BLOCK columns of the values. For each tile of
// slots, threads first take a slot each and turn its scores into weights against a running
// maximum; then they take eight columns of four rows each and add up the weighted values. Keys and
// values go straight from memory to registers.
#version 460
#define PARAMETERS attention_parameters
#include "lib/common.glsl"
#include "lib/decoders.glsl"
#include "lib/softmax.glsl"
#include "lib/teams.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint QUERIES = 4; // 4 to 32
layout(constant_id = CONSTANT_BREADTH) const uint EIGHTS = 8;  // of columns; 8 to 32

const uint BLOCK = 8 * EIGHTS, FOURS = QUERIES / 4;
// While scoring, a team of threads has FOURS_EACH fours of rows, and a thread SLOTS_EACH slots.
const uint FOURS_EACH = FOURS > 1 ? 2 : 1, SLOTS_EACH = FOURS == 8 ? 2 : 1;
const uint TEAM = STANDARD_THREADS / (FOURS / FOURS_EACH), TILE = TEAM * SLOTS_EACH;
// While adding values, this many threads share the tile's slots for the same rows and columns.
const uint SHARES = STANDARD_THREADS / (EIGHTS * FOURS);
const uint PITCH = FOURS | 1;
// Loads that a thread has in flight. With few rows, there is little else to do while it waits.
const uint KEYS_AHEAD = RAGGED || QUERIES > 8 ? 1 : 4;
const uint VALUES_AHEAD = RAGGED ? 1 : QUERIES > 8 ? 4 : 8;

shared vec4 queries[QUERIES * BLOCK / 4];
shared vec4 weights[TILE * PITCH > 2 * STANDARD_THREADS ? TILE * PITCH : 2 * STANDARD_THREADS];
shared vec4 row_factors[FOURS], row_peaks[FOURS];
shared uvec2 spans[QUERIES];

uint row_count, first_row, key_head, used_splits;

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

// The token and head of one of the workgroup's rows. Past the end, the last row serves again.
uvec2 place_of(uint row) {
    uint token = min(first_row + row, row_count - 1), member = take(token, p.group);
    return uvec2(token, key_head * p.group + member);
}

// Returns the least range that holds every row's span.
uvec2 stage_spans() {
    uint slots = size_of(p.slots);
    if (thread() < QUERIES) {
        uint64_t at = p.spans + place_of(thread()).x * p.span_stride;
        spans[thread()] = p.spans == 0 ? uvec2(0, slots)
                                       : uvec2(load_index(at, slots), load_index(at + 4, slots));
    }
    barrier();
    uvec2 cover = uvec2(slots, 0);
    for (uint row = 0; row < QUERIES; row++)
        if (spans[row].x < spans[row].y)
            cover = uvec2(min(cover.x, spans[row].x), max(cover.y, spans[row].y));
    return uvec2(min(cover.x, cover.y), cover.y);
}

void stage_queries(uint first_column) {
    for (uint i = thread(); i < QUERIES * BLOCK / 4; i += STANDARD_THREADS) {
        uvec2 place = place_of(i / (BLOCK / 4));
        uint64_t row = p.queries + (place.x * p.query_strides[0] + place.y * p.query_strides[1]);
        queries[i] = load_floats(row, first_column + 4 * (i % (BLOCK / 4)), p.width);
    }
    barrier();
}

uint scored_four(uint f) {
    return thread() / TEAM * FOURS_EACH + f;
}

uint scored_slot(uint s) {
    return thread() % TEAM + s * TEAM;
}

vec4 scores[SLOTS_EACH * FOURS_EACH];

void add_scores(uint first_slot, uint end, uint first_column) {
    uint64_t head = p.keys + key_head * p.key_strides[1];
    uint eights = min(divide_up(p.width - first_column, 8), EIGHTS);
    for (uint first = 0; first < eights; first += KEYS_AHEAD) {
        // Past the width, the queries are zeros.
        mat2x4 keys[KEYS_AHEAD * SLOTS_EACH];
        [[unroll]] for (uint i = 0; i < KEYS_AHEAD * SLOTS_EACH; i++) {
            uint slot = min(first_slot + scored_slot(i % SLOTS_EACH), end - 1);
            keys[i] = load_eight(head + slot * p.key_strides[0],
                                 first_column / 8 + min(first + i / SLOTS_EACH, eights - 1));
        }
        [[unroll]] for (uint e = 0; e < KEYS_AHEAD; e++) {
            [[unroll]] for (uint r = 0; r < 4 * FOURS_EACH; r++) {
                uint at = (4 * scored_four(0) + r) * BLOCK / 4 + 2 * (first + e);
                vec4 low = queries[at], high = queries[at + 1];
                [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++) {
                    mat2x4 key = keys[e * SLOTS_EACH + s];
                    scores[s * FOURS_EACH + r / 4][r % 4] +=
                        add_products(dot(low, key[0]), high, key[1]);
                }
            }
        }
    }
}

void score_tile(uint first_slot, uint end) {
    [[unroll]] for (uint i = 0; i < SLOTS_EACH * FOURS_EACH; i++)
        scores[i] = vec4(0);
    for (uint column = 0; column < p.width; column += BLOCK) {
        if (p.width > BLOCK) {
            barrier();
            stage_queries(column);
        }
        if (first_slot + scored_slot(0) < end)
            add_scores(first_slot, end, column);
    }
    [[unroll]] for (uint r = 0; r < 4 * FOURS_EACH; r++) {
        uint row = 4 * scored_four(0) + r;
        uvec2 span = spans[row];
        [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++) {
            uint slot = first_slot + scored_slot(s), i = s * FOURS_EACH + r / 4;
            bool is_seen = slot >= span.x && slot < min(span.y, end);
            float score = is_seen ? scores[i][r % 4] * p.scale : -INFINITY;
            if (p.bias != 0 && is_seen) {
                uvec2 place = place_of(row);
                score += load_float(
                    p.bias + (place.y * p.bias_strides[0] + place.x * p.bias_strides[1]), slot);
            }
            scores[i][r % 4] = score;
        }
    }
}

// Each row's largest score so far, and this thread's part of the sum of its weights.
vec4 peaks[FOURS_EACH], totals[FOURS_EACH];

void weigh_tile() {
    [[unroll]] for (uint f = 0; f < FOURS_EACH; f++) {
        vec4 peak = peaks[f];
        [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++)
            peak = max(peak, scores[s * FOURS_EACH + f]);
        peak = team_max(peak, TEAM);
        vec4 factor = softmax_weights(peaks[f] - peak);
        peaks[f] = peak;
        totals[f] *= factor;
        [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++) {
            vec4 weight = softmax_weights(scores[s * FOURS_EACH + f] - peak);
            weights[scored_slot(s) * PITCH + scored_four(f)] = weight;
            totals[f] += weight;
        }
        if (thread() % TEAM == 0)
            row_factors[scored_four(f)] = factor;
    }
}

uint summed_eight() {
    return thread() % EIGHTS;
}

uint summed_four() {
    return thread() / EIGHTS % FOURS;
}

mat2x4 sums[4];

void add_values(uint first_slot, uint end, uint first_column) {
    vec4 factors = row_factors[summed_four()];
    [[unroll]] for (uint r = 0; r < 4; r++)
        sums[r] *= factors[r];
    uint eight = min(first_column / 8 + summed_eight(), (p.width - 1) / 8);
    uint64_t head = p.values + key_head * p.value_strides[1];
    uint count = min(end - first_slot, TILE);
    // Slots past the end have no weight.
    for (uint slot = thread() / (EIGHTS * FOURS); slot < count; slot += VALUES_AHEAD * SHARES) {
        mat2x4 values[VALUES_AHEAD];
        [[unroll]] for (uint i = 0; i < VALUES_AHEAD; i++) {
            uint row = first_slot + min(slot + i * SHARES, count - 1);
            values[i] = load_eight(head + row * p.value_strides[0], eight);
        }
        [[unroll]] for (uint i = 0; i < VALUES_AHEAD; i++) {
            vec4 weight = weights[(slot + i * SHARES) * PITCH + summed_four()];
            // A slot that a row does not see may hold anything, NaN included.
            [[unroll]] for (uint r = 0; r < 4; r++)
                if (floatBitsToUint(weight[r]) != 0)
                    sums[r] += values[i] * weight[r];
        }
    }
}

uint64_t result_of(uint row, uint split) {
    uvec2 place = place_of(row);
    uint number = (place.x * p.key_heads * p.group + place.y) * p.splits + split;
    return p.result + 4 * number * (p.splits > 1 ? p.width + SPLIT_TAIL : p.width);
}

// Adds up the shares of row `r` of every four, and writes them.
void write_rows(uint r, uint split, uint first_column) {
    for (uint i = thread(); i < 2 * EIGHTS * FOURS; i += STANDARD_THREADS) {
        vec4 sum = vec4(0);
        for (uint share = 0; share < SHARES; share++)
            sum += weights[share * 2 * EIGHTS * FOURS + i];
        uint four = i / (2 * EIGHTS), column = first_column + 4 * (i % (2 * EIGHTS));
        if (first_row + 4 * four + r >= row_count)
            continue;
        uint64_t result = result_of(4 * four + r, split);
        float total = row_factors[four][r];
        if (p.splits == 1) {
            sum = floatBitsToUint(total) == 0 ? vec4(0) : sum / total;
        } else if (column == 0) {
            store_float(result, p.width, row_peaks[four][r]);
            store_float(result, p.width + 1, total);
            Word(result + 4 * (p.width + 2)).value = used_splits;
        }
        [[unroll]] for (uint j = 0; j < 4; j++)
            if (column + j < p.width)
                store_float(result, column + j, sum[j]);
    }
}

void main() {
    if (is_idle())
        return;
    row_count = size_of(p.tokens) * p.group;
    uint row_blocks = divide_up(row_count, QUERIES);
    uvec4 index;
    if (!locate(workgroup(), uvec4(divide_up(p.width, BLOCK), p.splits, row_blocks, p.key_heads),
                index))
        return;
    // Later tokens tend to see more, so they start first.
    first_row = (row_blocks - 1 - index.z) * QUERIES;
    key_head = index.w;
    uint first_column = index.x * BLOCK, split = index.y;

    uvec2 cover = stage_spans();
    uint share = max(divide_up(divide_up(cover.y - cover.x, p.splits), TILE), 1) * TILE;
    used_splits = max(divide_up(cover.y - cover.x, share), 1);
    if (split >= used_splits)
        return;
    uint start = cover.x + split * share, end = min(start + share, cover.y);
    if (p.width <= BLOCK)
        stage_queries(0);
    [[unroll]] for (uint f = 0; f < FOURS_EACH; f++) {
        peaks[f] = vec4(LOWEST_SCORE);
        totals[f] = vec4(0);
    }
    [[unroll]] for (uint r = 0; r < 4; r++)
        sums[r] = mat2x4(0);
    for (uint slot = start; slot < end; slot += TILE) {
        score_tile(slot, end);
        weigh_tile();
        barrier();
        add_values(slot, end, first_column);
        barrier();
    }

    [[unroll]] for (uint f = 0; f < FOURS_EACH; f++) {
        vec4 total = team_sum(totals[f], TEAM);
        if (thread() % TEAM == 0) {
            row_factors[scored_four(f)] = total;
            row_peaks[scored_four(f)] = peaks[f];
        }
    }
    [[dont_unroll]] for (uint r = 0; r < min(row_count - first_row, 4); r++) {
        mat2x4 sum = r == 0 ? sums[0] : r == 1 ? sums[1] : r == 2 ? sums[2] : sums[3];
        weights[2 * thread()] = sum[0];
        weights[2 * thread() + 1] = sum[1];
        barrier();
        write_rows(r, split, first_column);
        barrier();
    }
}
