// Unary and binary operators, with any broadcast.
#version 460
#define PARAMETERS map_parameters
#include "lib/common.glsl"
#include "lib/functions.glsl"

// Vulkan allows a quotient to be 2.5 units off. Halves of 12 bits multiply exactly, which gives
// the remainder that corrects it.
float divide(float a, float b) {
    vec2 whole = vec2(a / b, b), high = uintBitsToFloat(floatBitsToUint(whole) & 0xFFFFF000);
    precise vec2 low = whole - high;
    precise float rest = a - high.x * high.y - high.x * low.y - low.x * high.y - low.x * low.y;
    precise float quotient = whole.x + rest / b;
    return is_finite(quotient) && abs(a) > 1e-30 ? quotient : whole.x;
}

float apply(float a, float b) {
    switch (options) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    default: return divide(a, b);
    }
}

void main() {
    uvec4 index;
    if (is_idle() || !locate(item(), sizes_of(p.extents), index))
        return;
    float a = Float(address_of(p.a, index)).value;
    Float(address_of(p.result, index)).value =
        p.b.address == 0 ? activate(options, a) : apply(a, Float(address_of(p.b, index)).value);
}
