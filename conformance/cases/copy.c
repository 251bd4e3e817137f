#include "conformance/case.h"
#include "conformance/halves.h"
#include "conformance/values.h"

#include <string.h>

static const tare_type types[] = {TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_BF16, TARE_TYPE_Q8_0};

static tare_tensor output_f32(struct trial *trial, tare_tensor x) {
    return trial_output(trial, tare_graph_cast(trial->graph, x, TARE_TYPE_F32));
}

CASE(copy, every_half_widens) {
    for (tare_type type = TARE_TYPE_F16; type <= TARE_TYPE_BF16; type++) {
        trial_begin(trial, "type %d", type);
        uint16_t *bits = trial_allocate(trial, 65536, sizeof *bits);
        double *expected = trial_allocate(trial, 65536, sizeof *expected);
        for (int i = 0; i < 65536; i++) {
            bits[i] = i;
            expected[i] = type == TARE_TYPE_F16 ? f16_value(i) : bf16_value(i);
        }
        trial_compare(trial, output_f32(trial, trial_weight(trial, type, DIMS(65536), bits)),
                      expected, 0, 0);
    }
}

CASE(copy, floats_round_to_the_nearest_f16) {
    trial_begin(trial, "each tie, and the floats on both sides of it");
    struct sample x = trial_input(trial, DIMS(3 * 0x7C00 + 5));
    for (int i = 0; i < 0x7C00; i++) {
        double next = i + 1 < 0x7C00 ? f16_value(i + 1) : 65536;
        float tie = (float)((f16_value(i) + next) / (i % 3 ? 2 : -2));
        memcpy(x.values + 3 * i, (float[]){nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)}, 12);
    }
    memcpy(x.values + 3 * 0x7C00, (float[]){1e-40f, 1e30f, -INFINITY, NAN, -NAN}, 20);
    double *expected = trial_allocate(trial, x.count, sizeof *expected);
    for (int64_t i = 0; i < x.count; i++)
        expected[i] = f16_value(f16_bits(x.values[i]));
    trial_compare(trial, output_f32(trial, tare_graph_cast(trial->graph, x.tensor, TARE_TYPE_F16)),
                  expected, 0, 0);
}

/* Casts a permuted weight to `through`, and that to F32. */
static void check_permute(struct trial *trial, tare_type type, tare_type through,
                          const tare_dim *shape, const uint32_t *axes) {
    trial_begin(trial, "type %d through %d, [%d, %d, %d, %d] as %u%u%u%u", type, through,
                (int)shape[0], (int)shape[1], (int)shape[2], (int)shape[3], axes[0], axes[1],
                axes[2], axes[3]);
    int64_t count = shape[0] * shape[1] * shape[2] * shape[3];
    int64_t steps[] = {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1};
    float *values = trial_allocate(trial, count, sizeof *values);
    tare_tensor x = trial_weight(trial, type, 4, shape,
                                 trial_exact_values(trial, type, values, count, NULL, 0));
    double *expected = trial_allocate(trial, count, sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = 0, rest = i;
        for (int axis = 3; axis >= 0; rest /= shape[axes[axis--]])
            index += rest % shape[axes[axis]] * steps[axes[axis]];
        expected[i] = through == TARE_TYPE_F16 ? f16_value(f16_bits(values[index])) : values[index];
    }
    x = tare_graph_cast(trial->graph, tare_graph_permute(trial->graph, x, axes), through);
    trial_compare(trial, output_f32(trial, x), expected, 0, 0);
}

static void check_casts(struct trial *trial, const tare_dim *shape, const uint32_t *axes) {
    for (tare_type type = TARE_TYPE_F32; type <= TARE_TYPE_BF16; type++) {
        check_permute(trial, type, type, shape, axes);
        check_permute(trial, type, type == TARE_TYPE_F32 ? TARE_TYPE_F16 : TARE_TYPE_F32, shape,
                      axes);
    }
}

CASE(copy, every_permutation) {
    for (uint32_t code = 0; code < 256; code++) {
        uint32_t axes[] = {code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6};
        if ((1 << axes[0] | 1 << axes[1] | 1 << axes[2] | 1 << axes[3]) != 15)
            continue;
        check_casts(trial, (tare_dim[]){2, 3, 17, 9}, axes);
        check_permute(trial, TARE_TYPE_F16, TARE_TYPE_F32, (tare_dim[]){5, 1, 3, 1}, axes);
        if (axes[3] == 3)
            check_permute(trial, TARE_TYPE_Q8_0, TARE_TYPE_F32, (tare_dim[]){2, 3, 5, 64}, axes);
    }
}

CASE(copy, transposes_of_many_tiles) {
    check_casts(trial, (tare_dim[]){1, 2, 67, 291}, (uint32_t[]){0, 1, 3, 2});
}

CASE(copy, a_column_with_no_dense_axis) {
    for (int i = 0; i < 3; i++) {
        enum { ROWS = 601 };
        trial_begin(trial, "type %d", types[i]);
        float values[ROWS * 3];
        double expected[ROWS];
        tare_tensor x =
            trial_weight(trial, types[i], DIMS(ROWS, 3),
                         trial_exact_values(trial, types[i], values, ROWS * 3, NULL, 0));
        for (int row = 0; row < ROWS; row++)
            expected[row] = values[row * 3 + 2];
        x = tare_graph_slice(trial->graph, x, 1, 2, 1);
        x = tare_graph_permute(trial->graph, x, (uint32_t[]){1, 0});
        trial_compare(trial, output_f32(trial, x), expected, 0, 0);
    }
}

CASE(copy, integers_keep_their_bits) {
    enum { ROWS = 21, COLUMNS = 35 };
    trial_begin(trial, "a transpose with a symbolic axis");
    struct sample x = trial_integers(trial, DIMS(trial_symbol(trial, ROWS, 30), COLUMNS));
    /* As floats, these are signalling NaNs. */
    for (int i = 0; i < ROWS * COLUMNS; i++)
        x.integers[i] = 0x7F800001 + i;
    struct sample y = trial_result(
        trial, trial_output(trial, tare_graph_permute(trial->graph, x.tensor, (uint32_t[]){1, 0})));
    for (int i = 0; i < y.count; i++)
        trial_check(trial, y.integers[i] == x.integers[i % ROWS * COLUMNS + i / ROWS], "at %d", i);
}

CASE(copy, concat_along_each_axis) {
    for (int variant = 0; variant < 6; variant++) {
        int axis = 1 + variant % 3;
        int64_t count = variant < 3 ? 2 : variant - 3, inner = 1;
        trial_begin(trial, "axis %d, count %d", axis, (int)count);
        tare_dim shape[] = {trial_symbol(trial, count, 3), 3, 5, 19};
        struct sample a = trial_input(trial, 4, shape);
        for (int later = axis + 1; later < 4; later++)
            inner *= shape[later];
        int64_t a_run = shape[axis] * inner, b_run = inner;
        shape[axis] = 1;
        struct sample b = trial_input(trial, 4, shape);
        double *expected = trial_allocate(trial, a.count + b.count, sizeof *expected);
        for (int64_t i = 0; i < a.count + b.count; i++) {
            int64_t outer = i / (a_run + b_run), at = i % (a_run + b_run);
            expected[i] =
                at < a_run ? a.values[outer * a_run + at] : b.values[outer * b_run + at - a_run];
        }
        tare_tensor y = tare_graph_concat(trial->graph, a.tensor, b.tensor, axis);
        trial_compare(trial, trial_output(trial, y), expected, 0, 0);
    }
}

static void check_gather(struct trial *trial, tare_type type, int64_t count, int64_t middle,
                         int64_t width) {
    enum { ROWS = 11 };
    trial_begin(trial, "%d rows of [%d, %d], type %d", (int)count, (int)middle, (int)width, type);
    int64_t item = middle * width;
    float *values = trial_allocate(trial, ROWS * item, sizeof *values);
    const void *data = trial_exact_values(trial, type, values, ROWS * item, NULL, 0);
    tare_tensor table = middle > 1 ? trial_weight(trial, type, DIMS(ROWS, middle, width), data)
                                   : trial_weight(trial, type, DIMS(ROWS, width), data);
    struct sample rows = trial_integers(trial, DIMS(trial_symbol(trial, count, count + 1)));
    double *expected = trial_allocate(trial, count * item, sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        rows.integers[i] = i ? (int32_t)(trial_random(trial) % ROWS) : ROWS - 1;
        for (int64_t j = 0; j < item; j++)
            expected[i * item + j] = values[rows.integers[i] * item + j];
    }
    trial_compare(trial, trial_output(trial, tare_graph_gather(trial->graph, table, rows.tensor)),
                  expected, 0, 0);
}

CASE(copy, gather) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        int64_t width = types[i] == TARE_TYPE_Q8_0 ? 96 : 37;
        check_gather(trial, types[i], 0, 1, width);
        check_gather(trial, types[i], 5, 1, width);
        check_gather(trial, types[i], 300, 3, width);
    }
}

CASE(copy, writes_change_only_their_rows) {
    enum { SLOTS = 200, WRITTEN = 150, ITEM = 2 * 3 * 32 };
    for (int i = 0; i < 3; i++) {
        tare_type type = (tare_type[]){TARE_TYPE_F32, TARE_TYPE_F16, TARE_TYPE_Q8_0}[i];
        trial_begin(trial, "type %d", type);
        tare_dim count = trial_symbol(trial, WRITTEN, SLOTS);
        struct sample rows = trial_integers(trial, DIMS(count));
        struct sample x = trial_input(trial, DIMS(count, 2, 3, 32));
        double *expected = trial_allocate(trial, SLOTS * ITEM, sizeof *expected);
        memset(x.values, 0, 32 * sizeof *x.values);
        for (int row = 0; row < WRITTEN; row++) {
            rows.integers[row] = (row * 7 + 199) % SLOTS;
            for (int j = 0; j < ITEM; j++) {
                float value = x.values[row * ITEM + j];
                expected[rows.integers[row] * ITEM + j] =
                    type == TARE_TYPE_F16 ? f16_value(f16_bits(value)) : value;
            }
        }
        tare_tensor state = tare_graph_state(trial->graph, "state", type, DIMS(SLOTS, 2, 3, 32));
        state = tare_graph_write(trial->graph, state, rows.tensor, x.tensor);
        /* Q8_0 is within half a step, of a scale that is itself rounded to F16. */
        bool is_q8 = type == TARE_TYPE_Q8_0;
        trial_compare(trial, output_f32(trial, state), expected, is_q8 ? 0.501 / 127 : 0,
                      is_q8 ? 0x1p-11 : 0);
    }
}
