#include "plugins/vulkan/kernels/fusion.h"

#include "plugins/vulkan/kernels/operands.h"

struct search {
    struct stage *stage;
    const tare_node *const *nodes;
    uint32_t first;
    const tare_operand *input; /* of the products */
};

bool is_outside(const tare_operand *operand, const tare_node *const *nodes, uint32_t count) {
    for (uint32_t n = 0; n < count; n++)
        if (nodes[n]->result->storage == operand->storage)
            return false;
    return true;
}

static bool is_ready(const struct search *search, const tare_operand *operand) {
    return is_outside(operand, search->nodes, search->stage->node_count);
}

static bool is_read(const struct search *search, const tare_operand *operand) {
    for (uint32_t n = 0; n < search->stage->node_count; n++)
        for (uint32_t i = 0; i < search->nodes[n]->input_count; i++)
            if (search->nodes[n]->inputs[i] &&
                search->nodes[n]->inputs[i]->storage == operand->storage)
                return true;
    return false;
}

static int64_t row_values(const tare_operand *operand) {
    int64_t count = 1;
    for (uint32_t axis = 1; axis < operand->rank; axis++)
        count *= operand->shape[axis];
    return count;
}

/* Whether `view` is all of `whole`, with at most its rows reshaped. */
static bool has_same_rows(const tare_operand *view, const tare_operand *whole) {
    return view->storage == whole->storage && has_flat_rows(view) && has_flat_rows(whole) &&
           same_dimension(operand_dimension(view, 0), operand_dimension(whole, 0)) &&
           operand_stride(view, 0) == operand_stride(whole, 0) &&
           row_values(view) == row_values(whole);
}

/* The product, short of `step`, whose result the next node is the last to read as `operand`. */
static struct product *find_product(const struct search *search, const tare_operand *operand,
                                    enum progress step, bool may_be_reshaped) {
    struct stage *stage = search->stage;
    if (operand->last_use != search->first + stage->node_count)
        return NULL;
    for (struct product *p = stage->products; p < stage->products + stage->product_count; p++)
        if (p->progress < step &&
            (p->result == operand ||
             (may_be_reshaped && !p->weight->part_rows && has_same_rows(operand, p->result))))
            return p;
    return NULL;
}

static bool advance(struct product *product, enum progress step, const tare_node *node) {
    product->progress = step;
    product->result = node->result;
    return true;
}

static bool take_product(const struct search *search, const tare_node *node) {
    struct stage *stage = search->stage;
    const tare_operand *x = node->inputs[0], *weight = node->inputs[1];
    if (x != search->input || !is_ready(search, weight) || stage->product_count == MAX_PRODUCTS ||
        (x->rank > 2 && stage->node_count > 0))
        return false;
    stage->products[stage->product_count++] = (struct product){
        .progress = x->rank > 2 ? FINISHED : MULTIPLIED, .weight = weight, .result = node->result};
    return true;
}

static bool take_activation(const struct search *search, const tare_node *node) {
    struct product *product = find_product(search, node->inputs[0], ACTIVATED, false);
    if (!product)
        return false;
    product->activation = node->op;
    return advance(product, ACTIVATED, node);
}

static bool take_addition(const struct search *search, const tare_node *node, int side) {
    struct product *product = find_product(search, node->inputs[side], COMBINED, false);
    const tare_operand *other = node->inputs[1 - side];
    if (!product || !is_ready(search, other) || !same_shape(product->result, node->result) ||
        !same_dimension(operand_dimension(other, -1), operand_dimension(node->result, -1)))
        return false;
    bool is_bias = product->progress < BIASED &&
                   same_dimension(operand_dimension(other, -2), fixed_dimension(1));
    *(is_bias ? &product->bias : &product->addend) = other;
    return advance(product, is_bias ? BIASED : COMBINED, node);
}

/* One shader reads both weights in the same way. */
static bool are_alike(const tare_operand *a, const tare_operand *b) {
    return a->type == b->type && same_shape(a, b) && a->strides[0] == b->strides[0] &&
           is_ragged(a) == is_ragged(b) && !a->part_rows && !b->part_rows;
}

static bool take_gate(const struct search *search, const tare_node *node, int side) {
    struct stage *stage = search->stage;
    struct product *gate = find_product(search, node->inputs[side], COMBINED, false);
    struct product *up = find_product(search, node->inputs[1 - side], ACTIVATED, false);
    if (!gate || !up || gate == up || !are_alike(gate->weight, up->weight))
        return false;
    gate->second_weight = up->weight;
    gate->second_bias = up->bias;
    advance(gate, FINISHED, node);
    *up = stage->products[--stage->product_count];
    return true;
}

static bool take_rotation(const struct search *search, const tare_node *node) {
    const tare_operand *x = node->inputs[0], *table = node->inputs[1];
    struct product *product = find_product(search, x, COMBINED, true);
    if (!product || x->shape[2] % 2 || !is_ready(search, table) || !has_flat_rows(table))
        return false;
    product->rotation = node;
    return advance(product, COMBINED, node);
}

/* The stage's dispatches run in any order, so no other may touch the state. */
static bool take_write(const struct search *search, const tare_node *node) {
    const tare_operand *state = node->inputs[0];
    struct product *product = find_product(search, node->inputs[2], FINISHED, true);
    if (!product || !has_flat_rows(state) || is_read(search, state) ||
        !is_ready(search, node->inputs[1]))
        return false;
    product->write = node;
    return advance(product, FINISHED, node);
}

static bool take_node(const struct search *search, const tare_node *node) {
    switch (node->op) {
    case TARE_OP_MATMUL:
        return take_product(search, node);
    case TARE_OP_ADD:
        return take_addition(search, node, 0) || take_addition(search, node, 1);
    case TARE_OP_MULTIPLY:
        return take_gate(search, node, 0) || take_gate(search, node, 1);
    case TARE_OP_ROTATE:
        return take_rotation(search, node);
    case TARE_OP_WRITE:
        return take_write(search, node);
    default:
        return is_unary(node->op) && take_activation(search, node);
    }
}

void stage_find(struct stage *stage, const tare_node *const *nodes, uint32_t first,
                uint32_t count) {
    const tare_node *norm = is_norm(nodes[0]->op) ? nodes[0] : NULL;
    *stage = (struct stage){.node_count = norm != NULL, .norm = norm, .x = nodes[0]->inputs[0]};
    struct search search = {stage, nodes, first, norm ? norm->result : stage->x};
    while (stage->node_count < count && take_node(&search, nodes[stage->node_count]))
        stage->node_count++;
    /* A fused norm is never stored. */
    if (stage->product_count == 0 || (norm && norm->result->last_use >= first + stage->node_count))
        stage->node_count = 0;
}
