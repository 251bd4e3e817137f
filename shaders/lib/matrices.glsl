// Cooperative matrices of the shape that the device has.
layout(constant_id = CONSTANT_MATRIX_M) const uint M = 16;
layout(constant_id = CONSTANT_MATRIX_N) const uint N = 16;
layout(constant_id = CONSTANT_MATRIX_K) const uint K = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// Calls `function` with each number below `count`. Matrices narrower than 16 are a software
// device's, which would take minutes to compile so many products unrolled.
#define FOR_BLOCKS(count, function)                                                                \
    if (K >= 16) {                                                                                 \
        [[unroll]] for (uint index = 0; index < (count); index++) function(index);                 \
    } else {                                                                                       \
        [[dont_unroll]] for (uint index = 0; index < (count); index++) function(index);            \
    }

uvec2 narrow(vec4 values) {
    return uvec2(packFloat2x16(f16vec2(values.xy)), packFloat2x16(f16vec2(values.zw)));
}
