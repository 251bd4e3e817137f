/* The kernels of F32, F16 and BF16 weights. Inputs and sums are F32 throughout.
 *
 * For many tokens the weights are transposed like quantised ones. For a few, that would cost more
 * than the product, so rows are read as they lie and summed across the lanes at the end. */
#include "plugins/cpu/product/kernels/lanes.h"
#include "plugins/cpu/product/weights.h"
#include "support/numbers.h"

#include <stddef.h>

enum {
    /* Two vectors of rows by this many tokens, and their operands, fill the registers. */
    TILE_TOKENS = VEC_REGISTERS == 32 ? 12
                  : VEC_LANES == 4    ? 4
                                      : 6,
    SHORT_TILE_TOKENS = 4, /* any shorter would only wait for its own sums */
    /* One token waits only for memory. Several need the registers for their sums. */
    LONE_STREAMS = 6,
    SHARED_STREAMS = 4,
    STREAM_HEIGHT = 3,
    LONE_AHEAD_BYTES = 384 /* further ahead, the prefetches would wait for each other */
};

INLINE int value_bytes(tare_type type) {
    return type == TARE_TYPE_F32 ? 4 : 2;
}

INLINE vec load_values(tare_type type, const void *from, int64_t count) {
    return type == TARE_TYPE_F32   ? vec_load_part(from, count)
           : type == TARE_TYPE_F16 ? vec_load_f16_part(from, count)
                                   : vec_load_bf16_part(from, count);
}

INLINE void decode(tare_type type, float *to, const char *from, int64_t count) {
    for (int64_t i = 0; i < count; i += VEC_LANES)
        vec_store_part(to + i, load_values(type, from + i * value_bytes(type), count - i),
                       count - i);
}

INLINE void pack(tare_type type, vec *packed, const char *weights, int64_t row_stride, int count) {
    for (int offset = 0; offset < count * value_bytes(type); offset += PIECE_BYTES) {
        uvec words[4];
        load_words(words, weights + offset, row_stride);
        UNROLL
        for (int i = 0; i < 4; i++) {
            if (type == TARE_TYPE_F32) {
                *packed++ = (vec)words[i];
            } else {
                bool is_f16 = type == TARE_TYPE_F16;
                *packed++ = is_f16 ? lanes_f16(words[i]) : (vec)(words[i] << 16);
                *packed++ = is_f16 ? lanes_f16(words[i] >> 16) : (vec)(words[i] & 0xFFFF0000);
            }
        }
    }
}

/* A chunk is summed by itself and then added, which also keeps the rounding error of a long row
 * down. If there are fewer `tokens` than `height`, the last stands in for the rest. */
INLINE void multiply_tile(int height, float *sums, const vec *packed, const float *input,
                          int tokens, int count, struct lookahead *ahead) {
    vec tile[TILE_TOKENS][2];
    const float *inputs[TILE_TOKENS];
    UNROLL
    for (int token = 0; token < height; token++) {
        tile[token][0] = tile[token][1] = vec_zero();
        inputs[token] = input + min_i64(token, tokens - 1) * CHUNK;
    }
    for (int64_t i = 0; i < count;) {
        look_ahead(ahead, CHUNK * sizeof(float) + CACHE_LINE);
        look_at_tokens(ahead, height * sizeof(float[CHUNK]), input, i / SLICE);
        int64_t end = min_i64(i + SLICE, count);
#pragma GCC unroll 4
        for (; i < end; i++) {
            UNROLL
            for (int token = 0; token < height; token++) {
                vec x = vec_set(inputs[token][i]);
                tile[token][0] = vec_fma(packed[i], x, tile[token][0]);
                tile[token][1] = vec_fma(packed[CHUNK + i], x, tile[token][1]);
            }
        }
    }
    UNROLL
    for (int token = 0; token < height; token++)
        if (token < tokens)
            add_pair(sums + token * PANEL_ROWS, tile[token]);
}

/* Short tiles finish the tokens as soon as they can do so with at most one place left empty. */
static void multiply_tiles(float *sums, const void *packed, const void *input, int tokens,
                           int count, const struct lookahead *lookahead) {
    struct lookahead ahead = *lookahead;
    for (int token = 0; token < tokens;) {
        int left = tokens - token;
        float *to = sums + token * PANEL_ROWS;
        const float *from = (const float *)input + token * CHUNK;
        if (left >= TILE_TOKENS && (left >= 2 * TILE_TOKENS || left == TILE_TOKENS ||
                                    (left + 1) % SHORT_TILE_TOKENS > 1)) {
            multiply_tile(TILE_TOKENS, to, packed, from, TILE_TOKENS, count, &ahead);
            token += TILE_TOKENS;
        } else {
            multiply_tile(SHORT_TILE_TOKENS, to, packed, from, left, count, &ahead);
            token += SHORT_TILE_TOKENS;
        }
    }
}

INLINE int streams_for(int tokens) {
    return tokens == 1 ? LONE_STREAMS : SHARED_STREAMS;
}

/* Adds up to a vector of values from each row, `offset` bytes into it, to the sums. */
INLINE void stream_step(tare_type type, int height, vec sums[][LONE_STREAMS],
                        const char *const rows[], int64_t offset, const float *input, int count) {
    vec x[STREAM_HEIGHT];
    UNROLL
    for (int token = 0; token < height; token++)
        x[token] = vec_load_part(input + token * CHUNK, count);
    UNROLL
    for (int i = 0; i < streams_for(height); i++) {
        vec weights = load_values(type, rows[i] + offset, count);
        prefetch((uintptr_t)rows[i] + offset +
                     (height == 1 ? LONE_AHEAD_BYTES : CHUNK * value_bytes(type)),
                 1);
        UNROLL
        for (int token = 0; token < height; token++)
            sums[token][i] = vec_fma(weights, x[token], sums[token][i]);
    }
}

/* Adds one chunk to the `results` of `height` tokens. */
INLINE void stream_chunk(tare_type type, int height, vec results[][LONE_STREAMS],
                         const char *const rows[], const float *input, int count) {
    int streams = streams_for(height);
    vec sums[STREAM_HEIGHT][LONE_STREAMS];
    UNROLL
    for (int i = 0; i < height * streams; i++)
        sums[i / streams][i % streams] = results[i / streams][i % streams];
    int64_t at = 0;
    for (; at + VEC_LANES <= count; at += VEC_LANES)
        stream_step(type, height, sums, rows, at * value_bytes(type), input + at, VEC_LANES);
    if (at < count)
        stream_step(type, height, sums, rows, at * value_bytes(type), input + at, count - at);
    UNROLL
    for (int i = 0; i < height * streams; i++)
        results[i / streams][i % streams] = sums[i / streams][i % streams];
}

INLINE void stream(tare_type type, const struct panel *panel, int64_t row, int64_t spacing) {
    int tokens = panel->tokens, streams = streams_for(tokens);
    vec results[MAX_STREAM_TOKENS][LONE_STREAMS];
    for (int token = 0; token < tokens; token++)
        for (int i = 0; i < streams; i++)
            results[token][i] = vec_zero();
    for (int64_t chunk = 0; chunk * CHUNK < panel->depth; chunk++) {
        const float *input = (const float *)(panel->input + chunk * panel->chunk_stride);
        int count = min_i64(panel->depth - chunk * CHUNK, CHUNK), token = 0;
        const char *rows[LONE_STREAMS];
        UNROLL
        for (int i = 0; i < LONE_STREAMS; i++)
            rows[i] = panel->weights +
                      (row + min_i64(i, streams - 1) * spacing) * panel->row_stride +
                      chunk * CHUNK * value_bytes(type);
        if (tokens == 1) {
            stream_chunk(type, 1, results, rows, input, count);
            continue;
        }
        for (; (tokens - token) % STREAM_HEIGHT != 0; token += 2)
            stream_chunk(type, 2, results + token, rows, input + token * CHUNK, count);
        for (; token < tokens; token += STREAM_HEIGHT)
            stream_chunk(type, STREAM_HEIGHT, results + token, rows, input + token * CHUNK, count);
    }
    for (int token = 0; token < tokens; token++)
        for (int i = 0; i < streams; i++)
            panel->sums[token * STREAM_ROWS + row + i * spacing] = vec_sum(results[token][i]);
}

#define DEFINE_KERNELS(name, bytes)                                                                \
    static void decode_##name(const struct weight_kernels *kernels, float *to, const char *from,   \
                              int64_t count) {                                                     \
        (void)kernels;                                                                             \
        decode(TARE_TYPE_##name, to, from, count);                                                 \
    }                                                                                              \
    static void pack_##name(void *packed, const char *weights, int64_t row_stride, int count) {    \
        pack(TARE_TYPE_##name, packed, weights, row_stride, count);                                \
    }                                                                                              \
    static void stream_##name(const struct panel *panel, int64_t row, int64_t spacing) {           \
        stream(TARE_TYPE_##name, panel, row, spacing);                                             \
    }                                                                                              \
    static const struct weight_kernels kernels_##name = {                                          \
        .form = INPUT_FLOATS,                                                                      \
        .block_values = 1,                                                                         \
        .block_bytes = (bytes),                                                                    \
        .lanes = VEC_LANES,                                                                        \
        .packed_bytes = CHUNK * sizeof(vec),                                                       \
        .tile_tokens = TILE_TOKENS,                                                                \
        .streams = {LONE_STREAMS, SHARED_STREAMS},                                                 \
        .stream_tokens = MAX_STREAM_TOKENS,                                                        \
        .decode = decode_##name,                                                                   \
        .pack = pack_##name,                                                                       \
        .tile = multiply_tiles,                                                                    \
        .stream = stream_##name};
DEFINE_KERNELS(F32, 4)
DEFINE_KERNELS(F16, 2)
DEFINE_KERNELS(BF16, 2)

const struct weight_kernels *ISA_NAME(float_kernels)(tare_type type) {
    return type == TARE_TYPE_F32    ? &kernels_F32
           : type == TARE_TYPE_F16  ? &kernels_F16
           : type == TARE_TYPE_BF16 ? &kernels_BF16
                                    : NULL;
}
