/* Moving bytes into a plan's buffers, from a file, from memory or from another buffer. What the
 * host cannot reach passes through that space's staging buffer, one half while the other is in
 * flight. Nothing here allocates, and each call returns when its bytes have arrived. */
#ifndef TARE_EXECUTE_TRANSFER_H
#define TARE_EXECUTE_TRANSFER_H

#include "runtime/plan/plan.h"

struct mover {
    const tare_plan *plan;
    const tare_buffer *buffers;
    tare_error *error;
};

/* `offset` bytes into the first of these that is set. */
struct origin {
    const tare_source *source;
    const char *data;
    uint32_t buffer;
    uint64_t offset;
};

/* With `part_bytes`, each run of that many begins the next buffer. */
struct target {
    uint32_t buffer;
    uint64_t offset;
    uint64_t part_bytes;
};

/* Runs of `bytes` that begin `stride` apart. */
struct lines {
    uint64_t count;
    uint64_t bytes;
    uint64_t stride;
};

struct origin weight_origin(const tare_graph *graph, const struct tensor *weight);

/* Packs lines of a source or of memory together. */
tare_status read_lines(struct mover mover, struct origin origin, struct lines lines, char *to);

/* Fills the target from its byte `first` on. */
tare_status move_bytes(struct mover mover, struct origin origin, struct target target,
                       uint64_t first, uint64_t bytes);

tare_status move_to_host(struct mover mover, struct origin origin, void *data, uint64_t bytes);

/* Runs a node with OP_TRANSFER. */
tare_status move_operand(struct mover mover, const tare_node *node, const int64_t *sizes);

#endif
