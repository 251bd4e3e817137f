/* Cuts a convolution into tiles, and lays out their scratch. */
#include "plugins/cpu/signal/convolve.h"

#include "plugins/cpu/families.h"
#include "support/numbers.h"

enum {
    TILE_BYTES = 192 << 10, /* of windows, which then stay in the second-level cache */
    MIN_TILE_STEPS = 48,    /* below this, unpacking the weights for each tile shows */
    STEP_MULTIPLE = 12,     /* of every kernel's tile */
    TASKS_PER_WORKER = 4,
    GAP_BYTES = 4096 /* keeps a core's prefetcher out of its neighbour's scratch */
};

/* A worker's scratch: packed weights, then sums, then windows. Offsets are in bytes. */
struct scratch {
    int64_t tile_steps;
    int64_t sums;
    int64_t windows;
    int64_t bytes;
};

/* A task is a tile of steps by a strip of outputs. */
struct tasks {
    struct convolution work;
    const struct scratch *scratch;
    int64_t tile_steps;
    int64_t strip_outputs;
    int64_t strip_count;
};

static struct scratch lay_out(const struct cpu *cpu, const tare_node *node, uint32_t tile_rows) {
    struct tensor result = largest_tensor(node->result);
    int64_t window_bytes = round_up(node->inputs[2]->shape[1], CHUNK) * sizeof(float);
    int64_t steps = round_up(max_i64(TILE_BYTES / window_bytes, MIN_TILE_STEPS), STEP_MULTIPLE);
    if (tile_rows)
        steps = min_i64(steps, tile_rows);
    struct scratch scratch = {.tile_steps = max_i64(min_i64(steps, tensor_row_count(&result)), 1),
                              .sums = panel_scratch_bytes(weight_kernels(cpu->isa, TARE_TYPE_F32))};
    scratch.windows = scratch.sums + scratch.tile_steps * PANEL_ROWS * sizeof(float);
    scratch.bytes = scratch.windows + scratch.tile_steps * window_bytes + GAP_BYTES;
    return scratch;
}

static void run_task(void *context, uint32_t task, uint32_t worker) {
    const struct tasks *tasks = context;
    const struct convolution *work = &tasks->work;
    char *scratch = work->job->workspace + worker * tasks->scratch->bytes;
    int64_t step = task / tasks->strip_count * tasks->tile_steps;
    int64_t output = task % tasks->strip_count * tasks->strip_outputs;
    struct convolution_tile tile = {
        .first_step = step,
        .step_count = min_i64(tasks->tile_steps, tensor_row_count(&work->result) - step),
        .first_output = output,
        .end_output = min_i64(output + tasks->strip_outputs, work->weight.shape[2]),
        .packed = scratch,
        .sums = (float *)(scratch + tasks->scratch->sums),
        .windows = (float *)(scratch + tasks->scratch->windows)};
    ISA_SELECT(work->job->cpu->isa, convolve_tile)(work, &tile);
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct scratch scratch = lay_out(job->cpu, node, job->group->tile_rows);
    struct tasks tasks = {.work = {.job = job,
                                   .kernels = weight_kernels(job->cpu->isa, TARE_TYPE_F32),
                                   .signal = job_signal(job, node),
                                   .window = *(const tare_window *)node->parameters,
                                   .weight = job_tensor(job, node->inputs[2]),
                                   .result = job_tensor(job, node->result),
                                   .bias = (const float *)job_tensor(job, node->inputs[3]).data},
                          .scratch = &scratch};
    int64_t steps = tensor_row_count(&tasks.work.result), outputs = tasks.work.weight.shape[2];
    if (steps == 0)
        return TARE_OK;
    /* Tiles are equal, and outputs are split only as far as it takes to occupy every worker. */
    int64_t tiles = divide_up(steps, scratch.tile_steps), workers = job->cpu->host->worker_count;
    int64_t strips = divide_up(workers > 1 ? TASKS_PER_WORKER * workers : 1, tiles);
    int64_t even_steps = max_i64(round_up(divide_up(steps, tiles), STEP_MULTIPLE), 1);
    tasks.tile_steps = min_i64(even_steps, scratch.tile_steps);
    tasks.strip_outputs = max_i64(divide_up(outputs, strips * PANEL_ROWS), 1) * PANEL_ROWS;
    tasks.strip_count = divide_up(outputs, tasks.strip_outputs);
    job_parallel(job, run_task, &tasks, divide_up(steps, tasks.tile_steps) * tasks.strip_count);
    return TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)end;
    const tare_node *node = nodes[group->first];
    if (node->op != TARE_OP_CONVOLVE)
        return;
    group->node_count = 1;
    group->workspace_bytes = cpu->host->worker_count * lay_out(cpu, node, group->tile_rows).bytes;
}

const struct family convolve_family = {offer, run};
