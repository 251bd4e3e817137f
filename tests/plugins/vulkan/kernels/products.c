/* What the CPU plugin's cases leave out: products large enough for each tiled shader and for wide
 * teams, and decoding through casts and gathers. */
#include "conformance/reference.h"
#include "tests/plugins/cpu/harness/case.h"
#include "tests/plugins/vulkan/kernels/rig.h"

#include <math.h>

/* Matrix units round each weight and each input to 11 bits. */
static void check_halves(struct trial *trial, const float *got, const float *x, int64_t tokens,
                         struct matrix matrix) {
    double *weights = trial_allocate(trial, matrix.depth, sizeof *weights);
    for (int64_t row = 0; row < matrix.rows; row++) {
        for (int64_t i = 0; i < matrix.depth; i++)
            weights[i] = weight_value(matrix.type, matrix.data, row * matrix.row_step + i);
        for (int64_t token = 0; token < tokens; token++) {
            double sum = 0, size = 0, value = got[token * matrix.rows + row];
            for (int64_t i = 0; i < matrix.depth; i++) {
                sum += weights[i] * x[token * matrix.depth + i];
                size += fabs(weights[i] * x[token * matrix.depth + i]);
            }
            if (!trial_check(trial, fabs(value - sum) <= size * 0x1p-10,
                             "token %d, row %d is %.9g, not %.9g", (int)token, (int)row, value,
                             sum))
                return;
        }
    }
}

/* Tokens differ in size by far more than the range of F16. */
static void check(struct trial *trial, tare_type type, int tokens, int most_tokens, int rows,
                  int least_depth) {
    static const float factors[] = {1, 0x1p20f, 0x1p-90f, 0x1p100f, 0};
    int64_t depth = round_up(least_depth, tare_type_describe(type)->block_values);
    trial_begin(trial, "%d tokens by %s [%d, %d]", tokens, tare_type_describe(type)->name, rows,
                (int)depth);
    struct sample x = trial_input(trial, DIMS(trial_symbol(trial, tokens, most_tokens), depth));
    round_to_bytes(trial, type, x.values, x.count);
    for (int64_t i = 0; i < x.count; i++)
        x.values[i] *= factors[i / depth % COUNT_OF(factors)];
    struct matrix matrix = {type, random_weights(trial, type, rows * depth), 0, depth, rows, depth};
    tare_tensor weight = trial_weight(trial, type, DIMS(rows, depth), matrix.data);
    rig_take_dispatches();
    struct sample y =
        trial_result(trial, trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, weight)));

    bool is_tiled = tokens > 16, is_integer = tare_type_describe(type)->block_values > 1;
    enum shader expected =
        !is_tiled ? (is_integer && rig.device.has_integer_dot ? SHADER_INTEGER_VECTOR
                                                              : SHADER_FLOAT_VECTOR)
        : device_multiplies_matrices(&rig.device) && (is_integer || type == TARE_TYPE_F16)
            ? SHADER_MATRIX_TILES
        : is_integer && rig.device.has_integer_dot ? SHADER_INTEGER_TILES
                                                   : SHADER_FLOAT_TILES;
    trial_check(trial, rig.dispatch_counts[expected] > 0, "shader %d was not used", expected);
    if (expected == SHADER_MATRIX_TILES)
        check_halves(trial, y.values, x.values, tokens, matrix);
    else
        check_product(trial, y.values, x.values, tokens, matrix, true);
}

/* Takes away the best ability that the device still has. When none is left, it gives all back. */
static bool hide_an_ability(void) {
    if (device_multiplies_matrices(&rig.device))
        return rig.hides_matrices = true;
    if (rig.device.has_integer_dot && !rig.keeps_integer_dot)
        return rig.hides_integer_dot = true;
    rig.hides_matrices = rig.hides_integer_dot = false;
    return false;
}

CASE(product, in_tiles_of_every_type) {
    do {
        for (size_t t = 0; t < COUNT_OF(weight_types); t++)
            check(trial, weight_types[t], 71, 80, 131, 90);
    } while (hide_an_ability());
}

CASE(product, in_large_tiles) {
    do
        check(trial, TARE_TYPE_Q4_1, 165, 8192, 259, 96);
    while (hide_an_ability());
}

CASE(product, of_long_rows_by_wide_teams) {
    rig.hides_matrices = true;
    do {
        for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
            check(trial, weight_types[t], 1, 1, 19, 8700);
            /* The other shader for several tokens is in the conformance cases. */
            if (!rig.device.has_integer_dot && t % 4 == 0)
                check(trial, weight_types[t], 7, 9, 19, 1350);
        }
    } while (hide_an_ability());
    check(trial, TARE_TYPE_Q4_K, 7, 9, 19, 2300);
}

CASE(product, of_more_workgroups_than_one_command_takes) {
    check(trial, TARE_TYPE_F32, 1, 1, 65535 * 64 + 70, 1);
}

CASE(copy, decodes_every_type) {
    enum { ROWS = 5, WIDTH = 768 };
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        tare_type type = weight_types[t];
        trial_begin(trial, "%s", tare_type_describe(type)->name);
        const uint8_t *data = random_weights(trial, type, ROWS * WIDTH);
        tare_tensor table = trial_weight(trial, type, DIMS(ROWS, WIDTH), data);
        struct sample rows = trial_integers(trial, DIMS(ROWS));
        double *all = trial_allocate(trial, ROWS * WIDTH, sizeof *all);
        double *gathered = trial_allocate(trial, ROWS * WIDTH, sizeof *gathered);
        for (int i = 0; i < ROWS * WIDTH; i++) {
            int row = rows.integers[i / WIDTH] = i / WIDTH * 3 % ROWS;
            all[i] = (float)weight_value(type, data, i);
            gathered[i] = (float)weight_value(type, data, row * WIDTH + i % WIDTH);
        }
        tare_tensor cast = trial_output(trial, tare_graph_cast(trial->graph, table, TARE_TYPE_F32));
        tare_tensor gather = tare_graph_gather(trial->graph, table, rows.tensor);
        trial_compare(trial, trial_output(trial, gather), gathered, 0, 0);
        trial_compare(trial, cast, all, 0, 0);
    }
}
