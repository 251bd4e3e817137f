// The frame of a tiled product. A workgroup of 2 * TILE threads takes TILE tokens by TILE rows. At
// each step along the depth, two threads stage each row of weights and each token's prepared input
// in shared memory. At the end the sums pass through the same memory to the epilogue.
//
// The includer defines STEP (values), STEP_VECTORS (what they take once staged) and the functions
// declared here.
#include "decoders.glsl"
#include "product.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint TILE = 64;

// Odd pitches keep neighbouring rows in different banks.
const uint PITCH = STEP_VECTORS + 1, INPUTS = TILE * PITCH;
const uint PHASE_TOKENS = 32, SUMS_PITCH = TILE / 4 + 1;
shared uvec4 staged[2 * TILE * PITCH];

// A thread's half of a step of weights.
const uint UNITS = (STEP / 2 + UNIT - 1) / UNIT, HALF = STEP_VECTORS / 2;
Unit units[UNITS];

// Which of the tile's rows is staged at a position.
uint row_at(uint position);
// Vector number `i` of `units` as they are staged. They begin with value number `first`.
uvec4 encode_weights(uint first, uint i);
void clear_sums();
void multiply_step();
// Leaves the sums of PHASE_TOKENS tokens in `staged`, SUMS_PITCH apart.
void stage_sums(uint phase);
float scale_of(uint token);

// Four values of `units`, or zeros past the row's end.
vec4 fetched_quad(uint first, uint quad) {
    Unit unit = units[4 * quad / UNIT];
    bool is_within = first + 4 * quad / UNIT * UNIT < product.depth;
    if (!IS_QUANTISED)
        return is_within ? unit_quad(unit, quad % (UNIT / 4)) : vec4(0);
    if (STEP / 2 < UNIT && first % UNIT != 0)
        unit = Unit(uvec4[](unit.runs[1], unit.runs[1]), unit.scales.yy, unit.offsets.yy);
    if (!is_within)
        unit.scales = unit.offsets = vec2(0);
    return unit_quad(unit, quad);
}

// The next step is read while one is multiplied. Nothing here branches, so that a compiler can put
// off decoding until the loads have arrived.
uvec4 next_inputs[HALF];

uint first_value_of(uint step) {
    return step * STEP + thread() % 2 * STEP / 2;
}

// The token, and the vector of its step. Neighbouring threads take neighbouring vectors.
uvec2 input_place(uint i) {
    uint token = thread() + i * THREADS, vector = take(token, STEP_VECTORS);
    return uvec2(token, vector);
}

void fetch_step(uint64_t row, uint step) {
    uint first = min(step, (product.depth - 1) / STEP) * STEP_VECTORS;
    [[unroll]] for (uint i = 0; i < HALF; i++)
        next_inputs[i] = Wide(input_of(input_place(i).x) + 16 * (first + input_place(i).y)).value;
    uint last = (product.depth - 1) / UNIT;
    [[unroll]] for (uint i = 0; i < UNITS; i++)
        units[i] = load_unit(row, min(first_value_of(step) / UNIT + i, last), product.depth);
}

void multiply() {
    uint64_t row = weights_of(row_at(thread() / 2));
    fetch_step(row, 0);
    for (uint step = 0; step * STEP < product.depth; step++) {
        [[unroll]] for (uint i = 0; i < HALF; i++) {
            staged[thread() / 2 * PITCH + thread() % 2 * HALF + i] =
                encode_weights(first_value_of(step), i);
            staged[INPUTS + input_place(i).x * PITCH + input_place(i).y] = next_inputs[i];
        }
        barrier();
        fetch_step(row, step + 1);
        multiply_step();
        barrier();
    }
}

// A thread keeps to one pair, and takes every fourth token. It reads a phase's extras all at once.
void finish_tile() {
    const uint TURNS = PHASE_TOKENS / 4, SCALES = PHASE_TOKENS * SUMS_PITCH;
    uint number = thread() % (TILE / 2), token = thread() / (TILE / 2);
    Pair pair = open_pair(number);
    if (thread() < TILE)
        staged[SCALES + thread()].x = floatBitsToUint(scale_of(thread()));
    uint tokens = min(product.tokens - product.first_token, TILE);
    [[dont_unroll]] for (uint phase = 0; phase * PHASE_TOKENS < tokens; phase++) {
        Extras extras[TURNS];
        [[unroll]] for (uint i = 0; i < TURNS; i++)
            extras[i] = load_extras(pair, token + 4 * i);
        stage_sums(phase);
        barrier();
        [[dont_unroll]] for (uint turn = 0; turn < TURNS; turn++, token += 4) {
            vec4 sums = uintBitsToFloat(staged[token % PHASE_TOKENS * SUMS_PITCH + number / 2]);
            float scale = uintBitsToFloat(staged[SCALES + token].x);
            finish(pair, token, extras[0], (number % 2 == 0 ? sums.xy : sums.zw) * scale);
            [[unroll]] for (uint i = 1; i < TURNS; i++)
                extras[i - 1] = extras[i];
        }
        barrier();
    }
}

void main() {
    if (!open_product(TILE, TILE / 2))
        return;
    clear_sums();
    if (product.depth > 0)
        multiply();
    finish_tile();
}
