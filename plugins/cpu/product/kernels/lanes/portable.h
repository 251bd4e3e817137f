/* No intrinsics, and only multiplications of 16 bits, which every baseline has. See lanes.h. */
#ifndef TARE_CPU_PRODUCT_LANES_PORTABLE_H
#define TARE_CPU_PRODUCT_LANES_PORTABLE_H

#define DOT_IN_PAIRS
enum { BYTE_ZERO = 0 };

typedef uint64_t double_words __attribute__((vector_size(16)));

INLINE uvec repeat_piece(const void *from) {
    uvec piece;
    memcpy(&piece, from, sizeof piece);
    return piece;
}

INLINE uvec load_pieces(const char *const rows[]) {
    return repeat_piece(rows[0]);
}

INLINE uvec zip_low(uvec a, uvec b) {
    return (uvec){a[0], b[0], a[1], b[1]};
}

INLINE uvec zip_high(uvec a, uvec b) {
    return (uvec){a[2], b[2], a[3], b[3]};
}

INLINE uvec zip_pairs_low(uvec a, uvec b) {
    return (uvec)(double_words){((double_words)a)[0], ((double_words)b)[0]};
}

INLINE uvec zip_pairs_high(uvec a, uvec b) {
    return (uvec)(double_words){((double_words)a)[1], ((double_words)b)[1]};
}

INLINE vec lanes_f16(uvec x) {
    return widen_f16(x & 0xFFFF);
}

INLINE uvec pick_bytes(uvec x, uint32_t picks) {
    uvec picked = {0};
    UNROLL
    for (int shift = 0; shift < 32; shift += 8)
        if (!(picks >> shift & NO_BYTE))
            picked |= (x >> (picks >> shift & 3) * 8 & 0xFF) << shift;
    return picked;
}

static __attribute__((noinline, unused)) uvec look_up(const int8_t *table, uvec x) {
    byte_vec bytes = (byte_vec)x;
    for (int i = 0; i < PIECE_BYTES; i++)
        bytes[i] = table[bytes[i]];
    return (uvec)bytes;
}

INLINE uvec flag_nibble(uvec x, bool high) {
    return (uvec)((byte_vec)(x & (uint32_t)BIT_FOR_EACH_BYTE << 4 * high) != 0) & 16 * EVERY_BYTE;
}

INLINE void store_bytes(int8_t *to, ivec a, ivec b) {
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++) {
        to[lane] = (int8_t)a[lane];
        to[VEC_LANES + lane] = (int8_t)b[lane];
    }
}

INLINE uvec in_order(uvec sum) {
    return sum;
}

INLINE pair_vec even_bytes(uvec x) {
    return (pair_vec)((signed_pairs)((pair_vec)x << 8) >> 8);
}

INLINE pair_vec odd_bytes(uvec x) {
    return (pair_vec)((signed_pairs)x >> 8);
}

INLINE uvec dot_bytes(uvec w, uvec x) {
    return (uvec)(even_bytes(w) * even_bytes(x) + odd_bytes(w) * odd_bytes(x));
}

INLINE uvec dot_add(uvec partial, uvec w, uvec x) {
    return (uvec)((pair_vec)partial + (pair_vec)dot_bytes(w, x));
}

INLINE ivec dot_widen(uvec partial, uvec factors) {
    return (((ivec)(partial << 16) >> 16) + ((ivec)partial >> 16)) * ((ivec)factors >> 16);
}

INLINE ivec pairs_add(ivec total, uvec a, uvec b) {
    return total + ((ivec)(a << 16) >> 16) * ((ivec)(b << 16) >> 16) +
           ((ivec)a >> 16) * ((ivec)b >> 16);
}

#endif
