#include "plugins/cpu/family.h"

#include "plugins/cpu/convert.h"
#include "support/numbers.h"

#include <stddef.h>

/* The cost of one task of job_ranges. It is a few microseconds: well above that of waking a worker,
 * and small enough to even out cores of unequal speed. */
enum { TASK_COST = 1 << 15, MAX_TASKS = 1 << 20, PIECE_WIDTH = 4096 };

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

struct tensor job_table(const struct job *job, const tare_operand *operand) {
    struct tensor tensor = job_tensor(job, operand);
    uint32_t first = TARE_MAX_RANK - operand->rank;
    int64_t count = tensor.shape[first];
    tensor.shape[first] = 1;
    tensor.shape[0] = count;
    tensor.strides[0] = tensor.strides[first];
    return tensor;
}

tare_status indices_check(const struct tensor *indices, int64_t count) {
    const int32_t *index = (const int32_t *)indices->data;
    for (int64_t i = 0; i < indices->shape[3]; i++)
        if (index[i] < 0 || index[i] >= count)
            return TARE_ERROR_BOUNDS;
    return TARE_OK;
}

static bool axes_are_adjacent(const struct tensor *tensors, int count, int outer, int inner) {
    for (const struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t step = tensor->strides[inner], stride = tensor->strides[outer];
        /* A row of one element can take any step, but kernels know only "dense" and "none". */
        if (tensor->shape[inner] == 1 ? stride != 0 && stride != type_bytes(tensor->type)
                                      : stride != step * tensor->shape[inner])
            return false;
    }
    return true;
}

void tensors_merge_axes(struct tensor *tensors, int count) {
    int inner = TARE_MAX_RANK - 1;
    for (int outer = inner - 1; outer >= 0; outer--) {
        int64_t size = tensors->shape[outer];
        if (size == 1)
            continue;
        if (!axes_are_adjacent(tensors, count, outer, inner) && --inner == outer)
            continue;
        for (struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
            if (tensor->shape[inner] == 1)
                tensor->strides[inner] = tensor->strides[outer];
            tensor->shape[inner] *= size;
            tensor->shape[outer] = 1;
        }
    }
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

struct pieces {
    piece_function function;
    const void *context;
    int64_t width;
    int64_t per_row;
};

static void run_pieces(const void *context, int64_t first, int64_t end) {
    const struct pieces *pieces = context;
    int64_t row = first / pieces->per_row;
    int64_t column = first % pieces->per_row * PIECE_WIDTH;
    for (int64_t piece = first; piece < end; piece++) {
        pieces->function(pieces->context, row, column,
                         min_i64(PIECE_WIDTH, pieces->width - column));
        column += PIECE_WIDTH;
        if (column >= pieces->width) {
            column = 0;
            row++;
        }
    }
}

void job_pieces(const struct job *job, piece_function function, const void *context,
                int64_t row_count, int64_t width, int64_t element_cost) {
    struct pieces pieces = {function, context, width, divide_up(width, PIECE_WIDTH)};
    job_ranges(job, run_pieces, &pieces, row_count * pieces.per_row,
               ROW_COST + min_i64(width, PIECE_WIDTH) * element_cost);
}
