/* A cancellation must stop a task that has already begun, which only a hand-made job can time. */
#include "plugins/cpu/product/product.h"
#include "tests/plugins/cpu/harness/case.h"

#include <stdint.h>

enum { TOKENS = 24, ROWS = 4096, DEPTH = 256 };

static void run_in_turn(void *context, tare_task_function function, void *function_context,
                        uint32_t task_count) {
    (void)context;
    for (uint32_t task = 0; task < task_count; task++)
        function(function_context, task, 0);
}

static tare_operand matrix_in(uint32_t buffer, int64_t rows, int64_t columns) {
    return (tare_operand){.type = TARE_TYPE_F32,
                          .rank = 2,
                          .shape = {rows, columns},
                          .strides = {columns * sizeof(float), sizeof(float)},
                          .symbols = {TARE_FIXED, TARE_FIXED},
                          .storage = buffer,
                          .last_use = TARE_FOREVER,
                          .buffer = buffer};
}

/* The flag is the first element of the result, so the product cancels itself with its first tile.
 */
CASE(product, stops_after_the_tile_in_progress) {
    tare_operand operands[] = {matrix_in(0, TOKENS, DEPTH), matrix_in(1, ROWS, DEPTH),
                               matrix_in(2, TOKENS, ROWS)};
    tare_buffer buffers[COUNT_OF(operands)];
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        buffers[i].data = trial_guarded(trial, operands[i].shape[0] * operands[i].strides[0]);
    float *x = buffers[0].data, *weights = buffers[1].data, *y = buffers[2].data;
    x[0] = 1;
    for (int64_t row = 0; row < ROWS; row++)
        weights[row * DEPTH] = 1;

    const tare_node node = {.op = TARE_OP_MATMUL,
                            .input_count = 2,
                            .inputs = (const tare_operand *[]){&operands[0], &operands[1]},
                            .result = &operands[2]};
    const tare_node *nodes[] = {&node};
    struct cpu cpu = {&(tare_host){.worker_count = 1, .parallel = run_in_turn}, watch_isa()};
    tare_group group = {0};
    product_family.offer(&cpu, nodes, 1, &group);
    product_family.run(&(struct job){.cpu = &cpu,
                                     .group = &group,
                                     .nodes = nodes,
                                     .workspace = trial_guarded(trial, group.workspace_bytes),
                                     .buffers = buffers,
                                     .cancelled = (const int32_t *)y});
    int done = 0;
    for (int64_t row = 0; row < ROWS; row++)
        done += y[row] == 1;
    trial_check(trial, done > 0 && done <= ROWS / 64, "%d columns were computed", done);
}
