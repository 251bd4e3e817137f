// Copies chosen steps of a signal.
#version 460
#define PARAMETERS pick_parameters
#include "lib/common.glsl"
#include "lib/signal.glsl"

void main() {
    if (is_idle())
        return;
    uint row = item(), channel = take(row, p.signal.channels);
    if (row >= size_of(p.count))
        return;
    uint64_t from = step_address(int(Word(p.steps + 4 * row).value));
    store_float(p.result, item(), from == 0 ? 0 : load_float(from, channel));
}
