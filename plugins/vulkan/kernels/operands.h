/* Questions about operands and operators. A negative axis counts from the end. */
#ifndef TARE_VULKAN_OPERANDS_H
#define TARE_VULKAN_OPERANDS_H

#include "plugins/vulkan/kernels/kernels.h"

/* A size that may depend on the launch. As an axis, or part of one, its multiple and divisor are 1.
 */
typedef struct kernel_factor dimension;

dimension fixed_dimension(int64_t size);
/* Axes in front of the first have size 1. */
dimension operand_dimension(const tare_operand *operand, int axis);
/* 0 along an axis of size 1, which therefore broadcasts. */
uint32_t operand_stride(const tare_operand *operand, int axis);
bool same_dimension(dimension a, dimension b);
bool same_shape(const tare_operand *a, const tare_operand *b);

/* Whether all but the first axis are fixed and lie one after another, so that they form a row. */
bool has_flat_rows(const tare_operand *operand);
/* The bytes from its first element to the end of its last, at the largest sizes. */
uint64_t operand_span(const tare_operand *operand);
/* See CONSTANT_RAGGED. A view's offset is not known while planning. */
bool is_ragged(const tare_operand *operand);

uint32_t block_values(tare_type type);

static inline bool is_quantised(tare_type type) {
    return block_values(type) > 1;
}

static inline bool is_norm(tare_op op) {
    return op == TARE_OP_LAYER_NORM || op == TARE_OP_RMS_NORM;
}

static inline bool is_unary(tare_op op) {
    return op >= TARE_OP_RELU && op <= TARE_OP_ELU;
}

#endif
