// Tiled products on cooperative matrices: weights and scaled inputs in F16, and sums in F32. Each
// subgroup takes half of the tile's tokens by SUBGROUP of its rows.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define PARAMETERS product_parameters
#include "lib/common.glsl"

const uint STEP = 32, STEP_VECTORS = 4;
#include "lib/tile.glsl"

layout(constant_id = CONSTANT_MATRIX_M) const uint M = 16;
layout(constant_id = CONSTANT_MATRIX_N) const uint N = 16;
layout(constant_id = CONSTANT_MATRIX_K) const uint K = 16;

#define Inputs coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Weights coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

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

uvec2 narrow(vec4 values) {
    return uvec2(packFloat2x16(f16vec2(values.xy)), packFloat2x16(f16vec2(values.zw)));
}

void stage_weights(uint64_t row, uint first, uint to) {
    vec4 values[4] = load_run(row, first);
    staged[to] = uvec4(narrow(values[0]), narrow(values[1]));
    staged[to + 1] = uvec4(narrow(values[2]), narrow(values[3]));
}

void clear_sums() {
    [[unroll]] for (uint i = 0; i < TOKEN_BLOCKS * ROW_BLOCKS; i++)
        sums[i] = Sums(0);
}

void multiply_step() {
    [[unroll]] for (uint at = 0; at < STEP_VECTORS; at += K / 8) {
        Weights weights[ROW_BLOCKS];
        [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
            coopMatLoad(weights[r], staged, first_row_of(r) * PITCH + at, PITCH,
                        gl_CooperativeMatrixLayoutColumnMajor);
        [[unroll]] for (uint t = 0; t < TOKEN_BLOCKS; t++) {
            Inputs x;
            coopMatLoad(x, staged, INPUTS + first_token_of(t) * PITCH + at, PITCH,
                        gl_CooperativeMatrixLayoutRowMajor);
            [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
                sums[t * ROW_BLOCKS + r] = coopMatMulAdd(x, weights[r], sums[t * ROW_BLOCKS + r]);
        }
    }
}

void stage_sums(uint phase) {
    [[unroll]] for (uint t = 0; t < TOKEN_BLOCKS; t++) {
        if (first_token_of(t) / PHASE_TOKENS == phase) {
            [[unroll]] for (uint r = 0; r < ROW_BLOCKS; r++)
                coopMatStore(sums[t * ROW_BLOCKS + r], staged,
                             first_token_of(t) % PHASE_TOKENS * SUMS_PITCH + first_row_of(r) / 4,
                             SUMS_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
    }
}

float scale_of(uint token) {
    return Float(input_of(token) + (p.x_stride - PREPARED_TAIL)).value;
}
