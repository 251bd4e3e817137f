// What every shader begins with. It defines PARAMETERS first, as the name of its struct.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int32 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "../parameters.h"

layout(local_size_x_id = CONSTANT_THREADS) in;
const uint THREADS = gl_WorkGroupSize.x;
layout(constant_id = CONSTANT_SUBGROUP) const uint SUBGROUP = 1;
layout(constant_id = CONSTANT_TYPE) const uint TYPE = TYPE_F32;
layout(constant_id = CONSTANT_RAGGED) const bool RAGGED = false;

layout(push_constant, scalar) uniform Push {
    uint64_t block;
    uint first_workgroup;
    uint options;
    PARAMETERS p;
};

layout(buffer_reference, scalar, buffer_reference_align = 2) buffer Half { uint16_t value; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Float { float value; };
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Floats { vec2 value; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Loose { uvec4 value; };
layout(buffer_reference, scalar, buffer_reference_align = 16) buffer Wide { uvec4 value; };

#define INFINITY uintBitsToFloat(0x7F800000)
#define NAN uintBitsToFloat(0x7FC00000)

// Drivers may assume that no float is NaN, so these look at the bits.
bool is_nan(float x) {
    return (floatBitsToUint(x) & 0x7FFFFFFF) > 0x7F800000;
}

bool is_finite(float x) {
    return (floatBitsToUint(x) & 0x7FFFFFFF) < 0x7F800000;
}

bool is_idle() {
    return first_workgroup == 0xFFFFFFFF;
}

bool has_option(uint option) {
    return (options & option) != 0;
}

uint workgroup() {
    return first_workgroup + gl_WorkGroupID.x;
}

// Consecutive threads are in the same subgroup, which gl_LocalInvocationIndex does not promise.
uint thread() {
    return SUBGROUP > 1 ? gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID
                        : gl_LocalInvocationIndex;
}

// For shaders that give each thread one item.
uint item() {
    return workgroup() * THREADS + gl_LocalInvocationIndex;
}

uint divide_up(uint value, uint divisor) {
    return (value + divisor - 1) / divisor;
}

float add_products(float sum, vec4 a, vec4 b) {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

float sum_of(vec4 x) {
    return (x.x + x.y) + (x.z + x.w);
}

float largest_of(vec4 x) {
    return max(max(x.x, x.y), max(x.z, x.w));
}

// Removes the fastest digit, of the given base, from a number.
uint take(inout uint number, uint base) {
    uint rest = number / base, digit = number - rest * base;
    number = rest;
    return digit;
}

uint size_of(uint extent) {
    if (extent < SYMBOLIC)
        return extent;
    uint size = Word(block + 4 * (BLOCK_SIZES + (extent & 0xFF))).value;
    uint bits = extent >> PASS_BITS_SHIFT & 31;
    uint first = (extent - SYMBOLIC) >> PASS_NUMBER_SHIFT << bits;
    return bits == 0 ? size : min(max(size, first) - first, 1 << bits);
}

uvec4 sizes_of(uint extents[4]) {
    return uvec4(size_of(extents[0]), size_of(extents[1]), size_of(extents[2]),
                 size_of(extents[3]));
}

// False if the shape has no element of that number.
bool locate(uint number, uvec4 sizes, out uvec4 index) {
    if (any(equal(sizes, uvec4(0))))
        return false;
    index.w = take(number, sizes.w);
    index.z = take(number, sizes.z);
    index.y = take(number, sizes.y);
    index.x = number;
    return number < sizes.x;
}

uint64_t address_of(strided tensor, uvec4 index) {
    return tensor.address + (index.x * tensor.strides[0] + index.y * tensor.strides[1] +
                             index.z * tensor.strides[2] + index.w * tensor.strides[3]);
}

float load_float(uint64_t row, uint index) {
    return Float(row + 4 * index).value;
}

void store_float(uint64_t row, uint index, float value) {
    Float(row + 4 * index).value = value;
}

// Four values from `first` on, with zeros from `count` on.
vec4 load_floats(uint64_t row, uint first, uint count) {
    if (first + 4 <= count && (uint(row) + 4 * first) % 16 == 0)
        return uintBitsToFloat(Wide(row + 4 * first).value);
    vec4 values = vec4(0);
    [[unroll]] for (uint i = 0; i < 4; i++)
        if (first + i < count)
            values[i] = load_float(row, first + i);
    return values;
}

// For an index that should lie from 0 to `last`. It tells the host if it had to be clamped.
uint clamp_index(uint given, uint last) {
    uint index = clamp(int(given), 0, int(last));
    if (index != given)
        Word(block).value = 1;
    return index;
}

uint load_index(uint64_t at, uint last) {
    return clamp_index(Word(at).value, last);
}
