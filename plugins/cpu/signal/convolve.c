/* Convolution on the product kernels. The window of each step of the result is one of their tokens.
 * A worker unfolds the windows of a tile of steps into its own cache, so they never exist for the
 * whole signal. No result depends on the tiles, nor therefore on how a signal is cut into runs. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/product/weights.h"
#include "plugins/cpu/rows.h"
#include "plugins/cpu/signal/signal.h"
#include "support/numbers.h"

#include <string.h>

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

struct convolution {
    const struct job *job;
    const struct weight_kernels *kernels;
    struct scratch scratch;
    struct signal signal;
    tare_window window;
    struct tensor weight, result;
    const float *bias;
    int64_t step_count;
    int64_t tile_steps;
    int64_t strip_outputs; /* a task is a tile of steps by a strip of outputs */
    int64_t strip_count;
};

static struct scratch lay_out(const struct cpu *cpu, const tare_node *node, uint32_t tile_rows) {
    struct tensor result = largest_tensor(node->result);
    int64_t window_bytes = round_up(node->inputs[2]->shape[1], CHUNK) * sizeof(float);
    int64_t steps = round_up(max_i64(TILE_BYTES / window_bytes, MIN_TILE_STEPS), STEP_MULTIPLE);
    struct scratch scratch = {.tile_steps = min_i64(min_i64(steps, tile_rows ? tile_rows : steps),
                                                    max_i64(tensor_row_count(&result), 1)),
                              .sums = panel_scratch_bytes(weight_kernels(cpu->isa, TARE_TYPE_F32))};
    scratch.windows = scratch.sums + scratch.tile_steps * PANEL_ROWS * sizeof(float);
    scratch.bytes = scratch.windows + scratch.tile_steps * window_bytes + GAP_BYTES;
    return scratch;
}

/* Puts values, or zeros for null, at `position` in a window whose chunks lie `chunk_stride` apart.
 */
static void put(float *window, int64_t chunk_stride, int64_t position, const float *values,
                int64_t count) {
    for (int64_t done = 0, part; done < count; done += part, position += part) {
        part = min_i64(count - done, CHUNK - position % CHUNK);
        float *to = window + position / CHUNK * chunk_stride + position % CHUNK;
        if (values)
            memcpy(to, values + done, part * sizeof *to);
        else
            memset(to, 0, part * sizeof *to);
    }
}

static void unfold(const struct convolution *work, float *windows, int64_t first, int64_t count) {
    const struct signal *signal = &work->signal;
    int64_t channels = signal->channels, depth = work->weight.shape[3], taps = depth / channels;
    bool are_taps_adjacent = work->window.dilation == 1 && signal->is_even &&
                             signal->x.strides[2] == channels * (int64_t)sizeof(float);
    for (int64_t i = 0; i < count; i++) {
        int64_t step = (first + i) * work->window.stride + work->window.first_step;
        float *window = windows + i * CHUNK;
        if (are_taps_adjacent && step >= 0 && step + taps <= signal->step_count)
            put(window, count * CHUNK, 0, signal_step(signal, step), depth);
        else
            for (int64_t tap = 0; tap < taps; tap++, step += work->window.dilation)
                put(window, count * CHUNK, tap * channels, signal_step(signal, step), channels);
    }
}

static void store(const struct convolution *work, const struct panel *panel, int64_t first,
                  int64_t output) {
    const struct tensor *result = &work->result;
    row_binary_function *binary = ISA_SELECT(work->job->cpu->isa, row_binary);
    for (int64_t i = 0; i < panel->tokens; i++) {
        float *to = (float *)tensor_at(result, 0, 0, first + i) + output;
        const float *sums = panel->sums + i * PANEL_ROWS;
        if (work->bias)
            binary(TARE_OP_ADD, to, sums, 1, work->bias + output, 1, panel->rows);
        else
            memcpy(to, sums, panel->rows * sizeof *to);
    }
}

static void run_task(void *context, uint32_t task, uint32_t worker) {
    const struct convolution *work = context;
    char *scratch = work->job->workspace + worker * work->scratch.bytes;
    int64_t first = task / work->strip_count * work->tile_steps;
    int64_t count = min_i64(work->tile_steps, work->step_count - first);
    int64_t output = task % work->strip_count * work->strip_outputs;
    int64_t end = min_i64(output + work->strip_outputs, work->weight.shape[2]);
    unfold(work, (float *)(scratch + work->scratch.windows), first, count);
    for (; output < end && !job_cancelled(work->job); output += PANEL_ROWS) {
        struct panel panel = {.weights = tensor_at(&work->weight, 0, 0, output),
                              .row_stride = work->weight.strides[2],
                              .rows = min_i64(PANEL_ROWS, end - output),
                              .depth = work->weight.shape[3],
                              .input = scratch + work->scratch.windows,
                              .chunk_stride = count * CHUNK * sizeof(float),
                              .tokens = count,
                              .sums = (float *)(scratch + work->scratch.sums)};
        panel_multiply(work->kernels, &panel, scratch);
        store(work, &panel, first, output);
    }
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct convolution work = {.job = job,
                               .kernels = weight_kernels(job->cpu->isa, TARE_TYPE_F32),
                               .scratch = lay_out(job->cpu, node, job->group->tile_rows),
                               .signal = job_signal(job, node),
                               .window = *(const tare_window *)node->parameters,
                               .weight = job_tensor(job, node->inputs[2]),
                               .result = job_tensor(job, node->result),
                               .bias = (const float *)job_tensor(job, node->inputs[3]).data};
    work.step_count = tensor_row_count(&work.result);
    if (work.step_count == 0)
        return TARE_OK;
    /* Tiles are equal, and outputs are split only as far as it takes to occupy every worker. */
    int64_t tiles = divide_up(work.step_count, work.scratch.tile_steps);
    work.tile_steps = min_i64(round_up(divide_up(work.step_count, tiles), STEP_MULTIPLE),
                              work.scratch.tile_steps);
    int64_t workers = job->cpu->host->worker_count, outputs = work.weight.shape[2];
    int64_t strips = divide_up(workers > 1 ? TASKS_PER_WORKER * workers : 1, tiles);
    work.strip_outputs = round_up(divide_up(outputs, strips), PANEL_ROWS);
    work.strip_count = divide_up(outputs, work.strip_outputs);
    job_parallel(job, run_task, &work,
                 divide_up(work.step_count, work.tile_steps) * work.strip_count);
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
