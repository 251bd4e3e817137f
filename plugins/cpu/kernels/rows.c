#include "plugins/cpu/rows.h"

#include "plugins/cpu/vector/functions.h"
#include "support/numbers.h"

/* Independent sums hide an addition's latency. Ending them every SUM_BLOCK values, and adding the
 * blocks as doubles, keeps the error from growing with the width. */
enum { CHAINS = 4, SUM_BLOCK = 256 * VEC_LANES };

/* The sum of x - centre, or of its squares. */
INLINE double sum_around(const float *x, int64_t width, float centre, bool squares) {
    double total = 0;
    for (int64_t i = 0; i < width;) {
        int64_t end = min_i64(i + SUM_BLOCK, width);
        vec sums[CHAINS] = {0};
        for (; i + CHAINS * VEC_LANES <= end; i += CHAINS * VEC_LANES) {
            UNROLL
            for (int chain = 0; chain < CHAINS; chain++) {
                vec term = vec_load(x + i + chain * VEC_LANES) - centre;
                sums[chain] = squares ? vec_fma(term, term, sums[chain]) : sums[chain] + term;
            }
        }
        for (; i < end; i += VEC_LANES) {
            vec term = vec_select(vec_first_lanes(end - i), vec_load_part(x + i, end - i) - centre,
                                  vec_zero());
            sums[0] += squares ? term * term : term;
        }
        total += vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    return total;
}

static double sum_of(const float *x, int64_t width) {
    return sum_around(x, width, 0, false);
}

/* NaN if any value is. */
static float largest_of(const float *x, int64_t width) {
    vec largest = vec_set(-INFINITY);
    ivec ordered = ~(ivec){0};
    int64_t i = 0;
    for (; i + 2 * VEC_LANES <= width; i += 2 * VEC_LANES) {
        vec a = vec_load(x + i), b = vec_load(x + i + VEC_LANES);
        largest = vec_max(largest, vec_max(a, b));
        ordered &= (a <= INFINITY) & (b <= INFINITY);
    }
    for (; i < width; i += VEC_LANES) {
        vec values = vec_load_part(x + i, width - i);
        if (width - i < VEC_LANES)
            values = vec_select(vec_first_lanes(width - i), values, largest);
        largest = vec_max(largest, values);
        ordered &= values <= INFINITY;
    }
    return vec_sum(vec_from_integers(~ordered)) < 0 ? NAN : vec_largest(largest);
}

void ISA_NAME(row_norm)(const struct norm *norm, float *y, const float *x, int64_t width) {
    const float *gain = norm->gain, *bias = norm->bias;
    float mean = norm->op == TARE_OP_LAYER_NORM ? (float)(sum_of(x, width) / width) : 0;
    float scale = (float)(1 / sqrt(sum_around(x, width, mean, true) / width + norm->epsilon));
    for (int64_t i = 0; i < width; i += VEC_LANES) {
        vec values = (vec_load_part(x + i, width - i) - mean) * scale;
        if (gain)
            values *= vec_load_part(gain + i, width - i);
        if (bias)
            values += vec_load_part(bias + i, width - i);
        vec_store_part(y + i, values, width - i);
    }
}

INLINE void map_unary(tare_op op, float *y, const float *x, int64_t width) {
    for (int64_t i = 0; i < width; i += VEC_LANES)
        vec_store_part(y + i, vec_unary(op, vec_load_part(x + i, width - i)), width - i);
}

/* Each operator gets a loop of its own, with its constants in registers. */
void ISA_NAME(row_unary)(tare_op op, float *y, const float *x, int64_t width) {
    UNROLL
    for (tare_op known = TARE_OP_RELU; known <= TARE_OP_ELU; known++)
        if (op == known)
            map_unary(known, y, x, width);
}

INLINE void map_binary(tare_op op, float *y, const float *a, int a_step, const float *b, int b_step,
                       int64_t width) {
    vec a_first = vec_set(*a), b_first = vec_set(*b);
    for (int64_t i = 0; i < width; i += VEC_LANES) {
        vec left = a_step ? vec_load_part(a + i, width - i) : a_first;
        vec right = b_step ? vec_load_part(b + i, width - i) : b_first;
        vec_store_part(y + i, vec_binary(op, left, right), width - i);
    }
}

void ISA_NAME(row_binary)(tare_op op, float *y, const float *a, int a_step, const float *b,
                          int b_step, int64_t width) {
    if (width == 0)
        return;
    if (op == TARE_OP_ADD && a_step && b_step)
        map_binary(TARE_OP_ADD, y, a, 1, b, 1, width);
    else if (op == TARE_OP_MULTIPLY && a_step && b_step)
        map_binary(TARE_OP_MULTIPLY, y, a, 1, b, 1, width);
    else
        map_binary(op, y, a, a_step, b, b_step, width);
}

/* vec_exp for x up to 0, which needs no guard against overflow. A softmax hands these values
 * out, so they keep the precision that attention's exp_of_negative gives up for speed. */
INLINE vec exp_up_to_one(vec x) {
    ivec n;
    vec p = vec_exp_reduce(vec_max(vec_set(-87), x), &n);
    return vec_select(x < -87, vec_zero(), (p + 1) * vec_power_of_two(n));
}

static void softmax(float *y, const float *x, int64_t width) {
    float largest = largest_of(x, width);
    for (int64_t i = 0; i < width; i += VEC_LANES) {
        /* Memory would be idle meanwhile, and the next row most likely follows. */
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)((uintptr_t)(x + width) + i * sizeof *x));
        vec_store_part(y + i, exp_up_to_one(vec_load_part(x + i, width - i) - largest), width - i);
    }
    float scale = (float)(1 / sum_of(y, width));
    map_binary(TARE_OP_MULTIPLY, y, y, 1, &scale, 0, width);
}

void ISA_NAME(row_reduce)(tare_op op, float *y, const float *x, int64_t width) {
    if (op == TARE_OP_MAX)
        *y = largest_of(x, width);
    else if (op == TARE_OP_SUM)
        *y = (float)sum_of(x, width);
    else if (op == TARE_OP_MEAN)
        *y = (float)(sum_of(x, width) / width);
    else if (width > 0)
        softmax(y, x, width);
}

/* Loads up to VEC_LANES short rows, as columns with a row in each lane. */
INLINE void load_columns(vec *columns, const float *x, int64_t stride, int64_t rows, int width) {
    for (int first = 0; first < width; first += VEC_LANES) {
        vec square[VEC_LANES];
        UNROLL
        for (int row = 0; row < VEC_LANES; row++)
            square[row] = vec_load_part(x + min_i64(row, rows - 1) * stride + first, width - first);
        vec_transpose(square);
        memcpy(columns + first, square, sizeof square);
    }
}

INLINE void store_columns(float *y, int64_t stride, const vec *columns, int64_t rows, int width) {
    for (int first = 0; first < width; first += VEC_LANES) {
        vec square[VEC_LANES];
        memcpy(square, columns + first, sizeof square);
        vec_transpose(square);
        /* Partial stores are slow, so a row may spill into those that are written after it. */
        bool may_spill = stride == width && width <= VEC_LANES;
        for (int row = 0; row < rows; row++)
            vec_store_part(y + row * stride + first, square[row],
                           may_spill ? (rows - row) * width : width - first);
    }
}

/* Leaves a softmax in the columns. */
INLINE vec reduce_columns(tare_op op, vec *columns, int width) {
    vec sum = vec_zero(), largest = columns[0];
    for (int i = 1; (op == TARE_OP_MAX || op == TARE_OP_SOFTMAX) && i < width; i++)
        largest = vec_select(largest <= INFINITY, vec_max(largest, columns[i]), largest);
    if (op == TARE_OP_MAX)
        return largest;
    for (int i = 0; i < width; i++) {
        if (op == TARE_OP_SOFTMAX)
            columns[i] = exp_up_to_one(columns[i] - largest);
        sum += columns[i];
    }
    vec scale = 1 / sum;
    for (int i = 0; op == TARE_OP_SOFTMAX && i < width; i++)
        columns[i] *= scale;
    return op == TARE_OP_MEAN ? sum / (float)width : sum;
}

void ISA_NAME(short_rows_reduce)(tare_op op, float *y, int64_t y_stride, const float *x,
                                 int64_t x_stride, int64_t rows, int width) {
    vec columns[SHORT_ROW] = {0};
    for (int64_t row = 0; row < rows; row += VEC_LANES) {
        int64_t count = min_i64(rows - row, VEC_LANES);
        load_columns(columns, x + row * x_stride, x_stride, count, width);
        vec result = reduce_columns(op, columns, width);
        if (op == TARE_OP_SOFTMAX)
            store_columns(y + row * y_stride, y_stride, columns, count, width);
        else
            vec_store_part(y + row, result, count);
    }
}

/* (a, b) becomes (-b, a) in each pair of lanes. */
INLINE vec quarter_turn(vec x) {
    typedef uint64_t pairs __attribute__((vector_size(sizeof(vec))));
    return (vec)((pairs)x << 32 | (pairs)-x >> 32);
}

void ISA_NAME(row_rotate)(tare_pairing pairing, float *y, const float *x, const float *cosines,
                          const float *sines, int64_t pairs) {
    for (int64_t i = 0; i < pairs; i += VEC_LANES) {
        int64_t left = pairs - i;
        vec cosine = vec_load_part(cosines + i, left), sine = vec_load_part(sines + i, left);
        if (pairing == TARE_PAIRING_HALVES) {
            vec a = vec_load_part(x + i, left), b = vec_load_part(x + pairs + i, left);
            vec_store_part(y + i, a * cosine - b * sine, left);
            vec_store_part(y + pairs + i, b * cosine + a * sine, left);
            continue;
        }
        vec low = vec_load_part(x + 2 * i, 2 * left);
        low = low * vec_zip_low(cosine, cosine) + quarter_turn(low) * vec_zip_low(sine, sine);
        vec_store_part(y + 2 * i, low, 2 * left);
        if (2 * left <= VEC_LANES)
            break;
        vec high = vec_load_part(x + 2 * i + VEC_LANES, 2 * left - VEC_LANES);
        high = high * vec_zip_high(cosine, cosine) + quarter_turn(high) * vec_zip_high(sine, sine);
        vec_store_part(y + 2 * i + VEC_LANES, high, 2 * left - VEC_LANES);
    }
}
