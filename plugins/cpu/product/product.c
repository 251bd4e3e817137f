#include "plugins/cpu/product/product.h"

#include "plugins/cpu/product/stage.h"
#include "support/numbers.h"

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    struct fusion fusion;
    fusion_find(&fusion, cpu->isa, nodes + group->first, group->first, end - group->first);
    if (fusion.node_count == 0)
        return;
    group->node_count = fusion.node_count;
    group->workspace_bytes = workspace_lay_out(cpu, &fusion, group->tile_rows).bytes;
    group->overwrites = fusion_overwrites(&fusion, group->first);
}

/* Takes whole matrices while they fit in a pass, and otherwise equal parts of one. */
static void size_pass(struct pass *pass, int64_t matrix_tokens, int64_t total_tokens) {
    int64_t limit = pass->workspace->pass_tokens;
    if (matrix_tokens <= limit) {
        pass->segments = min_i64(limit, total_tokens - pass->first_token) / matrix_tokens;
        pass->segment_tokens = matrix_tokens;
    } else {
        int64_t left = matrix_tokens - pass->first_token % matrix_tokens;
        pass->segments = 1;
        pass->segment_tokens = divide_up(left, divide_up(left, limit));
    }
}

static tare_status run(const struct job *job) {
    /* A norm and a product both have the tokens as their first input. */
    struct tensor input = job_tensor(job, job->nodes[0]->inputs[0]);
    int64_t tokens = tensor_row_count(&input);
    if (tokens == 0)
        return TARE_OK;
    struct fusion fusion;
    fusion_find(&fusion, job->cpu->isa, job->nodes, job->group->first, job->group->node_count);
    struct workspace workspace = workspace_lay_out(job->cpu, &fusion, job->group->tile_rows);
    struct pass pass = {.job = job, .fusion = &fusion, .workspace = &workspace};
    for (; pass.first_token < tokens && !job_cancelled(job);
         pass.first_token += pass_tokens(&pass)) {
        size_pass(&pass, fusion.stages[0].is_batched ? input.shape[2] : tokens, tokens);
        for (int stage = 0; stage < fusion.stage_count; stage++) {
            stage_prepare(&pass, stage);
            stage_multiply(&pass, stage);
        }
    }
    return TARE_OK;
}

const struct family product_family = {offer, run};
