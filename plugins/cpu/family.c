#include "plugins/cpu/family.h"

#include "support/numbers.h"

#include <stddef.h>

/* The cost of one task of job_ranges. It is a few microseconds: well above that of waking a worker,
 * and small enough to even out cores of unequal speed. */
enum { TASK_COST = 1 << 15, MAX_TASKS = 1 << 20 };

struct tensor largest_tensor(const tare_operand *operand) {
    struct tensor tensor = {.type = operand->type, .shape = {1, 1, 1, 1}};
    uint32_t added = TARE_MAX_RANK - operand->rank;
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        tensor.shape[added + axis] = operand->shape[axis];
        tensor.strides[added + axis] = operand->strides[axis];
    }
    return tensor;
}

struct tensor job_tensor(const struct job *job, const tare_operand *operand) {
    if (!operand)
        return (struct tensor){0};
    struct tensor tensor = largest_tensor(operand);
    for (uint32_t axis = 0; axis < operand->rank; axis++)
        if (operand->symbols[axis] != TARE_FIXED)
            tensor.shape[TARE_MAX_RANK - operand->rank + axis] = job->sizes[operand->symbols[axis]];
    char *buffer = job->buffers[operand->buffer].data;
    tensor.data = buffer ? buffer + operand->offset : NULL;
    return tensor;
}

struct tasks {
    const struct job *job;
    tare_task_function function;
    void *context;
};

static void run_task(void *context, uint32_t task, uint32_t worker) {
    const struct tasks *tasks = context;
    if (!job_cancelled(tasks->job))
        tasks->function(tasks->context, task, worker);
}

void job_parallel(const struct job *job, tare_task_function function, void *context,
                  uint32_t task_count) {
    const tare_host *host = job->cpu->host;
    if (task_count > 0)
        host->parallel(host->context, run_task, &(struct tasks){job, function, context},
                       task_count);
}

struct ranges {
    range_function function;
    const void *context;
    int64_t count;
    int64_t per_task;
};

static void run_range(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    const struct ranges *ranges = context;
    int64_t first = task * ranges->per_task;
    ranges->function(ranges->context, first, min_i64(first + ranges->per_task, ranges->count));
}

void job_ranges(const struct job *job, range_function function, const void *context, int64_t count,
                int64_t item_cost) {
    if (count == 0)
        return;
    int64_t per_task =
        max_i64(divide_up(TASK_COST, max_i64(item_cost, 1)), divide_up(count, MAX_TASKS));
    if (per_task >= count)
        function(context, 0, count);
    else
        job_parallel(job, run_range, &(struct ranges){function, context, count, per_task},
                     divide_up(count, per_task));
}
