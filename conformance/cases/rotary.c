#include "conformance/case.h"

#include <math.h>

CASE(rotary, table_far_into_a_context) {
    enum { TOKENS = 70, PAIRS = 19 };
    trial_begin(trial, "positions up to a million");
    struct sample positions = trial_integers(trial, DIMS(trial_symbol(trial, TOKENS, 99)));
    float frequencies[PAIRS];
    for (int pair = 0; pair < PAIRS; pair++)
        frequencies[pair] = powf(10000, -(float)pair / PAIRS);
    double expected[TOKENS][2][PAIRS];
    for (int token = 0; token < TOKENS; token++) {
        positions.integers[token] = token < 3 ? token - 1 : (int32_t)(trial_random(trial) >> 12);
        for (int pair = 0; pair < PAIRS; pair++) {
            double angle = (float)positions.integers[token] * frequencies[pair];
            expected[token][0][pair] = cos(angle) * 1.25;
            expected[token][1][pair] = sin(angle) * 1.25;
        }
    }
    tare_tensor table = tare_graph_rotary_table(
        trial->graph, positions.tensor,
        trial_weight(trial, TARE_TYPE_F32, DIMS(PAIRS), frequencies), 1.25f);
    trial_compare(trial, trial_output(trial, table), (const double *)expected, 2e-7, 0);
}

static void check_rotate(struct trial *trial, tare_pairing pairing, int64_t tokens, int64_t pairs,
                         int64_t width, bool in_place) {
    enum { HEADS = 3 };
    trial_begin(trial, "pairing %d, %d pairs of width %d", pairing, (int)pairs, (int)width);
    tare_dim count = trial_symbol(trial, tokens, tokens + 1);
    struct sample x = trial_input(trial, DIMS(count, HEADS + 1, width));
    struct sample table = trial_input(trial, DIMS(count, 2, pairs));
    double *expected = trial_allocate(trial, tokens * HEADS * width, sizeof *expected);
    for (int64_t row = 0; row < tokens * HEADS; row++) {
        const float *from = x.values + (row + row / HEADS + 1) * width;
        const float *cosines = table.values + row / HEADS * 2 * pairs, *sines = cosines + pairs;
        double *to = expected + row * width;
        for (int64_t i = 0; i < width; i++)
            to[i] = from[i];
        for (int64_t i = 0; i < pairs; i++) {
            int64_t a = pairing == TARE_PAIRING_HALVES ? i : 2 * i;
            int64_t b = pairing == TARE_PAIRING_HALVES ? i + pairs : 2 * i + 1;
            to[a] = (double)from[a] * cosines[i] - (double)from[b] * sines[i];
            to[b] = (double)from[a] * sines[i] + (double)from[b] * cosines[i];
        }
    }
    tare_tensor y = tare_graph_slice(trial->graph, x.tensor, 1, 1, HEADS);
    if (in_place)
        y = tare_graph_cast(trial->graph, y, TARE_TYPE_F32);
    y = tare_graph_rotate(trial->graph, y, table.tensor, pairing);
    y = trial_output(trial, tare_graph_cast(trial->graph, y, TARE_TYPE_F32));
    trial_compare(trial, y, expected, 2e-7, 0);
}

CASE(rotary, rotate_with_every_tail) {
    for (tare_pairing pairing = 0; pairing < 2; pairing++) {
        for (int pairs = 1; pairs <= 33; pairs++)
            check_rotate(trial, pairing, 2, pairs, 2 * pairs + pairs % 3, trial_random(trial) % 2);
        check_rotate(trial, pairing, 0, 4, 8, false);
        check_rotate(trial, pairing, 150, 32, 256, pairing);
    }
}
