#include "plugins/cpu/product/workspace.h"

#include "support/numbers.h"

/* Returns the offset of that many more bytes. */
static int64_t reserve(int64_t *end, int64_t bytes) {
    int64_t offset = *end;
    *end += round_up(bytes, CPU_ALIGNMENT);
    return offset;
}

static int64_t width_of(const tare_operand *operand) {
    return operand->shape[operand->rank - 1];
}

static void lay_out_worker(struct workspace *workspace, const struct cpu *cpu,
                           const struct fusion *fusion) {
    int64_t packed_bytes = 0;
    bool is_joined = false;
    for (int i = 0; i < fusion->stage_count; i++) {
        const struct stage *stage = &fusion->stages[i];
        /* Types that take the same form of input pack to the same size. */
        tare_type type = stage->results[0].steps[0].operand->type;
        packed_bytes = max_i64(packed_bytes, panel_scratch_bytes(weight_kernels(cpu->isa, type)));
        for (int j = 0; j < stage->result_count; j++)
            is_joined |= stage->results[j].is_joined;
    }
    int64_t end = 0, column_bytes = workspace->part_tokens * sizeof(float);
    bool has_strip = fusion->stage_count > 1 && workspace->pass_tokens > FEW_TOKENS;
    reserve(&end, packed_bytes);
    workspace->sums[0] = reserve(&end, PANEL_ROWS * column_bytes);
    workspace->sums[1] = reserve(&end, is_joined ? PANEL_ROWS * column_bytes : 0);
    workspace->strip = reserve(&end, has_strip ? CHUNK * column_bytes : 0);
    const struct stage *head = &fusion->stages[0];
    int64_t token_bytes = head->norm ? width_of(head->input) * sizeof(float) : 0;
    workspace->worker_bytes = max_i64(end, round_up(token_bytes, CPU_ALIGNMENT));
}

struct workspace workspace_lay_out(const struct cpu *cpu, const struct fusion *fusion,
                                   uint32_t tile_rows) {
    struct tensor input = largest_tensor(fusion->stages[0].input);
    int64_t limit = tile_rows ? min_i64(tile_rows, PASS_TOKENS) : PASS_TOKENS;
    int64_t tokens = max_i64(min_i64(tensor_row_count(&input), limit), 1);
    /* Many workers split the tokens among them anyway, and each then needs less. */
    int64_t part_limit = cpu->host->worker_count <= 8 ? PASS_TOKENS : PASS_TOKENS / 2;
    struct workspace workspace = {.pass_tokens = tokens,
                                  .part_tokens = min_i64(tokens, part_limit)};
    for (int i = 0; i < fusion->stage_count; i++) {
        const struct stage *stage = &fusion->stages[i];
        int64_t chunks = divide_up(width_of(stage->input), CHUNK);
        workspace.prepared[i] =
            reserve(&workspace.bytes, chunks * tokens * chunk_bytes(stage->form));
    }
    if (fusion->stage_count > 1) {
        int64_t values = min_i64(tokens, FEW_TOKENS) * width_of(fusion->stages[1].input);
        workspace.intermediate = reserve(&workspace.bytes, values * sizeof(float));
    }
    lay_out_worker(&workspace, cpu, fusion);
    workspace.workers = reserve(&workspace.bytes, cpu->host->worker_count * workspace.worker_bytes);
    return workspace;
}
