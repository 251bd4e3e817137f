#include "runtime/place/timing.h"

#include <math.h>

static double count_at(const tare_graph *graph, tare_tensor x, const int64_t *sizes) {
    const struct shape *shape = &graph->tensors[x].shape;
    double count = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        count *= (double)dim_value(sizes, shape->dims[axis]);
    return count;
}

double bytes_at(const tare_graph *graph, tare_tensor x, const int64_t *sizes) {
    const tare_type_info *type = tare_type_describe(graph->tensors[x].type);
    return count_at(graph, x, sizes) / type->block_values * type->block_bytes;
}

static double work_seconds(const tare_costs *costs, const tare_graph *graph,
                           const struct node *node, const int64_t *sizes) {
    const struct tensor *second = &graph->tensors[node->inputs[1]];
    double results = count_at(graph, node->result, sizes);
    if (node->op == TARE_OP_MATMUL) {
        double depth = (double)dim_value(sizes, second->shape.dims[second->shape.rank - 1]);
        return fmax(bytes_at(graph, node->inputs[1], sizes) /
                        costs->product_bytes_per_second[second->type],
                    2 * results * depth / costs->product_operations_per_second[second->type]);
    }
    if (node->op == TARE_OP_ATTENTION) {
        double share = node->inputs[3] ? 0.5 : 1;
        double slots = (double)dim_value(sizes, second->shape.dims[0]);
        return share *
               fmax(2 * bytes_at(graph, node->inputs[1], sizes) / costs->attention_bytes_per_second,
                    4 * results * slots / costs->attention_operations_per_second);
    }
    if (node->op == TARE_OP_CONVOLVE) {
        double depth = (double)graph->tensors[node->inputs[2]].shape.dims[1];
        return 2 * results * depth / costs->product_operations_per_second[TARE_TYPE_F32];
    }
    if (node->op == TARE_OP_LSTM) {
        double steps = (double)dim_value(sizes, graph->tensors[node->result].shape.dims[0]);
        return steps * (costs->node_seconds + bytes_at(graph, node->inputs[1], sizes) /
                                                  costs->product_bytes_per_second[TARE_TYPE_F32]);
    }
    /* These touch only the rows that they are given. */
    if (node->op == TARE_OP_GATHER || node->op == TARE_OP_WRITE || node->op == TARE_OP_PICK_STEPS)
        return 2 *
               bytes_at(graph, node->op == TARE_OP_WRITE ? node->inputs[2] : node->result, sizes) /
               costs->bytes_per_second;
    double bytes = bytes_at(graph, node->result, sizes);
    for (uint32_t i = 0; i < MAX_INPUTS; i++)
        bytes += node->inputs[i] ? bytes_at(graph, node->inputs[i], sizes) : 0;
    return bytes / costs->bytes_per_second;
}

double node_seconds(const tare_costs *costs, const tare_graph *graph, const struct node *node,
                    const int64_t *sizes) {
    bool is_empty = count_at(graph, node->result, sizes) == 0;
    return costs->node_seconds + (is_empty ? 0 : work_seconds(costs, graph, node, sizes));
}

static double hop_seconds(const struct devices *devices, uint32_t space, double bytes) {
    if (space == HOST_SPACE)
        return 0;
    const tare_costs *costs = &devices->spaces[space].tensors.device->costs;
    return costs->copy_seconds + bytes / costs->copy_bytes_per_second;
}

double transfer_seconds(const struct devices *devices, uint32_t from, uint32_t to, double bytes) {
    return from == to ? 0 : hop_seconds(devices, from, bytes) + hop_seconds(devices, to, bytes);
}
