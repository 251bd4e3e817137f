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
    bool has_subscales; /* a scale is the chunk's times an integer */
};

enum { QUADS = SLICE / 4 };

struct slice {
    uvec quads[QUADS];
    uvec scales[2]; /* for each span: a sub-scale, or the bits of a float */
    vec offsets[2];
#ifdef DOT_SPLITS_SIGNS
    /* Only in a pack of 8-bit weights: see split_signs. */
    uvec signs[QUADS];
    uvec start;
#endif
};

/* One chunk of VEC_LANES rows. */
struct packed {
    struct slice slices[SLICES];
    vec scale; /* where there are sub-scales */
};

/* Two vectors of rows by this many tokens leave registers for the operands. */
enum { TILE_TOKENS = VEC_REGISTERS == 32 ? 6 : 4 };

/* Sums for `height` tokens by two packs, or by one vector of streams. Both are constants. */
struct tile {
    bool is_packed;
    bool is_flat; /* see has_flat_streams */
    int height;
    const struct quantized_chunk *input; /* one for each token */
    vec (*sums)[2];                      /* [height], within a chunk */
    uvec (*totals)[2];                   /* [height], where there are sub-scales */
};

INLINE int tile_width(const struct tile *tile) {
    return tile->is_packed ? 2 : 1;
}

/* The byte that stands for zero in a slice. */
INLINE int slice_zero(struct format format) {
    return format.centre ? zero_point(format.span) : format.bits == 8 ? BYTE_ZERO : 0;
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
    if (!slice_zero(format))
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

/* Adds slice `index` of the chunk, without its offset; `slices` has it for each vector. */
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
                    ivec dot = format.bits == 8 ? (ivec)partial : partial_integers(partial);
                    sum_add(tile, token, vector, vec_from_integers(dot),
                            (vec)scale * tile->input[token].scales[index]);
                }
            }
        }
    }
}

/* The sum of the scaled values that share an offset. Only one type needs it for half a slice, and
 * finds it in the start. */
INLINE vec span_sum(struct format format, const struct quantized_chunk *input, int index,
                    int span) {
    if (format.span == SLICE)
        return vec_set(input->sums[index]);
    return vec_from_integers(partial_integers(words_set(input->starts[span][index]))) *
           (input->scales[0] / (float)-zero_point(format.span));
}

INLINE void tile_add_offsets(struct format format, const struct tile *tile,
                             const struct slice *const slices[2], int index) {
    UNROLL
    for (int span = 0; span < SLICE / format.span; span++) {
        UNROLL
        for (int token = 0; token < tile->height; token++) {
            vec sum = span_sum(format, &tile->input[token], index, span);
            UNROLL
            for (int vector = 0; vector < tile_width(tile); vector++)
                sum_add(tile, token, vector, slices[vector]->offsets[span], sum);
        }
    }
}

/* Ends a chunk that has sub-scales. */
INLINE void tile_add_totals(const struct tile *tile, const vec scales[2]) {
    UNROLL
    for (int token = 0; token < tile->height; token++) {
        UNROLL
        for (int vector = 0; vector < tile_width(tile); vector++)
            sum_add(tile, token, vector, total_floats(tile->totals[token][vector]),
                    scales[vector] * tile->input[token].scales[0]);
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
        for (int span = 0; span < SLICE / format.span; span++) {
            to->scales[span] = slice->scales[span];
            if (format.has_offset)
                to->offsets[span] = slice->offsets[span];
        }
    } else {
        const struct slice *slices[2] = {slice, slice};
        tile_add_slice(format, sink->tile, slices, sink->index);
        if (format.has_offset)
            tile_add_offsets(format, sink->tile, slices, sink->index);
    }
    sink->index++;
}

/* Follows the slices of a chunk that has sub-scales. */
INLINE void emit_scale(struct sink *sink, vec scale) {
    if (sink->packs)
        sink->packed->scale = scale;
    else
        tile_add_totals(sink->tile, (vec[2]){scale});
}

#endif
