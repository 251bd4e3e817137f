/* Copies chosen steps of a signal. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/signal/signal.h"

#include <string.h>

struct pick {
    struct signal signal;
    struct tensor result;
    const int32_t *steps;
};

static void pick_piece(const void *context, int64_t row, int64_t first, int64_t count) {
    const struct pick *pick = context;
    float *to = (float *)tensor_at(&pick->result, 0, 0, row) + first;
    const float *from = signal_step(&pick->signal, pick->steps[row]);
    if (from)
        memcpy(to, from + first, count * sizeof *to);
    else
        memset(to, 0, count * sizeof *to);
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct pick pick = {job_signal(job, node), job_tensor(job, node->result),
                        (const int32_t *)job_tensor(job, node->inputs[2]).data};
    job_pieces(job, pick_piece, &pick, pick.result.shape[2], pick.signal.channels, 1);
    return TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    group->node_count = nodes[group->first]->op == TARE_OP_PICK_STEPS;
}

const struct family pick_family = {offer, run};
