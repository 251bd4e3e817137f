#include "runtime/execute/bounds.h"

#include "runtime/graph/build.h"
#include "runtime/graph/operators.h"
#include "support/error.h"

#include <inttypes.h>

tare_status check_sizes(const tare_plan *plan, uint32_t stage, const int64_t *sizes,
                        uint32_t size_count, uint32_t *schedule, tare_error *error) {
    const tare_graph *graph = plan->graph;
    if (size_count != graph->symbol_count || (size_count && !sizes))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the graph has %u symbols, but the run has %u sizes", graph->symbol_count,
                    sizes ? size_count : 0);
    for (uint32_t i = 0; i < size_count; i++) {
        const struct symbol *symbol = &graph->symbols[i];
        if (sizes[i] < symbol->min || sizes[i] > symbol->max)
            return fail(error, TARE_ERROR_BOUNDS,
                        "%s is %" PRId64 ", but was planned for %" PRId64 " to %" PRId64,
                        symbol->name, sizes[i], symbol->min, symbol->max);
    }
    for (*schedule = 0; *schedule < plan->schedule_count; ++*schedule) {
        const struct schedule *candidate = &plan->schedules[*schedule];
        if (candidate->stage == stage && ((uint32_t)candidate->symbol >= size_count ||
                                          sizes[candidate->symbol] <= candidate->bound))
            return TARE_OK;
    }
    return fail(error, TARE_ERROR_BOUNDS, "there is no stage %u; the graph has stages 0 to %u",
                stage, graph->stage);
}

/* The input, or view of one, whose values an index will hold; 0 if they are computed. */
static tare_tensor index_origin(const tare_graph *graph, tare_tensor x) {
    while (graph->tensors[x].root == x && graph->tensors[x].copy_of)
        x = graph->tensors[x].copy_of;
    return graph_root(graph, x)->role == ROLE_INPUT ? x : 0;
}

static tare_status check_node(const tare_plan *plan, const tare_node *node,
                              const tare_buffer *buffers, const int64_t *sizes, tare_error *error) {
    const tare_graph *graph = plan->graph;
    const struct operation *operation = operation_describe(node->op);
    const tare_operand *index =
        operation && operation->index ? node->inputs[operation->index] : NULL;
    tare_tensor x = index ? index_origin(graph, operand_tensor(index)) : 0;
    if (!x)
        return TARE_OK;
    const struct tensor *tensor = &graph->tensors[x];
    const struct place *port = &plan->places[plan_storage(plan, plan->port_space, tensor->root)];
    const char *data = (const char *)buffers[port->buffer].data + port->offset + tensor->offset;
    tare_tensor table = operand_tensor(node->inputs[operation->indexed]);
    int64_t most =
        dim_value(sizes, graph->tensors[table].shape.dims[0]) - !operation->index_may_be_end;
    int64_t count = dim_value(sizes, tensor->shape.dims[0]);
    int64_t width = index->rank == 2 ? index->shape[1] : 1;
    for (int64_t row = 0; row < count; row++) {
        for (int64_t i = 0; i < width; i++) {
            int32_t value =
                *(const int32_t *)(data + row * tensor->strides[0] + i * tensor->strides[1]);
            if (value < 0 || value > most)
                return fail(error, TARE_ERROR_BOUNDS,
                            "%s: row %" PRId64 " of %s holds %d, but %s allows 0 to %" PRId64,
                            operation->name, row, tensor_text(graph, x).text, value,
                            tensor_text(graph, table).text, most);
        }
    }
    return TARE_OK;
}

tare_status check_indices(const tare_plan *plan, const struct schedule *schedule,
                          const tare_buffer *buffers, const int64_t *sizes, tare_error *error) {
    tare_status status = TARE_OK;
    for (uint32_t n = 0; !status && n < schedule->node_count; n++)
        status = check_node(plan, schedule->nodes[n], buffers, sizes, error);
    return status;
}
