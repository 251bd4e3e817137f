/* A family is the code for a few related operators. The plugin asks each for an offer and takes the
 * longest; a launch then hands each group back to its family as a job. */
#ifndef TARE_CPU_FAMILY_H
#define TARE_CPU_FAMILY_H

#include "plugins/cpu/isa.h"
#include "plugins/cpu/lines.h"

#include <stdbool.h>

struct cpu {
    const tare_host *host;
    enum isa isa;
};

/* One group in one launch. */
struct job {
    const struct cpu *cpu;
    const tare_group *group;
    const tare_node *const *nodes; /* the group's own, from 0 to group->node_count */
    uint32_t kernel;               /* what the family's offer put in group->kernel */
    char *workspace;               /* null if none was asked for */
    const tare_buffer *buffers;
    const int64_t *sizes;
    const int32_t *cancelled;
    tare_error *error; /* for a custom operator's failure */
};

struct family {
    /* As in plugin.h. The group arrives declined, and its `kernel` must stay below 2^32. */
    void (*offer)(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group);
    /* Any size may be 0. Returns TARE_OK, or TARE_ERROR_BOUNDS if it clamped an index; the plugin
     * itself reports cancellation. */
    tare_status (*run)(const struct job *job);
};

/* An operand at the sizes of one launch, with axes of size 1 put in front up to rank 4. */
struct tensor {
    char *data; /* null for an absent operand; meaningless for a result that has no storage */
    tare_type type;
    int64_t shape[TARE_MAX_RANK];
    int64_t strides[TARE_MAX_RANK]; /* in bytes; 0 along the added axes */
};

/* `operand` may be null. */
struct tensor job_tensor(const struct job *job, const tare_operand *operand);
/* The operand at its largest sizes and without data, for offers. */
struct tensor largest_tensor(const tare_operand *operand);

static inline bool job_cancelled(const struct job *job) {
    return job->cancelled && __atomic_load_n(job->cancelled, __ATOMIC_RELAXED);
}

/* Runs the tasks on the host's workers, and skips those that start after a cancellation. */
void job_parallel(const struct job *job, tare_task_function function, void *context,
                  uint32_t task_count);

enum { ROW_COST = 32 }; /* of finding a row and calling a kernel on it */

/* Calls `function` on consecutive ranges that cover `count` items, on all workers if there is
 * enough to do. An item costs about as much as copying `item_cost` floats. */
typedef void (*range_function)(const void *context, int64_t first, int64_t end);
void job_ranges(const struct job *job, range_function function, const void *context, int64_t count,
                int64_t item_cost);

/* The same for rows that may be too long for one task, or to go without a look at the cancel flag.
 */
typedef void (*piece_function)(const void *context, int64_t row, int64_t first, int64_t count);
void job_pieces(const struct job *job, piece_function function, const void *context,
                int64_t row_count, int64_t width, int64_t element_cost);

/* Rewrites tensors of one shape and of unquantised types to have rows as few and as long as their
 * strides allow. Elements keep their order. */
void tensors_merge_axes(struct tensor *tensors, int count);

/* As job_tensor, for an operand indexed by its first axis: that axis stays first. */
struct tensor job_table(const struct job *job, const tare_operand *operand);

/* An index into `count` items, of which there is at least one. */
static inline int64_t index_clamp(int64_t index, int64_t count) {
    return index < 0 ? 0 : index < count ? index : count - 1;
}

/* TARE_ERROR_BOUNDS if one of the I32 `indices` needs clamping. */
tare_status indices_check(const struct tensor *indices, int64_t count);

/* A row runs along the last axis. */
static inline int64_t tensor_row_count(const struct tensor *tensor) {
    return tensor->shape[0] * tensor->shape[1] * tensor->shape[2];
}

static inline void *tensor_at(const struct tensor *tensor, int64_t i, int64_t j, int64_t k) {
    return tensor->data + i * tensor->strides[0] + j * tensor->strides[1] + k * tensor->strides[2];
}

static inline void *tensor_row(const struct tensor *tensor, int64_t row) {
    if (row < tensor->shape[2])
        return tensor_at(tensor, 0, 0, row);
    int64_t matrix = row / tensor->shape[2];
    return tensor_at(tensor, matrix / tensor->shape[1], matrix % tensor->shape[1],
                     row % tensor->shape[2]);
}

#endif
