/* Operators that need a whole row before they can write any of it. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

struct reduction {
    enum isa isa;
    struct norm norm; /* only `op`, for the other operators */
    struct tensor y, x;
};

static void reduce_rows(const void *context, int64_t first, int64_t end) {
    const struct reduction *work = context;
    for (int64_t row = first; row < end; row++) {
        float *y = tensor_row(&work->y, row);
        const float *x = tensor_row(&work->x, row);
        if (op_is_norm(work->norm.op))
            ISA_SELECT(work->isa, row_norm)(&work->norm, y, x, work->x.shape[3]);
        else
            ISA_SELECT(work->isa, row_reduce)(work->norm.op, y, x, work->x.shape[3]);
    }
}

static void reduce_short_rows(const void *context, int64_t first, int64_t end) {
    const struct reduction *work = context;
    const struct tensor *y = &work->y, *x = &work->x;
    short_rows_reduce_function *kernel = ISA_SELECT(work->isa, short_rows_reduce);
    for (int64_t row = first, count; row < end; row += count) {
        count = min_i64(end - row, x->shape[2] - row % x->shape[2]);
        kernel(work->norm.op, tensor_row(y, row), y->strides[2] / (int64_t)sizeof(float),
               tensor_row(x, row), x->strides[2] / (int64_t)sizeof(float), count, (int)x->shape[3]);
    }
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct reduction work = {
        .isa = job->cpu->isa,
        .norm = op_is_norm(node->op) ? job_norm(job, node) : (struct norm){.op = node->op},
        .y = job_tensor(job, node->result),
        .x = job_tensor(job, node->inputs[0]),
    };
    int64_t passes = node->op == TARE_OP_SOFTMAX ? 6 : 2;
    int64_t rows = tensor_row_count(&work.x), width = work.x.shape[3];
    if (!op_is_norm(node->op) && width >= 1 && width <= SHORT_ROW && work.x.shape[2] > 2)
        job_ranges(job, reduce_short_rows, &work, rows, passes * SHORT_ROW);
    else
        job_ranges(job, reduce_rows, &work, rows, passes * (ROW_COST + width));
    return TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    const tare_node *node = nodes[group->first];
    bool keeps_shape = op_is_norm(node->op) || node->op == TARE_OP_SOFTMAX;
    group->node_count = keeps_shape || (node->op >= TARE_OP_SUM && node->op <= TARE_OP_MAX);
    if (keeps_shape)
        group->overwrites = node->inputs[0];
}

const struct family reduction_family = {offer, run};
