// Casts, joins, gathers and writes: a strided copy from TYPE to RESULT_TYPE.
#version 460
#define PARAMETERS copy_parameters
#include "lib/common.glsl"
#include "lib/decoders.glsl"
#include "lib/halves.glsl"

layout(constant_id = CONSTANT_VARIANT) const uint RESULT_TYPE = TYPE_F32;

// A value that is not finite makes the whole block NaN, and so is never lost.
void encode_q8_0(uint64_t from, uint64_t to) {
    uint largest = 0;
    for (uint i = 0; i < QUANTISED_UNIT; i++)
        largest = max(largest, floatBitsToUint(load_float(from, i)) & 0x7FFFFFFF);
    float scale = largest < 0x7F800000 ? uintBitsToFloat(largest) / 127 : NAN;
    float inverse = is_finite(scale) && scale > 1e-30 ? 1 / scale : 0;
    store_half(to, scale);
    for (uint i = 0; i < QUANTISED_UNIT; i += 2) {
        ivec2 pair = ivec2(roundEven(vec2(load_float(from, i), load_float(from, i + 1)) * inverse));
        Half(to + (2 + i)).value = uint16_t(uint(pair.x & 0xFF | pair.y << 8));
    }
}

void main() {
    uvec4 from;
    if (is_idle() || !locate(item(), sizes_of(p.extents), from))
        return;
    uvec4 to = from;
    if (p.rows != 0) {
        uint row = load_index(p.rows + 4 * from.x, max(size_of(p.row_count), 1) - 1) - p.first_row;
        if (row >= p.part_rows)
            return;
        if (has_option(COPY_SCATTERS))
            to.x = row;
        else
            from.x = row;
    }
    uint64_t source = address_of(p.source, from), result = address_of(p.result, to);
    if (IS_QUANTISED) {
        Unit unit = load_unit(address_of(p.source, uvec4(from.xyz, 0)), from.w, 0);
        [[unroll]] for (uint quad = 0; quad < UNIT / 4; quad++)
            Loose(result + 16 * quad).value = floatBitsToUint(unit_quad(unit, quad));
    } else if (RESULT_TYPE == TYPE_Q8_0) {
        encode_q8_0(source, result);
    } else if (RESULT_TYPE == TYPE && VALUE_BYTES == 2) {
        Half(result).value = Half(source).value;
    } else if (RESULT_TYPE == TYPE_F16) {
        store_half(result, Float(source).value);
    } else {
        Word(result).value = load_value_bits(source);
    }
}
