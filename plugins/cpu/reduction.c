/* Operators that need a whole row before they can write any of it. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

#include <stddef.h>

/* A few long rows would leave workers idle, so each is cut into pieces. */
enum { LONG_ROW = 1 << 16, FEW_ROWS = 64, MAX_PIECES = 1024, PIECE_MULTIPLE = 4096 };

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

/* One pass over a long row. */
struct sweep {
    enum isa isa;
    tare_op op; /* MAX or SUM; EXP for the sum of y = e^(x - number); MULTIPLY for y = x number */
    float number;
    float *y;
    const float *x;
    int64_t width, piece_width;
    float *results; /* of the pieces */
};

static void sweep_pieces(const void *context, int64_t first, int64_t end) {
    const struct sweep *sweep = context;
    row_binary_function *binary = ISA_SELECT(sweep->isa, row_binary);
    row_reduce_function *reduce = ISA_SELECT(sweep->isa, row_reduce);
    for (int64_t piece = first; piece < end; piece++) {
        int64_t at = piece * sweep->piece_width;
        int64_t count = min_i64(sweep->piece_width, sweep->width - at);
        if (sweep->op == TARE_OP_MULTIPLY) {
            binary(sweep->op, sweep->y + at, sweep->x + at, 1, &sweep->number, 0, count);
        } else if (sweep->op == TARE_OP_EXP) {
            float *y = sweep->y + at;
            binary(TARE_OP_SUBTRACT, y, sweep->x + at, 1, &sweep->number, 0, count);
            ISA_SELECT(sweep->isa, row_unary)(sweep->op, y, y, count);
            reduce(TARE_OP_SUM, sweep->results + piece, y, count);
        } else {
            reduce(sweep->op, sweep->results + piece, sweep->x + at, count);
        }
    }
}

/* Returns the largest value or the sum. */
static float sweep_row(const struct job *job, tare_op op, float number, float *y, const float *x,
                       int64_t width) {
    float results[MAX_PIECES] = {0}, result;
    struct sweep sweep = {job->cpu->isa,
                          op,
                          number,
                          .x = x,
                          .width = width,
                          .piece_width = round_up(divide_up(width, MAX_PIECES), PIECE_MULTIPLE),
                          .results = results};
    sweep.y = y;
    int64_t pieces = divide_up(width, sweep.piece_width);
    job_ranges(job, sweep_pieces, &sweep, pieces, sweep.piece_width * (op == TARE_OP_EXP ? 4 : 1));
    ISA_SELECT(sweep.isa, row_reduce)
    (op == TARE_OP_MAX ? op : TARE_OP_SUM, &result, results, pieces);
    return result;
}

static void reduce_long_row(const struct job *job, tare_op op, float *y, const float *x,
                            int64_t width) {
    if (op == TARE_OP_SOFTMAX) {
        float largest = sweep_row(job, TARE_OP_MAX, 0, NULL, x, width);
        float sum = sweep_row(job, TARE_OP_EXP, largest, y, x, width);
        sweep_row(job, TARE_OP_MULTIPLY, 1 / sum, y, y, width);
    } else if (op == TARE_OP_MEAN) {
        *y = (float)(sweep_row(job, TARE_OP_SUM, 0, NULL, x, width) / (double)width);
    } else {
        *y = sweep_row(job, op, 0, NULL, x, width);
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
    else if (!op_is_norm(node->op) && width >= LONG_ROW && rows < FEW_ROWS)
        for (int64_t row = 0; row < rows; row++)
            reduce_long_row(job, node->op, tensor_row(&work.y, row), tensor_row(&work.x, row),
                            width);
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
