/* The passes that draft a plan, in the order they run. Each has a file of its own. */
#ifndef TARE_PLAN_PASSES_H
#define TARE_PLAN_PASSES_H

#include "runtime/plan/plan.h"
#include "support/error.h"

/* What the passes hand each other, and the plan does not keep. */
struct planner {
    tare_plan *plan;
    const struct study *study;
    const tare_graph *graph;
    const struct devices *devices;
    tare_error *error;
    struct region scratch;
    uint32_t *block_of;      /* by storage, for the schedule in hand: 1 + its block, or 0 */
    uint64_t direct_bytes;   /* of weights in extents, each byte once */
    uint64_t mapped_slack;   /* the rest of their pages */
    uint64_t constant_bytes; /* the part of direct_bytes that the graph holds */
};

/* Spells the nodes out as plugins see them, with a transfer wherever a root changes spaces, and
 * marks the storages that last. */
tare_status make_schedules(struct planner *planner);

/* Places each lasting weight: where it lies, or in a buffer. */
tare_status place_weights(struct planner *planner);

/* Lets devices lay out state, then places it, the inputs and the outputs, and sizes staging. */
tare_status place_lasting(struct planner *planner);

/* Asks each device for its groups. `is_changed` tells whether the arenas are affected. */
tare_status negotiate(struct planner *planner, struct schedule *schedule, uint32_t tile_rows,
                      bool *is_changed);

/* Derives lifetimes, with results written in place where that is safe, and packs them. */
tare_status arrange(struct planner *planner, struct schedule *schedule);
uint32_t most_blocks(const tare_plan *plan, const struct schedule *schedule);

/* Gathers each device's pipelines and has them priced. */
tare_status price_pipelines(struct planner *planner);

/* Sizes the arenas and fills in the ledgers. */
void count_bytes(struct planner *planner);

/* Makes room for, and then fills in, what the plan tells its reader. */
tare_status reserve_report(struct planner *planner);
void write_report(struct planner *planner);

/* Replays a finished schedule, and fails if a tensor is overwritten before it is read, misaligned
 * or outside its buffer. It shares no logic with the passes above. */
tare_status verify(const tare_plan *plan, const struct schedule *schedule, tare_error *error);

/* ---- What the passes share ---- */

/* A new last buffer; null for lack of memory. Others may move. */
struct buffer *add_buffer(struct planner *planner, enum purpose purpose, uint32_t space);
/* Appends a storage to the last buffer if that is of its sort and has room, or else to a new one.
 */
tare_status place_at_end(struct planner *planner, enum purpose purpose, uint32_t storage,
                         uint64_t bytes);

static inline tare_status planner_fail_memory(const struct planner *planner) {
    return fail_memory(planner->error, "planning");
}

#endif
