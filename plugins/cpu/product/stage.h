/* Runs one stage of a fused product on one pass of tokens, on all workers. Each element of a result
 * is computed whole by one worker, in an order that does not depend on how the work was split. */
#ifndef TARE_CPU_PRODUCT_STAGE_H
#define TARE_CPU_PRODUCT_STAGE_H

#include "plugins/cpu/product/workspace.h"

#include <stddef.h>

/* Consecutive tokens, counted over all the input's leading axes. Those of one segment meet the same
 * weights; only a batched product has several. */
struct pass {
    const struct job *job;
    const struct fusion *fusion;
    const struct workspace *workspace;
    int64_t first_token;
    int64_t segments;
    int64_t segment_tokens;
};

static inline int64_t pass_tokens(const struct pass *pass) {
    return pass->segments * pass->segment_tokens;
}

static inline int64_t pass_chunk_stride(const struct pass *pass, int stage) {
    return pass_tokens(pass) * chunk_bytes(pass->fusion->stages[stage].kernels->form);
}

/* A chunk of a stage's prepared input; `token` counts from the start of the pass. */
static inline char *pass_prepared(const struct pass *pass, int stage, int64_t chunk,
                                  int64_t token) {
    return pass->job->workspace + pass->workspace->prepared[stage] +
           chunk * pass_chunk_stride(pass, stage) +
           token * chunk_bytes(pass->fusion->stages[stage].kernels->form);
}

static inline char *pass_scratch(const struct pass *pass, uint32_t worker) {
    return pass->job->workspace + pass->workspace->workers + worker * pass->workspace->worker_bytes;
}

/* Null if the first stage's result goes straight into the second's prepared input. */
static inline float *pass_intermediate(const struct pass *pass) {
    return pass_tokens(pass) > pass->workspace->few_tokens
               ? NULL
               : (float *)(pass->job->workspace + pass->workspace->intermediate);
}

/* Normalises and prepares the input of the stage numbered `index`. */
void stage_prepare(const struct pass *pass, int index);
/* Computes the stage's results from its prepared input. */
void stage_multiply(const struct pass *pass, int index);

#endif
