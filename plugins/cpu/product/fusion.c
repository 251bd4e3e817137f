#include "plugins/cpu/product/fusion.h"

#include "plugins/cpu/rows.h"

#include <stddef.h>

struct search {
    struct fusion *fusion;
    enum isa isa;
    const tare_node *const *nodes;
    uint32_t first;
};

static struct stage *last_stage(const struct search *search) {
    return &search->fusion->stages[search->fusion->stage_count - 1];
}

static bool same_axis(const tare_operand *a, uint32_t a_axis, const tare_operand *b,
                      uint32_t b_axis) {
    return a->shape[a_axis] == b->shape[b_axis] && a->symbols[a_axis] == b->symbols[b_axis];
}

static bool same_shape(const tare_operand *a, const tare_operand *b) {
    bool same = a->rank == b->rank;
    for (uint32_t axis = 0; same && axis < a->rank; axis++)
        same = same_axis(a, axis, b, axis);
    return same;
}

/* True if the operand is complete before the group starts. */
static bool is_outside(const struct search *search, const tare_operand *operand) {
    for (uint32_t i = 0; i < search->fusion->node_count; i++)
        if (search->nodes[i]->result->storage == operand->storage)
            return false;
    return true;
}

/* The result so far that is this operand, if the next node is the last to read it. */
static struct result *consumed_result(const struct search *search, const tare_operand *operand) {
    struct stage *stage = last_stage(search);
    if (operand->last_use != search->first + search->fusion->node_count)
        return NULL;
    for (int i = 0; i < stage->result_count; i++)
        if (stage->results[i].operand == operand)
            return &stage->results[i];
    return NULL;
}

static bool take_product(const struct search *search, const tare_node *node) {
    const tare_operand *input = node->inputs[0], *weight = node->inputs[1];
    const struct weight_kernels *kernels = weight_kernels(search->isa, weight->type);
    bool is_batched = weight->rank > 2;
    struct stage *stage = last_stage(search);
    if (!is_outside(search, weight) || stage->is_batched || (is_batched && stage->result_count > 0))
        return false;
    if (input != stage->input) {
        if (search->fusion->stage_count == MAX_STAGES || stage->result_count != 1 ||
            !consumed_result(search, input))
            return false;
        search->fusion->stage_count++;
        stage++;
        *stage = (struct stage){.input = input};
    }
    if (stage->result_count == MAX_RESULTS ||
        (stage->result_count > 0 && kernels->form != stage->kernels->form))
        return false;
    if (stage->result_count == 0 || kernels->stream_tokens < stage->kernels->stream_tokens)
        stage->kernels = kernels;
    stage->is_batched = is_batched;
    stage->results[stage->result_count++] = (struct result){
        .operand = node->result, .step_count = 1, .steps = {{TARE_OP_MATMUL, .operand = weight}}};
    return true;
}

static bool append_step(struct result *result, const tare_node *node, bool sums_first,
                        const tare_operand *operand) {
    if (result->step_count == MAX_STEPS)
        return false;
    result->steps[result->step_count++] = (struct step){node->op, 0, sums_first, operand};
    result->operand = node->result;
    return true;
}

static bool join_results(struct stage *stage, const tare_node *node, struct result *left,
                         struct result *right) {
    if (left == right || right->is_joined || !same_shape(left->operand, right->operand) ||
        left->step_count + right->step_count >= MAX_STEPS)
        return false;
    for (int i = 0; i < right->step_count; i++) {
        left->steps[left->step_count] = right->steps[i];
        left->steps[left->step_count++].slot = 1;
    }
    left->is_joined = true;
    append_step(left, node, true, NULL);
    *right = stage->results[--stage->result_count];
    return true;
}

static bool take_binary(const struct search *search, const tare_node *node) {
    struct result *left = consumed_result(search, node->inputs[0]);
    struct result *right = consumed_result(search, node->inputs[1]);
    if (left && right)
        return join_results(last_stage(search), node, left, right);
    struct result *result = left ? left : right;
    const tare_operand *other = node->inputs[left ? 1 : 0];
    return result && is_outside(search, other) && same_shape(result->operand, node->result) &&
           append_step(result, node, left != NULL, other);
}

static bool take_node(const struct search *search, const tare_node *node) {
    if (node->op == TARE_OP_MATMUL)
        return take_product(search, node);
    if (op_is_binary(node->op))
        return take_binary(search, node);
    struct result *result = op_is_unary(node->op) ? consumed_result(search, node->inputs[0]) : NULL;
    return result && append_step(result, node, true, NULL);
}

void fusion_find(struct fusion *fusion, enum isa isa, const tare_node *const *nodes, uint32_t first,
                 uint32_t count) {
    fusion->node_count = 0;
    const tare_node *norm = op_is_norm(nodes[0]->op) ? nodes[0] : NULL;
    if (!norm && nodes[0]->op != TARE_OP_MATMUL)
        return;
    fusion->node_count = norm != NULL;
    fusion->stage_count = 1;
    fusion->stages[0] =
        (struct stage){.norm = norm, .input = norm ? norm->result : nodes[0]->inputs[0]};
    struct search search = {fusion, isa, nodes, first};
    while (fusion->node_count < count && take_node(&search, nodes[fusion->node_count]))
        fusion->node_count++;
    if (fusion->stages[0].result_count == 0)
        fusion->node_count = 0;
    fusion->writes_norm = norm && norm->result->last_use >= first + fusion->node_count;
}

static bool is_a_weight(const struct fusion *fusion, const tare_operand *operand) {
    for (int i = 0; i < fusion->stage_count; i++) {
        const struct result *result = &fusion->stages[i].results[0];
        for (int j = 0; j < result->step_count; j++)
            if (result->steps[j].op == TARE_OP_MATMUL && result->steps[j].operand == operand)
                return true;
    }
    return false;
}

/* A token's input is prepared before any of its results is written, and a step reads just the
 * elements that its panel then writes. Only weights are read at other times. */
const tare_operand *fusion_overwrites(const struct fusion *fusion, uint32_t first) {
    const struct stage *head = &fusion->stages[0], *last = &fusion->stages[fusion->stage_count - 1];
    if (last->result_count > 1)
        return NULL;
    const struct result *result = &last->results[0];
    for (int i = result->step_count - 1; i >= 0; i--) {
        const tare_operand *source = head->norm ? head->norm->inputs[0] : head->input;
        const tare_operand *operand = i > 0 ? result->steps[i].operand : source;
        if (operand && operand->last_use < first + fusion->node_count &&
            same_shape(operand, result->operand) && !is_a_weight(fusion, operand))
            return operand;
    }
    return NULL;
}
