#include "conformance/reference.h"

#include "conformance/halves.h"

#include <float.h>
#include <string.h>

const tare_type weight_types[15] = {
    TARE_TYPE_F32,  TARE_TYPE_F16,  TARE_TYPE_BF16, TARE_TYPE_Q4_0,   TARE_TYPE_Q4_1,
    TARE_TYPE_Q5_0, TARE_TYPE_Q5_1, TARE_TYPE_Q8_0, TARE_TYPE_Q4_K,   TARE_TYPE_Q5_K,
    TARE_TYPE_Q6_K, TARE_TYPE_Q2_K, TARE_TYPE_Q3_K, TARE_TYPE_IQ4_NL, TARE_TYPE_IQ4_XS};

int64_t bytes_for(tare_type type, int64_t count) {
    const tare_type_info *info = tare_type_describe(type);
    return count / info->block_values * info->block_bytes;
}

static double f16_at(const uint8_t *bytes) {
    return f16_value(bytes[0] | bytes[1] << 8);
}

static int nibble(const uint8_t *bytes, int run, int index) {
    return bytes[index / (2 * run) * run + index % run] >> index / run % 2 * 4 & 15;
}

static int bit(const uint8_t *bytes, int index) {
    return bytes[index / 8] >> index % 8 & 1;
}

/* Two bits of `run` values in a row come from the same place of `run` bytes in a row. */
static int two_bits(const uint8_t *bytes, int run, int index) {
    return bytes[index / (4 * run) * run + index % run] >> index / run % 4 * 2 & 3;
}

/* What a nibble of IQ4_NL or IQ4_XS stands for. */
static const int8_t levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};

/* Of Q4_K and Q5_K: `which` is 0 for the sub-scale and 1 for the minimum. */
static int six_bits(const uint8_t *bytes, int slice, int which) {
    const uint8_t *first = bytes + 4 * which;
    return slice < 4 ? first[slice] & 63
                     : (bytes[slice + 4] >> 4 * which & 15) | first[slice - 4] >> 6 << 4;
}

static double affine_k(const uint8_t *block, int i, int q) {
    return f16_at(block) * six_bits(block + 4, i / 32, 0) * q -
           f16_at(block + 2) * six_bits(block + 4, i / 32, 1);
}

double weight_value(tare_type type, const uint8_t *data, int64_t index) {
    const tare_type_info *info = tare_type_describe(type);
    const uint8_t *block = data + index / info->block_values * info->block_bytes;
    int i = index % info->block_values;
    switch (type) {
    case TARE_TYPE_F32:
        return *(const float *)block;
    case TARE_TYPE_F16:
        return f16_at(block);
    case TARE_TYPE_BF16:
        return bf16_value(block[0] | block[1] << 8);
    case TARE_TYPE_Q4_0:
        return f16_at(block) * (nibble(block + 2, 16, i) - 8);
    case TARE_TYPE_Q4_1:
        return f16_at(block) * nibble(block + 4, 16, i) + f16_at(block + 2);
    case TARE_TYPE_Q5_0:
        return f16_at(block) * (nibble(block + 6, 16, i) + 16 * bit(block + 2, i) - 16);
    case TARE_TYPE_Q5_1:
        return f16_at(block) * (nibble(block + 8, 16, i) + 16 * bit(block + 4, i)) +
               f16_at(block + 2);
    case TARE_TYPE_Q8_0:
        return f16_at(block) * (int8_t)block[2 + i];
    case TARE_TYPE_Q4_K:
        return affine_k(block, i, nibble(block + 16, 32, i));
    case TARE_TYPE_Q5_K:
        return affine_k(block, i,
                        nibble(block + 48, 32, i) + 16 * bit(block + 16 + i % 32, i / 32));
    case TARE_TYPE_Q2_K:
        return f16_at(block + 80) * (block[i / 16] & 15) * two_bits(block + 16, 32, i) -
               f16_at(block + 82) * (block[i / 16] >> 4);
    case TARE_TYPE_Q3_K:
        return f16_at(block + 108) *
               (nibble(block + 96, 8, i / 16) + 16 * two_bits(block + 104, 4, i / 16) - 32) *
               (two_bits(block + 32, 32, i) + 4 * bit(block + i % 32, i / 32) - 4);
    case TARE_TYPE_IQ4_NL:
        return f16_at(block) * levels[nibble(block + 2, 16, i)];
    case TARE_TYPE_IQ4_XS:
        return f16_at(block) *
               (nibble(block + 4, 1, i / 32) + 16 * two_bits(block + 2, 1, i / 32) - 32) *
               levels[nibble(block + 8, 16, i)];
    default:
        return f16_at(block + 208) * (int8_t)block[192 + i / 16] *
               (nibble(block, 64, i) + 16 * two_bits(block + 128, 32, i) - 32);
    }
}

static void put_half(uint8_t *to, uint16_t bits) {
    memcpy(to, &bits, sizeof bits);
}

/* Where a block keeps its F16 scale, how large to make it, and whether an F16 offset follows. */
static const struct scale_field {
    int at;
    float size;
    bool is_affine;
} scale_fields[] = {
    [TARE_TYPE_Q4_0] = {0, 2e-2f, false},   [TARE_TYPE_Q4_1] = {0, 2e-2f, true},
    [TARE_TYPE_Q5_0] = {0, 2e-2f, false},   [TARE_TYPE_Q5_1] = {0, 2e-2f, true},
    [TARE_TYPE_Q8_0] = {0, 2e-3f, false},   [TARE_TYPE_Q4_K] = {0, 2e-4f, true},
    [TARE_TYPE_Q5_K] = {0, 2e-4f, true},    [TARE_TYPE_Q6_K] = {208, 2e-4f, false},
    [TARE_TYPE_Q2_K] = {80, 2e-3f, true},   [TARE_TYPE_Q3_K] = {108, 4e-3f, false},
    [TARE_TYPE_IQ4_NL] = {0, 2e-3f, false}, [TARE_TYPE_IQ4_XS] = {0, 2e-4f, false},
};

void randomize_scales(struct trial *trial, tare_type type, uint8_t *block) {
    const struct scale_field *field = &scale_fields[type];
    put_half(block + field->at, f16_bits(trial_uniform(trial) * field->size));
    if (field->is_affine)
        put_half(block + field->at + 2, f16_bits(trial_uniform(trial) * field->size * 8));
}

uint8_t *random_weights(struct trial *trial, tare_type type, int64_t count) {
    const tare_type_info *info = tare_type_describe(type);
    int64_t bytes = bytes_for(type, count);
    uint8_t *data = trial_allocate(trial, bytes, 1);
    for (uint8_t *block = data; block < data + bytes; block += info->block_bytes) {
        float value = trial_uniform(trial) * 0.2f;
        if (type == TARE_TYPE_F32) {
            memcpy(block, &value, sizeof value);
        } else if (info->block_values == 1) {
            put_half(block, type == TARE_TYPE_F16 ? f16_bits(value) : bf16_bits(value));
        } else {
            for (uint32_t i = 0; i < info->block_bytes; i++)
                block[i] = trial_random(trial);
            randomize_scales(trial, type, block);
        }
    }
    return data;
}

void round_to_bytes(struct trial *trial, tare_type type, float *row, int64_t count) {
    int64_t block = tare_type_describe(type)->block_values;
    for (int64_t first = 0; block > 1 && first < count; first += block) {
        float step = ldexpf(1, -5 - (int)(trial_random(trial) % 4));
        /* A device may have a scale for each block or for each 32 values. Both get the same. */
        for (int64_t i = first; i < first + block; i += 32)
            row[i + trial_random(trial) % 32] = trial_random(trial) % 2 ? 1 : -1;
        for (int64_t i = first; i < first + block; i++)
            row[i] = roundf(row[i] * 127) * step;
    }
}

static double largest_magnitude(const float *x, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(x[i]));
    return largest;
}

/* How far each value of x may be taken to be off. F32's share is 16 roundings of the largest value
 * in its block: errors in long sums grow far more slowly than the worst case. */
static double *slack_of(struct trial *trial, const float *x, int64_t count, int64_t block,
                        bool is_exact) {
    double *slack = trial_allocate(trial, count, sizeof *slack);
    double share = 8 * FLT_EPSILON + (is_exact || block == 1 ? 0 : 0.5 / 127);
    for (int64_t i = 0; i < count; i++)
        slack[i] = i % block ? slack[i - 1] : share * largest_magnitude(x + i, block);
    return slack;
}

void check_product(struct trial *trial, const float *got, const float *x, int64_t tokens,
                   struct matrix matrix, bool is_exact) {
    int64_t depth = matrix.depth, block = tare_type_describe(matrix.type)->block_values;
    const double *slack = slack_of(trial, x, tokens * depth, block, is_exact);
    double *weights = trial_allocate(trial, depth, sizeof *weights);
    for (int64_t row = 0; row < matrix.rows; row++) {
        for (int64_t i = 0; i < depth; i++)
            weights[i] =
                weight_value(matrix.type, matrix.data, matrix.first + row * matrix.row_step + i);
        for (int64_t token = 0; token < tokens; token++) {
            double sum = 0, allowed = 0, value = got[token * matrix.rows + row];
            for (int64_t i = 0; i < depth; i++) {
                sum += weights[i] * x[token * depth + i];
                allowed += fabs(weights[i]) * slack[token * depth + i];
            }
            if (!trial_check(trial, fabs(value - sum) <= allowed,
                             "token %d, row %d is %.9g, not within %.2g of %.9g", (int)token,
                             (int)row, value, allowed, sum))
                return;
        }
    }
}
