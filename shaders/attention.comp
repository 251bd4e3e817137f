// Attention without a matrix of scores, in F32.
//
// A workgroup takes QUERIES rows that share a head of keys, one split of the slots that they
// see, and up to BLOCK columns of the values. For each tile of
// slots, threads first take a slot each and turn its scores into weights against a running
// maximum; then they take eight columns of four rows each and add up the weighted values. Keys and
// values go straight from memory to registers.
#version 460
#define PARAMETERS attention_parameters
#define PARTS p.result
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/teams.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint QUERIES = 32; // 16 or 32
layout(constant_id = CONSTANT_BREADTH) const uint EIGHTS = 8;   // of columns; 8 to 32

const uint BLOCK = 8 * EIGHTS, FOURS = QUERIES / 4;
// While scoring, a team of threads has FOURS_EACH fours of rows, and a thread SLOTS_EACH slots.
const uint FOURS_EACH = 2, SLOTS_EACH = FOURS == 8 ? 2 : 1;
const uint TEAM = THREADS / (FOURS / FOURS_EACH), TILE = TEAM * SLOTS_EACH;
// While adding values, this many threads share the tile's slots for the same rows and columns.
const uint SHARES = THREADS / (EIGHTS * FOURS);
const uint PITCH = FOURS | 1;
const uint VALUES_AHEAD = RAGGED ? 1 : 4; // loads that a thread has in flight

shared vec4 queries[QUERIES * BLOCK / 4];
shared vec4 weights[TILE * PITCH > 2 * THREADS ? TILE * PITCH : 2 * THREADS];
shared vec4 row_factors[FOURS], row_peaks[FOURS];
shared uvec2 spans[QUERIES];

uint row_count, first_row, key_head, used_splits;

// The token and head of one of the workgroup's rows. Past the end, the last row serves again.
uvec2 place_of(uint row) {
    return place_in_group(key_head, min(first_row + row, row_count - 1));
}

// Returns the least range that holds every row's span.
uvec2 stage_spans() {
    if (thread() < QUERIES)
        spans[thread()] = span_of(place_of(thread()).x);
    barrier();
    uvec2 range = uvec2(~0u, 0);
    for (uint row = 0; row < QUERIES; row++)
        range = cover(range, spans[row]);
    return uvec2(min(range.x, range.y), range.y);
}

void stage_queries(uint first_column) {
    for (uint i = thread(); i < QUERIES * BLOCK / 4; i += THREADS) {
        uint64_t row = query_of(place_of(i / (BLOCK / 4)));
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
    for (uint eight = 0; eight < eights; eight++) {
        mat2x4 keys[SLOTS_EACH];
        [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++) {
            uint slot = min(first_slot + scored_slot(s), end - 1);
            keys[s] = load_eight(head + slot * p.key_strides[0], first_column / 8 + eight);
        }
        [[unroll]] for (uint r = 0; r < 4 * FOURS_EACH; r++) {
            uint at = (4 * scored_four(0) + r) * BLOCK / 4 + 2 * eight;
            vec4 low = queries[at], high = queries[at + 1];
            [[unroll]] for (uint s = 0; s < SLOTS_EACH; s++)
                scores[s * FOURS_EACH + r / 4][r % 4] +=
                    add_products(dot(low, keys[s][0]), high, keys[s][1]);
        }
    }
}

float bias_of(uvec2 place, uint slot) {
    return load_float(p.bias + (place.y * p.bias_strides[0] + place.x * p.bias_strides[1]), slot);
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
            if (p.bias != 0 && is_seen)
                score += bias_of(place_of(row), slot);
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

// Adds up the shares of row `r` of every four, and writes them.
void write_rows(uint r, uint split, uint first_column) {
    for (uint i = thread(); i < 2 * EIGHTS * FOURS; i += THREADS) {
        vec4 sum = vec4(0);
        for (uint share = 0; share < SHARES; share++)
            sum += weights[share * 2 * EIGHTS * FOURS + i];
        uint four = i / (2 * EIGHTS), column = first_column + 4 * (i % (2 * EIGHTS));
        if (first_row + 4 * four + r >= row_count)
            continue;
        uint number = number_of(place_of(4 * four + r));
        vec3 tail = vec3(row_peaks[four][r], row_factors[four][r], used_splits);
        [[unroll]] for (uint j = 0; j < 4; j++) {
            if (column + j < p.width && p.splits == 1)
                store_mean(number, column + j, sum[j], tail.y);
            else if (column + j < p.width)
                store_part(number, split, column + j, sum[j], tail);
        }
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

    uvec2 range = stage_spans();
    uint share = max(divide_up(divide_up(range.y - range.x, p.splits), TILE), 1) * TILE;
    used_splits = max(divide_up(range.y - range.x, share), 1);
    if (split >= used_splits)
        return;
    uint start = range.x + split * share, end = min(start + share, range.y);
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
