/* Operators whose shape rule comes from a plugin or from the application. */
#include "runtime/graph/node.h"
#include "support/error.h"

#include <string.h>

const tare_custom *tare_runtime_custom(const tare_runtime *runtime, const char *name) {
    for (uint32_t i = 0; runtime && name && i < runtime->plugins.count; i++) {
        const tare_plugin *table = runtime->plugins.items[i].table;
        for (const tare_custom *const *custom = table ? table->customs : NULL; custom && *custom;
             custom++)
            if ((*custom)->name && strcmp((*custom)->name, name) == 0)
                return *custom;
    }
    return NULL;
}

/* The graph's own copy, or null on failure. */
static const tare_custom *keep_custom(tare_graph *graph, const tare_custom *given) {
    tare_custom custom;
    if (options_read(&custom, sizeof custom, given, "tare_custom", &graph->error))
        return NULL;
    if (!custom.name || !custom.shape) {
        graph_fail(graph, TARE_ERROR_ARGUMENT, "custom operator",
                   given ? "it needs a name and a shape rule"
                         : "it is null; perhaps the plugin that supplies it was not found");
        return NULL;
    }
    custom.name = region_string(&graph->region, custom.name);
    const void *copy = custom.name ? region_copy(&graph->region, &custom, sizeof custom) : NULL;
    if (!copy)
        graph_fail(graph, TARE_ERROR_MEMORY, "custom operator", "out of memory");
    return copy;
}

static bool ask_shape(tare_graph *graph, const struct node *node, tare_view *result) {
    tare_view views[MAX_INPUTS];
    const tare_view *inputs[MAX_INPUTS];
    for (uint32_t i = 0; i < node->input_count; i++) {
        const struct tensor *tensor = &graph->tensors[node->inputs[i]];
        views[i] = (tare_view){
            .struct_size = sizeof *views, .type = tensor->type, .rank = tensor->shape.rank};
        memcpy(views[i].shape, tensor->shape.dims, sizeof views[i].shape);
        memcpy(views[i].strides, tensor->strides, sizeof views[i].strides);
        inputs[i] = &views[i];
    }
    tare_custom_call call = {.struct_size = sizeof call,
                             .input_count = node->input_count,
                             .inputs = inputs,
                             .result = result,
                             .parameters = node->parameters,
                             .parameter_bytes = node->parameter_bytes,
                             .host = &graph->runtime->host};
    tare_error error = {.message = "its shape rule refused the inputs"};
    tare_status status = node->custom->shape(node->custom->context, &call, &error);
    if (status)
        return graph_fail(graph, status, node->custom->name, "%.1000s", error.message);
    if (!tare_type_describe(result->type))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, node->custom->name,
                          "its shape rule gave the type %d, which does not exist", result->type);
    return true;
}

tare_tensor tare_graph_custom(tare_graph *graph, const tare_custom *custom,
                              const tare_tensor *inputs, uint32_t input_count,
                              const void *parameters, uint64_t parameter_bytes) {
    struct node node = {.op = TARE_OP_CUSTOM, .input_count = input_count};
    if (!graph_is_open(graph, "custom operator") || !(node.custom = keep_custom(graph, custom)))
        return 0;
    const char *name = node.custom->name;
    if (!inputs || input_count < 1 || input_count > MAX_INPUTS)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, name, "needs 1 to %d inputs, but got %u",
                          MAX_INPUTS, inputs ? input_count : 0);
    if (parameter_bytes && !parameters)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, name, "the parameters are null");
    for (uint32_t i = 0; i < input_count; i++)
        if (!graph_check_tensor(graph, name, node.inputs[i] = inputs[i]))
            return 0;
    tare_view result = {.struct_size = sizeof result};
    struct shape shape;
    if (!node_make_rows_dense(graph, &node) ||
        !node_keep_parameters(graph, &node, parameters, parameter_bytes) ||
        !ask_shape(graph, &node, &result) ||
        !graph_read_shape(graph, name, result.rank, result.shape, &shape))
        return 0;
    /* Only the CPU computes at load, and only tensors of fixed size. */
    bool can_fold = node.custom->run;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        can_fold &= !dim_is_symbol(shape.dims[axis]);
    enum role role = can_fold ? node_result_role(graph, &node) : ROLE_RESULT;
    node.result = graph_add_root(graph, name, role, result.type, shape);
    return node_append(graph, node);
}
