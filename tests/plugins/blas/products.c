/* Products on OpenBLAS against the scalar reference, to F32's precision for every weight type. */
#define CASES_DEVICE "blas"

#include "conformance/reference.h"
#include "plugins/blas/openblas.h"
#include "tests/plugins/cpu/harness/case.h"

#include <dlfcn.h>
#include <string.h>

/* Runs the product, which must be placed on BLAS. */
static const float *multiply(struct trial *trial, tare_tensor x, tare_tensor weight) {
    tare_tensor y = trial_output(trial, tare_graph_matmul(trial->graph, x, weight));
    const float *values = trial_result(trial, y).values;
    uint32_t blas = 0;
    while (strcmp(tare_runtime_device(trial->runtime, blas)->name, "blas") != 0)
        blas++;
    trial_check(trial, trial->plan && tare_plan_node_count(trial->plan, blas) == 1,
                "BLAS did not get the product");
    return values;
}

static void check_shape(struct trial *trial, tare_type type, int tokens, int rows,
                        int least_depth) {
    const tare_type_info *info = tare_type_describe(type);
    int64_t depth = round_up(least_depth, info->block_values);
    trial_begin(trial, "%d tokens by %s [%d, %d]", tokens, info->name, rows, (int)depth);
    struct sample x = trial_input(trial, DIMS(trial_symbol(trial, tokens, tokens + 2), depth));
    struct matrix matrix = {type, random_weights(trial, type, rows * depth), 0, depth, rows, depth};
    tare_tensor weight = trial_weight(trial, type, DIMS(rows, depth), matrix.data);
    check_product(trial, multiply(trial, x.tensor, weight), x.values, tokens, matrix, true);
}

CASE(blas, multiplies_every_type) {
    static const int shapes[][3] = {{0, 3, 8},  {1, 1, 1},    {1, 35, 300}, {2, 2, 4200},
                                    {4, 17, 9}, {5, 37, 520}, {33, 1, 31}};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++)
            check_shape(trial, weight_types[t], shapes[s][0], shapes[s][1], shapes[s][2]);
}

CASE(blas, joins_tiles) {
    check_shape(trial, TARE_TYPE_Q8_0, 1, 1100, 32);
    check_shape(trial, TARE_TYPE_Q4_0, 6, 512, 288);
    check_shape(trial, TARE_TYPE_F32, 7, 777, 20);
    check_shape(trial, TARE_TYPE_F16, 512, 19, 260);
    check_shape(trial, TARE_TYPE_BF16, 1027, 40, 9);
}

CASE(blas, multiplies_batches) {
    enum { BATCH = 6, ROWS = 20, DEPTH = 64, TOKENS = 9, VALUES = ROWS * DEPTH };
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        trial_begin(trial, "%s weights", is_shared ? "shared" : "batched");
        struct sample x = trial_input(trial, DIMS(2, 3, trial_symbol(trial, TOKENS, 11), DEPTH));
        struct matrix matrix = {
            TARE_TYPE_Q5_1, random_weights(trial, TARE_TYPE_Q5_1, BATCH * VALUES), 0, DEPTH, ROWS,
            DEPTH};
        const float *y = multiply(
            trial, x.tensor,
            is_shared ? trial_weight(trial, matrix.type, DIMS(ROWS, DEPTH), matrix.data)
                      : trial_weight(trial, matrix.type, DIMS(2, 3, ROWS, DEPTH), matrix.data));
        for (int i = 0; i < BATCH; i++, matrix.first += is_shared ? 0 : VALUES)
            check_product(trial, y + i * TOKENS * ROWS, x.values + i * TOKENS * DEPTH, TOKENS,
                          matrix, true);
    }
}

/* Rows are then further apart than they are long, with NaN between them. */
CASE(blas, multiplies_below_symbolic_bounds) {
    static const int shapes[][3] = {{3, 5, 0}, {9, 5, 0}, {9, 0, 5}, {3, 21, 270}, {9, 21, 270}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        const int *shape = shapes[s];
        trial_begin(trial, "shape %zu", s);
        tare_dim depth = trial_symbol(trial, shape[2], 301);
        struct sample x = trial_input(trial, DIMS(shape[0], depth));
        struct sample w = trial_input(trial, DIMS(trial_symbol(trial, shape[1], 30), depth));
        check_product(
            trial, multiply(trial, x.tensor, w.tensor), x.values, shape[0],
            (struct matrix){TARE_TYPE_F32, (uint8_t *)w.values, 0, shape[2], shape[1], shape[2]},
            true);
    }
}

static float *guarded_floats(struct trial *trial, int64_t count) {
    return trial_guarded(trial, count * sizeof(float));
}

/* Sanitizers do not see into OpenBLAS's assembly, so every buffer ends at a page that faults. */
CASE(blas, stays_within_its_buffers) {
    void *module = dlopen(TARE_BUILD_DIR "/lib/tare/blas/openblas.so", RTLD_NOW);
    cr_assert(module, "%s", dlerror());
    const struct openblas *openblas = dlsym(module, "tare_openblas");
    for (int round = 0; round < 40; round++) {
        int64_t tokens = round ? 1 + trial_random(trial) % 70 : 512;
        int64_t rows = round ? 1 + trial_random(trial) % 256 : 256;
        int64_t depth = round ? 1 + trial_random(trial) % 256 : 256;
        trial_begin(trial, "round %d", round);
        float *x = guarded_floats(trial, tokens * depth);
        float *weight = guarded_floats(trial, rows * depth);
        float *y = guarded_floats(trial, tokens * rows);
        x[tokens * depth - 1] = 2;
        weight[rows * depth - 1] = 3;
        openblas->multiply(
            &(struct openblas_product){y, x, weight, tokens, rows, depth, rows, depth, depth, false,
                                       guarded_floats(trial, openblas_packed_values(tokens, depth)),
                                       guarded_floats(trial, openblas_packed_values(rows, depth))});
        trial_check(trial, y[tokens * rows - 1] == 6, "the last result is wrong");
    }
    dlclose(module);
}
