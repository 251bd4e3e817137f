#include "plugins/vulkan/kernels/operands.h"

#include "shaders/parameters.h"
#include "support/numbers.h"

/* The types that shaders/lib/decoders.glsl knows. */
static const uint32_t values_in_block[] = {
    [TARE_TYPE_F32] = 1,      [TARE_TYPE_F16] = 1,    [TARE_TYPE_BF16] = 1,
    [TARE_TYPE_I32] = 1,      [TARE_TYPE_Q4_0] = 32,  [TARE_TYPE_Q4_1] = 32,
    [TARE_TYPE_Q5_0] = 32,    [TARE_TYPE_Q5_1] = 32,  [TARE_TYPE_Q8_0] = 32,
    [TARE_TYPE_Q4_K] = 256,   [TARE_TYPE_Q5_K] = 256, [TARE_TYPE_Q6_K] = 256,
    [TARE_TYPE_Q2_K] = 256,   [TARE_TYPE_Q3_K] = 256, [TARE_TYPE_IQ4_NL] = 32,
    [TARE_TYPE_IQ4_XS] = 256,
};

uint32_t block_values(tare_type type) {
    return (size_t)type < COUNT_OF(values_in_block) ? values_in_block[type] : 0;
}

dimension fixed_dimension(int64_t size) {
    return (dimension){.symbol = TARE_FIXED, .most = (uint32_t)size, .multiple = 1, .divisor = 1};
}

static int from_start(const tare_operand *operand, int axis) {
    return axis < 0 ? axis + (int)operand->rank : axis;
}

dimension operand_dimension(const tare_operand *operand, int axis) {
    axis = from_start(operand, axis);
    dimension result = fixed_dimension(axis < 0 ? 1 : operand->shape[axis]);
    if (axis >= 0)
        result.symbol = operand->symbols[axis];
    return result;
}

uint32_t operand_stride(const tare_operand *operand, int axis) {
    axis = from_start(operand, axis);
    return axis < 0 || operand->shape[axis] == 1 ? 0 : (uint32_t)operand->strides[axis];
}

bool same_dimension(dimension a, dimension b) {
    return a.symbol == b.symbol && a.most == b.most;
}

bool same_shape(const tare_operand *a, const tare_operand *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < (int)a->rank; axis++)
        same = same_dimension(operand_dimension(a, axis), operand_dimension(b, axis));
    return same;
}

static int64_t value_bytes(tare_type type) {
    return type == TARE_TYPE_F32 || type == TARE_TYPE_I32 ? 4 : 2;
}

bool has_flat_rows(const tare_operand *operand) {
    int64_t bytes = value_bytes(operand->type);
    bool is_flat = !is_quantised(operand->type);
    for (uint32_t axis = operand->rank - 1; is_flat && axis > 0; axis--) {
        is_flat = operand->symbols[axis] == TARE_FIXED &&
                  (operand->shape[axis] == 1 || operand->strides[axis] == bytes);
        bytes *= operand->shape[axis];
    }
    return is_flat;
}

uint64_t operand_span(const tare_operand *operand) {
    uint32_t last = operand->rank - 1;
    uint64_t bytes =
        is_quantised(operand->type)
            ? operand->shape[last] / block_values(operand->type) * operand->strides[last]
            : (operand->shape[last] - 1) * operand->strides[last] + value_bytes(operand->type);
    for (uint32_t axis = 0; axis < last; axis++)
        bytes += (operand->shape[axis] - 1) * operand->strides[axis];
    return bytes;
}

bool is_ragged(const tare_operand *operand) {
    dimension width = operand_dimension(operand, -1);
    bool is_whole = !(operand->flags & TARE_OPERAND_VIEW) && width.symbol == TARE_FIXED &&
                    width.most % PLAIN_UNIT == 0;
    return !is_quantised(operand->type) && !is_whole;
}
