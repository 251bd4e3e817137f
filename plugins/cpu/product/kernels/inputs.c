/* Prepares a token's values for the kernels: a copy, or 8 bits with scales and sums. */
#include "plugins/cpu/product/kernels/lanes.h"
#include "plugins/cpu/product/weights.h"
#include "support/numbers.h"

#include <float.h>
#include <math.h>

enum { CHAINS = 2 };

/* The largest magnitude, or NaN if a value is not finite: zero times such a value is NaN. */
INLINE float magnitude_of(const float *x, int count) {
    vec largest[CHAINS] = {0}, zeros[CHAINS] = {0};
    UNROLL
    for (int i = 0; i < count / VEC_LANES; i++) {
        vec values = vec_abs(vec_load(x + i * VEC_LANES));
        largest[i % CHAINS] = i < CHAINS ? values : vec_max(largest[i % CHAINS], values);
        zeros[i % CHAINS] = vec_fma(values, vec_zero(), zeros[i % CHAINS]);
    }
    vec all =
        vec_select(zeros[0] + zeros[1] == 0, vec_max(largest[0], largest[1]), vec_set(INFINITY));
    float magnitude = vec_largest(all);
    return magnitude <= FLT_MAX ? magnitude : NAN;
}

/* Rounds values that share a scale, and returns it. */
INLINE float round_values(int8_t *to, const float *x, int count, float magnitude) {
    /* Below this the inverse would overflow. The scale alone carries a NaN to the result. */
    if (!(magnitude >= 0x1p-120f)) {
        memset(to, 0, count);
        return magnitude;
    }
    float inverse = 127 / magnitude;
    for (int i = 0; i < count; i += 2 * VEC_LANES)
        store_bytes(to + i, vec_to_integers(vec_load(x + i) * inverse),
                    vec_to_integers(vec_load(x + i + VEC_LANES) * inverse));
    return magnitude / 127;
}

/* Fills in the sums and starts, with one slice in each lane. */
INLINE void sum_slices(struct quantized_chunk *chunk, const int8_t *values, int span) {
    enum { STEP = VEC_LANES < SLICES ? VEC_LANES : SLICES };
    for (int first = 0; first < SLICES; first += STEP) {
        uvec sums[2] = {0}, starts[2] = {0};
        UNROLL
        for (int half = 0; half < 2; half++) {
            int part = half * PIECE_BYTES / span;
            uvec quads[4];
            load_words(quads, (const char *)values + first * SLICE + half * PIECE_BYTES, SLICE);
            UNROLL
            for (int quad = 0; quad < 4; quad++) {
                sums[part] = dot_add(sums[part], words_set(EVERY_BYTE), quads[quad]);
                starts[part] =
                    dot_add(starts[part], words_set(zero_point(span) * (uint32_t)EVERY_BYTE),
                            (uvec)(-(byte_vec)quads[quad]));
            }
        }
        ivec low = partial_integers(sums[0]), high = partial_integers(sums[1]);
        if (span == SLICE) {
            vec scales = vec_load_part(chunk->scales + first, STEP);
            vec_store_part(chunk->sums + first, vec_from_integers(low * SUM_FACTOR) * scales, STEP);
        } else {
            uvec halves = ((uvec)low & 0xFFFF) | (uvec)high << 16;
            memcpy(chunk->half_sums[first], &halves, STEP * sizeof(uint32_t));
            ivec whole = low + high;
            for (int lane = 0; lane < STEP; lane++)
                chunk->slice_sums[first + lane] = (int16_t)whole[lane];
        }
        memcpy(&chunk->starts[0][first], &starts[0], STEP * sizeof(uint32_t));
        memcpy(&chunk->starts[1][first], &starts[1], STEP * sizeof(uint32_t));
    }
}

static void quantize_chunk(enum input_form form, struct quantized_chunk *chunk, const float *x,
                           int count) {
    /* A slice for every lane, even where that is more than a chunk. */
    int8_t values[VEC_LANES > SLICES ? VEC_LANES * SLICE : CHUNK];
    memset(values + count, 0, sizeof values - count);
    if (form == INPUT_CHUNK_SCALED) {
        chunk->scale = round_values(values, x, CHUNK, magnitude_of(x, CHUNK));
        sum_slices(chunk, values, SLICE / 2);
    } else {
        /* In a loop of their own, the long waits for the magnitudes overlap. */
        float magnitudes[SLICES];
        for (int i = 0; i < count; i += SLICE)
            magnitudes[i / SLICE] = magnitude_of(x + i, SLICE);
        for (int i = 0; i < CHUNK; i += SLICE)
            chunk->scales[i / SLICE] =
                i < count ? round_values(values + i, x + i, SLICE, magnitudes[i / SLICE]) : 0;
        sum_slices(chunk, values, SLICE);
    }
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
