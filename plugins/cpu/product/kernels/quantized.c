/* The kernels of every quantised type, each made from one body and the type's decoder. */
#include "plugins/cpu/product/kernels/decoders.h"
#include "support/numbers.h"

#include <stddef.h>

/* More than two tokens in a stream would spill registers. Portable arithmetic is too slow to gain
 * from a second, or from a tile of three. */
#ifdef ISA_IS_PORTABLE
#define STREAM_TOKENS(tokens) 1
enum { HAS_TILE_OF_3 = false };
#else
#define STREAM_TOKENS(tokens) (tokens)
enum { HAS_TILE_OF_3 = true };
#endif

typedef void decoder(struct sink *sink, const char *block, int64_t stride);

INLINE int chunk_weight_bytes(struct format format) {
    return CHUNK / format.block_values * format.block_bytes;
}

INLINE void decode_chunk(decoder decode, struct sink *sink, const char *block, int64_t stride,
                         int count) {
    if (sink->format.block_values == CHUNK)
        decode(sink, block, stride);
    else
        for (; sink->index * SLICE < count; block += sink->format.block_bytes)
            decode(sink, block, stride);
}

INLINE void pack(struct format format, decoder decode, struct packed *packed, const char *weights,
                 int64_t row_stride, int count) {
    struct sink sink = {.format = format, .packs = true, .packed = packed};
    decode_chunk(decode, &sink, weights, row_stride, count);
}

/* Adds a chunk's totals to their place in memory. */
INLINE void store_totals(struct format format, const struct tile *tile, float *to,
                         const struct packed *packed) {
    UNROLL
    for (int token = 0; token < tile->height; token++) {
        float *pair = to + token * PANEL_ROWS;
        vec sums[1][2] = {{vec_load(pair), vec_load(pair + VEC_LANES)}};
        struct tile one = {true, false, 1, tile->input + token, sums, tile->totals + token};
        tile_add_totals(format, &one,
                        (const struct chunk_scales *[2]){&packed[0].scales, &packed[1].scales});
        vec_store(pair, sums[0][0]);
        vec_store(pair + VEC_LANES, sums[0][1]);
    }
}

INLINE void multiply_tile(struct format format, int height, float *to, const struct packed *packed,
                          const struct quantized_chunk *input, int count, struct lookahead *ahead) {
    vec sums[TILE_TOKENS][2];
    uvec totals[TILE_TOKENS][2];
    struct tile tile = {true, false, height, input, sums, totals};
    tile_clear(&tile);
    int bytes = chunk_weight_bytes(format);
    UNROLL
    for (int token = 0; token < height; token++)
        prefetch((uintptr_t)(to + token * PANEL_ROWS), 2 * sizeof(vec));
    int slice_count = format.has_subscales ? SLICES : count / SLICE;
#pragma GCC unroll 1
    for (int index = 0; index < slice_count; index++) {
        const struct slice *slices[2] = {&packed[0].slices[index], &packed[1].slices[index]};
        /* Enough for a tile to ask for as much as it holds, and for a row across lines. */
        look_ahead(ahead, max_i64(2 * VEC_LANES * bytes / SLICES, bytes + CACHE_LINE));
        look_at_tokens(ahead, height * sizeof *input, input, index);
        tile_add_slice(format, &tile, slices, index);
    }
    if (format.has_subscales) {
        store_totals(format, &tile, to, packed);
        return;
    }
    UNROLL
    for (int token = 0; token < height; token++)
        add_pair(to + token * PANEL_ROWS, sums[token]);
}

INLINE void multiply_tiles(struct format format, float *sums, const struct packed *packed,
                           const struct quantized_chunk *input, int tokens, int count,
                           const struct lookahead *lookahead) {
    struct lookahead ahead = *lookahead;
    int token = 0;
    for (; token + TILE_TOKENS <= tokens; token += TILE_TOKENS)
        multiply_tile(format, TILE_TOKENS, sums + token * PANEL_ROWS, packed, input + token, count,
                      &ahead);
    if (HAS_TILE_OF_3 && tokens - token >= 3) {
        multiply_tile(format, 3, sums + token * PANEL_ROWS, packed, input + token, count, &ahead);
        token += 3;
    }
    if (tokens - token >= 2) {
        multiply_tile(format, 2, sums + token * PANEL_ROWS, packed, input + token, count, &ahead);
        token += 2;
    }
    if (tokens - token == 1)
        multiply_tile(format, 1, sums + token * PANEL_ROWS, packed, input + token, count, &ahead);
}

INLINE void stream(struct format format, decoder decode, int height, const struct panel *panel,
                   int64_t row, int64_t spacing) {
    const char *block = panel->weights + row * panel->row_stride, *input = panel->input;
    int64_t stride = spacing * panel->row_stride;
    vec results[2] = {0};
    for (int64_t left = panel->depth; left > 0; left -= CHUNK) {
        vec sums[2][2];
        uvec totals[2][2];
        struct tile tile = {false,  height == 1 && has_flat_streams(format),
                            height, (const struct quantized_chunk *)input,
                            sums,   totals};
        tile_clear(&tile);
        UNROLL
        for (int token = 0; token < height; token++)
            if (format.has_subscales)
                sums[token][0] = results[token];
        struct sink sink = {.format = format, .tile = &tile};
        decode_chunk(decode, &sink, block, stride, min_i64(left, CHUNK));
        UNROLL
        for (int token = 0; token < height; token++)
            results[token] =
                format.has_subscales ? sums[token][0] : results[token] + sums[token][0];
        block += chunk_weight_bytes(format);
        input += panel->chunk_stride;
    }
    for (int token = 0; token < height; token++)
        for (int lane = 0; lane < VEC_LANES; lane++)
            panel->sums[token * STREAM_ROWS + row + lane * spacing] = results[token][lane];
}

static vec span_offsets(struct format format, const struct packed *packed, int index, int span) {
    if (!format.has_offset)
        return vec_set(-0.0f); /* adding it changes nothing, not even a zero's sign */
    if (!format.has_subscales)
        return packed->slices[index].offset * (float)SUM_FACTOR;
    int number = index * SLICE / format.span + span;
    uvec minimums = packed->scales.minimums[number / 2] >> number % 2 * 16 & 0xFFFF;
    return packed->scales.offset_scale * vec_from_integers((ivec)minimums);
}

/* Writes as F32 one slice of each of the first `lanes` lanes, a block apart. */
static void expand_slice(struct format format, const struct packed *packed, int index, float *to,
                         int64_t lanes) {
    const struct slice *slice = &packed->slices[index];
    uvec quads[QUADS];
    for (int quad = 0; quad < QUADS; quad++)
        quads[quad] = signed_quad(format, slice, quad);
    for (int half = 0; half < 2; half++, to += PIECE_BYTES) {
        int8_t values[VEC_LANES][PIECE_BYTES];
        store_words((char *)values, PIECE_BYTES, quads + 4 * half);
        int span = half * PIECE_BYTES / format.span;
        uvec scale = slice->scales[span];
        vec scales =
            format.has_subscales ? subscale_floats(scale) * packed->scales.scale : (vec)scale;
        vec offsets = span_offsets(format, packed, index, span);
        for (int64_t lane = 0; lane < lanes; lane++) {
            UNROLL
            for (int i = 0; i < PIECE_BYTES; i += VEC_LANES)
                vec_store(to + lane * format.block_values + i,
                          vec_fma(vec_load_i8(&values[lane][i]), vec_set(scales[lane]),
                                  vec_set(offsets[lane])));
        }
    }
}

/* Packs consecutive blocks of one row as if each were a row. */
static void decode_row(struct format format, const struct weight_kernels *kernels, float *to,
                       const char *from, int64_t count) {
    for (int64_t left = count / format.block_values; left > 0; left -= VEC_LANES) {
        int64_t lanes = min_i64(left, VEC_LANES);
        struct packed packed;
        if (lanes == VEC_LANES)
            kernels->pack(&packed, from, format.block_bytes, format.block_values);
        else
            pack_edge(kernels, &packed, from, format.block_bytes, lanes, format.block_values);
        for (int index = 0; index * SLICE < format.block_values; index++)
            expand_slice(format, &packed, index, to + index * SLICE, lanes);
        from += lanes * format.block_bytes;
        to += lanes * format.block_values;
    }
}

#define DEFINE_KERNELS(name, decoder, tile_owner, most, ...)                                       \
    static void decode_##name(const struct weight_kernels *kernels, float *to, const char *from,   \
                              int64_t count) {                                                     \
        decode_row((struct format){__VA_ARGS__}, kernels, to, from, count);                        \
    }                                                                                              \
    static void pack_##name(void *packed, const char *weights, int64_t row_stride, int count) {    \
        pack((struct format){__VA_ARGS__}, decoder, packed, weights, row_stride, count);           \
    }                                                                                              \
    __attribute__((unused)) static void tile_##name(float *sums, const void *packed,               \
                                                    const void *input, int tokens, int count,      \
                                                    const struct lookahead *ahead) {               \
        multiply_tiles((struct format){__VA_ARGS__}, sums, packed, input, tokens, count, ahead);   \
    }                                                                                              \
    static void stream_##name(const struct panel *panel, int64_t row, int64_t spacing) {           \
        if (STREAM_TOKENS(most) > 1 && panel->tokens > 1)                                          \
            stream((struct format){__VA_ARGS__}, decoder, 2, panel, row, spacing);                 \
        else                                                                                       \
            stream((struct format){__VA_ARGS__}, decoder, 1, panel, row, spacing);                 \
    }
QUANTIZED_TYPES(DEFINE_KERNELS)

#define KERNELS_ROW(name, decoder, tile_owner, most, values, bytes, bits, centre, span,            \
                    has_offset, has_subscales)                                                     \
    [TARE_TYPE_##name] = {.form = (has_subscales) ? INPUT_CHUNK_SCALED : INPUT_SLICE_SCALED,       \
                          .block_values = (values),                                                \
                          .block_bytes = (bytes),                                                  \
                          .lanes = VEC_LANES,                                                      \
                          .packed_bytes = sizeof(struct packed),                                   \
                          .tile_tokens = TILE_TOKENS,                                              \
                          .streams = {VEC_LANES, VEC_LANES},                                       \
                          .stream_tokens = STREAM_TOKENS(most),                                    \
                          .decode = decode_##name,                                                 \
                          .pack = pack_##name,                                                     \
                          .tile = tile_##tile_owner,                                               \
                          .stream = stream_##name},

const struct weight_kernels *ISA_NAME(quantized_kernels)(tare_type type) {
    static const struct weight_kernels table[] = {QUANTIZED_TYPES(KERNELS_ROW)};
    return (size_t)type < COUNT_OF(table) && table[type].pack ? &table[type] : NULL;
}
