/* Quantising weights at load. The device under test then looks the rows up. */
#include "conformance/case.h"
#include "conformance/values.h"

#include <math.h>
#include <string.h>

static const struct grid {
    tare_type type;
    int run; /* values that share a step */
    int bits;
    bool has_offset;
} grids[] = {{TARE_TYPE_Q4_0, 32, 4, false}, {TARE_TYPE_Q4_1, 32, 4, true},
             {TARE_TYPE_Q5_0, 32, 5, false}, {TARE_TYPE_Q5_1, 32, 5, true},
             {TARE_TYPE_Q8_0, 32, 8, false}, {TARE_TYPE_Q4_K, 32, 4, true},
             {TARE_TYPE_Q5_K, 32, 5, true},  {TARE_TYPE_Q6_K, 16, 6, false}};

static tare_tensor output_quantized(struct trial *trial, tare_tensor x, tare_type type) {
    struct sample rows = trial_integers(trial, DIMS(tare_graph_dim(trial->graph, x, 0)));
    for (int i = 0; i < rows.count; i++)
        rows.integers[i] = i;
    x = tare_graph_cast(trial->graph, x, type);
    return trial_output(trial, tare_graph_gather(trial->graph, x, rows.tensor));
}

/* The step of the plain grid between a run's extremes, and its squared error. */
static double round_plainly(struct grid grid, const float *x, double *squares) {
    double low = 0, high = 0, top = (1 << grid.bits) - 1;
    for (int i = 0; i < grid.run; i++) {
        low = fmin(low, x[i]);
        high = fmax(high, x[i]);
    }
    double step = grid.has_offset ? (high - low) / top : fmax(high, -low) / floor(top / 2);
    for (int i = 0; i < grid.run; i++)
        *squares += pow(remainder(x[i] - (grid.has_offset ? low : 0), step), 2);
    return step;
}

CASE(quantize, is_no_worse_than_plain_rounding) {
    enum { ROWS = 21, WIDTH = 768, COUNT = ROWS * WIDTH };
    for (size_t g = 0; g < COUNT_OF(grids); g++) {
        trial_begin(trial, "type %d", grids[g].type);
        float *x = trial_allocate(trial, COUNT, sizeof *x);
        for (int i = 0; i < COUNT; i++)
            x[i] = (trial_uniform(trial) + trial_uniform(trial) + trial_uniform(trial)) *
                   (float)(2 + i / 32 % 3) / 32;
        tare_tensor weight = trial_weight(trial, TARE_TYPE_F32, DIMS(ROWS, WIDTH), x);
        struct sample y = trial_result(trial, output_quantized(trial, weight, grids[g].type));
        double plain = 0, squares = 0, worst_steps = 0;
        for (int first = 0; first < y.count; first += grids[g].run) {
            double step = round_plainly(grids[g], x + first, &plain);
            for (int i = first; i < first + grids[g].run; i++) {
                squares += pow(y.values[i] - x[i], 2);
                worst_steps = fmax(worst_steps, fabsf(y.values[i] - x[i]) / step);
            }
        }
        /* Q8_0 is plain rounding, and its scale is rounded too. */
        trial_check(trial, squares <= plain * (grids[g].bits == 8 ? 1.01 : 0.92),
                    "the squared error is %g, and that of plain rounding %g", squares, plain);
        trial_check(trial, worst_steps < 1.5, "a value is off by %g steps", worst_steps);
    }
}

static void check_view(struct trial *trial, tare_type from, tare_type to, const tare_dim *shape,
                       const uint32_t *axes) {
    trial_begin(trial, "type %d to %d, [%d, %d, %d] as %u%u%u", from, to, (int)shape[0],
                (int)shape[1], (int)shape[2], axes[0], axes[1], axes[2]);
    int64_t count = shape[0] * shape[1] * shape[2], steps[] = {shape[1] * shape[2], shape[2], 1};
    float *values = trial_allocate(trial, count, sizeof *values);
    float *dense = trial_allocate(trial, count, sizeof *dense);
    const void *data = trial_exact_values(trial, from, values, count, NULL, 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = 0, rest = i;
        for (int axis = 2; axis >= 0; rest /= shape[axes[axis--]])
            index += rest % shape[axes[axis]] * steps[axes[axis]];
        dense[i] = values[index];
    }
    tare_tensor view =
        tare_graph_permute(trial->graph, trial_weight(trial, from, 3, shape, data), axes);
    tare_tensor copy = trial_weight(trial, TARE_TYPE_F32,
                                    DIMS(shape[axes[0]], shape[axes[1]], shape[axes[2]]), dense);
    view = output_quantized(trial, view, to);
    struct sample wanted = trial_result(trial, output_quantized(trial, copy, to));
    struct sample got = trial_result(trial, view);
    trial_check(trial, memcmp(got.values, wanted.values, got.count * sizeof(float)) == 0,
                "the view gives other blocks than a dense copy of it");
}

CASE(quantize, does_not_depend_on_how_the_floats_lie) {
    for (tare_type from = TARE_TYPE_F32; from <= TARE_TYPE_BF16; from++) {
        tare_type to =
            (tare_type[]){TARE_TYPE_Q4_K, TARE_TYPE_Q8_0, TARE_TYPE_Q5_0}[from - TARE_TYPE_F32];
        tare_dim width = to == TARE_TYPE_Q4_K ? 512 : 288;
        check_view(trial, from, to, (tare_dim[]){1, width, 37}, (uint32_t[]){0, 2, 1});
        check_view(trial, from, to, (tare_dim[]){2, width, 5}, (uint32_t[]){0, 2, 1});
        check_view(trial, from, to, (tare_dim[]){2, width, 5}, (uint32_t[]){2, 0, 1});
        check_view(trial, from, to, (tare_dim[]){3, 2, width}, (uint32_t[]){1, 0, 2});
        check_view(trial, from, to, (tare_dim[]){2, 1, 33 * width}, (uint32_t[]){1, 0, 2});
    }
}

CASE(quantize, never_hides_a_value_that_it_cannot_hold) {
    const float odd[] = {NAN, INFINITY, -INFINITY, 3e38f, -3e38f, 1e12f, -1e12f};
    enum { ROWS = COUNT_OF(odd), WIDTH = 512 };
    for (size_t g = 0; g < COUNT_OF(grids); g++) {
        trial_begin(trial, "type %d", grids[g].type);
        float x[ROWS * WIDTH];
        for (int i = 0; i < ROWS * WIDTH; i++)
            x[i] = i % WIDTH == 37 * (i / WIDTH) ? odd[i / WIDTH] : trial_uniform(trial);
        tare_tensor weight = trial_weight(trial, TARE_TYPE_F32, DIMS(ROWS, WIDTH), x);
        struct sample y = trial_result(trial, output_quantized(trial, weight, grids[g].type));
        int block = (int)tare_type_describe(grids[g].type)->block_values;
        for (int i = 0; i < y.count; i++) {
            int at = i / WIDTH * (WIDTH + 37);
            if (i == at || i / block != at / block)
                trial_check(trial,
                            i == at ? !isfinite(y.values[i]) : fabsf(y.values[i] - x[i]) < 0.25f,
                            "%g at %d became %g", x[i], i, y.values[i]);
        }
    }
}

CASE(quantize, keeps_constant_rows) {
    const float constants[] = {0, 1e-41f, 1e-30f, 1e-5f, -1e-5f, 0.75f, -0.75f, 60000, -60000};
    enum { ROWS = COUNT_OF(constants), WIDTH = 256 };
    for (size_t g = 0; g < COUNT_OF(grids); g++) {
        trial_begin(trial, "type %d", grids[g].type);
        float x[ROWS * WIDTH];
        double expected[ROWS * WIDTH];
        for (int i = 0; i < ROWS * WIDTH; i++)
            expected[i] = x[i] = constants[i / WIDTH];
        tare_tensor weight = trial_weight(trial, TARE_TYPE_F32, DIMS(ROWS, WIDTH), x);
        /* A scale is off by up to half of F16's smallest step, and a large block's sub-scale by up
         * to one of its 63. */
        trial_compare(trial, output_quantized(trial, weight, grids[g].type), expected,
                      127 * 0x1p-25, 1.0 / 63);
    }
}
