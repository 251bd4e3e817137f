#include "conformance/case.h"

#include <math.h>

static const int64_t widths[] = {1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 129, 4099};

static double sum_of(const float *x, int64_t width) {
    double sum = 0;
    for (int64_t i = 0; i < width; i++)
        sum += x[i];
    return sum;
}

static void reduce_reference(tare_op op, double *y, const float *x, int64_t width) {
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < width && !isnan(largest); i++)
        largest = x[i] <= largest ? largest : x[i];
    if (op != TARE_OP_SOFTMAX) {
        *y = op == TARE_OP_MAX ? largest : sum_of(x, width) / (op == TARE_OP_MEAN ? width : 1);
        return;
    }
    for (int64_t i = 0; i < width; i++)
        sum += y[i] = exp(x[i] - largest);
    for (int64_t i = 0; i < width; i++)
        y[i] /= sum;
}

static void check_reduction(struct trial *trial, tare_op op, struct sample x, int64_t rows,
                            double absolute) {
    int64_t width = x.count / rows, result_width = op == TARE_OP_SOFTMAX ? width : 1;
    double *expected = trial_allocate(trial, rows * result_width, sizeof *expected);
    for (int64_t row = 0; row < rows; row++)
        reduce_reference(op, expected + row * result_width, x.values + row * width, width);
    tare_tensor y = tare_graph_unary(trial->graph, op, x.tensor);
    trial_compare(trial, trial_output(trial, y), expected, absolute, op == TARE_OP_MAX ? 0 : 2e-6);
}

CASE(reduction, every_tail) {
    for (tare_op op = TARE_OP_SOFTMAX; op <= TARE_OP_MAX; op++) {
        for (size_t i = 0; i < COUNT_OF(widths); i++) {
            trial_begin(trial, "operator %d, width %d", op, (int)widths[i]);
            struct sample x = trial_input(trial, DIMS(2, 5, trial_symbol(trial, widths[i], 4100)));
            /* All far below 0, which a lane past the end would hold. */
            for (int64_t j = 0; j < x.count; j++)
                x.values[j] = x.values[j] * 8 - 200;
            check_reduction(trial, op, x, 10, 0);
        }
    }
}

CASE(reduction, many_short_rows) {
    for (int width = 1; width <= 17; width++) {
        tare_op op = TARE_OP_SOFTMAX + width % 4;
        int rows = width > 13 ? 3001 : 21;
        trial_begin(trial, "operator %d, width %d", op, width);
        tare_dim count = trial_symbol(trial, rows, rows + 1);
        struct sample x =
            trial_input(trial, DIMS(2, count, width % 3 ? width : trial_symbol(trial, width, 17)));
        for (int64_t i = 0; i < x.count; i++)
            x.values[i] = x.values[i] * 4 - 20;
        for (int i = 0; i < width; i++)
            x.values[i * width + i] = NAN;
        check_reduction(trial, op, x, 2 * rows, 0);
    }
}

CASE(reduction, empty_rows_and_values_that_are_not_finite) {
    for (tare_op op = TARE_OP_SOFTMAX; op <= TARE_OP_MAX; op++) {
        trial_begin(trial, "operator %d on nothing", op);
        check_reduction(trial, op, trial_input(trial, DIMS(3, trial_symbol(trial, 0, 4))), 3, 0);

        trial_begin(trial, "operator %d", op);
        struct sample x = trial_input(trial, DIMS(74, 37));
        for (int row = 0; row < 74; row++)
            x.values[row * 37 + row % 37] = row < 37 ? NAN : -INFINITY;
        check_reduction(trial, op, x, 74, 0);
    }
}

CASE(reduction, the_error_of_a_sum_does_not_grow) {
    trial_begin(trial, "a million tenths");
    struct sample x = trial_input(trial, DIMS(1000003));
    for (int64_t i = 0; i < x.count; i++)
        x.values[i] = 0.1f;
    check_reduction(trial, TARE_OP_SUM, x, 1, 0);
}

static void norm_reference(bool centres, double *y, const float *x, int64_t width,
                           const float *gain, const float *bias) {
    double mean = centres ? sum_of(x, width) / width : 0, squares = 0;
    for (int64_t i = 0; i < width; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    for (int64_t i = 0; i < width; i++)
        y[i] = (x[i] - mean) / sqrt(squares / width + 0.01f) * (gain ? gain[i] : 1) +
               (bias ? bias[i] : 0);
}

static void check_norm(struct trial *trial, tare_op op, int64_t width, unsigned variant) {
    enum { ROWS = 9, OFFSET = 10 }; /* which would ruin a variance taken from the sum of squares */
    trial_begin(trial, "operator %d, width %d, variant %u", op, (int)width, variant);
    struct sample x = trial_input(trial, DIMS(trial_symbol(trial, ROWS, ROWS + 2), width + 3));
    struct sample gain = variant & 1 ? trial_input(trial, DIMS(width)) : (struct sample){0};
    struct sample bias = variant & 2 ? trial_input(trial, DIMS(width)) : (struct sample){0};
    for (int64_t i = 0; i < x.count; i++)
        x.values[i] += OFFSET;
    double *expected = trial_allocate(trial, ROWS * width, sizeof *expected);
    for (int64_t row = 0; row < ROWS; row++)
        norm_reference(op == TARE_OP_LAYER_NORM, expected + row * width,
                       x.values + row * (width + 3) + 1, width, gain.values, bias.values);
    tare_tensor y = tare_graph_slice(trial->graph, x.tensor, 1, 1, width);
    if (variant & 4)
        y = tare_graph_cast(trial->graph, y, TARE_TYPE_F32);
    y = tare_graph_norm(trial->graph, op, y, gain.tensor, bias.tensor, 0.01f);
    y = trial_output(trial, tare_graph_cast(trial->graph, y, TARE_TYPE_F32));
    /* The mean is known to about 1e-6, and the scale is at most 10. */
    trial_compare(trial, y, expected, op == TARE_OP_LAYER_NORM ? 1e-5 : 5e-7, 1e-6);
}

CASE(reduction, norms) {
    for (unsigned i = 0; i < COUNT_OF(widths); i++) {
        check_norm(trial, TARE_OP_LAYER_NORM, widths[i], i % 8);
        check_norm(trial, TARE_OP_RMS_NORM, widths[i], (i + 3) % 8);
    }
}
