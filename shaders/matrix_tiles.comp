// Tiled products on cooperative matrices: weights and scaled inputs in F16, and sums in F32. Each
// subgroup takes half of the tile's tokens by SUBGROUP of its rows.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define PARAMETERS product_parameters
#include "lib/common.glsl"

const uint STEP = 64, STEP_VECTORS = 8;
#include "lib/tile.glsl"

#include "lib/matrices.glsl"

const uint TOKEN_BLOCKS = TILE / 2 / M, ROW_BLOCKS = SUBGROUP / N;

Sums sums[TOKEN_BLOCKS * ROW_BLOCKS];

uint first_token_of(uint token_block) {
    return gl_SubgroupID % 2 * TILE / 2 + token_block * M;
}

uint first_row_of(uint row_block) {
    return gl_SubgroupID / 2 * SUBGROUP + row_block * N;
}

uint row_at(uint position) {
    return position;
}

uvec4 encode_weights(uint first, uint i) {
    return uvec4(narrow(fetched_quad(first, 2 * i)), narrow(fetched_quad(first, 2 * i + 1)));
}

void clear_sums() {
    [[unroll]] for (uint i = 0; i < TOKEN_BLOCKS * ROW_BLOCKS; i++)
        sums[i] = Sums(0);
}

void multiply_slice(uint slice) {
    uint at = slice * K / 8;
    Right weights[ROW_BLOCKS];
    [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
        coopMatLoad(weights[r], staged, first_row_of(r) * PITCH + at, PITCH, BY_COLUMNS);
    [[unroll]] for (uint t = 0; t < TOKEN_BLOCKS; t++) {
        Left x;
        coopMatLoad(x, staged, INPUTS + first_token_of(t) * PITCH + at, PITCH, BY_ROWS);
        [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
            sums[t * ROW_BLOCKS + r] = coopMatMulAdd(x, weights[r], sums[t * ROW_BLOCKS + r]);
    }
}

void multiply_step() {
    FOR_BLOCKS(STEP / K, multiply_slice)
}

void stage_sums(uint phase) {
    [[unroll]] for (uint t = 0; t < TOKEN_BLOCKS; t++) {
        if (first_token_of(t) / PHASE_TOKENS == phase) {
            [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
                coopMatStore(sums[t * ROW_BLOCKS + r], staged,
                             first_token_of(t) % PHASE_TOKENS * SUMS_PITCH + first_row_of(r) / 4,
                             SUMS_PITCH, BY_ROWS);
        }
    }
}

float scale_of(uint token) {
    return Float(input_of(token) + (p.x_stride - PREPARED_TAIL)).value;
}
