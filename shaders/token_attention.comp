// Attention for a few tokens, in F32, with as few steps in a row as can be.
//
// A workgroup takes HEADS heads of one token that share their keys, and one split of its slots. A
// team of lanes takes four slots at a step, eight columns to a lane, and keeps a softmax of its
// own. The teams meet once, at the end. The last split to finish joins them all.
#version 460
#define PARAMETERS attention_parameters
#define PARTS p.bias
#include "lib/common.glsl"
#include "lib/attention.glsl"
#include "lib/teams.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint HEADS = 1; // at most 4
layout(constant_id = CONSTANT_BREADTH) const uint LANES = 8;

const uint TEAMS = THREADS / LANES, STEP = 4 * TEAMS, COLUMNS = 8 * LANES;
// Up to here, joining splits would take longer than the steps that they save.
const uint UNSPLIT_STEPS = 3;
// Teams in one subgroup add up their sums by shuffles, and so make one party.
const uint PARTY = SUBGROUP > LANES ? SUBGROUP : LANES, PARTIES = THREADS / PARTY;

shared float party_sums[PARTIES * HEADS * COLUMNS];
shared vec4 party_totals[PARTIES];
shared bool is_last;

uint token, key_head, first_member;
mat2x4 queries[HEADS], sums[HEADS];
vec4 peaks = vec4(LOWEST_SCORE), totals = vec4(0); // a component for each head

// Past the group's end, its last head serves again.
uvec2 place_of(uint head) {
    return uvec2(token, key_head * p.group + min(first_member + head, p.group - 1));
}

void take_step(uint first, uint end) {
    uvec4 slots = first + thread() / LANES + TEAMS * uvec4(0, 1, 2, 3);
    bvec4 is_seen = lessThan(slots, uvec4(end));
    slots = min(slots, end - 1);
    // Past the width, the queries are zeros.
    uint eight = min(thread() % LANES, p.width / 8 - 1);
    mat2x4 keys[4], values[4];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        keys[i] = load_eight(p.keys + (key_head * p.key_strides[1] + slots[i] * p.key_strides[0]),
                             eight);
        values[i] = load_eight(
            p.values + (key_head * p.value_strides[1] + slots[i] * p.value_strides[0]), eight);
    }
    [[unroll]] for (uint h = 0; h < HEADS; h++) {
        vec4 scores;
        [[unroll]] for (uint i = 0; i < 4; i++)
            scores[i] = add_products(dot(queries[h][0], keys[i][0]), queries[h][1], keys[i][1]);
        scores = team_sum(scores, LANES) * p.scale;
        scores = mix(vec4(-INFINITY), scores, is_seen);
        float peak = max(peaks[h], largest_of(scores));
        float fading = softmax_weights(vec4(peaks[h] - peak)).x;
        vec4 weights = softmax_weights(scores - peak);
        peaks[h] = peak;
        totals[h] = totals[h] * fading + sum_of(weights);
        sums[h] *= fading;
        [[unroll]] for (uint i = 0; i < 4; i++)
            sums[h] += values[i] * weights[i];
    }
}

vec4 party_sum(vec4 value) {
    [[unroll]] for (uint distance = LANES; distance < SUBGROUP; distance *= 2)
        value += subgroupShuffleXor(value, distance);
    return value;
}

void share_sums() {
    vec4 own_peaks = peaks;
    peaks = team_max(peaks, THREADS);
    vec4 factors = softmax_weights(own_peaks - peaks), total = party_sum(totals * factors);
    uint party = thread() / PARTY;
    if (thread() % PARTY == 0)
        party_totals[party] = total;
    [[unroll]] for (uint i = 0; i < 2 * HEADS; i++) {
        vec4 sum = party_sum(sums[i / 2][i % 2] * factors[i / 2]);
        uint at = (party * HEADS + i / 2) * COLUMNS + 8 * (thread() % LANES) + 4 * (i % 2);
        [[unroll]] for (uint j = 0; j < 4; j++)
            if (thread() % PARTY < LANES)
                party_sums[at + j] = sum[j];
    }
    barrier();
}

bool exists(uint i) {
    return i % COLUMNS < p.width && first_member + i / COLUMNS < p.group;
}

void write_sums(uint split, uint used_splits) {
    for (uint i = thread(); i < HEADS * COLUMNS; i += THREADS) {
        uint head = i / COLUMNS, number = number_of(place_of(head));
        float sum = 0, total = 0;
        for (uint party = 0; party < PARTIES; party++) {
            sum += party_sums[party * HEADS * COLUMNS + i];
            total += party_totals[party][head];
        }
        float peak = head == 0 ? peaks.x : head == 1 ? peaks.y : head == 2 ? peaks.z : peaks.w;
        if (exists(i) && used_splits == 1)
            store_mean(number, i % COLUMNS, sum, total);
        else if (exists(i))
            store_part(number, split, i % COLUMNS, sum, vec3(peak, total, used_splits));
    }
}

// Counts this workgroup as finished. The last leaves the counter at 0 again.
bool finishes_last(uint counter, uint used_splits) {
    memoryBarrierBuffer();
    barrier();
    if (thread() == 0) {
        Word arrivals = Word(block + 4 * (BLOCK_COUNTERS + counter));
        is_last = atomicAdd(arrivals.value, 1) + 1 == used_splits;
        if (is_last)
            arrivals.value = 0;
        memoryBarrierBuffer();
    }
    barrier();
    return is_last;
}

void main() {
    if (is_idle())
        return;
    // Splits that a short context leaves idle come last.
    uint blocks = divide_up(p.group, HEADS), tokens = size_of(p.tokens);
    uvec4 index;
    if (!locate(workgroup(), uvec4(p.splits, tokens, p.key_heads, blocks), index))
        return;
    token = index.y;
    key_head = index.z;
    first_member = index.w * HEADS;
    [[unroll]] for (uint h = 0; h < HEADS; h++) {
        uint64_t query = query_of(place_of(h));
        uint first = 8 * (thread() % LANES);
        queries[h] =
            mat2x4(load_floats(query, first, p.width), load_floats(query, first + 4, p.width));
        sums[h] = mat2x4(0);
    }

    uvec2 span = span_of(token);
    uint steps = divide_up(max(span.x, span.y) - span.x, STEP), share = steps, used_splits = 1;
    if (steps > UNSPLIT_STEPS) {
        share = divide_up(steps, p.splits);
        used_splits = divide_up(steps, share);
    }
    if (index.x >= used_splits)
        return;
    uint start = span.x + index.x * share * STEP, end = min(start + share * STEP, span.y);
    for (uint first = start; first < end; first += STEP)
        take_step(first, end);
    share_sums();
    write_sums(index.x, used_splits);

    uint counter = (token * p.key_heads + key_head) * blocks + index.w;
    if (used_splits == 1 || !finishes_last(counter, used_splits))
        return;
    for (uint i = thread(); i < HEADS * COLUMNS; i += THREADS)
        if (exists(i))
            join_splits(number_of(place_of(i / COLUMNS)), i % COLUMNS, used_splits);
}
