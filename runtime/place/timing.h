/* The cost model: how long a node or a copy takes on a device with given costs. */
#ifndef TARE_PLACE_TIMING_H
#define TARE_PLACE_TIMING_H

#include "runtime/graph/graph.h"

/* `sizes` holds a value for each symbol. */
double bytes_at(const tare_graph *graph, tare_tensor x, const int64_t *sizes);
double node_seconds(const tare_costs *costs, const tare_graph *graph, const struct node *node,
                    const int64_t *sizes);
/* Between two devices with memory of their own, bytes pass through the host. */
double transfer_seconds(const struct devices *devices, uint32_t from, uint32_t to, double bytes);

#endif
