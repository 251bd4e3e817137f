/* The steps of adding a node, for the operators' building calls. A step that fails records why, and
 * gives false or 0. */
#ifndef TARE_GRAPH_NODE_H
#define TARE_GRAPH_NODE_H

#include "runtime/graph/build.h"
#include "runtime/graph/operators.h"

static inline struct shape shape_of(const tare_graph *graph, tare_tensor x) {
    return graph->tensors[x].shape;
}

static inline tare_dim *last_dim(struct shape *shape) {
    return &shape->dims[shape->rank - 1];
}

static inline bool is_same_shape(struct shape a, struct shape b) {
    bool same = a.rank == b.rank;
    for (uint32_t axis = 0; same && axis < a.rank; axis++)
        same = a.dims[axis] == b.dims[axis];
    return same;
}

bool has_dense_rows(const tare_graph *graph, tare_tensor x);

/* Checks the inputs against the table of operators. */
bool node_check_inputs(tare_graph *graph, const struct node *node);
/* Says what was wanted, and lists what was given. */
tare_tensor node_fail_shapes(tare_graph *graph, const struct node *node, const char *rule);
/* Kernels are promised dense rows, so other inputs are copied first. */
bool node_make_rows_dense(tare_graph *graph, struct node *node);
bool node_keep_parameters(tare_graph *graph, struct node *node, const void *data, uint64_t bytes);
enum role node_result_role(const tare_graph *graph, const struct node *node);

/* For a node that has its result. */
tare_tensor node_append(tare_graph *graph, struct node node);
tare_tensor node_append_cast(tare_graph *graph, tare_tensor x, tare_type type, enum role role);
/* Makes rows dense, gives the node an F32 result and appends it. */
tare_tensor node_add(tare_graph *graph, struct node node, struct shape shape);

#endif
