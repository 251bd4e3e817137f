// The frame of a product for one token or a few, where reading the weights is the cost.
//
// The workgroup stages the input in shared memory, as much as fits at a time, and normalises it on
// the way. Then each team of lanes walks along a pair of rows, a unit to each lane at a step.
//
// The includer defines UNIT_VECTORS (what a unit of input takes once staged), STAGED_UNITS (of all
// tokens) and the functions declared here.
#include "product.glsl"
#include "teams.glsl"

#include "norm.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint TOKENS = 1; // at most 4
layout(constant_id = CONSTANT_BREADTH) const uint AHEAD = 1;  // units of a row read at once

// Each vector of a unit has a plane of its own, so that lanes read different banks.
const uint CAPACITY = STAGED_UNITS / TOKENS, PLANE = CAPACITY + 1, EIGHTS = UNIT / 8;
shared uvec4 staged[TOKENS * UNIT_VECTORS * PLANE];

// Those of a pair of rows, for each token.
vec2 sums[TOKENS];

// Stages a token's values from number 8 * eight on. A unit's threads call it together.
void stage_eight(uint token, uint eight, mat2x4 x);
// Adds the products of two rows' units with a staged one to `sums`.
void accumulate(Unit first, Unit second, uint unit);

uint staged_at(uint token, uint unit, uint vector) {
    return (token * UNIT_VECTORS + vector) * PLANE + unit;
}

// ---- The input ----

// A component for each token. An RMS norm with no shift is just a factor of the sums, so it needs
// no pass of its own: the squares are added up while staging.
vec4 means = vec4(0), scales = vec4(1), squares = vec4(0);

bvec4 is_component(uint token) {
    return equal(uvec4(0, 1, 2, 3), uvec4(token));
}

bool is_normed() {
    return has_option(PRODUCT_RMS_NORM | PRODUCT_LAYER_NORM);
}

bool is_deferred() {
    return has_option(PRODUCT_RMS_NORM) && p.shift == 0;
}

void measure_norms() {
    [[dont_unroll]] for (uint t = 0; t < TOKENS; t++) {
        Norm norm = measure_norm(input_of(t), product.depth, has_option(PRODUCT_LAYER_NORM));
        means = mix(means, vec4(norm.mean), is_component(t));
        scales = mix(scales, vec4(norm.scale), is_component(t));
    }
}

mat2x4 load_eight(uint64_t row, uint eight) {
    return mat2x4(load_floats(row, 8 * eight, product.depth),
                  load_floats(row, 8 * eight + 4, product.depth));
}

mat2x4 inputs, gains;

void fetch_inputs(uint token, uint eight) {
    inputs = load_eight(input_of(token), eight);
    gains = is_normed() && p.gain != 0 ? load_eight(p.gain, eight) : mat2x4(vec4(1), vec4(1));
}

void stage_inputs(uint token, uint eight) {
    float square = add_products(dot(inputs[0], inputs[0]), inputs[1], inputs[1]);
    squares += mix(vec4(0), vec4(square), is_component(token));
    if (is_normed() && !is_deferred())
        inputs = (inputs - means[token]) * scales[token];
    inputs = matrixCompMult(inputs, gains);
    if (is_normed() && p.shift != 0)
        inputs += load_eight(p.shift, eight);
    stage_eight(token, eight % (CAPACITY * EIGHTS), inputs);
}

// ---- The sums ----

Unit units[2 * AHEAD];

// Vulkan has no prefetch. Reading a word of each unit a step early brings it into the cache for two
// registers, where reading it whole would take twenty or more.
uvec2 touched = uvec2(0);
uint all_touched = 0;

void touch_weights(uint64_t rows[2], uint unit) {
    all_touched |= touched.x | touched.y;
    uint offset = unit * BYTES_OF_8_UNITS / 8;
    touched = uvec2(Word(rows[0] + offset & ~3ul).value, Word(rows[1] + offset & ~3ul).value);
}

// Reads the weights from unit `first` on, and stages more input if that is needed. The first inputs
// and the weights are then on their way at the same time. Each load is written once, since their
// number is what makes a software device slow to compile.
void begin_step(uint64_t rows[2], uint first, uint lane, uint unit_count) {
    uint eights = first % CAPACITY == 0 ? min(unit_count - first, CAPACITY) * EIGHTS : 0;
    if (eights > 0 && first > 0)
        barrier();
    uint done = 0;
    [[dont_unroll]] do {
        uint token = TOKENS > 1 ? thread() / (THREADS / TOKENS) : 0;
        uint eight = done + thread() % (THREADS / TOKENS);
        if (eight < eights)
            fetch_inputs(token, first * EIGHTS + eight);
        if (done == 0) {
            [[unroll]] for (uint i = 0; i < 2 * AHEAD; i++) {
                uint unit = min(first + i / 2 * p.lanes + lane, unit_count - 1);
                units[i] = load_unit(rows[i % 2], unit, product.depth);
            }
            if (IS_QUANTISED && first + p.lanes < unit_count)
                touch_weights(rows, min(first + p.lanes + lane, unit_count - 1));
        }
        if (eight < eights)
            stage_inputs(token, first * EIGHTS + eight);
        done += THREADS / TOKENS;
    } while (done < eights);
    if (eights > 0)
        barrier();
}

// What is left after shuffles: a part of each sum for each team or subgroup, whichever is smaller.
const uint MOST_PARTS = THREADS / (SUBGROUP < LEAST_LANES ? SUBGROUP : LEAST_LANES);
shared vec2 sum_parts[TOKENS * MOST_PARTS];

void share_sums() {
    uint width = min(p.lanes, SUBGROUP);
    [[unroll]] for (uint t = 0; t < TOKENS; t++) {
        vec2 sum = team_sum(vec4(sums[t], 0, 0), width).xy;
        if ((thread() & width - 1) == 0)
            sum_parts[t * MOST_PARTS + (thread() >> findLSB(width))] = sum;
    }
    if (is_deferred()) {
        squares = TOKENS > 1 ? team_sum(squares, SUBGROUP) : team_sum(squares, SUBGROUP).xxxx;
        if (thread() % SUBGROUP == 0)
            subgroup_results[thread() / SUBGROUP] = squares;
    }
    barrier();
}

vec2 gather_sums(uint token, uint team) {
    uint parts = max(p.lanes / SUBGROUP, 1);
    vec2 sum = vec2(0);
    [[dont_unroll]] for (uint i = 0; i < parts; i++)
        sum += sum_parts[token * MOST_PARTS + team * parts + i];
    if (!is_deferred() || product.depth == 0)
        return sum;
    float square = 0;
    for (uint i = 0; i < THREADS / SUBGROUP; i++)
        square += subgroup_results[i][token];
    return sum * inversesqrt(square / product.depth + p.epsilon);
}

void main() {
    uint lane = thread() & p.lanes - 1, team = thread() >> findLSB(p.lanes);
    uint teams = THREADS >> findLSB(p.lanes);
    if (!open_product(TOKENS, teams))
        return;
    if (is_normed() && !is_deferred())
        measure_norms();

    // The first threads each finish a pair of one token, so that neighbours store side by side.
    uint own_token = thread() >> findLSB(teams), own_team = thread() & teams - 1;
    Pair pair;
    Extras extras;
    if (own_token < TOKENS) {
        pair = open_pair(own_team);
        extras = load_extras(pair, own_token);
    }

    uint64_t rows[2] = {weights_of(2 * team), weights_of(2 * team + 1)};
    [[unroll]] for (uint t = 0; t < TOKENS; t++)
        sums[t] = vec2(0);
    uint unit_count = divide_up(product.depth, UNIT);
    for (uint first = 0; first < unit_count; first += AHEAD * p.lanes) {
        begin_step(rows, first, lane, unit_count);
        [[unroll]] for (uint i = 0; i < AHEAD; i++) {
            uint unit = first + i * p.lanes + lane;
            if (unit < unit_count)
                accumulate(units[2 * i], units[2 * i + 1], unit % CAPACITY);
        }
    }
    // This never holds, but the compiler cannot know that, and so keeps the loads.
    if (p.slots == ~0u)
        Word(block).value = all_touched | touched.x | touched.y;
    share_sums();
    if (own_token < TOKENS)
        finish(pair, own_token, extras, gather_sums(own_token, own_team));
}
