/* A plan: where every byte lies and which device runs each node. The ledger that users read and the
 * offsets that sessions use are the same numbers. */
#ifndef TARE_PLAN_PLAN_H
#define TARE_PLAN_PLAN_H

#include "runtime/devices/buffers.h"
#include "runtime/graph/graph.h"
#include "runtime/plan/pack.h"

/* Indices of a tare_work's buffers. The first three are a session's, the rest a program's. */
enum {
    BUFFER_ARENA,
    BUFFER_PORTS, /* inputs and outputs, which are never aliased and which the host can reach */
    BUFFER_STATE,
    BUFFER_WEIGHTS, /* those that are read, uploaded or computed */
    BUFFER_EXTENTS  /* the first of those that are used where they lie */
};

/* Where a root lies. In the arena that depends on the schedule, and only operands know. */
struct place {
    uint32_t buffer;
    uint32_t layout;
    uint64_t offset;
    uint64_t bytes;
    bool is_needed;   /* by a node that counts, at load or later */
    bool is_kept;     /* by a node of a stage */
    bool is_streamed; /* and not only as a table to look rows up in */
    bool is_twin;     /* another weight has the same bytes, and loads them */
};

/* Weights that need no copy: the application's memory, or else pages of a file to map. */
struct extent {
    const char *data;
    const tare_source *source;
    uint64_t offset;
    uint64_t bytes;
};

struct operand {
    tare_operand shown; /* first, so that a node's pointers lead back here */
    tare_tensor tensor;
    struct operand *next;
};

/* Consecutive nodes on one device, which are prepared and launched together. */
struct segment {
    const struct device *device;
    uint32_t first_node;
    uint32_t end_node;
    uint32_t first_group;
    uint32_t group_count;
};

/* A stage for one class of sizes. Its steps are its groups. */
struct schedule {
    uint32_t stage;
    int32_t symbol; /* it serves runs in which this is at most `bound`; TARE_FIXED serves any */
    int64_t bound;
    const tare_node **nodes;
    uint32_t node_count;
    struct operand *operands; /* a list; those outside the arena may serve later schedules too */
    struct segment *segments;
    uint32_t segment_count;
    tare_group **groups;
    uint32_t group_count;

    struct block {
        tare_block shown;
        tare_tensor root; /* the first tensor in it; 0 for a workspace */
    } * blocks;           /* by first step */
    uint32_t block_count;
    struct packing arena;
    uint64_t workspace_bytes; /* the largest */
    uint64_t command_bytes;
};

struct tare_plan {
    struct references references;
    tare_runtime *runtime;
    tare_graph *graph;
    tare_plan_options options;
    struct region region;

    struct memory_kind tensor_memory;
    struct memory_kind reachable_memory; /* for ports and staging */
    uint64_t alignment;
    struct place *places; /* by tensor */
    struct extent *extents;
    uint32_t extent_count;
    uint64_t buffer_bytes[BUFFER_EXTENTS];
    uint64_t staging_bytes; /* 0 if the host can reach the tensors */

    struct schedule folding;    /* the nodes that run at load, one to a group */
    struct schedule *schedules; /* by stage, and within one by rising bound */
    uint32_t schedule_count;
    const struct schedule *largest;

    tare_plan_info info;
    tare_ledger *ledgers;  /* by pool */
    uint32_t *node_counts; /* by device */
};

static inline struct memory_kind plan_buffer_kind(const tare_plan *plan, uint32_t buffer) {
    return buffer == BUFFER_PORTS ? plan->reachable_memory : plan->tensor_memory;
}

static inline tare_tensor operand_tensor(const tare_operand *operand) {
    return ((const struct operand *)operand)->tensor;
}

#endif
