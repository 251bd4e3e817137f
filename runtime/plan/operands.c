/* Questions about the nodes and operands of a schedule. */
#include "runtime/graph/operators.h"
#include "runtime/plan/plan.h"

uint64_t operand_span(const tare_operand *operand, const int64_t *sizes) {
    const tare_type_info *type = tare_type_describe(operand->type);
    uint64_t bytes = type->block_bytes;
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        int32_t symbol = operand->symbols[axis];
        int64_t count = sizes && symbol != TARE_FIXED ? sizes[symbol] : operand->shape[axis];
        if (!count)
            return 0;
        count /= axis + 1 < operand->rank ? 1 : type->block_values;
        bytes += (count - 1) * operand->strides[axis];
    }
    return bytes;
}

const char *node_name(const tare_plan *plan, const tare_node *node) {
    const char *name = storage_root(plan, node->result->storage)->name;
    return name ? name : node->op == OP_TRANSFER ? "copy" : operation_name(node->op, node->custom);
}
