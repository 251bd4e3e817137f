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

INLINE void load_quads(uvec quads[QUADS], const char *from, int64_t stride) {
    load_words(quads, from, stride);
    load_words(quads + 4, from + PIECE_BYTES, stride);
}

/* F16 scale; F16 offset, if any; 32 fifth bits, if any; then 16 bytes, whose low nibbles are the
 * first 16 values. */
INLINE void decode_nibble_block(struct sink *sink, const char *block, int64_t stride) {
    struct format format = sink->format;
    uvec head[4], nibbles[4];
    load_words(head, block, stride);
    load_words(nibbles, block + format.block_bytes - PIECE_BYTES, stride);
    struct slice slice = {.scales = {(uvec)lanes_f16(head[0])}, .offset = lanes_f16(head[0] >> 16)};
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
    uvec head[4];
    load_words(head, block, stride);
    struct slice slice = {.scales = {(uvec)lanes_f16(head[0])}};
    load_quads(slice.quads, block + 2, stride);
    emit_slice(sink, &slice);
}

/* F16 scale; F16 scale of the minimums; 8 sub-scales and 8 minimums, of 6 bits each; 32 bytes of
 * fifth bits, if any, one bit for each slice; then 32 bytes of nibbles for each pair of slices. */
INLINE void decode_nibble_chunk(struct sink *sink, const char *block, int64_t stride) {
    struct format format = sink->format;
    uvec head[4], fifth_bits[QUADS], nibbles[QUADS];
    load_words(head, block, stride);
    if (format.bits == 5)
        load_quads(fifth_bits, block + 16, stride);
    uvec subscales[2] = {byte_field(head[1], 0, 6, 0),
                         byte_field(head[3], 0, 4, 0) | byte_field(head[1], 6, 2, 4)};
    uvec minimums[2] = {byte_field(head[2], 0, 6, 0),
                        byte_field(head[3], 4, 4, 0) | byte_field(head[2], 6, 2, 4)};
    vec offset_scale = -lanes_f16(head[0] >> 16);
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        if (index % 2 == 0)
            load_quads(nibbles, block + format.block_bytes - 128 + index * 16, stride);
        struct slice slice = {
            .scales = {subscale_from_byte(subscales[index / 4], index % 4, false)},
            .offset = offset_scale * byte_floats(minimums[index / 4], index % 4, false)};
        UNROLL
        for (int quad = 0; quad < QUADS; quad++) {
            slice.quads[quad] = byte_field(nibbles[quad], index % 2 * 4, 4, 0);
            if (format.bits == 5)
                slice.quads[quad] |= byte_field(fifth_bits[quad], index, 1, 4);
        }
        emit_slice(sink, &slice);
    }
    emit_scale(sink, lanes_f16(head[0]));
}

/* 128 bytes of low nibbles, 64 of upper pairs of bits, 16 signed sub-scales, F16 scale. Each half
 * of the chunk has half of each; its slices take the nibbles of bytes 0-31 and 32-63, low first. */
INLINE void decode_q6_k(struct sink *sink, const char *block, int64_t stride) {
    uvec subscales[4], tail[4], nibbles[2][QUADS], upper[QUADS];
    load_words(subscales, block + 192, stride);
    UNROLL
    for (int index = 0; index < SLICES; index++) {
        int half = index / 4, part = index % 4;
        if (part == 0)
            load_quads(upper, block + 128 + half * 32, stride);
        if (part < 2)
            load_quads(nibbles[part], block + half * 64 + part * 32, stride);
        struct slice slice = {0};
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
    load_words(tail, block + 210 - PIECE_BYTES, stride);
    emit_scale(sink, lanes_f16(tail[3] >> 16));
}

/* The type, its decoder, and its `struct format` field by field. */
#define QUANTIZED_TYPES(ROW)                                                                       \
    ROW(Q4_0, decode_nibble_block, SLICE, 18, 4, 8, 32, false)                                     \
    ROW(Q4_1, decode_nibble_block, SLICE, 20, 4, 0, 32, true)                                      \
    ROW(Q5_0, decode_nibble_block, SLICE, 22, 5, 16, 32, false)                                    \
    ROW(Q5_1, decode_nibble_block, SLICE, 24, 5, 0, 32, true)                                      \
    ROW(Q8_0, decode_q8_0, SLICE, 34, 8, 0, 32, false)                                             \
    ROW(Q4_K, decode_nibble_chunk, CHUNK, 144, 4, 0, 32, true)                                     \
    ROW(Q5_K, decode_nibble_chunk, CHUNK, 176, 5, 0, 32, true)                                     \
    ROW(Q6_K, decode_q6_k, CHUNK, 210, 6, 32, 16, false)

#endif
