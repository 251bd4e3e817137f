/* Reductions of rows so long that the workers share each. */
#include "tests/plugins/cpu/harness/case.h"

#include <math.h>

enum { ROWS = 3, WIDTH = 70001 };

static void reduce(tare_op op, double *y, const float *x) {
    double largest = x[0], sum = 0, powers = 0;
    for (int i = 0; i < WIDTH; i++) {
        largest = isnan(x[i]) || x[i] > largest ? x[i] : largest;
        sum += x[i];
    }
    *y = op == TARE_OP_MAX ? largest : op == TARE_OP_MEAN ? sum / WIDTH : sum;
    for (int i = 0; op == TARE_OP_SOFTMAX && i < WIDTH; i++)
        powers += exp(x[i] - largest);
    for (int i = 0; op == TARE_OP_SOFTMAX && i < WIDTH; i++)
        y[i] = exp(x[i] - largest) / powers;
}

CASE(long_rows, with_a_peak_at_the_end_a_nan_and_a_masked_half) {
    for (tare_op op = TARE_OP_SOFTMAX; op <= TARE_OP_MAX; op++) {
        trial_begin(trial, "operator %d", op);
        struct sample x = trial_input(trial, DIMS(ROWS, trial_symbol(trial, WIDTH, WIDTH + 9)));
        for (int64_t i = 0; i < x.count; i++)
            x.values[i] = i >= x.count - WIDTH / 2 ? -INFINITY : x.values[i] * 8 - 200;
        x.values[WIDTH - 1] = -185;
        x.values[WIDTH + 5000] = NAN;
        int64_t width = op == TARE_OP_SOFTMAX ? WIDTH : 1;
        double *expected = trial_allocate(trial, ROWS * width, sizeof *expected);
        for (int64_t row = 0; row < ROWS; row++)
            reduce(op, expected + row * width, x.values + row * WIDTH);
        tare_tensor y = trial_output(trial, tare_graph_unary(trial->graph, op, x.tensor));
        trial_compare(trial, y, expected, 0, op == TARE_OP_MAX ? 0 : 2e-6);
    }
}
