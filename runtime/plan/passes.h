/* The planner's passes, in the order they run. Each has a file of its own. */
#ifndef TARE_PLAN_PASSES_H
#define TARE_PLAN_PASSES_H

#include "runtime/plan/plan.h"
#include "support/error.h"

/* What the passes hand each other, and the plan does not keep. */
struct planner {
    tare_plan *plan;
    const tare_graph *graph;
    tare_error *error;
    struct region scratch;
    bool *is_live;           /* by node */
    uint32_t *block_of;      /* by tensor, for the schedule in hand: 1 + its block, or 0 */
    uint64_t direct_bytes;   /* of weights in extents, each byte once */
    uint64_t mapped_slack;   /* the rest of their pages */
    uint64_t constant_bytes; /* the part of direct_bytes that the graph holds */
};

/* Drops the nodes that reach neither an output nor state. */
void prune(struct planner *planner);

/* Gives each weight that the stages read a place: where it lies, or in the weights buffer. */
tare_status place_weights(struct planner *planner);

/* Spells the nodes out as plugins see them, once for each stage and class of sizes. */
tare_status make_schedules(struct planner *planner);

/* Gives each node to the first device in order of preference that takes it. */
tare_status assign_devices(struct planner *planner, struct schedule *schedule);

/* Lets devices lay out state, then places it, the inputs and the outputs. */
tare_status place_lasting(struct planner *planner);

/* Asks each device for its groups. `is_changed` tells whether the arena is affected. */
tare_status negotiate(struct planner *planner, struct schedule *schedule, uint32_t tile_rows,
                      bool *is_changed);

/* Derives lifetimes, with results written in place where that is safe, and packs them. */
tare_status arrange(struct planner *planner, struct schedule *schedule);

/* Fills in the ledgers, except their budgets. */
void count_bytes(struct planner *planner);

/* Replays a finished schedule, and fails if a tensor is overwritten before it is read, misaligned
 * or outside its buffer. It shares no logic with the passes above. */
tare_status verify(const tare_plan *plan, const struct schedule *schedule, tare_error *error);

static inline tare_status planner_fail_memory(struct planner *planner) {
    return fail_memory(planner->error, "planning");
}

#endif
