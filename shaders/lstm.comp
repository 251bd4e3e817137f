// One step of an LSTM. A team of LSTM_LANES threads sums the four gates of one unit.
#version 460
#define PARAMETERS lstm_parameters
#include "lib/common.glsl"
#include "lib/functions.glsl"
#include "lib/teams.glsl"

void main() {
    if (is_idle() || p.step >= size_of(p.steps))
        return;
    uint lane = thread() % LSTM_LANES;
    uint unit = (workgroup() * STANDARD_THREADS + thread()) / LSTM_LANES;
    uvec4 rows = min(unit, p.width - 1) + uvec4(0, 1, 2, 3) * p.width;
    vec4 sums = vec4(0);
    for (uint i = lane; p.old_hidden != 0 && i < p.width; i += LSTM_LANES) {
        float hidden = load_float(p.old_hidden, i);
        [[unroll]] for (uint gate = 0; gate < 4; gate++)
            sums[gate] =
                fma(load_float(p.weight + rows[gate] * p.weight_stride, i), hidden, sums[gate]);
    }
    sums = team_sum(sums, LSTM_LANES);
    if (lane != 0 || unit >= p.width)
        return;
    [[unroll]] for (uint gate = 0; gate < 4; gate++)
        sums[gate] =
            activate(gate == 2 ? OP_TANH : OP_SIGMOID, sums[gate] + load_float(p.gates, rows[gate]));
    float cell = sums.x * sums.z + (p.old_cells == 0 ? 0 : sums.y * load_float(p.old_cells, unit));
    store_float(p.result, unit, sums.w * activate(OP_TANH, cell));
    store_float(p.result, p.width + unit, cell);
}
