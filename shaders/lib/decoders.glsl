// One decoder for each type of weight, chosen by TYPE. A new type needs a function, a line in
// load_unit, its entries in the constants below, and a row in plugins/vulkan/kernels/operands.c.
//
// A quantised unit is two runs of 16 values, each scale * (byte - ZERO) + offset. Tensors begin on
// 16 bytes, so a block is as well aligned as its size allows. Blocks that are not whole words are
// read as the aligned words that hold them.

const bool IS_QUANTISED =
    TYPE != TYPE_F32 && TYPE != TYPE_F16 && TYPE != TYPE_BF16 && TYPE != TYPE_I32;
const bool HAS_OFFSETS = TYPE == TYPE_Q4_1 || TYPE == TYPE_Q5_1 || TYPE == TYPE_Q2_K ||
                         TYPE == TYPE_Q4_K || TYPE == TYPE_Q5_K;
const bool RUNS_DIFFER = TYPE == TYPE_Q2_K || TYPE == TYPE_Q3_K || TYPE == TYPE_Q6_K;
const bool HAS_WHOLE_BYTES = TYPE == TYPE_Q8_0 || TYPE == TYPE_IQ4_NL || TYPE == TYPE_IQ4_XS;
const uint ZERO = TYPE == TYPE_Q3_K   ? 4
                  : TYPE == TYPE_Q4_0 ? 8
                  : TYPE == TYPE_Q5_0 ? 16
                  : TYPE == TYPE_Q6_K ? 32
                  : HAS_WHOLE_BYTES   ? 128
                                      : 0;
const uint BYTES_OF_8_UNITS = TYPE == TYPE_Q2_K     ? 84
                              : TYPE == TYPE_Q3_K   ? 110
                              : TYPE == TYPE_IQ4_XS ? 136
                              : TYPE == TYPE_Q4_1   ? 160
                              : TYPE == TYPE_Q5_0 || TYPE == TYPE_Q5_K ? 176
                              : TYPE == TYPE_Q5_1   ? 192
                              : TYPE == TYPE_Q6_K   ? 210
                              : TYPE == TYPE_Q8_0   ? 272
                                                    : 144;
const uint UNIT = IS_QUANTISED ? QUANTISED_UNIT : PLAIN_UNIT;
const uint RUN_QUADS = UNIT / 8;
const uint VALUE_BYTES = TYPE == TYPE_F32 || TYPE == TYPE_I32 ? 4 : 2; // if not quantised

// For the other types, each run is the bits of four floats.
struct Unit {
    uvec4 runs[2];
    vec2 scales, offsets;
};

const uint NIBBLES = 0x0F0F0F0F, ONES = 0x01010101;

// The words that begin two bytes into `words`, if `is_shifted`, and otherwise one word in.
uvec4 advance(uint before, uvec4 words, bool is_shifted) {
    return mix(words, uvec4(before, words.xyz) >> 16 | words << 16, bvec4(is_shifted));
}

// Reads a block that is an F16 scale and then whole words.
struct Cursor {
    uint64_t next;
    uint last;
    bool is_shifted;
};

float open_block(uint64_t at, out Cursor cursor) {
    uint64_t start = at & ~3ul;
    cursor = Cursor(start + 4, Word(start).value, (uint(at) & 2) == 0);
    vec2 halves = unpackHalf2x16(cursor.last);
    return cursor.is_shifted ? halves.x : halves.y;
}

uint next_word(inout Cursor cursor) {
    uint word = Word(cursor.next).value;
    uint result = advance(cursor.last, uvec4(word), cursor.is_shifted).x;
    cursor = Cursor(cursor.next + 4, word, cursor.is_shifted);
    return result;
}

uvec4 next_words(inout Cursor cursor) {
    uvec4 words = Loose(cursor.next).value;
    uvec4 result = advance(cursor.last, words, cursor.is_shifted);
    cursor = Cursor(cursor.next + 16, words.w, cursor.is_shifted);
    return result;
}

// 32 bytes at any even address, with 14 bytes of the block after them. A card takes as long for each
// word of a loose load as for a whole aligned one.
uvec4[2] load_32_bytes(uint64_t at) {
    uint64_t start = at & ~15ul;
    uvec4 a = Wide(start).value, b = Wide(start + 16).value, c = Wide(start + 32).value;
    bvec4 skips = bvec4(uint(at) & 8);
    a = mix(a, uvec4(a.zw, b.xy), skips);
    b = mix(b, uvec4(b.zw, c.xy), skips);
    c = mix(c, c.zwzw, skips);
    skips = bvec4(uint(at) & 4);
    a = mix(a, uvec4(a.yzw, b.x), skips);
    b = mix(b, uvec4(b.yzw, c.x), skips);
    c = mix(c, c.yyyy, skips);
    skips = bvec4(uint(at) & 2);
    return uvec4[](mix(a, advance(a.x, uvec4(a.yzw, b.x), true), skips),
                   mix(b, advance(b.x, uvec4(b.yzw, c.x), true), skips));
}

uint load_half_bits(uint64_t at) {
    return uint(Half(at).value);
}

float load_half(uint64_t at) {
    return unpackHalf2x16(load_half_bits(at)).x;
}

// Moves each of 16 bits to the fifth bit of its own byte.
uvec4 fifth_bits(uint bits) {
    return ((uvec4(bits) >> uvec4(0, 4, 8, 12) & 15) * 0x02040810) & 16 * ONES;
}

Unit from_nibbles(uvec4 bytes, uint high_bits, float scale, float offset) {
    return Unit(uvec4[](bytes & NIBBLES | fifth_bits(high_bits),
                        bytes >> 4 & NIBBLES | fifth_bits(high_bits >> 16)),
                vec2(scale), vec2(offset));
}

Unit decode_q4_0(uint64_t row, uint unit) {
    Cursor cursor;
    float scale = open_block(row + 18 * unit, cursor);
    return from_nibbles(next_words(cursor), 0, scale, 0);
}

Unit decode_q5_0(uint64_t row, uint unit) {
    Cursor cursor;
    float scale = open_block(row + 22 * unit, cursor);
    uint high_bits = next_word(cursor);
    return from_nibbles(next_words(cursor), high_bits, scale, 0);
}

Unit decode_q8_0(uint64_t row, uint unit) {
    Cursor cursor;
    float scale = open_block(row + 34 * unit, cursor);
    uvec4 first = next_words(cursor), second = next_words(cursor);
    return Unit(uvec4[](first ^ 128 * ONES, second ^ 128 * ONES), vec2(scale), vec2(0));
}

Unit decode_q4_1(uint64_t row, uint unit) {
    uint64_t at = row + 20 * unit;
    vec2 factors = unpackHalf2x16(Word(at).value);
    return from_nibbles(Loose(at + 4).value, 0, factors.x, factors.y);
}

Unit decode_q5_1(uint64_t row, uint unit) {
    uint64_t at = row + 24 * unit;
    vec2 factors = unpackHalf2x16(Word(at).value);
    return from_nibbles(Loose(at + 8).value, Word(at + 4).value, factors.x, factors.y);
}

// What Q4_K and Q5_K share: a head of 16 bytes, with a scale and a minimum of six bits for each of
// eight slices, and nibbles in which two slices share 32 bytes.
Unit from_slice(uint64_t head_at, uint64_t nibbles_at, uint slice) {
    uint64_t at = nibbles_at + 32 * (slice / 2);
    uvec4 head = Wide(head_at).value, first = Wide(at).value, second = Wide(at + 16).value;
    uvec3 bytes = head.yzw >> 8 * (slice % 4);
    uvec2 six = mix(uvec2(bytes.z, bytes.z >> 4) & 15 | bytes.xy >> 2 & 48, bytes.xy & 63,
                    bvec2(slice < 4));
    vec2 factors = unpackHalf2x16(head.x) * vec2(six);
    uint shift = 4 * (slice % 2);
    return Unit(uvec4[](first >> shift & NIBBLES, second >> shift & NIBBLES), vec2(factors.x),
                vec2(-factors.y));
}

Unit decode_q4_k(uint64_t row, uint unit) {
    uint64_t at = row + 144 * (unit / 8);
    return from_slice(at, at + 16, unit % 8);
}

Unit decode_q5_k(uint64_t row, uint unit) {
    uint64_t at = row + 176 * (unit / 8);
    Unit result = from_slice(at, at + 48, unit % 8);
    result.runs[0] |= (Wide(at + 16).value >> unit % 8 & ONES) << 4;
    result.runs[1] |= (Wide(at + 32).value >> unit % 8 & ONES) << 4;
    return result;
}

Unit decode_q6_k(uint64_t row, uint unit) {
    uint64_t at = row + 210 * (unit / 8);
    uint side = unit / 4 % 2, quarter = unit % 4;
    uvec4 low[2] = load_32_bytes(at + (64 * side + 32 * (quarter % 2)));
    uvec4 high[2] = load_32_bytes(at + (128 + 32 * side));
    int scales = int(load_half_bits(at + (192 + 2 * (unit % 8))));
    Unit result;
    [[unroll]] for (uint i = 0; i < 2; i++)
        result.runs[i] =
            low[i] >> 4 * (quarter / 2) & NIBBLES | (high[i] >> 2 * quarter & 3 * ONES) << 4;
    result.scales = load_half(at + 208) * vec2(ivec2(scales << 24, scales << 16) >> 24);
    result.offsets = vec2(0);
    return result;
}

// The two bytes at an even address.
uvec2 load_pair(uint64_t at) {
    return uvec2(load_half_bits(at)) >> uvec2(0, 8) & 0xFF;
}

Unit decode_q2_k(uint64_t row, uint unit) {
    uint64_t at = row + 84 * (unit / 8), bits_at = at + (16 + 32 * (unit / 4 % 2));
    uvec2 pair = load_pair(at + 2 * (unit % 8));
    vec2 factors = unpackHalf2x16(Word(at + 80).value);
    uint shift = 2 * (unit % 4);
    return Unit(uvec4[](Loose(bits_at).value >> shift & 3 * ONES,
                        Loose(bits_at + 16).value >> shift & 3 * ONES),
                factors.x * vec2(pair & 15), -factors.y * vec2(pair >> 4));
}

Unit decode_q3_k(uint64_t row, uint unit) {
    uint64_t at = row + 110 * (unit / 8);
    uint slice = unit % 8;
    uvec4 high[2] = load_32_bytes(at), low[2] = load_32_bytes(at + (32 + 32 * (slice / 4)));
    uvec2 six = load_pair(at + (96 + 2 * (slice % 4))) >> 4 * (slice / 4) & 15 |
                (load_pair(at + (104 + 2 * (slice % 2))) >> 2 * (slice / 2) & 3) << 4;
    Unit result;
    [[unroll]] for (uint i = 0; i < 2; i++)
        result.runs[i] = low[i] >> 2 * (slice % 4) & 3 * ONES | (high[i] >> slice & ONES) << 2;
    result.scales = load_half(at + 108) * vec2(ivec2(six) - 32);
    result.offsets = vec2(0);
    return result;
}

// The levels of IQ4 plus ZERO, for the low nibble of each byte. The table is four words, because an
// array that threads index differently would be read from memory.
uvec4 to_levels(uvec4 bytes) {
    const uvec4 table = uvec4(0x3F2D1801, 0x766A5D4F, 0xA6998D81, 0xF1D9C5B5);
    uvec4 levels = uvec4(0);
    [[unroll]] for (uint shift = 0; shift < 32; shift += 8) {
        uvec4 nibbles = bytes >> shift;
        bvec4 is_odd_word = notEqual(nibbles & 4, uvec4(0));
        uvec4 low = mix(table.xxxx, table.yyyy, is_odd_word);
        uvec4 high = mix(table.zzzz, table.wwww, is_odd_word);
        uvec4 words = mix(low, high, notEqual(nibbles & 8, uvec4(0)));
        levels |= (words >> 8 * (nibbles & 3) & 0xFF) << shift;
    }
    return levels;
}

Unit from_levels(uvec4 bytes, float scale) {
    return Unit(uvec4[](to_levels(bytes), to_levels(bytes >> 4)), vec2(scale), vec2(0));
}

Unit decode_iq4_nl(uint64_t row, uint unit) {
    Cursor cursor;
    float scale = open_block(row + 18 * unit, cursor);
    return from_levels(next_words(cursor), scale);
}

Unit decode_iq4_xs(uint64_t row, uint unit) {
    uint64_t at = row + 136 * (unit / 8);
    uint slice = unit % 8, head = Word(at).value;
    uint six = Word(at + 4).value >> 4 * slice & 15 | (head >> 16 + 2 * slice & 3) << 4;
    float scale = unpackHalf2x16(head).x * (int(six) - 32);
    return from_levels(Loose(at + (8 + 16 * slice)).value, scale);
}

// One value of a type that is not quantised, as the bits of a float.
uint load_value_bits(uint64_t at) {
    return VALUE_BYTES == 4   ? Word(at).value
           : TYPE == TYPE_F16 ? floatBitsToUint(load_half(at))
                              : load_half_bits(at) << 16;
}

uvec4 widen(uvec2 words) {
    return TYPE == TYPE_F16
               ? floatBitsToUint(vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)))
               : uvec4(words.x << 16, words.x & 0xFFFF0000, words.y << 16, words.y & 0xFFFF0000);
}

Unit decode_plain(uint64_t row, uint unit, uint count) {
    uint64_t at = row + PLAIN_UNIT * VALUE_BYTES * unit;
    Unit result = Unit(uvec4[](uvec4(0), uvec4(0)), vec2(1), vec2(0));
    if (RAGGED) {
        [[unroll]] for (uint i = 0; i < PLAIN_UNIT; i++)
            if (PLAIN_UNIT * unit + i < count)
                result.runs[i / 4][i % 4] = load_value_bits(at + VALUE_BYTES * i);
    } else if (VALUE_BYTES == 4) {
        result.runs = uvec4[](Wide(at).value, Wide(at + 16).value);
    } else {
        uvec4 words = Wide(at).value;
        result.runs = uvec4[](widen(words.xy), widen(words.zw));
    }
    return result;
}

// The unit must begin within the row's `count` values. Any of it that lies beyond is zeros.
Unit load_unit(uint64_t row, uint unit, uint count) {
    switch (TYPE) {
    case TYPE_Q4_0: return decode_q4_0(row, unit);
    case TYPE_Q4_1: return decode_q4_1(row, unit);
    case TYPE_Q5_0: return decode_q5_0(row, unit);
    case TYPE_Q5_1: return decode_q5_1(row, unit);
    case TYPE_Q8_0: return decode_q8_0(row, unit);
    case TYPE_Q4_K: return decode_q4_k(row, unit);
    case TYPE_Q5_K: return decode_q5_k(row, unit);
    case TYPE_Q6_K: return decode_q6_k(row, unit);
    case TYPE_Q2_K: return decode_q2_k(row, unit);
    case TYPE_Q3_K: return decode_q3_k(row, unit);
    case TYPE_IQ4_NL: return decode_iq4_nl(row, unit);
    case TYPE_IQ4_XS: return decode_iq4_xs(row, unit);
    default: return decode_plain(row, unit, count);
    }
}

// A word's bytes less ZERO. Converting integers is slow on some cards, so each byte is placed in a
// float whose bit of that place is worth 1.
vec4 centred_floats(uint word) {
    const uvec4 bases = uvec4(0x4B000000, 0x47000000, 0x4B000000, 0x47000000);
    uvec4 bits = uvec4(word, word, word >> 16, word >> 16) & uvec4(0xFF, 0xFF00, 0xFF, 0xFF00);
    precise vec4 result = uintBitsToFloat(bits | bases) - (uintBitsToFloat(bases) + float(ZERO));
    return result;
}

// Four values of a run, before its scale and offset.
vec4 unscaled_quad(uvec4 run, uint quad) {
    return IS_QUANTISED ? centred_floats(run[quad]) : uintBitsToFloat(run);
}

// The values numbered from 4 * quad on.
vec4 unit_quad(Unit unit, uint quad) {
    uint run = quad / RUN_QUADS;
    vec4 values = unscaled_quad(unit.runs[run], quad % RUN_QUADS);
    if (IS_QUANTISED)
        values *= unit.scales[run];
    return HAS_OFFSETS ? values + unit.offsets[run] : values;
}
