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

// Which of the tile's rows is staged at a position.
uint row_at(uint position);
// Stages half of the step that begins with value number `first`, from staged[to] on.
void stage_weights(uint64_t row, uint first, uint to);
void clear_sums();
void multiply_step();
// Leaves the sums of PHASE_TOKENS tokens in `staged`, SUMS_PITCH apart.
void stage_sums(uint phase);
float scale_of(uint token);

// 16 values from `first` on, with zeros past the row's end.
vec4[4] load_run(uint64_t row, uint first) {
    vec4 values[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
    if (IS_QUANTISED) {
        Unit unit = load_unit(row, first / UNIT, product.depth);
        if (first % UNIT != 0)
            unit = Unit(uvec4[](unit.runs[1], unit.runs[1]), unit.scales.yy, unit.offsets.yy);
        [[unroll]] for (uint quad = 0; quad < 4; quad++)
            values[quad] = unit_quad(unit, quad);
        return values;
    }
    [[unroll]] for (uint i = 0; i < 2; i++) {
        if (first + i * UNIT < product.depth) {
            Unit unit = load_unit(row, first / UNIT + i, product.depth);
            values[2 * i] = unit_quad(unit, 0);
            values[2 * i + 1] = unit_quad(unit, 1);
        }
    }
    return values;
}

void finish_phase(uint phase) {
    [[dont_unroll]] for (uint i = thread(); i < PHASE_TOKENS * TILE / 2; i += 2 * TILE) {
        uint pair = i % (TILE / 2), token = i / (TILE / 2);
        vec4 sums = uintBitsToFloat(staged[token * SUMS_PITCH + pair / 2]);
        token += phase * PHASE_TOKENS;
        finish(token, pair, (pair % 2 == 0 ? sums.xy : sums.zw) * scale_of(token));
    }
}

void main() {
    if (!open_product(TILE, TILE / 2))
        return;
    const uint HALF = STEP_VECTORS / 2;
    uint position = thread() / 2, side = thread() % 2, to = position * PITCH + side * HALF;
    uint64_t weights = weights_of(row_at(position));
    uint64_t inputs = input_of(position) + 16 * side * HALF;
    clear_sums();
    for (uint first = 0; first < product.depth; first += STEP) {
        uvec4 x[HALF];
        [[unroll]] for (uint i = 0; i < HALF; i++)
            x[i] = Wide(inputs + 16 * (first / STEP * STEP_VECTORS + i)).value;
        stage_weights(weights, first + side * STEP / 2, to);
        [[unroll]] for (uint i = 0; i < HALF; i++)
            staged[INPUTS + to + i] = x[i];
        barrier();
        multiply_step();
        barrier();
    }
    uint tokens = min(product.tokens - product.first_token, TILE);
    [[dont_unroll]] for (uint phase = 0; phase * PHASE_TOKENS < tokens; phase++) {
        stage_sums(phase);
        barrier();
        finish_phase(phase);
        barrier();
    }
}
