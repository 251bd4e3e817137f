/* Binary operators with broadcasting, and unary ones. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

#include <string.h>

enum { Y, A, B };
enum { UNARY_COST = 4, JOINED_VALUES = 2048 };

struct elementwise {
    enum isa isa;
    tare_op op;
    struct tensor tensors[3];
};

static float *element(const struct tensor *tensor, int64_t row, int64_t column) {
    return (float *)((char *)tensor_row(tensor, row) + column * tensor->strides[3]);
}

static bool has_joined_rows(const struct tensor *tensor) {
    return tensor->strides[3] == sizeof(float) &&
           tensor->strides[2] == tensor->shape[3] * (int64_t)sizeof(float);
}

static void unary_piece(const void *context, int64_t row, int64_t first, int64_t count) {
    const struct elementwise *work = context;
    const struct tensor *tensors = work->tensors;
    row_unary_function *kernel = ISA_SELECT(work->isa, row_unary);
    kernel(work->op, element(&tensors[Y], row, first), element(&tensors[A], row, first), count);
}

static void binary_piece(const void *context, int64_t row, int64_t first, int64_t count) {
    const struct elementwise *work = context;
    const struct tensor *tensors = work->tensors;
    row_binary_function *kernel = ISA_SELECT(work->isa, row_binary);
    kernel(work->op, element(&tensors[Y], row, first), element(&tensors[A], row, first),
           tensors[A].strides[3] != 0, element(&tensors[B], row, first), tensors[B].strides[3] != 0,
           count);
}

/* `count` rows of a matrix as one dense run: its own bytes, or else a copy in `room`. */
static const float *join_rows(const struct tensor *tensor, int64_t row, int64_t count,
                              float *room) {
    const char *from = tensor_row(tensor, row);
    int64_t width = tensor->shape[3];
    if (has_joined_rows(tensor))
        return (const float *)from;
    int64_t distinct = tensor->strides[2] ? count : 1;
    for (int64_t i = 0; i < width; i++)
        for (int64_t r = 0; r < distinct; r++)
            room[r * width + i] =
                *(const float *)(from + r * tensor->strides[2] + i * tensor->strides[3]);
    for (int64_t done = distinct; done < count; done *= 2)
        memcpy(room + done * width, room, min_i64(done, count - done) * width * sizeof *room);
    return room;
}

static void binary_short_rows(const void *context, int64_t first, int64_t end) {
    const struct elementwise *work = context;
    const struct tensor *y = &work->tensors[Y];
    row_binary_function *kernel = ISA_SELECT(work->isa, row_binary);
    float rooms[2][JOINED_VALUES];
    for (int64_t row = first, count; row < end; row += count) {
        count = min_i64(min_i64(end - row, y->shape[2] - row % y->shape[2]),
                        JOINED_VALUES / y->shape[3]);
        kernel(work->op, tensor_row(y, row), join_rows(&work->tensors[A], row, count, rooms[0]), 1,
               join_rows(&work->tensors[B], row, count, rooms[1]), 1, count * y->shape[3]);
    }
}

static struct tensor broadcast(struct tensor tensor, const struct tensor *result) {
    for (int axis = 0; axis < TARE_MAX_RANK; axis++) {
        if (tensor.shape[axis] != result->shape[axis])
            tensor.strides[axis] = 0;
        tensor.shape[axis] = result->shape[axis];
    }
    return tensor;
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct elementwise work = {job->cpu->isa, node->op, {job_tensor(job, node->result)}};
    const struct tensor *y = &work.tensors[Y];
    for (uint32_t i = 0; i < node->input_count; i++)
        work.tensors[A + i] = broadcast(job_tensor(job, node->inputs[i]), y);
    tensors_merge_axes(work.tensors, 1 + (int)node->input_count);
    if (op_is_binary(node->op) && y->shape[3] >= 1 && y->shape[3] <= SHORT_ROW &&
        has_joined_rows(y))
        job_ranges(job, binary_short_rows, &work, tensor_row_count(y), 2 * y->shape[3]);
    else if (op_is_binary(node->op))
        job_pieces(job, binary_piece, &work, tensor_row_count(y), y->shape[3], 1);
    else
        job_pieces(job, unary_piece, &work, tensor_row_count(y), y->shape[3], UNARY_COST);
    return TARE_OK;
}

static bool lie_alike(const tare_operand *a, const tare_operand *b) {
    if (a->rank != b->rank)
        return false;
    for (uint32_t axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] || a->symbols[axis] != b->symbols[axis] ||
            a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    const tare_node *node = nodes[group->first];
    if (!op_is_binary(node->op) && !op_is_unary(node->op))
        return;
    group->node_count = 1;
    for (uint32_t i = 0; i < node->input_count && !group->overwrites; i++)
        if (node->inputs[i]->last_use == group->first && lie_alike(node->inputs[i], node->result))
            group->overwrites = node->inputs[i];
}

const struct family elementwise_family = {offer, run};
