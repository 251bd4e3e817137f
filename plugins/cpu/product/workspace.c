#include "plugins/cpu/product/workspace.h"

#include "plugins/cpu/product/shares.h"
#include "support/numbers.h"

/* A core's prefetcher runs on past the end of what it reads. Without a gap there, it keeps taking
 * lines from the worker that writes next door, which can cost a third of the speed. */
enum { GAP_BYTES = 4096 };

enum { MIN_FEW_TOKENS = 16, FEW_TOKENS_PER_WORKER = 2 };

/* Returns the offset of that many more bytes. */
static int64_t reserve(int64_t *end, int64_t bytes) {
    int64_t offset = *end;
    *end += round_up(bytes, CACHE_LINE);
    return offset;
}

static int64_t width_of(const tare_operand *operand) {
    return operand->shape[operand->rank - 1];
}

static void lay_out_worker(struct workspace *workspace, const struct fusion *fusion) {
    int64_t packed_bytes = 0, sum_count = workspace->part_tokens * PANEL_ROWS;
    bool is_joined = false;
    for (int i = 0; i < fusion->stage_count; i++) {
        const struct stage *stage = &fusion->stages[i];
        int64_t streamed = min_i64(workspace->part_tokens, stage->kernels->stream_tokens);
        packed_bytes = max_i64(packed_bytes, panel_scratch_bytes(stage->kernels));
        sum_count = max_i64(sum_count, streamed * STREAM_ROWS);
        for (int j = 0; j < stage->result_count; j++)
            is_joined |= stage->results[j].is_joined;
    }
    bool has_strip = fusion->stage_count > 1 && workspace->pass_tokens > workspace->few_tokens &&
                     fusion->stages[1].kernels->form != INPUT_FLOATS;
    int64_t end = 0;
    reserve(&end, packed_bytes);
    workspace->sums[0] = reserve(&end, sum_count * sizeof(float));
    workspace->sums[1] = reserve(&end, is_joined ? sum_count * sizeof(float) : 0);
    workspace->strip =
        reserve(&end, has_strip ? workspace->part_tokens * CHUNK * sizeof(float) : 0);
    const struct stage *head = &fusion->stages[0];
    int64_t token_bytes = head->norm ? width_of(head->input) * sizeof(float) : 0;
    workspace->worker_bytes = max_i64(end, round_up(token_bytes, CACHE_LINE)) + GAP_BYTES;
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
    workspace.few_tokens =
        max_i64(FEW_TOKENS_PER_WORKER * (int64_t)cpu->host->worker_count, MIN_FEW_TOKENS);
    /* Streams do not prepare the next stage. */
    workspace.few_tokens = max_i64(workspace.few_tokens, fusion->stages[0].kernels->stream_tokens);
    for (int i = 0; i < fusion->stage_count; i++) {
        const struct stage *stage = &fusion->stages[i];
        int64_t chunks = divide_up(width_of(stage->input), CHUNK);
        workspace.prepared[i] =
            reserve(&workspace.bytes, chunks * tokens * chunk_bytes(stage->kernels->form));
    }
    if (fusion->stage_count > 1) {
        int64_t values = min_i64(tokens, workspace.few_tokens) * width_of(fusion->stages[1].input);
        workspace.intermediate = reserve(&workspace.bytes, values * sizeof(float));
    }
    lay_out_worker(&workspace, fusion);
    workspace.shares = reserve(&workspace.bytes, cpu->host->worker_count * sizeof(struct share));
    reserve(&workspace.bytes, GAP_BYTES);
    workspace.workers = reserve(&workspace.bytes, cpu->host->worker_count * workspace.worker_bytes);
    return workspace;
}
