// Rotation on its own, a pair for each thread. Products do it in their epilogue.
#version 460
#define PARAMETERS rotate_parameters
#include "lib/common.glsl"
#include "lib/rotation.glsl"

void main() {
    if (is_idle())
        return;
    uint width = size_of(p.extents[2]);
    uvec4 sizes = uvec4(1, size_of(p.extents[0]), size_of(p.extents[1]), divide_up(width, 2));
    uvec4 index;
    if (!locate(item(), sizes, index))
        return;
    uvec2 elements = min(rotary_elements(index.w, p.pairs, options == PAIRING_HALVES), width - 1);
    uint64_t from = address_of(p.x, uvec4(index.xyz, 0));
    vec2 x = vec2(load_float(from, elements.x), load_float(from, elements.y));
    if (index.w < p.pairs)
        x = turn(x, Float(address_of(p.table, uvec4(0, index.y, 0, index.w))).value,
                 Float(address_of(p.table, uvec4(0, index.y, 1, index.w))).value);
    uint64_t to = address_of(p.result, uvec4(index.xyz, 0));
    store_float(to, elements.x, x.x);
    store_float(to, elements.y, x.y);
}
