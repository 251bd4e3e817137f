/* One decoder for each quantised type, which packing, streaming and decoding to F32 all share. It
 * reads one block from each of VEC_LANES rows, `stride` bytes apart, and nothing outside them. The
 * raw bytes are transposed first, so the rest reads like scalar code on one block's words. */
#ifndef TARE_CPU_PRODUCT_DECODERS_H
#define TARE_CPU_PRODUCT_DECODERS_H

#include "plugins/cpu/product/kernels/slices.h"

/* `count` bits of every byte, moved from bit `from` to bit `to`, and zeros elsewhere. */
INLINE uvec byte_field(uvec x, int from, int count, int to) {
    uvec moved = from > to ? x >> (from - to) : x << (to - from);
    return moved & (((1u << count) - 1) << to) * EVERY_BYTE;
}

/* Reads 16 bytes of values, on which a decoder treats all bytes alike. */
INLINE void load_values(const struct sink *sink, uvec quads[4], const char *from, int64_t stride) {
    if (!sink->packs && sink->tile->is_flat)
        load_rows(quads, from, stride);
    else
        load_words(quads, from, stride);
}

INLINE void load_quads(const struct sink *sink, uvec quads[QUADS], const char *from,
                       int64_t stride) {
    load_values(sink, quads, from, stride);
    load_values(sink, quads + 4, from + PIECE_BYTES, stride);
}

/* F16 scale; F16 offset, if any; 32 fifth bits, if any; then 16 bytes, whose low nibbles are the
 * first 16 values. */
INLINE void decode_nibble_block(struct sink *sink, const char *block, int64_t stride) {
    struct format format = sink->format;
    uvec head[4], nibbles[4];
    load_words(head, block, stride);
    load_values(sink, nibbles, block + format.block_bytes - PIECE_BYTES, stride);
    /* If the head holds only the scale, that is quicker to read by itself. */
    bool is_bare = format.block_bytes == 2 + PIECE_BYTES;
    struct slice slice;
    slice.scales[0] = (uvec)(is_bare ? load_scales(block, stride) : lanes_f16(head[0]));
    slice.offset = lanes_f16(head[0] >> 16) * (1.0f / SUM_FACTOR);
    UNROLL
    for (int quad = 0; quad < QUADS; quad++) {
        slice.quads[quad] = byte_field(nibbles[quad % 4], quad / 4 * 4, 4, 0);
        int byte = (format.has_offset ? 4 : 2) + quad / 2;
        if (format.bits == 5)
            slice.quads[quad] |=
                flag_nibble(pick_bytes(head[byte / 4], byte % 4 * EVERY_BYTE), quad % 2);
    }
    emit_slice(sink, &slice);
}

/* F16 scale, 32 bytes. */
INLINE void decode_q8_0(struct sink *sink, const char *block, int64_t stride) {
    struct slice slice;
    slice.scales[0] = (uvec)load_scales(block, stride);
    load_quads(sink, slice.quads, block + 2, stride);
    emit_slice(sink, &slice);
}

/* F16 scale; F16 scale of the minimums; 8 sub-scales and 8 minimums, of 6 bits each; 32 bytes of
 * fifth bits, if any, one bit for each slice; then 32 bytes of nibbles for each pair of slices. */
INLINE void decode_nibble_chunk(struct sink *sink, const char *block, int64_t stride) {
    struct format format = sink->format;
    uvec head[4], fifth_bits[QUADS], nibbles[QUADS];
    load_words(head, block, stride);
    if (format.bits == 5)
        load_quads(sink, fifth_bits, block + 16, stride);
    uvec subscales[2] = {byte_field(head[1], 0, 6, 0),
                         byte_field(head[3], 0, 4, 0) | byte_field(head[1], 6, 2, 4)};
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        if (index % 2 == 0)
            load_quads(sink, nibbles, block + format.block_bytes - 128 + index * 16, stride);
        struct slice slice;
        slice.scales[0] = subscale_from_byte(subscales[index / 4], index % 4, false);
        UNROLL
        for (int quad = 0; quad < QUADS; quad++) {
            slice.quads[quad] = byte_field(nibbles[quad], index % 2 * 4, 4, 0);
            if (format.bits == 5)
                slice.quads[quad] |= byte_field(fifth_bits[quad], index, 1, 4);
        }
        emit_slice(sink, &slice);
    }
    uvec minimums[2] = {byte_field(head[2], 0, 6, 0),
                        byte_field(head[3], 4, 4, 0) | byte_field(head[2], 6, 2, 4)};
    emit_scales(sink, lanes_f16(head[0]), -lanes_f16(head[0] >> 16), minimums);
}

/* 128 bytes of low nibbles, 64 of upper pairs of bits, 16 signed sub-scales, F16 scale. Each half
 * of the chunk has half of each; its slices take the nibbles of bytes 0-31 and 32-63, low first. */
INLINE void decode_q6_k(struct sink *sink, const char *block, int64_t stride) {
    /* It is read out of order, which hides the streams from the processor's prefetcher. */
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        prefetch((uintptr_t)lane_row(block, stride, lane) + 5 * CACHE_LINE, sink->packs ? 0 : 210);
    uvec subscales[4], nibbles[2][QUADS], upper[QUADS];
    load_words(subscales, block + 192, stride);
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        int half = index / 4, part = index % 4;
        if (part == 0)
            load_quads(sink, upper, block + 128 + half * 32, stride);
        if (part < 2)
            load_quads(sink, nibbles[part], block + half * 64 + part * 32, stride);
        struct slice slice;
        UNROLL
        for (int span = 0; span < 2; span++)
            slice.scales[span] =
                subscale_from_byte(subscales[index / 2], index % 2 * 2 + span, true);
        UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            slice.quads[quad] = byte_field(nibbles[part % 2][quad], part / 2 * 4, 4, 0) |
                                byte_field(upper[quad], part * 2, 2, 4);
        emit_slice(sink, &slice);
    }
    emit_scale(sink, load_scales(block + 208, stride));
}

/* The low two bits of a slice's values, where 32 bytes hold those of four slices. */
INLINE void load_bit_pairs(const struct sink *sink, struct slice *slice, uvec pairs[QUADS],
                           const char *from, int64_t stride, int index) {
    if (index % 4 == 0)
        load_quads(sink, pairs, from + index / 4 * SLICE, stride);
    UNROLL
    for (int quad = 0; quad < QUADS; quad++)
        slice->quads[quad] = byte_field(pairs[quad], index % 4 * 2, 2, 0);
}

/* 16 bytes, each a sub-scale with a minimum above it; 64 bytes of pairs of bits; F16 scale; F16
 * scale of the minimums. */
INLINE void decode_q2_k(struct sink *sink, const char *block, int64_t stride) {
    uvec head[4], tail[4], pairs[QUADS];
    load_words(head, block, stride);
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        struct slice slice;
        load_bit_pairs(sink, &slice, pairs, block + 16, stride, index);
        UNROLL
        for (int span = 0; span < 2; span++)
            slice.scales[span] = subscale_from_byte(byte_field(head[index / 2], 0, 4, 0),
                                                    index % 2 * 2 + span, false);
        emit_slice(sink, &slice);
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        head[i] = byte_field(head[i], 4, 4, 0);
    load_words(tail, block + 84 - PIECE_BYTES, stride);
    emit_scales(sink, lanes_f16(tail[3]), -lanes_f16(tail[3] >> 16), head);
}

/* 32 bytes of third bits, one bit for each slice; 64 bytes of pairs of bits; 16 sub-scales centred
 * on 32, as 8 bytes of nibbles and 4 of upper pairs of bits; F16 scale. */
INLINE void decode_q3_k(struct sink *sink, const char *block, int64_t stride) {
    uvec tail[4], fields[3], third_bits[QUADS], pairs[QUADS];
    load_words(tail, block + 110 - PIECE_BYTES, stride);
    UNROLL
    for (int i = 0; i < 3; i++)
        fields[i] = tail[i] >> 16 | tail[i + 1] << 16;
    load_quads(sink, third_bits, block, stride);
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        int word = index / 2;
        uvec subscales = byte_field(fields[word % 2], word / 2 * 4, 4, 0) |
                         byte_field(fields[2], word * 2, 2, 4);
        struct slice slice;
        load_bit_pairs(sink, &slice, pairs, block + 32, stride, index);
        UNROLL
        for (int span = 0; span < 2; span++)
            slice.scales[span] =
                subscale_from_byte((uvec)((byte_vec)subscales - 32), index % 2 * 2 + span, true);
        UNROLL
        for (int quad = 0; quad < QUADS; quad++)
            slice.quads[quad] |= byte_field(third_bits[quad], index, 1, 2);
        emit_slice(sink, &slice);
    }
    emit_scale(sink, lanes_f16(tail[3] >> 16));
}

/* 16 bytes, whose low nibbles are the first 16 values. Each names one of the IQ4 types' levels. */
INLINE void emit_levels(struct sink *sink, vec scale, const char *from, int64_t stride) {
    static const int8_t levels[PIECE_BYTES] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};
    uvec nibbles[4];
    load_values(sink, nibbles, from, stride);
    struct slice slice;
    slice.scales[0] = (uvec)scale;
    UNROLL
    for (int quad = 0; quad < QUADS; quad++)
        slice.quads[quad] = look_up(levels, byte_field(nibbles[quad % 4], quad / 4 * 4, 4, 0));
    emit_slice(sink, &slice);
}

/* F16 scale, levels. */
INLINE void decode_iq4_nl(struct sink *sink, const char *block, int64_t stride) {
    emit_levels(sink, load_scales(block, stride), block + 2, stride);
}

/* F16 scale; 8 sub-scales centred on 32, as 2 bytes of upper pairs of bits and 4 of nibbles; the
 * levels of each slice. Sums of 8-bit weights are too wide to gain from integer sub-scales. */
INLINE void decode_iq4_xs(struct sink *sink, const char *block, int64_t stride) {
    uvec head[4];
    load_words(head, block, stride);
    vec scale = lanes_f16(head[0]);
    uvec upper = head[0] >> 12, lower = head[1];
#pragma GCC unroll 1
    for (int index = 0; index < SLICES; index++, upper >>= 2, lower >>= 4) {
        vec subscale = vec_from_integers((ivec)((upper & 0x30) | (lower & 0xF)) - 32);
        emit_levels(sink, scale * subscale, block + 8 + index * PIECE_BYTES, stride);
    }
}

/* The type; its decoder; a type that unpacks to the same arithmetic, and whose tiles it then uses;
 * the most tokens for which streams beat packs; and its `struct format` field by field. */
#define QUANTIZED_TYPES(ROW)                                                                       \
    ROW(Q4_0, decode_nibble_block, Q4_0, 2, SLICE, 18, 4, 8, 32, false, false)                     \
    ROW(Q4_1, decode_nibble_block, Q4_1, 2, SLICE, 20, 4, 0, 32, true, false)                      \
    ROW(Q5_0, decode_nibble_block, Q5_0, 2, SLICE, 22, 5, 16, 32, false, false)                    \
    ROW(Q5_1, decode_nibble_block, Q5_1, 2, SLICE, 24, 5, 0, 32, true, false)                      \
    ROW(Q8_0, decode_q8_0, Q8_0, 2, SLICE, 34, 8, 0, 32, false, false)                             \
    ROW(Q2_K, decode_q2_k, Q2_K, 1, CHUNK, 84, 2, 0, 16, true, true)                               \
    ROW(Q3_K, decode_q3_k, Q6_K, 1, CHUNK, 110, 3, 4, 16, false, true)                             \
    ROW(Q4_K, decode_nibble_chunk, Q4_K, 2, CHUNK, 144, 4, 0, 32, true, true)                      \
    ROW(Q5_K, decode_nibble_chunk, Q5_K, 2, CHUNK, 176, 5, 0, 32, true, true)                      \
    ROW(Q6_K, decode_q6_k, Q6_K, 2, CHUNK, 210, 6, 32, 16, false, true)                            \
    ROW(IQ4_NL, decode_iq4_nl, Q8_0, 1, SLICE, 18, 8, 0, 32, false, false)                         \
    ROW(IQ4_XS, decode_iq4_xs, Q8_0, 1, CHUNK, 136, 8, 0, 32, false, false)

#endif
