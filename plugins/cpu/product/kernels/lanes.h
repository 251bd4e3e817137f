/* The primitives of products, with one row of weights in each 32-bit lane. Four consecutive bytes
 * of a row, in its lane, are a quad. Each instruction set's header defines:
 *
 *     load_pieces(rows)               16 bytes at rows[0], rows[4] and so on, to fill the vector
 *     repeat_piece(p)                 the same 16 bytes, to fill the vector
 *     zip_low(a, b), zip_high(a, b)   a0 b0 a1 b1 and a2 b2 a3 b3, within each piece
 *     zip_pairs_low, zip_pairs_high   a0 a1 b0 b1 and a2 a3 b2 b3, likewise
 *     lanes_f16(x)                    the low half of each lane, read as F16
 *     pick_bytes(x, picks)            each byte of `picks` names one of the lane's, or is NO_BYTE
 *     look_up(table, x)               each byte of x names one of the table's 16
 *     flag_nibble(x, high)            16 where byte i has bit i of its low or high nibble, else 0
 *     store_bytes(p, a, b)            two vectors of integers that fit 8 signed bits
 *     dot_add(partial, w, x)          adds the dot product of each lane's quads; x is signed, and w
 *                                     is as zero_point() leaves it
 *     pairs_add(total, a, b)          adds the dot product of each lane's signed 16-bit halves;
 *                                     b is the same in every lane
 *
 * A set either keeps a partial sum as one 32-bit integer, or defines DOT_IN_PAIRS and keeps it as
 * two of 16 bits, each over half of every quad. Then w is below 64, and there are also:
 *
 *     dot_widen(partial, factors)     the sum of the two halves, each times its 16-bit factor
 *     dot_bytes(w, x)                 the partial sum of one quad of signed 8-bit weights
 *     in_order(sum)                   the sum, which the compiler may then not regroup
 *
 * If it defines DOT_SPLITS_SIGNS too, dot_add is faster than dot_bytes and takes one quad of w up
 * to 128, such as byte_magnitudes(w) gives.
 *
 * BYTE_ZERO is 128 where the weights of dot_add must be unsigned even if they take 8 bits. */
#ifndef TARE_CPU_PRODUCT_LANES_H
#define TARE_CPU_PRODUCT_LANES_H

#include "plugins/cpu/product/weights.h"
#include "plugins/cpu/vector/vector.h"

#include <stdbool.h>

/* GCC's checks of scopes, pointers and indices would pin every array of registers here to the
 * stack, and the kernels would take minutes to compile. Inlined into a function that is checked,
 * their loads and stores still get AddressSanitizer's, so loops are kept to have fewer of them. */
#ifdef __SANITIZE_ADDRESS__
#undef UNROLL
#define UNROLL
#undef INLINE
#define INLINE static inline __attribute__((always_inline, no_sanitize("address", "undefined")))
#endif

typedef uint8_t byte_vec __attribute__((vector_size(sizeof(vec))));
typedef int8_t signed_bytes __attribute__((vector_size(sizeof(vec))));
typedef uint16_t pair_vec __attribute__((vector_size(sizeof(vec))));
typedef int16_t signed_pairs __attribute__((vector_size(sizeof(vec))));

enum { PIECE_BYTES = 16, EVERY_BYTE = 0x01010101, NO_BYTE = 0x80, BIT_FOR_EACH_BYTE = 0x08040201 };

/* The picks of pick_bytes, as indices into each piece. */
INLINE uvec piece_indices(uint32_t picks) {
    return ((uvec)vec_lane_numbers() % 4 * 4) * EVERY_BYTE + picks;
}

#if defined(ISA_IS_AVX512)
#include "plugins/cpu/product/kernels/lanes/avx512.h"
#elif defined(ISA_IS_AVX2)
#include "plugins/cpu/product/kernels/lanes/avx2.h"
#elif defined(ISA_IS_NEON)
#include "plugins/cpu/product/kernels/lanes/neon.h"
#else
#include "plugins/cpu/product/kernels/lanes/portable.h"
#endif

INLINE uvec words_set(uint32_t word) {
    return (uvec){0} + word;
}

/* The same four bytes in every lane. */
INLINE uvec words_broadcast(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return words_set(word);
}

INLINE uint32_t picks(uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
    return first | second << 8 | third << 16 | fourth << 24;
}

/* Swaps words and vectors within each piece. */
INLINE void transpose(uvec to[4], uvec a, uvec b, uvec c, uvec d) {
    uvec ab_low = zip_low(a, b), ab_high = zip_high(a, b);
    uvec cd_low = zip_low(c, d), cd_high = zip_high(c, d);
    to[0] = zip_pairs_low(ab_low, cd_low);
    to[1] = zip_pairs_high(ab_low, cd_low);
    to[2] = zip_pairs_low(ab_high, cd_high);
    to[3] = zip_pairs_high(ab_high, cd_high);
}

/* Hidden from the compiler, a row's offset stays in a register. It would otherwise work out an
 * address for every load. */
INLINE const char *lane_row(const char *from, int64_t stride, int lane) {
    int64_t offset = lane * stride;
    if (lane > 0)
        __asm__("" : "+r"(offset));
    return from + offset;
}

/* Reads 16 bytes from each of VEC_LANES rows; `pieces[i]` gets those of rows i, i + 4 and so on. */
INLINE void load_rows(uvec pieces[4], const char *from, int64_t stride) {
    const char *rows[VEC_LANES];
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        rows[lane] = lane_row(from, stride, lane);
    UNROLL
    for (int i = 0; i < 4; i++)
        pieces[i] = load_pieces(rows + i);
}

/* The same, but `words[i]` gets the i-th word of each row. */
INLINE void load_words(uvec words[4], const char *from, int64_t stride) {
    uvec pieces[4];
    load_rows(pieces, from, stride);
    transpose(words, pieces[0], pieces[1], pieces[2], pieces[3]);
}

/* Reads one F16 from each of VEC_LANES rows. */
INLINE vec load_scales(const char *from, int64_t stride) {
    uint16_t halves __attribute__((vector_size(sizeof(vec) / 2))) = {0};
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++) {
        uint16_t half;
        memcpy(&half, lane_row(from, stride, lane), sizeof half);
        halves[lane] = half;
    }
    return vec_load_f16((const uint16_t *)&halves);
}

/* The reverse of load_words. */
INLINE void store_words(char *to, int64_t stride, const uvec words[4]) {
    uvec rows[4];
    transpose(rows, words[0], words[1], words[2], words[3]);
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        memcpy(to + lane * stride, (const char *)&rows[lane % 4] + lane / 4 * PIECE_BYTES,
               PIECE_BYTES);
}

/* Unlike fetch_lines it is unrolled, for a constant size, and may reach past any object. */
INLINE void prefetch(uintptr_t address, int bytes) {
    UNROLL
    for (int offset = 0; offset < bytes; offset += CACHE_LINE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its object */
        __builtin_prefetch((const void *)(address + offset));
}

/* Asks for the next piece, if its turn has come. */
INLINE void look_ahead(struct lookahead *ahead, int piece_bytes) {
    if (ahead->wait-- > 0)
        return;
    ahead->wait = --ahead->pieces > 0 ? ahead->pause : INT32_MAX;
    prefetch(ahead->next, piece_bytes);
    ahead->next += ahead->stride;
}

/* During slice `index` of a tile whose tokens take so many bytes, asks for a share of the next's.
 */
INLINE void look_at_tokens(const struct lookahead *ahead, int bytes, const void *input, int index) {
    if (ahead->fetches_tokens)
        prefetch((uintptr_t)input + bytes + index * (bytes / SLICES), bytes / SLICES);
}

/* Adds a tile's two vectors for one token to their place in memory. */
INLINE void add_pair(float *to, const vec pair[2]) {
    vec_store(to, vec_load(to) + pair[0]);
    vec_store(to + VEC_LANES, vec_load(to + VEC_LANES) + pair[1]);
}

/* The byte that stands for zero in weights that are centred on it, given how many values share a
 * start. In pairs, a half then sums span / 2 products of at most (512 / span) * 127, which fits 16
 * bits; it may wrap round on the way there. */
INLINE int zero_point(int span) {
    return BYTE_ZERO ? BYTE_ZERO : 512 / span;
}

/* A total sums partials, each times an integer sub-scale. In pairs, widening applies the sub-scale
 * for nothing. Otherwise totals are floats, as multiplying 32-bit integers is no faster. */
#ifdef DOT_IN_PAIRS
INLINE ivec partial_integers(uvec partial) {
    return dot_widen(partial, words_set(0x10001));
}

INLINE uvec partial_halved(uvec partial, int times) {
    return (uvec)((signed_pairs)partial >> times);
}

INLINE uvec subscale_from_byte(uvec x, int index, bool is_signed) {
    return is_signed
               ? (uvec)((signed_pairs)pick_bytes(x, picks(NO_BYTE, index, NO_BYTE, index)) >> 8)
               : pick_bytes(x, picks(index, NO_BYTE, index, NO_BYTE));
}

INLINE vec subscale_floats(uvec subscale) {
    return vec_from_integers((ivec)subscale >> 16);
}

INLINE uvec total_add(uvec total, uvec partial, uvec subscale) {
    return total + (uvec)dot_widen(partial, subscale);
}

INLINE vec total_floats(uvec total) {
    return vec_from_integers((ivec)total);
}
#else
INLINE ivec partial_integers(uvec partial) {
    return (ivec)partial;
}

INLINE uvec partial_halved(uvec partial, int times) {
    return (uvec)((ivec)partial >> times);
}

INLINE uvec subscale_from_byte(uvec x, int index, bool is_signed) {
    return (uvec)vec_from_integers(
        is_signed ? (ivec)(x << (24 - 8 * index)) >> 24
                  : (ivec)pick_bytes(x, picks(index, NO_BYTE, NO_BYTE, NO_BYTE)));
}

INLINE vec subscale_floats(uvec subscale) {
    return (vec)subscale;
}

INLINE uvec total_add(uvec total, uvec partial, uvec subscale) {
    return (uvec)vec_fma(vec_from_integers((ivec)partial), (vec)subscale, (vec)total);
}

INLINE vec total_floats(uvec total) {
    return (vec)total;
}
#endif

#endif
