/* Writes into state. */
#include "plugins/cpu/attention/cache.h"
#include "plugins/cpu/families.h"
#include "support/numbers.h"

enum { ELEMENT_COST = 4 };

struct write {
    enum isa isa;
    struct tensor state, values;
    struct cache cache; /* the state, if its layout is private */
    const int32_t *rows;
};

/* A head at a time, so that consecutive slots of keys find their block still in the cache. */
static void store_rows(const void *context, int64_t first, int64_t end) {
    const struct write *work = context;
    for (int64_t run = first; run < end; run += KEY_BLOCK)
        for (int64_t head = 0; head < work->cache.heads; head++)
            for (int64_t i = run; i < min_i64(run + KEY_BLOCK, end); i++)
                cache_store(work->isa, &work->cache, head,
                            index_clamp(work->rows[i], work->state.shape[0]),
                            tensor_at(&work->values, i, 0, head));
}

static void write_rows(const void *context, int64_t first, int64_t end) {
    const struct write *work = context;
    const struct tensor *state = &work->state, *values = &work->values;
    for (int64_t i = first; i < end; i++) {
        int64_t index = index_clamp(work->rows[i], state->shape[0]);
        for (int64_t j = 0; j < values->shape[1]; j++)
            for (int64_t k = 0; k < values->shape[2]; k++)
                convert_row(work->isa, state->type, tensor_at(state, index, j, k), TARE_TYPE_F32,
                            tensor_at(values, i, j, k), values->shape[3]);
    }
}

static tare_status run(const struct job *job) {
    const tare_operand *const *inputs = job->nodes[0]->inputs;
    struct tensor rows = job_tensor(job, inputs[1]);
    struct write work = {job->cpu->isa, job_table(job, inputs[0]), job_table(job, inputs[2]),
                         job_cache(job, inputs[0]), (const int32_t *)rows.data};
    const int64_t *shape = work.values.shape;
    if (work.state.shape[0] > 0)
        job_ranges(job, work.cache.layout == LAYOUT_PUBLIC ? write_rows : store_rows, &work,
                   shape[0], shape[1] * shape[2] * (ROW_COST + shape[3] * ELEMENT_COST));
    return indices_check(&rows, work.state.shape[0]);
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    group->node_count = nodes[group->first]->op == TARE_OP_WRITE;
}

const struct family write_family = {offer, run};
