/* Quantising weights for the least squared error that a short search finds.
 *
 * A run is the 16 or 32 values that share a step and an offset; each is stored as a level, and
 * stands for offset + step * level. The search puts one run in each lane, so that it never sums
 * across lanes. It tries a few grids, fits a step and an offset to the levels that each gives, and
 * keeps the best. Those are rounded to what the block can store, and the levels are chosen again.
 */
#include "plugins/cpu/convert.h"

#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

#include <math.h>

enum {
    SMALL_BLOCK = 32,
    LARGE_BLOCK = 256,
    BATCH = 512, /* values: whole blocks, and whole vectors of runs */
    MAX_GRIDS = 5,
    MIN_RUN = 16,
    MAX_RUNS = BATCH / MIN_RUN
};

struct format {
    int block_values;
    int block_bytes;
    int run_values;
    int bits;
    bool is_affine; /* or else there is no offset, and half of the levels are negative */
};

struct batch {
    vec runs[BATCH / VEC_LANES]; /* value i of VEC_LANES runs, then value i + 1, and so on */
    float steps[MAX_RUNS], offsets[MAX_RUNS];
    /* A large block stores each step and offset as a multiple of one of two F16 units. */
    float step_units[MAX_RUNS], offset_units[MAX_RUNS];
    float step_counts[MAX_RUNS], offset_counts[MAX_RUNS];
    uint8_t levels[BATCH]; /* from 0 */
};

/* Over a run's values x and their levels q. */
struct sums {
    vec x, q, qq, xq;
};

struct fit {
    vec step, offset;
    vec error; /* squared, less the sum of the values' squares */
};

INLINE float lowest_level(struct format format) {
    return format.is_affine ? 0 : -(1 << (format.bits - 1));
}

INLINE vec clamp(vec x, float low, float high) {
    return vec_min(vec_max(x, vec_set(low)), vec_set(high));
}

INLINE vec whole(vec x) {
    return x + VEC_ROUNDER - VEC_ROUNDER;
}

INLINE vec nearest(vec x, float low, float high) {
    return whole(clamp(x, low, high));
}

/* Zero where there is none. */
INLINE vec reciprocal(vec x) {
    return vec_select(vec_abs(x) > 0x1p-100f, 1 / x, vec_zero());
}

INLINE vec round_to_f16(vec x) {
    uint16_t halves[VEC_LANES];
    vec_store_f16(halves, x);
    return vec_load_f16(halves);
}

/* Levels before they are rounded. */
INLINE vec steps_of(struct format format, vec x, vec inverse, vec shift) {
    float low = lowest_level(format);
    return clamp(format.is_affine ? vec_fma(x, inverse, shift) : x * inverse, low,
                 low + (1 << format.bits) - 1);
}

INLINE vec levels_of(struct format format, vec x, vec inverse, vec shift) {
    return whole(steps_of(format, x, inverse, shift));
}

/* The same if no value lies half a step below the grid, or as far above an affine one. */
INLINE vec levels_within(struct format format, vec x, vec inverse, vec shift) {
    if (format.is_affine)
        return whole(vec_fma(x, inverse, shift));
    return vec_min(vec_fma(x, inverse, vec_set(VEC_ROUNDER)),
                   vec_set(VEC_ROUNDER - lowest_level(format) - 1)) -
           VEC_ROUNDER;
}

INLINE struct sums sum_levels(struct format format, const vec *x, vec total, vec step, vec offset,
                              bool is_within) {
    vec inverse = reciprocal(step), shift = -offset * inverse;
    struct sums halves[2] = {0};
    /* Unrolled whole, it would not stay in registers. */
#pragma GCC unroll 2
    for (int i = 0; i < format.run_values; i += 2) {
        UNROLL
        for (int half = 0; half < 2; half++) {
            vec q = is_within ? levels_within(format, x[i + half], inverse, shift)
                              : levels_of(format, x[i + half], inverse, shift);
            halves[half].q += q;
            halves[half].qq = vec_fma(q, q, halves[half].qq);
            halves[half].xq = vec_fma(x[i + half], q, halves[half].xq);
        }
    }
    return (struct sums){total, format.is_affine ? halves[0].q + halves[1].q : vec_zero(),
                         halves[0].qq + halves[1].qq, halves[0].xq + halves[1].xq};
}

INLINE struct fit judge(struct format format, struct sums sums, vec step, vec offset) {
    vec error = step * (step * sums.qq - 2 * sums.xq);
    if (format.is_affine)
        error += offset * (offset * (float)format.run_values + 2 * (step * sums.q - sums.x));
    return (struct fit){step, offset, error};
}

INLINE void keep_better(struct fit *best, struct fit fit) {
    ivec is_better = fit.error < best->error;
    best->step = vec_select(is_better, fit.step, best->step);
    best->offset = vec_select(is_better, fit.offset, best->offset);
    best->error = vec_select(is_better, fit.error, best->error);
}

/* The offsets of a large block cannot be positive. */
INLINE struct fit least_squares(struct format format, struct sums sums) {
    vec step = sums.xq * reciprocal(sums.qq), offset = vec_zero();
    if (format.is_affine) {
        float count = format.run_values;
        vec slope =
            (count * sums.xq - sums.x * sums.q) * reciprocal(count * sums.qq - sums.q * sums.q);
        vec intercept = (sums.x - slope * sums.q) * (1 / count);
        ivec is_allowed = intercept <= (format.block_values == LARGE_BLOCK ? 0 : INFINITY);
        step = vec_select(is_allowed, slope, step);
        offset = vec_select(is_allowed, intercept, offset);
    }
    return judge(format, sums, step, offset);
}

INLINE vec sum_values(struct format format, const vec *x) {
    vec total = vec_zero();
    for (int i = 0; i < format.run_values; i += 4)
        total += (x[i] + x[i + 1]) + (x[i + 2] + x[i + 3]);
    return total;
}

/* How many steps beyond the grid's ends the run's extremes are put: under a half. The first is
 * plain rounding. The finer a signed grid is, the less it loses by leaving levels unused, so the
 * more of these it tries. */
static const float signed_overhangs[MAX_GRIDS] = {0, 0.4f, -0.6f, -1.2f, -1.8f};
static const float affine_overhangs[MAX_GRIDS][2] = {
    {0, 0}, {0.35f, 0.35f}, {0.35f, -0.25f}, {-0.25f, 0.35f}, {-0.25f, -0.25f}};

INLINE struct fit search(struct format format, const vec *x) {
    vec low = x[0], high = x[0], total = sum_values(format, x);
    for (int i = 0; i < format.run_values; i += 2) {
        low = vec_min(low, vec_min(x[i], x[i + 1]));
        high = vec_max(high, vec_max(x[i], x[i + 1]));
    }
    if (format.is_affine && format.block_values == LARGE_BLOCK)
        low = vec_min(low, vec_zero());
    struct fit best = {.error = vec_set(INFINITY)};
    struct sums sums[MAX_GRIDS];
    int count = format.is_affine ? MAX_GRIDS : format.bits - 1;
    for (int i = 0; i < count; i++) {
        vec step, offset = vec_zero();
        if (format.is_affine) {
            const float *overhangs = affine_overhangs[i];
            step = (high - low) / ((1 << format.bits) - 1 + overhangs[0] + overhangs[1]);
            offset = low + overhangs[0] * step;
        } else {
            /* The negative side has one level more, so the larger extreme goes there. */
            step =
                vec_select(high > -low, high, low) / (lowest_level(format) - signed_overhangs[i]);
        }
        sums[i] = sum_levels(format, x, total, step, offset, true);
    }
    /* Apart from the sums, these long chains of divisions overlap. */
    for (int i = 0; i < count; i++)
        keep_better(&best, least_squares(format, sums[i]));
    /* A run that is not finite, or so large that its error is not, becomes NaN and is never lost.
     */
    best.step += total * 0 + best.error * 0;
    return best;
}

/* Gives the runs of each large block the F16 unit of which their extreme is `count` times. */
INLINE void choose_units(struct format format, float *units, const float *values, float count) {
    int runs = LARGE_BLOCK / format.run_values;
    for (int first = 0; first < BATCH / format.run_values; first += runs) {
        float extreme = 0, poison = 0;
        for (int i = first; i < first + runs; i++) {
            extreme = fabsf(values[i]) > fabsf(extreme) ? values[i] : extreme;
            poison += values[i] * 0;
        }
        float unit = extreme / count + poison;
        uint16_t bits = f32_to_f16(unit);
        /* Small units are subnormal, and rounding one down could cut the extreme far short. */
        bits += fabsf(f16_to_f32(bits)) < fabsf(unit);
        for (int i = first; i < first + runs; i++)
            units[i] = f16_to_f32(bits);
    }
}

/* Tries the multiples of the units on both sides of the best step and offset. */
INLINE void choose_counts(struct format format, struct batch *batch, int run, float low,
                          float high) {
    const vec *x = batch->runs + run / VEC_LANES * format.run_values;
    vec total = sum_values(format, x);
    vec step = vec_load(batch->steps + run), offset = vec_load(batch->offsets + run);
    vec step_unit = vec_load(batch->step_units + run);
    vec offset_unit = format.is_affine ? vec_load(batch->offset_units + run) : vec_zero();
    vec per_step = reciprocal(step_unit), per_offset = reciprocal(offset_unit);
    /* Not quite halves, or both would be ties and could round away from an exact multiple. */
    const float sides[] = {-0.49f, 0.51f};
    struct fit best = {.error = vec_set(INFINITY)};
    for (int side = 0; side < 2; side++) {
        vec rounded = nearest(step * per_step + sides[side], low, high) * step_unit;
        /* Another step turns the line about the run's middle, and not about level 0. */
        vec turned = offset + (step - rounded) * (((1 << format.bits) - 1) / 2.0f);
        for (int other = 0; other < (format.is_affine ? 2 : 1); other++) {
            vec shifted = nearest(turned * per_offset + sides[other], low, high) * offset_unit;
            keep_better(&best, judge(format, sum_levels(format, x, total, rounded, shifted, false),
                                     rounded, shifted));
        }
    }
    vec_store(batch->steps + run, best.step);
    vec_store(batch->offsets + run, best.offset);
    vec_store(batch->step_counts + run, nearest(best.step * per_step, low, high));
    vec_store(batch->offset_counts + run, nearest(best.offset * per_offset, low, high));
}

INLINE void choose_grids(struct format format, struct batch *batch, const float *from) {
    int run_count = BATCH / format.run_values;
    bool is_small = format.block_values == SMALL_BLOCK;
    for (int run = 0; run < run_count; run += VEC_LANES) {
        vec *x = batch->runs + run / VEC_LANES * format.run_values;
        for (int first = 0; first < format.run_values; first += VEC_LANES) {
            UNROLL
            for (int lane = 0; lane < VEC_LANES; lane++)
                x[first + lane] = vec_load(from + (run + lane) * format.run_values + first);
            vec_transpose(x + first);
        }
        struct fit fit = search(format, x);
        vec_store(batch->steps + run, is_small ? round_to_f16(fit.step) : fit.step);
        vec_store(batch->offsets + run, is_small ? round_to_f16(fit.offset) : fit.offset);
    }
    if (is_small)
        return;
    float low = format.is_affine ? 0 : -128, high = format.is_affine ? 63 : 127;
    choose_units(format, batch->step_units, batch->steps, format.is_affine ? high : low);
    if (format.is_affine)
        choose_units(format, batch->offset_units, batch->offsets, high);
    for (int run = 0; run < run_count; run += VEC_LANES)
        choose_counts(format, batch, run, low, high);
}

INLINE void choose_levels(struct format format, struct batch *batch, const float *from) {
    int32_t levels[BATCH];
    for (int run = 0; run < BATCH / format.run_values; run += VEC_LANES) {
        vec inverses = reciprocal(vec_load(batch->steps + run));
        vec shifts = -vec_load(batch->offsets + run) * inverses;
        for (int lane = 0; lane < VEC_LANES; lane++) {
            UNROLL
            for (int i = 0; i < format.run_values; i += VEC_LANES) {
                int at = (run + lane) * format.run_values + i;
                ivec level =
                    vec_to_integers(steps_of(format, vec_load(from + at), vec_set(inverses[lane]),
                                             vec_set(shifts[lane]))) -
                    (int)lowest_level(format);
                memcpy(levels + at, &level, sizeof level);
            }
        }
    }
    for (int i = 0; i < BATCH; i++)
        batch->levels[i] = (uint8_t)levels[i];
}

/* ---- The layouts of blocks ---- */

INLINE uint8_t *put_half(uint8_t *to, float value) {
    uint16_t bits = f32_to_f16(value);
    memcpy(to, &bits, sizeof bits);
    return to + sizeof bits;
}

/* Takes `bits` bits, from bit `shift` up, of each level. They fill the lowest place of `width`
 * bytes in turn, then the next place, and then go on to the next `width` bytes. */
INLINE uint8_t *put_bits(uint8_t *restrict to, const uint8_t *restrict levels, int count, int shift,
                         int bits, int width) {
    int places = 8 / bits;
    for (int first = 0; first < count; first += places * width) {
        for (int i = 0; i < width; i++) {
            uint8_t byte = 0;
            UNROLL
            for (int place = 0; place < places; place++)
                byte |= (levels[first + place * width + i] >> shift & ((1 << bits) - 1))
                        << place * bits;
            *to++ = byte;
        }
    }
    return to;
}

INLINE void put_small_block(struct format format, uint8_t *to, const struct batch *batch,
                            int block) {
    const uint8_t *levels = batch->levels + block * SMALL_BLOCK;
    to = put_half(to, batch->steps[block]);
    if (format.is_affine)
        to = put_half(to, batch->offsets[block]);
    if (format.bits == 5) {
        uint32_t fifths = 0;
        for (int first = 0; first < SMALL_BLOCK; first += 8) {
            uint64_t eight;
            memcpy(&eight, levels + first, sizeof eight);
            /* The product gathers the lowest bit of each byte in its highest byte. */
            fifths |= (eight >> 4 & 0x0101010101010101) * 0x0102040810204080 >> 56 << first;
        }
        memcpy(to, &fifths, sizeof fifths);
        to += sizeof fifths;
    }
    put_bits(to, levels, SMALL_BLOCK, 0, 4, 16);
}

/* Counts are NaN in a block that is. */
INLINE uint8_t count_byte(float count) {
    return (uint8_t)vec_to_integers(vec_set(count))[0];
}

INLINE void put_large_block(struct format format, uint8_t *to, const struct batch *batch,
                            int block) {
    const uint8_t *levels = batch->levels + block * LARGE_BLOCK;
    int runs = LARGE_BLOCK / format.run_values, first = block * runs;
    const float *steps = batch->step_counts + first, *offsets = batch->offset_counts + first;
    if (!format.is_affine) {
        to = put_bits(put_bits(to, levels, LARGE_BLOCK, 0, 4, 64), levels, LARGE_BLOCK, 4, 2, 32);
        for (int i = 0; i < runs; i++)
            *to++ = count_byte(steps[i]);
        put_half(to, batch->step_units[first]);
        return;
    }
    to = put_half(put_half(to, batch->step_units[first]), -batch->offset_units[first]);
    /* Six bits each: those of the last four runs are split. */
    for (int i = 0; i < 4; i++) {
        uint8_t step = count_byte(steps[i + 4]), offset = count_byte(offsets[i + 4]);
        to[i] = count_byte(steps[i]) | step >> 4 << 6;
        to[i + 4] = count_byte(offsets[i]) | offset >> 4 << 6;
        to[i + 8] = (step & 15) | offset << 4;
    }
    to += 12;
    if (format.bits == 5)
        to = put_bits(to, levels, LARGE_BLOCK, 4, 1, 32);
    put_bits(to, levels, LARGE_BLOCK, 0, 4, 32);
}

INLINE int64_t quantize_as(struct format format, uint8_t *to, const float *from, int64_t count) {
    struct batch batch;
    float padded[BATCH];
    for (int64_t first = 0; first < count; first += BATCH) {
        int part = (int)min_i64(BATCH, count - first);
        const float *values = from + first;
        if (part < BATCH)
            values = memcpy(memset(padded, 0, sizeof padded), values, part * sizeof(float));
        choose_grids(format, &batch, values);
        choose_levels(format, &batch, values);
        for (int block = 0; block < part / format.block_values; block++, to += format.block_bytes) {
            if (format.block_values == SMALL_BLOCK)
                put_small_block(format, to, &batch, block);
            else
                put_large_block(format, to, &batch, block);
        }
    }
    return count / format.block_values * format.block_bytes;
}

int64_t ISA_NAME(quantize)(tare_type type, void *to, const float *from, int64_t count) {
    switch (type) {
    case TARE_TYPE_Q4_0:
        return quantize_as((struct format){SMALL_BLOCK, 18, 32, 4, false}, to, from, count);
    case TARE_TYPE_Q4_1:
        return quantize_as((struct format){SMALL_BLOCK, 20, 32, 4, true}, to, from, count);
    case TARE_TYPE_Q5_0:
        return quantize_as((struct format){SMALL_BLOCK, 22, 32, 5, false}, to, from, count);
    case TARE_TYPE_Q5_1:
        return quantize_as((struct format){SMALL_BLOCK, 24, 32, 5, true}, to, from, count);
    case TARE_TYPE_Q4_K:
        return quantize_as((struct format){LARGE_BLOCK, 144, 32, 4, true}, to, from, count);
    case TARE_TYPE_Q5_K:
        return quantize_as((struct format){LARGE_BLOCK, 176, 32, 5, true}, to, from, count);
    case TARE_TYPE_Q6_K:
        return quantize_as((struct format){LARGE_BLOCK, 210, 16, 6, false}, to, from, count);
    default:
        /* With 8 bits, a search gains nothing that a model would show. */
        ISA_NAME(row_encode)(type, to, from, count);
        return values_bytes(type, count);
    }
}
