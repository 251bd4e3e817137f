/* Reading a signal by step, as tare.h defines it. */
#ifndef TARE_CPU_SIGNAL_H
#define TARE_CPU_SIGNAL_H

#include "plugins/cpu/family.h"

#include <stddef.h>

struct signal {
    struct tensor x, past;
    int64_t step_count;
    int64_t channels;
    bool is_even; /* steps lie equally far apart across frames too */
};

/* For a node whose first inputs are x and past. */
static inline struct signal job_signal(const struct job *job, const tare_node *node) {
    struct tensor x = job_tensor(job, node->inputs[0]);
    return (struct signal){x, job_tensor(job, node->inputs[1]), tensor_row_count(&x), x.shape[3],
                           x.shape[1] == 1 || x.strides[1] == x.shape[2] * x.strides[2]};
}

/* Null for a step of zeros. */
static inline const float *signal_step(const struct signal *signal, int64_t step) {
    if (step >= signal->step_count || step < -signal->past.shape[2])
        return NULL;
    if (step < 0)
        return tensor_at(&signal->past, 0, 0, signal->past.shape[2] + step);
    return signal->is_even ? tensor_at(&signal->x, 0, 0, step) : tensor_row(&signal->x, step);
}

#endif
