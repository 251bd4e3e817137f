/* Prepares a token's values for the kernels: a copy, or 8 bits with scales and sums. */
#include "plugins/cpu/product/kernels/lanes.h"
#include "plugins/cpu/product/weights.h"
#include "support/numbers.h"

#include <float.h>
#include <math.h>

enum { CHAINS = 2, STEP = VEC_LANES < SLICES ? VEC_LANES : SLICES };

/* Below this magnitude the inverse would overflow. */
#define SMALLEST 0x1p-120f

/* Each lane's largest magnitude, or infinity if it met a value that is not finite: zero times such
 * a value is NaN. */
INLINE vec lane_magnitudes(const float *x, int count) {
    vec largest[CHAINS] = {0}, zeros[CHAINS] = {0};
    UNROLL
    for (int i = 0; i < count / VEC_LANES; i++) {
        vec values = vec_abs(vec_load(x + i * VEC_LANES));
        largest[i % CHAINS] = i < CHAINS ? values : vec_max(largest[i % CHAINS], values);
        zeros[i % CHAINS] = vec_fma(values, vec_zero(), zeros[i % CHAINS]);
    }
    return vec_select(zeros[0] + zeros[1] == 0, vec_max(largest[0], largest[1]), vec_set(INFINITY));
}

/* The largest magnitude of each of the next STEP slices, one in each lane; 0 past `count`. */
INLINE vec slice_magnitudes(const float *x, int count) {
    vec square[VEC_LANES];
    UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        square[i] = i * SLICE < count ? lane_magnitudes(x + i * SLICE, SLICE) : vec_zero();
    vec_transpose(square);
    UNROLL
    for (int i = VEC_LANES - 1; i > 0; i--)
        square[(i - 1) / 2] = vec_max(square[(i - 1) / 2], square[i]);
    return square[0];
}

/* Rounds `runs` runs of `count` values, each by the magnitude in its lane, and returns the scales.
 * The scale alone carries a NaN to the result. */
INLINE vec round_runs(int8_t *to, const float *x, int runs, int count, vec magnitudes) {
    ivec is_usable = (magnitudes >= SMALLEST) & (magnitudes <= FLT_MAX);
    vec inverses = vec_select(is_usable, 127 / vec_max(magnitudes, vec_set(SMALLEST)), vec_zero());
    for (int run = 0; run < runs; run++, to += count, x += count) {
        float inverse = inverses[run];
        if (inverse == 0) {
            memset(to, 0, count);
            continue;
        }
        for (int i = 0; i < count; i += 2 * VEC_LANES)
            store_bytes(to + i, vec_to_integers(vec_load(x + i) * inverse),
                        vec_to_integers(vec_load(x + i + VEC_LANES) * inverse));
    }
    return vec_select(magnitudes <= FLT_MAX, magnitudes / 127, vec_set(NAN));
}

/* Fills in the starts of STEP slices, one in each lane, and gives the sums of their spans. */
INLINE void sum_slices(struct quantized_chunk *chunk, const int8_t *values, int first, int span,
                       ivec totals[2]) {
    uvec sums[2] = {0}, starts[2] = {0};
    UNROLL
    for (int half = 0; half < 2; half++) {
        int part = half * PIECE_BYTES / span;
        uvec quads[4];
        load_words(quads, (const char *)values + first * SLICE + half * PIECE_BYTES, SLICE);
        UNROLL
        for (int quad = 0; quad < 4; quad++) {
            sums[part] = dot_add(sums[part], words_set(EVERY_BYTE), quads[quad]);
            starts[part] = dot_add(starts[part], words_set(zero_point(span) * (uint32_t)EVERY_BYTE),
                                   (uvec)(-(byte_vec)quads[quad]));
        }
    }
    UNROLL
    for (int part = 0; part < 2; part++) {
        memcpy(&chunk->starts[part][first], &starts[part], STEP * sizeof(uint32_t));
        totals[part] = partial_integers(sums[part]);
    }
}

INLINE void scale_chunk(struct quantized_chunk *chunk, int8_t *values, const float *x) {
    chunk->scale =
        round_runs(values, x, 1, CHUNK, vec_set(vec_largest(lane_magnitudes(x, CHUNK))))[0];
    for (int first = 0; first < SLICES; first += STEP) {
        ivec sums[2];
        sum_slices(chunk, values, first, SLICE / 2, sums);
        uvec halves = ((uvec)sums[0] & 0xFFFF) | (uvec)sums[1] << 16;
        memcpy(chunk->half_sums[first], &halves, STEP * sizeof(uint32_t));
        ivec whole = sums[0] + sums[1];
        for (int lane = 0; lane < STEP; lane++)
            chunk->slice_sums[first + lane] = (int16_t)whole[lane];
    }
}

/* It never reads the chunk, whose lines another core may hold. */
INLINE void scale_slices(struct quantized_chunk *chunk, int8_t *values, const float *x, int count) {
    for (int first = 0; first < SLICES; first += STEP) {
        int done = min_i64(first * SLICE, count);
        vec scales = round_runs(values + done, x + done, min_i64((count - done) / SLICE, STEP),
                                SLICE, slice_magnitudes(x + done, count - done));
        ivec sums[2];
        sum_slices(chunk, values, first, SLICE, sums);
        vec_store_part(chunk->scales + first, scales, STEP);
        vec_store_part(chunk->sums + first, vec_from_integers(sums[0] * SUM_FACTOR) * scales, STEP);
    }
}

static void quantize_chunk(enum input_form form, struct quantized_chunk *chunk, const float *x,
                           int count) {
    /* A slice for every lane, even where that is more than a chunk. */
    int8_t values[VEC_LANES > SLICES ? VEC_LANES * SLICE : CHUNK];
    memset(values + count, 0, sizeof values - count);
    if (form == INPUT_CHUNK_SCALED)
        scale_chunk(chunk, values, x);
    else
        scale_slices(chunk, values, x, count);
    memcpy(chunk->values, values, CHUNK);
}

void ISA_NAME(prepare_input)(enum input_form form, char *to, int64_t chunk_stride,
                             const float *from, int64_t count) {
    for (int64_t chunk = 0; chunk * CHUNK < count; chunk++) {
        void *prepared = to + chunk * chunk_stride;
        int part = min_i64(count - chunk * CHUNK, CHUNK);
        if (form == INPUT_FLOATS)
            memcpy(prepared, from + chunk * CHUNK, part * sizeof *from);
        else
            quantize_chunk(form, prepared, from + chunk * CHUNK, part);
    }
}
