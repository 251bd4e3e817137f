/* What is known of a graph before any choice is made, and the form that a choice takes. */
#ifndef TARE_PLAN_STUDY_H
#define TARE_PLAN_STUDY_H

#include "runtime/graph/graph.h"

#include <tare/plugin.h>

/* The live nodes of one stage, for one class of sizes. */
struct outline {
    uint32_t stage;
    int32_t symbol; /* it serves runs in which this is at most `bound`; TARE_FIXED serves any */
    int64_t bound;
    const uint32_t *nodes; /* in the graph */
    uint32_t node_count;
    uint32_t first_choice; /* of its nodes, in a placement */
};

/* Of a root. */
struct usage {
    bool is_needed;     /* by a live node */
    bool is_read_whole; /* in a stage, and not only as a table to look rows up in */
    bool is_unsplittable;
    bool
        is_converted; /* cast from its source in tiles, and not by a node of the folding schedule */
};

/* What loading measured for a device's pipelines, to charge instead of its price. */
struct charge {
    uint64_t pool_bytes;
    uint64_t host_bytes;
    const char *method; /* null if nothing was measured */
};

struct study {
    tare_graph *graph;
    const struct devices *devices;
    tare_plan_options options;
    const struct charge *charges; /* by usable device; may be null */
    const tare_ledger *held;      /* the reservation that this plan would replace, or null */
    tare_error *error;
    struct region region;
    uint64_t *budgets;        /* by pool, as they stood when planning began */
    struct usage *usages;     /* by tensor */
    struct outline *outlines; /* by stage, and within one by rising bound */
    uint32_t outline_count;
    struct outline folding;      /* the nodes on weights alone, which run at load */
    const struct device *folder; /* runs them: the CPU, or else the last device in its memory */
    uint64_t conversion_bytes;   /* the most that the commands for one tile take */
    uint32_t choice_count;
};

/* For each node of each outline, the index of a usable device; then for each tensor, whether it is
 * a weight that stays on the host and is copied to other devices when they need it. Any other
 * weight lies in the memory of every device that reads it. All nodes that touch one state share a
 * space. */
typedef uint8_t placement;

static inline uint64_t placement_bytes(const struct study *study) {
    return study->choice_count + (uint64_t)study->graph->tensor_count;
}

static inline bool placement_streams(const struct study *study, const placement *choices,
                                     tare_tensor root) {
    return choices[study->choice_count + root];
}

/* Fills in the rest of a study whose fields up to `error` are set. Free its region afterwards. */
tare_status study_graph(struct study *study);

#endif
