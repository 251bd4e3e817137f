/* Casts of weights that loading runs tile by tile, straight from their source. The weight is then
 * never in memory whole, and to the rest of planning the result is one more weight to be read. */
#ifndef TARE_PLAN_CONVERSION_H
#define TARE_PLAN_CONVERSION_H

#include "runtime/graph/graph.h"

#include <tare/plugin.h>

/* The result is a matrix. A line of the source holds one of its rows or, if transposed, columns. */
struct conversion {
    const struct tensor *weight;
    const tare_type_info *from, *to;
    bool is_transposed;
    bool is_direct;  /* tiles are written where the result lies, and not moved there */
    uint64_t offset; /* in the weight */
    uint64_t line_stride;
    int64_t rows, columns;
    int64_t tile_rows, tile_columns;
};

/* The cast of one tile, as plugins see it. It points into itself, and so must not move. */
struct tile {
    tare_operand from, to;
    const tare_operand *input;
    tare_node node;
    const tare_node *nodes[1];
    tare_group group;
};

static inline uint64_t run_bytes(const tare_type_info *type, int64_t values) {
    return (uint64_t)values / type->block_values * type->block_bytes;
}

/* False unless the root is a cast of a weight whose lines are evenly spaced. `space` is where the
 * result goes. */
bool conversion_describe(const tare_graph *graph, const struct tensor *root, uint32_t space,
                         struct conversion *conversion);

/* In the host's staging, a tile's source comes first, and then its result unless that is direct. */
uint64_t conversion_source_bytes(const struct conversion *conversion);
uint64_t conversion_staging_bytes(const struct conversion *conversion);

/* Fills in all but where the operands lie. False unless the device casts such a tile with neither
 * workspace nor pipeline. */
bool conversion_offer(const struct conversion *conversion, const struct device *device,
                      int64_t rows, int64_t columns, struct tile *tile);

#endif
