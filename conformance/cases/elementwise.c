#include "conformance/case.h"

#include <float.h>
#include <math.h>
#include <string.h>

static double unary_reference(tare_op op, double x) {
    switch (op) {
    case TARE_OP_RELU:
        return x < 0 ? 0 : x;
    case TARE_OP_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case TARE_OP_GELU_TANH:
        return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case TARE_OP_SILU:
        return x / (1 + exp(-x));
    case TARE_OP_SIGMOID:
        return 1 / (1 + exp(-x));
    case TARE_OP_TANH:
        return tanh(x);
    case TARE_OP_EXP:
        return (float)exp(x);
    case TARE_OP_ELU:
        return x < 0 ? expm1(x) : x;
    default:
        return sqrt(x);
    }
}

static void check_unary(struct trial *trial, tare_op op, struct sample x, tare_tensor operand) {
    tare_tensor y = tare_graph_unary(trial->graph, op, operand);
    y = trial_output(trial, tare_graph_cast(trial->graph, y, TARE_TYPE_F32));
    double *expected = trial_allocate(trial, x.count, sizeof *expected);
    for (int64_t i = 0; i < x.count; i++)
        expected[i] = unary_reference(op, x.values[i]);
    /* Four units in the last place. The two GELUs have only an absolute bound in their tail. */
    bool is_gelu = op == TARE_OP_GELU || op == TARE_OP_GELU_TANH;
    trial_compare(trial, y, expected, is_gelu ? 5e-7 : 1e-35, 4 * FLT_EPSILON);
}

CASE(elementwise, unary_over_the_whole_range) {
    static const float special[] = {0,    -0.0f, 1e-30f, -1e-30f, 88.7f,  88.8f,    -87.4f, -104,
                                    -200, 1e10f, -1e10f, 1e30f,   -1e30f, INFINITY, NAN};
    for (tare_op op = TARE_OP_RELU; op <= TARE_OP_ELU; op++) {
        trial_begin(trial, "operator %d", op);
        struct sample x = trial_input(trial, DIMS(10007));
        for (int64_t i = 0; i < x.count; i++)
            x.values[i] = ldexpf(x.values[i], 7 - (int)(i % 16));
        memcpy(x.values, special, sizeof special);
        check_unary(trial, op, x, x.tensor);
    }
}

CASE(elementwise, unary_in_place_with_every_tail) {
    for (int width = 0; width <= 35; width++) {
        tare_op op = TARE_OP_RELU + width % 9;
        trial_begin(trial, "operator %d, width %d", op, width);
        struct sample x = trial_input(trial, DIMS(3, trial_symbol(trial, width, 35)));
        check_unary(trial, op, x, tare_graph_cast(trial->graph, x.tensor, TARE_TYPE_F32));
    }
}

/* An input with the sizes of `shape`, or 1 along the axes in `ones`, and its element for each of
 * the result's. */
static tare_tensor operand(struct trial *trial, const tare_dim *dims, const int64_t *shape,
                           unsigned ones, double *spread) {
    tare_dim own[4];
    uint32_t skipped = 0;
    for (int axis = 0; axis < 4; axis++)
        own[axis] = ones >> axis & 1 ? 1 : dims[axis];
    while (skipped < 3 && own[skipped] == 1)
        skipped++;
    struct sample x = trial_input(trial, 4 - skipped, own + skipped);
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2] * shape[3]; i++) {
        int64_t index = 0, step = 1, rest = i;
        for (int axis = 3; axis >= 0; rest /= shape[axis--]) {
            if (!(ones >> axis & 1)) {
                index += rest % shape[axis] * step;
                step *= shape[axis];
            }
        }
        spread[i] = x.values[index];
    }
    return trial_random(trial) % 2 ? x.tensor
                                   : tare_graph_cast(trial->graph, x.tensor, TARE_TYPE_F32);
}

static void check_binary(struct trial *trial, tare_op op, const int64_t *shape, unsigned a_ones,
                         unsigned b_ones) {
    trial_begin(trial, "operator %d on [%d, %d, %d, %d], broadcast %x and %x", op, (int)shape[0],
                (int)shape[1], (int)shape[2], (int)shape[3], a_ones, b_ones);
    tare_dim dims[4];
    for (int axis = 0; axis < 4; axis++)
        dims[axis] = shape[axis] > 0 && trial_random(trial) % 4
                         ? shape[axis]
                         : trial_symbol(trial, shape[axis], shape[axis] + 1);
    int64_t count = shape[0] * shape[1] * shape[2] * shape[3];
    double *a = trial_allocate(trial, count, sizeof *a),
           *b = trial_allocate(trial, count, sizeof *b);
    tare_tensor left = operand(trial, dims, shape, a_ones, a);
    tare_tensor y =
        tare_graph_binary(trial->graph, op, left, operand(trial, dims, shape, b_ones, b));
    for (int64_t i = 0; i < count; i++)
        a[i] = (float)(op == TARE_OP_ADD        ? a[i] + b[i]
                       : op == TARE_OP_SUBTRACT ? a[i] - b[i]
                       : op == TARE_OP_MULTIPLY ? a[i] * b[i]
                                                : a[i] / b[i]);
    trial_compare(trial, trial_output(trial, tare_graph_cast(trial->graph, y, TARE_TYPE_F32)), a, 0,
                  0);
}

CASE(elementwise, binary_with_every_broadcast) {
    static const int64_t shapes[][4] = {{2, 3, 5, 19}, {3, 1, 7, 1}, {2, 2, 0, 4}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (unsigned a = 0; a < 16; a++)
            for (unsigned b = 0; b < 16; b++)
                if (!(a & b))
                    check_binary(trial, TARE_OP_ADD + trial_random(trial) % 4, shapes[i], a, b);
}

CASE(elementwise, binary_on_many_tasks) {
    check_binary(trial, TARE_OP_ADD, (int64_t[]){1, 1, 1, 100003}, 0, 0);
    check_binary(trial, TARE_OP_MULTIPLY, (int64_t[]){1, 3, 5, 5001}, 0, 7);
    check_binary(trial, TARE_OP_DIVIDE, (int64_t[]){2, 3, 1001, 3}, 8, 2);
    for (unsigned ones = 4; ones <= 8; ones += 4)
        for (int width = 5; width <= 16; width += 11)
            check_binary(trial, TARE_OP_SUBTRACT, (int64_t[]){1, 2, 2500, width}, 0, ones);
}

CASE(elementwise, columns_of_a_matrix) {
    trial_begin(trial, "two slices of width 1");
    struct sample x = trial_input(trial, DIMS(37, 3));
    tare_tensor y = tare_graph_binary(trial->graph, TARE_OP_SUBTRACT,
                                      tare_graph_slice(trial->graph, x.tensor, 1, 0, 1),
                                      tare_graph_slice(trial->graph, x.tensor, 1, 2, 1));
    double expected[37];
    for (int i = 0; i < 37; i++)
        expected[i] = x.values[3 * i] - x.values[3 * i + 2];
    trial_compare(trial, trial_output(trial, y), expected, 0, 0);
}
