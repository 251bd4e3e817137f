#include "runtime/graph/node.h"

#include "support/error.h"

bool node_check_inputs(tare_graph *graph, const struct node *node) {
    const struct operation *operation = operation_describe(node->op);
    for (uint32_t i = 0; i < operation->input_count; i++) {
        const struct parameter *parameter = &operation->inputs[i];
        tare_tensor x = node->inputs[i];
        if (!x && parameter->is_optional)
            continue;
        if (!graph_check_tensor(graph, operation->name, x))
            return false;
        if (!(parameter->types >> graph->tensors[x].type & 1))
            return graph_fail(graph, TARE_ERROR_ARGUMENT, operation->name,
                              "%s cannot have the type of %s", parameter->name,
                              tensor_text(graph, x).text);
        if (parameter->rank && parameter->rank != shape_of(graph, x).rank)
            return graph_fail(graph, TARE_ERROR_ARGUMENT, operation->name,
                              "%s must have %u axes, unlike %s", parameter->name, parameter->rank,
                              tensor_text(graph, x).text);
    }
    return true;
}

tare_tensor node_fail_shapes(tare_graph *graph, const struct node *node, const char *rule) {
    const struct operation *operation = operation_describe(node->op);
    tare_error given = {0};
    for (uint32_t i = 0; i < operation->input_count; i++) {
        tare_error before = given;
        if (node->inputs[i])
            error_set(&given, TARE_OK, "%s%s%s %s", before.message, i ? ", " : "",
                      operation->inputs[i].name, tensor_text(graph, node->inputs[i]).text);
    }
    return graph_fail(graph, TARE_ERROR_ARGUMENT, operation->name, "needs %s, but got %s", rule,
                      given.message);
}

tare_tensor node_append(tare_graph *graph, struct node node) {
    if (!node.result)
        return 0;
    if (graph->node_count == MAX_TENSORS)
        return graph_fail(graph, TARE_ERROR_BOUNDS, operation_name(node.op, node.custom),
                          "a graph holds at most %d nodes", MAX_TENSORS);
    if (!memory_reserve(&graph->runtime->allocator, &graph->nodes, graph->node_count + 1,
                        sizeof node))
        return graph_fail(graph, TARE_ERROR_MEMORY, operation_name(node.op, node.custom),
                          "out of memory");
    node.stage = graph->stage;
    if (!node.custom)
        node.input_count = operation_describe(node.op)->input_count;
    graph->nodes[graph->node_count++] = node;
    return node.result;
}

tare_tensor node_append_cast(tare_graph *graph, tare_tensor x, tare_type type, enum role role) {
    tare_tensor result = graph_add_root(graph, "cast", role, type, shape_of(graph, x));
    if (result)
        graph->tensors[result].copy_of = x;
    return node_append(graph, (struct node){.op = TARE_OP_CAST, .inputs = {x}, .result = result});
}

tare_tensor graph_add_copy(tare_graph *graph, tare_tensor x) {
    return node_append_cast(graph, x, graph->tensors[x].type, ROLE_RESULT);
}

enum role node_result_role(const tare_graph *graph, const struct node *node) {
    for (uint32_t i = 0; i < MAX_INPUTS; i++)
        if (node->inputs[i] && !role_is_constant(graph_root(graph, node->inputs[i])->role))
            return ROLE_RESULT;
    return ROLE_FOLDED;
}

bool has_dense_rows(const tare_graph *graph, tare_tensor x) {
    const struct tensor *tensor = &graph->tensors[x];
    return tensor->strides[tensor->shape.rank - 1] == tare_type_describe(tensor->type)->block_bytes;
}

bool node_make_rows_dense(tare_graph *graph, struct node *node) {
    for (uint32_t i = 0; i < MAX_INPUTS; i++) {
        tare_tensor x = node->inputs[i];
        if (x && !has_dense_rows(graph, x))
            node->inputs[i] = tare_graph_cast(graph, x, graph->tensors[x].type);
    }
    return !graph->error.status;
}

tare_tensor node_add(tare_graph *graph, struct node node, struct shape shape) {
    if (!node_make_rows_dense(graph, &node))
        return 0;
    node.result = graph_add_root(graph, operation_name(node.op, node.custom),
                                 node_result_role(graph, &node), TARE_TYPE_F32, shape);
    return node_append(graph, node);
}

bool node_keep_parameters(tare_graph *graph, struct node *node, const void *data, uint64_t bytes) {
    node->parameter_bytes = bytes;
    if (bytes && !(node->parameters = region_copy(&graph->region, data, bytes)))
        return graph_fail(graph, TARE_ERROR_MEMORY, operation_name(node->op, node->custom),
                          "out of memory");
    return true;
}
