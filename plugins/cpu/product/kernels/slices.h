/* Quantised weights once unpacked, and their product with quantised inputs.
 *
 * Every type unpacks to the same thing: slices of 32 bytes a row, with scales and an offset. A
 * decoder hands its slices to a sink, which either stores them for many tokens or multiplies them
 * at once by a few. Both ways do the same arithmetic in the same order, so a token's result does
 * not depend on the tokens beside it. */
#ifndef TARE_CPU_PRODUCT_SLICES_H
#define TARE_CPU_PRODUCT_SLICES_H

#include "plugins/cpu/product/kernels/lanes.h"
#include "plugins/cpu/product/weights.h"

/* A weight is scale * (q - centre) + offset. All of this is constant wherever it is used. */
struct format {
    int block_values; /* SLICE or CHUNK */
    int block_bytes;
    int bits;   /* of q, which is signed if they are 8 */
    int centre; /* 0, or 2 to the power bits - 1 */
    int span;   /* the values that share a scale and an offset: SLICE, or half of it */
    bool has_offset;
    bool has_subscales; /* a scale is the chunk's times an integer, and so is an offset */
};

enum { QUADS = SLICE / 4 };

struct slice {
    uvec quads[QUADS];
    uvec scales[2]; /* for each span: a sub-scale, or the bits of a float */
    vec offset;     /* over SUM_FACTOR; only where there are no sub-scales */
#ifdef DOT_SPLITS_SIGNS
    /* Only in a pack of 8-bit weights: see split_signs. */
    uvec signs[QUADS];
    uvec start;
#endif
};

/* What the slices of a chunk share, where there are sub-scales. */
struct chunk_scales {
    vec scale;
    vec offset_scale;
    uvec minimums[SLICES]; /* the offsets' integers, in 16 bits for each span */
};

/* One chunk of VEC_LANES rows. */
struct packed {
    struct slice slices[SLICES];
    struct chunk_scales scales;
};

/* Two vectors of rows by this many tokens leave registers for the operands. */
enum { TILE_TOKENS = VEC_REGISTERS == 32 ? 6 : 4 };

/* Sums for `height` tokens by two packs, or by one vector of streams. Both are constants. */
struct tile {
    bool is_packed;
    bool is_flat; /* see has_flat_streams */
    int height;
    const struct quantized_chunk *input; /* one for each token */
    vec (*sums)[2];                      /* [height]; without sub-scales, only of this chunk */
    uvec (*totals)[2];                   /* [height], where there are sub-scales */
};

INLINE int tile_width(const struct tile *tile) {
    return tile->is_packed ? 2 : 1;
}

/* Four bits cannot overflow even if they are not centred. The input's sum then centres the product
 * as it is scaled, which saves adding a start. */
INLINE bool is_centred_by_sum(struct format format) {
    return format.centre == -SUM_FACTOR && !format.has_subscales;
}

/* The byte that stands for zero in a slice. */
INLINE int slice_zero(struct format format) {
    if (is_centred_by_sum(format))
        return format.centre;
    return format.centre ? zero_point(format.span) : format.bits == 8 ? BYTE_ZERO : 0;
}

INLINE int minimum_pairs(struct format format) {
    return format.has_offset ? CHUNK / format.span / 2 : 0;
}

/* The quads that a partial sum can take without overflow. */
INLINE int run_length(struct format format) {
#ifdef DOT_IN_PAIRS
    if (!format.centre && format.bits > 4)
        return format.bits == 8 ? QUADS : 4;
#endif
    return format.span / 4;
}

/* One token is multiplied sooner by weights that stay as load_rows leaves them. Its products are
 * transposed instead, which halve at each step, and its values take a load for 16, not for 4. */
INLINE bool has_flat_streams(struct format format) {
    return format.bits == 4 || format.bits >= 6;
}

#ifdef DOT_SPLITS_SIGNS
/* Keeps the magnitudes of 8-bit weights, and all ones where they are negative. Flipping the input's
 * bits there is cheaper than negating it, but gives -x - 1; the start makes up for that. */
INLINE void split_signs(struct slice *slice) {
    uvec shortfall = {0};
    UNROLL
    for (int quad = 0; quad < QUADS; quad++) {
        slice->signs[quad] = (uvec)((signed_bytes)slice->quads[quad] < 0);
        slice->quads[quad] = byte_magnitudes(slice->quads[quad]);
        shortfall = dot_add(shortfall, slice->quads[quad], slice->signs[quad]);
    }
    slice->start = (uvec)-partial_integers(shortfall);
}
#endif

/* A quad of a pack as q - centre. */
INLINE uvec signed_quad(struct format format, const struct slice *slice, int quad) {
#ifdef DOT_SPLITS_SIGNS
    if (format.bits == 8)
        return (uvec)((byte_vec)(slice->quads[quad] ^ slice->signs[quad]) -
                      (byte_vec)slice->signs[quad]);
#endif
    return (uvec)((byte_vec)slice->quads[quad] - (uint8_t)slice_zero(format));
}

#ifdef DOT_IN_PAIRS
/* 8-bit weights fill a pair at once, so theirs is a partial sum of 32 bits on every set. */
INLINE uvec quad_product(struct format format, bool is_packed, const struct slice *slice, int quad,
                         uvec x) {
    uvec w = slice->quads[quad];
    if (format.bits < 8)
        return dot_add((uvec){0}, w, x);
    (void)is_packed;
#ifdef DOT_SPLITS_SIGNS
    if (is_packed)
        return (uvec)partial_integers(dot_add((uvec){0}, w, x ^ slice->signs[quad]));
#endif
    return (uvec)partial_integers(dot_bytes(w, x));
}
#endif

INLINE uvec partials_add(struct format format, uvec a, uvec b) {
#ifdef DOT_IN_PAIRS
    if (format.bits < 8)
        return (uvec)((pair_vec)a + (pair_vec)b);
#endif
    (void)format;
    return a + b;
}

/* Adds a quad of two packs or one vector of streams, times a token's, to their partial sums. */
INLINE void quads_add(struct format format, int width, uvec partials[2],
                      const struct slice *const slices[2], int quad, uvec x) {
#ifdef DOT_IN_PAIRS
    /* With both products ahead of both sums, fewer sums end up on the multipliers' ports. */
    uvec products[2];
    UNROLL
    for (int vector = 0; vector < width; vector++)
        products[vector] = quad_product(format, width == 2, slices[vector], quad, x);
    UNROLL
    for (int vector = 0; vector < width; vector++)
        partials[vector] = in_order(partials_add(format, partials[vector], products[vector]));
#else
    (void)format;
    UNROLL
    for (int vector = 0; vector < width; vector++)
        partials[vector] = dot_add(partials[vector], slices[vector]->quads[quad], x);
#endif
}

INLINE void tile_clear(const struct tile *tile) {
    UNROLL
    for (int token = 0; token < tile->height; token++) {
        tile->sums[token][0] = tile->sums[token][1] = vec_zero();
        tile->totals[token][0] = tile->totals[token][1] = (uvec){0};
    }
}

INLINE void sum_add(const struct tile *tile, int token, int vector, vec a, vec b) {
    tile->sums[token][vector] = vec_fma(a, b, tile->sums[token][vector]);
}

/* Unpacked weights are centred on the zero point, so that types can share tiles. A stream leaves
 * them where they are and scales the start instead, which is less work. */
INLINE uvec run_start(struct format format, const struct tile *tile, const struct slice *slice,
                      uint32_t start) {
    (void)slice;
#ifdef DOT_SPLITS_SIGNS
    if (format.bits == 8 && tile->is_packed)
        return slice->start;
#endif
    if (!slice_zero(format) || is_centred_by_sum(format))
        return (uvec){0};
    if (tile->is_packed || !format.centre)
        return words_set(start);
    return partial_halved(words_set(start), __builtin_ctz(slice_zero(format) / format.centre));
}

/* Sums one run of quads, which starts at `first`, of slice `index`. */
INLINE void run_dots(struct format format, const struct tile *tile,
                     const struct slice *const slices[2], int index, int first,
                     uvec partials[TILE_TOKENS][2]) {
    UNROLL
    for (int quad = first; quad < first + run_length(format); quad++) {
        UNROLL
        for (int token = 0; token < tile->height; token++) {
            const struct quantized_chunk *input = &tile->input[token];
            UNROLL
            for (int vector = 0; vector < tile_width(tile); vector++)
                if (quad == first)
                    partials[token][vector] =
                        run_start(format, tile, slices[vector], input->starts[first / 4][index]);
            quads_add(format, tile_width(tile), partials[token], slices, quad,
                      words_broadcast(input->values + index * SLICE + quad * 4));
        }
    }
}

/* The same for a flat slice and one token. */
INLINE uvec flat_dots(struct format format, const struct tile *tile,
                      const struct slice *const slices[2], int index, int first) {
    uvec rows[4][2] = {0}, halves[2];
    UNROLL
    for (int quad = first; quad < first + run_length(format); quad++)
        quads_add(format, 1, rows[quad % 4], slices, quad,
                  repeat_piece(tile->input->values + index * SLICE + quad / 4 * PIECE_BYTES));
    UNROLL
    for (int i = 0; i < 2; i++)
        halves[i] = partials_add(format, zip_low(rows[2 * i][0], rows[2 * i + 1][0]),
                                 zip_high(rows[2 * i][0], rows[2 * i + 1][0]));
    uvec start = run_start(format, tile, slices[0], tile->input->starts[first / 4][index]);
    return partials_add(format, partials_add(format, start, zip_pairs_low(halves[0], halves[1])),
                        zip_pairs_high(halves[0], halves[1]));
}

INLINE void tile_add_offsets(const struct tile *tile, const struct slice *const slices[2],
                             int index) {
    UNROLL
    for (int token = 0; token < tile->height; token++) {
        UNROLL
        for (int vector = 0; vector < tile_width(tile); vector++)
            sum_add(tile, token, vector, slices[vector]->offset,
                    vec_set(tile->input[token].sums[index]));
    }
}

/* Adds slice `index` of the chunk; `slices` has it for each vector. */
INLINE void tile_add_slice(struct format format, const struct tile *tile,
                           const struct slice *const slices[2], int index) {
    UNROLL
    for (int first = 0; first < QUADS; first += run_length(format)) {
        uvec partials[TILE_TOKENS][2];
        if (tile->is_flat)
            partials[0][0] = flat_dots(format, tile, slices, index, first);
        else
            run_dots(format, tile, slices, index, first, partials);
        UNROLL
        for (int token = 0; token < tile->height; token++) {
            UNROLL
            for (int vector = 0; vector < tile_width(tile); vector++) {
                uvec partial = partials[token][vector];
                uvec scale = slices[vector]->scales[first * 4 / format.span];
                if (format.has_subscales) {
                    uvec *total = &tile->totals[token][vector];
                    *total = total_add(*total, partial, scale);
                } else {
                    const struct quantized_chunk *input = &tile->input[token];
                    vec dot = vec_from_integers(format.bits == 8 ? (ivec)partial
                                                                 : partial_integers(partial));
                    if (is_centred_by_sum(format))
                        sum_add(tile, token, vector,
                                vec_fma(dot, vec_set(input->scales[index]),
                                        vec_set(input->sums[index])),
                                (vec)scale);
                    else
                        sum_add(tile, token, vector, dot, (vec)scale * input->scales[index]);
                }
            }
        }
    }
    if (format.has_offset && !format.has_subscales)
        tile_add_offsets(tile, slices, index);
}

/* Ends a chunk that has sub-scales. */
INLINE void tile_add_totals(struct format format, const struct tile *tile,
                            const struct chunk_scales *const scales[2]) {
    UNROLL
    for (int token = 0; token < tile->height; token++) {
        const struct quantized_chunk *input = &tile->input[token];
        const char *sums =
            format.span == SLICE ? (const char *)input->slice_sums : (const char *)input->half_sums;
        UNROLL
        for (int vector = 0; vector < tile_width(tile); vector++) {
            vec total = total_floats(tile->totals[token][vector]) * scales[vector]->scale;
            if (format.has_offset) {
                ivec offsets = {0};
                UNROLL
                for (int i = 0; i < minimum_pairs(format); i++)
                    offsets = pairs_add(offsets, scales[vector]->minimums[i],
                                        words_broadcast(sums + 4 * i));
                total = vec_fma(vec_from_integers(offsets), scales[vector]->offset_scale, total);
            }
            sum_add(tile, token, vector, total, vec_set(input->scale));
        }
    }
}

/* Takes one block of VEC_LANES rows from a decoder. */
struct sink {
    struct format format;
    bool packs; /* a constant, which says which of the next two is there */
    struct packed *packed;
    const struct tile *tile; /* one vector wide */
    int index;               /* of the next slice within the chunk */
};

/* The slice's quads are q, and its scales are as `struct slice` says. */
INLINE void emit_slice(struct sink *sink, struct slice *slice) {
    struct format format = sink->format;
    uint8_t shift = sink->packs || !format.centre ? slice_zero(format) - format.centre : 0;
    UNROLL
    for (int quad = 0; quad < QUADS; quad++)
        slice->quads[quad] = (uvec)((byte_vec)slice->quads[quad] + shift);
    if (sink->packs) {
        struct slice *to = &sink->packed->slices[sink->index];
        UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            to->quads[quad] = slice->quads[quad];
#ifdef DOT_SPLITS_SIGNS
        if (format.bits == 8)
            split_signs(to);
#endif
        UNROLL
        for (int span = 0; span < SLICE / format.span; span++)
            to->scales[span] = slice->scales[span];
        if (format.has_offset && !format.has_subscales)
            to->offset = slice->offset;
    } else {
        tile_add_slice(format, sink->tile, (const struct slice *[2]){slice, slice}, sink->index);
    }
    sink->index++;
}

/* Follows the slices of a chunk that has sub-scales. With offsets, `minimums` has a byte for each
 * span, which times `offset_scale` is its offset. */
INLINE void emit_scales(struct sink *sink, vec scale, vec offset_scale, const uvec *minimums) {
    struct chunk_scales own, *to = sink->packs ? &sink->packed->scales : &own;
    to->scale = scale;
    to->offset_scale = offset_scale;
    UNROLL
    for (int i = 0; i < minimum_pairs(sink->format); i++)
        to->minimums[i] =
            pick_bytes(minimums[i / 2], picks(i % 2 * 2, NO_BYTE, i % 2 * 2 + 1, NO_BYTE));
    if (!sink->packs)
        tile_add_totals(sink->format, sink->tile, (const struct chunk_scales *[2]){to, to});
}

INLINE void emit_scale(struct sink *sink, vec scale) {
    emit_scales(sink, scale, vec_zero(), NULL);
}

#endif
