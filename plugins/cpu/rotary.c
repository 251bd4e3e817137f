/* Rotary position embedding. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/rows.h"

#include <math.h>
#include <string.h>

enum { SINCOS_COST = 64 };

struct rotary {
    enum isa isa;
    const tare_node *node;
    struct tensor result, inputs[2];
};

/* The C library's functions stay accurate for the angles of a long context, and one table serves
 * every layer. */
static void fill_table(const void *context, int64_t first, int64_t end) {
    const struct rotary *work = context;
    const int32_t *positions = (const int32_t *)work->inputs[0].data;
    const float *frequencies = (const float *)work->inputs[1].data;
    for (int64_t token = first; token < end; token++) {
        float *cosines = tensor_at(&work->result, 0, token, 0);
        float *sines = tensor_at(&work->result, 0, token, 1);
        for (int64_t pair = 0; pair < work->result.shape[3]; pair++) {
            float angle = (float)positions[token] * frequencies[pair];
            float cosine = cosf(angle), sine = sinf(angle);
            cosines[pair] = cosine * work->node->real;
            sines[pair] = sine * work->node->real;
        }
    }
}

static void rotate_tokens(const void *context, int64_t first, int64_t end) {
    const struct rotary *work = context;
    const struct tensor *x = &work->inputs[0], *table = &work->inputs[1];
    row_rotate_function *kernel = ISA_SELECT(work->isa, row_rotate);
    int64_t pairs = table->shape[3], rest = x->shape[3] - 2 * pairs;
    for (int64_t token = first; token < end; token++) {
        for (int64_t head = 0; head < x->shape[2]; head++) {
            float *to = tensor_at(&work->result, 0, token, head);
            const float *from = tensor_at(x, 0, token, head);
            kernel(work->node->integer, to, from, tensor_at(table, 0, token, 0),
                   tensor_at(table, 0, token, 1), pairs);
            if (rest > 0 && to != from)
                memcpy(to + 2 * pairs, from + 2 * pairs, rest * sizeof *to);
        }
    }
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct rotary work = {job->cpu->isa,
                          node,
                          job_tensor(job, node->result),
                          {job_tensor(job, node->inputs[0]), job_tensor(job, node->inputs[1])}};
    const int64_t *shape = work.result.shape;
    if (node->op == TARE_OP_ROTARY_TABLE)
        job_ranges(job, fill_table, &work, shape[1], shape[3] * SINCOS_COST);
    else
        job_ranges(job, rotate_tokens, &work, shape[1], shape[2] * (ROW_COST + shape[3]));
    return TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    const tare_node *node = nodes[group->first];
    group->node_count = node->op == TARE_OP_ROTARY_TABLE || node->op == TARE_OP_ROTATE;
    if (node->op == TARE_OP_ROTATE)
        group->overwrites = node->inputs[0];
}

const struct family rotary_family = {offer, run};
