/* A plan: where every byte lies and which device runs each node. The ledger that users read and the
 * offsets that sessions use are the same numbers.
 *
 * A root can lie in several spaces. Each such copy is a storage, numbered by plan_storage. */
#ifndef TARE_PLAN_PLAN_H
#define TARE_PLAN_PLAN_H

#include "runtime/devices/buffers.h"
#include "runtime/plan/conversion.h"
#include "runtime/plan/pack.h"
#include "runtime/plan/study.h"

/* The operator of a node that moves a root to another space. No plugin is shown one. */
enum { OP_TRANSFER = 0 };

enum purpose {
    /* A session's; loading borrows the first two for a while. */
    PURPOSE_ARENA,
    PURPOSE_STAGING,
    PURPOSE_PORTS, /* inputs and outputs, which are never aliased and which the host can reach */
    PURPOSE_STATE,
    /* A program's: weights that are read, uploaded or computed, and those used where they lie. */
    PURPOSE_WEIGHTS,
    PURPOSE_EXTENT
};

/* A space has several arenas only where one would be larger than a buffer can be. */
enum { ARENAS_PER_SPACE = 16 };

/* The arenas come first, those of each space together, and then each space's staging. */
struct buffer {
    enum purpose purpose;
    uint32_t space;
    struct memory_kind kind;
    uint64_t bytes;
    uint64_t load_bytes;
    /* An extent is the application's memory, or else pages of a file to map. */
    const char *data;
    const tare_source *source;
    uint64_t source_offset;
    bool is_paged_in; /* while loading; rows of a table that are never looked up need never be read
                       */
};

/* Where a storage lies. In an arena that depends on the schedule, and only operands know. */
struct place {
    uint32_t buffer;
    uint32_t layout;
    uint64_t offset;
    uint32_t part_rows;
    bool is_lasting; /* outside the arenas */
    bool is_twin;    /* another weight has the same bytes, and loads them */
};

struct operand {
    tare_operand shown; /* first, so that a node's pointers lead back here */
    tare_tensor tensor;
    struct operand *next;
};

struct planned_node {
    tare_node shown;           /* first, likewise */
    const struct node *origin; /* null for a transfer */
};

/* Consecutive nodes that a device prepares and launches together; or, with no device, a transfer.
 */
struct segment {
    const struct device *device;
    bool is_early; /* a transfer of weights that runs beside the segment before it */
    uint32_t first_node;
    uint32_t end_node;
    uint32_t first_group;
    uint32_t group_count;
};

struct block {
    tare_block shown;
    uint32_t buffer;
    uint32_t storage; /* the first in it; 0 for a workspace */
};

struct arena {
    struct packing packing;
    uint64_t workspace_bytes; /* the largest */
    bool has_overflowed;      /* into the next */
};

/* An outline, made runnable. Its steps are its groups. */
struct schedule {
    uint32_t stage;
    int32_t symbol;
    int64_t bound;
    const tare_node **nodes;
    uint32_t node_count;
    struct operand *operands; /* a list; weights and state may serve later schedules too */
    struct segment *segments;
    uint32_t segment_count;
    tare_group **groups;
    uint32_t group_count;
    struct block *blocks;
    uint32_t block_count;
    struct arena *arenas; /* by buffer */
    uint64_t command_bytes;
};

struct tare_plan {
    struct references references;
    tare_runtime *runtime;
    tare_graph *graph;
    tare_plan_options options;
    struct region region;
    placement *choices;
    struct usage *usages;

    uint64_t alignment;
    uint32_t port_space;  /* the host and the device of this space use the ports directly */
    struct place *places; /* by storage */
    struct buffer *buffers;
    uint32_t buffer_count;
    const struct buffer *oversized; /* one that is larger than its device allows, or null */

    struct schedule *schedules; /* one for each outline, and then one for folding */
    uint32_t schedule_count;    /* without that */
    struct schedule *folding;
    const struct device *folder;  /* as in the study */
    tare_pipeline_set *pipelines; /* by usable device */

    tare_plan_info info;
    tare_ledger *ledgers;      /* by pool */
    const tare_block **blocks; /* of the largest arena */
    uint32_t block_count;
    tare_resident *residents;
    uint32_t resident_count;
    uint32_t *node_counts;     /* by device */
    const char **idle_reasons; /* by device */
};

static inline uint32_t plan_storage(const tare_plan *plan, uint32_t space, tare_tensor root) {
    return space * plan->graph->tensor_count + root;
}

static inline uint32_t storage_space(const tare_plan *plan, uint32_t storage) {
    return storage / plan->graph->tensor_count;
}

static inline const struct tensor *storage_root(const tare_plan *plan, uint32_t storage) {
    return &plan->graph->tensors[storage % plan->graph->tensor_count];
}

static inline uint32_t plan_storage_count(const tare_plan *plan) {
    return plan_storage(plan, plan->runtime->devices.space_count, 0);
}

/* Whether loading fills the root from a source, as it lies there or cast. */
static inline bool plan_reads(const tare_plan *plan, const struct tensor *root) {
    return root->role == ROLE_WEIGHT || plan->usages[root->root].is_converted;
}

static inline bool plan_conversion(const tare_plan *plan, uint32_t storage,
                                   struct conversion *conversion) {
    const struct tensor *root = storage_root(plan, storage);
    return plan->usages[root->root].is_converted &&
           conversion_describe(plan->graph, root, storage_space(plan, storage), conversion);
}

static inline uint32_t first_arena(uint32_t space) {
    return space * ARENAS_PER_SPACE;
}

static inline uint32_t plan_arena_count(const tare_plan *plan) {
    return first_arena(plan->runtime->devices.space_count);
}

static inline uint32_t plan_staging(const tare_plan *plan, uint32_t space) {
    return plan_arena_count(plan) + space;
}

static inline tare_tensor operand_tensor(const tare_operand *operand) {
    return ((const struct operand *)operand)->tensor;
}

/* From an operand's first byte to its last, at its largest sizes or, if given, those of a run. */
uint64_t operand_span(const tare_operand *operand, const int64_t *sizes);

/* Its result's name, or else its operator's. */
const char *node_name(const tare_plan *plan, const tare_node *node);

/* Plans the graph of a reserved plan again, charging pipelines as measured; with its placement
 * kept, or anew. */
tare_status plan_again(const tare_plan *plan, const struct charge *charges, bool keeps_placement,
                       tare_plan **result, tare_error *error);

/* Fails with the reason if the plan has a buffer that cannot be made. */
tare_status plan_check_buffers(const tare_plan *plan, tare_error *error);

#endif
