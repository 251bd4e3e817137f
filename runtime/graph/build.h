/* What the building calls share. Adding a tensor may move all others, so hold ids, not pointers. */
#ifndef TARE_GRAPH_BUILD_H
#define TARE_GRAPH_BUILD_H

#include "runtime/graph/graph.h"

/* Records the graph's error, as "action: ...", unless it has one. Returns 0. */
tare_tensor graph_fail(tare_graph *graph, tare_status status, const char *action,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Each of these says whether building can go on, and records why not. */
bool graph_is_open(tare_graph *graph, const char *action);
/* The graph is open, and `x` exists and can be used in the current stage. */
bool graph_check_tensor(tare_graph *graph, const char *action, tare_tensor x);
bool graph_read_shape(tare_graph *graph, const char *action, uint32_t rank, const tare_dim *dims,
                      struct shape *shape);
/* Turns a negative axis into a positive one. */
bool graph_read_axis(tare_graph *graph, const char *action, tare_tensor x, int32_t *axis);

/* A dense root. */
tare_tensor graph_add_root(tare_graph *graph, const char *action, enum role role, tare_type type,
                           struct shape shape);
tare_tensor graph_add_tensor(tare_graph *graph, struct tensor tensor);

/* A dense copy that is made in each run, even if `x` is constant. */
tare_tensor graph_add_copy(tare_graph *graph, tare_tensor x);

/* For messages: "'name' f32[tokens, 768]". */
struct tensor_text {
    char text[256];
};
struct tensor_text tensor_text(const tare_graph *graph, tare_tensor x);
struct tensor_text shape_text(const tare_graph *graph, struct shape shape);

#endif
