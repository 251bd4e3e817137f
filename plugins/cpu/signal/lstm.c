/* The recurrence of an LSTM. Each step streams the whole weight past one token, so its speed is
 * that of the cache that holds the weight. A task takes all four gates of its units, which leaves
 * one barrier to a step. */
#include "plugins/cpu/families.h"
#include "plugins/cpu/product/weights.h"
#include "plugins/cpu/rows.h"
#include "support/numbers.h"

#include <string.h>

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATE_COUNT };
enum {
    MAX_TASK_UNITS = STREAM_ROWS,
    UNIT_MULTIPLE = CACHE_LINE / sizeof(float), /* so that no two tasks write one cache line */
    MIN_TASK_PRODUCTS = 1 << 15
};

struct lstm {
    enum isa isa;
    struct tensor weight;
    int64_t width;
    int64_t task_units;
    /* Of one step: */
    bool is_odd;
    const float *gates;
    const float *old_hidden, *old_cells;
    float *hidden, *cells;
};

static void run_units(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    const struct lstm *lstm = context;
    row_unary_function *unary = ISA_SELECT(lstm->isa, row_unary);
    row_binary_function *binary = ISA_SELECT(lstm->isa, row_binary);
    int64_t first = task * lstm->task_units, count = min_i64(lstm->task_units, lstm->width - first);
    _Alignas(CACHE_LINE) float gates[GATE_COUNT][MAX_TASK_UNITS];
    for (int i = 0; i < GATE_COUNT; i++) {
        /* The rows that ended the last step are still in this core's own cache. */
        int gate = lstm->is_odd ? GATE_COUNT - 1 - i : i;
        int64_t row = gate * lstm->width + first;
        /* One token of floats is its own prepared form. */
        struct panel panel = {.is_streamed = true,
                              .weights = tensor_at(&lstm->weight, 0, 0, row),
                              .row_stride = lstm->weight.strides[2],
                              .rows = count,
                              .depth = lstm->width,
                              .input = (const char *)lstm->old_hidden,
                              .chunk_stride = CHUNK * sizeof(float),
                              .tokens = 1,
                              .sums = gates[gate]};
        panel_multiply(weight_kernels(lstm->isa, TARE_TYPE_F32), &panel, NULL);
        binary(TARE_OP_ADD, gates[gate], gates[gate], 1, lstm->gates + row, 1, count);
        unary(gate == CELL_GATE ? TARE_OP_TANH : TARE_OP_SIGMOID, gates[gate], gates[gate], count);
    }
    float *kept = gates[FORGET_GATE], *added = gates[CELL_GATE], *cells = lstm->cells + first;
    binary(TARE_OP_MULTIPLY, kept, kept, 1, lstm->old_cells + first, 1, count);
    binary(TARE_OP_MULTIPLY, added, added, 1, gates[INPUT_GATE], 1, count);
    binary(TARE_OP_ADD, cells, kept, 1, added, 1, count);
    unary(TARE_OP_TANH, kept, cells, count);
    binary(TARE_OP_MULTIPLY, lstm->hidden + first, kept, 1, gates[OUTPUT_GATE], 1, count);
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    struct tensor gates = job_tensor(job, node->inputs[0]), result = job_tensor(job, node->result);
    struct tensor initial = job_tensor(job, node->inputs[2]);
    struct lstm lstm = {job->cpu->isa, job_tensor(job, node->inputs[1]), .width = result.shape[3]};
    int64_t units = max_i64(divide_up(lstm.width, job->cpu->host->worker_count),
                            MIN_TASK_PRODUCTS / (GATE_COUNT * lstm.width));
    lstm.task_units = min_i64(round_up(units, UNIT_MULTIPLE), MAX_TASK_UNITS);
    if (!initial.data)
        initial.data = memset(job->workspace, 0, lstm.width * sizeof(float));
    lstm.hidden = tensor_at(&initial, 0, 0, 0);
    lstm.cells = tensor_at(&initial, 0, 0, 1);
    for (int64_t step = 0; step < result.shape[1] && !job_cancelled(job); step++) {
        lstm.is_odd = step % 2;
        lstm.gates = tensor_at(&gates, 0, 0, step);
        lstm.old_hidden = lstm.hidden;
        lstm.old_cells = lstm.cells;
        lstm.hidden = tensor_at(&result, 0, step, 0);
        lstm.cells = tensor_at(&result, 0, step, 1);
        job_parallel(job, run_units, &lstm, divide_up(lstm.width, lstm.task_units));
    }
    return TARE_OK;
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    const tare_node *node = nodes[group->first];
    group->node_count = node->op == TARE_OP_LSTM;
    if (group->node_count && !node->inputs[2])
        group->workspace_bytes = node->result->shape[2] * sizeof(float);
}

const struct family lstm_family = {offer, run};
