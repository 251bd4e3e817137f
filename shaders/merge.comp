// Joins the splits of attention, a thread for each value of the result.
#version 460
#define PARAMETERS attention_parameters
#define PARTS p.bias
#include "lib/common.glsl"
#include "lib/attention.glsl"

void main() {
    if (is_idle())
        return;
    uint number = item(), column = take(number, p.width);
    if (number < size_of(p.tokens) * p.key_heads * p.group)
        join_splits(number, column, uint(Part(part_of(number, 0, p.width + 2)).value));
}
