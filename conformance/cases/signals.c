#include "conformance/case.h"

#include <math.h>

struct layer {
    int frames, steps; /* 0 steps: a signal of two axes */
    int channels, outputs, taps;
    int stride, dilation, lookahead;
    int past_steps;
    bool has_bias;
    bool has_gaps; /* between steps and between frames */
};

struct signal {
    struct layer layer;
    struct sample x, past;
    tare_tensor tensor;
    int step_count;
};

static struct signal add_signal(struct trial *trial, struct layer layer) {
    struct signal signal = {layer, .step_count = layer.frames * (layer.steps ? layer.steps : 1)};
    tare_dim frames = !layer.steps && layer.stride > 1 && layer.frames
                          ? layer.frames
                          : trial_symbol(trial, layer.frames, layer.frames + 2);
    int width = layer.channels + layer.has_gaps;
    signal.x = layer.steps ? trial_input(trial, DIMS(frames, layer.steps + layer.has_gaps, width))
                           : trial_input(trial, DIMS(frames, width));
    signal.tensor = tare_graph_slice(trial->graph, signal.x.tensor, -1, 0, layer.channels);
    if (layer.steps)
        signal.tensor = tare_graph_slice(trial->graph, signal.tensor, 1, 0, layer.steps);
    if (layer.past_steps)
        signal.past = trial_input(trial, DIMS(layer.past_steps, layer.channels));
    return signal;
}

static double value_at(const struct signal *signal, int64_t step, int channel) {
    const struct layer *layer = &signal->layer;
    if (step < -layer->past_steps || step >= signal->step_count)
        return 0;
    if (step < 0)
        return signal->past.values[(layer->past_steps + step) * layer->channels + channel];
    int64_t row = step + (layer->steps && layer->has_gaps ? step / layer->steps : 0);
    return signal->x.values[row * (layer->channels + layer->has_gaps) + channel];
}

/* Adds a step of x, times one tap of the weight, to a step of the result. */
static void add_tap(const struct signal *signal, const float *weight, int tap, int step,
                    double *sums) {
    const struct layer *layer = &signal->layer;
    for (int channel = 0; channel < layer->channels; channel++) {
        double value = value_at(signal, step, channel);
        for (int output = 0; output < layer->outputs; output++)
            sums[output] +=
                value * weight[(output * layer->taps + tap) * layer->channels + channel];
    }
}

static void check_layer(struct trial *trial, struct layer layer, bool is_transposed) {
    trial_begin(trial,
                "%d frames of %d steps, %d to %d channels, %d taps, stride %d, dilation %d, "
                "lookahead %d, past %d",
                layer.frames, layer.steps, layer.channels, layer.outputs, layer.taps, layer.stride,
                layer.dilation, layer.lookahead, layer.past_steps);
    struct signal signal = add_signal(trial, layer);
    struct sample weight = trial_input(trial, DIMS(layer.outputs, layer.taps, layer.channels));
    struct sample bias =
        layer.has_bias ? trial_input(trial, DIMS(layer.outputs)) : (struct sample){0};
    int count = is_transposed ? signal.step_count * layer.stride : signal.step_count / layer.stride;
    double *expected = trial_allocate(trial, (int64_t)count * layer.outputs, sizeof *expected);
    for (int i = 0; bias.count && i < count * layer.outputs; i++)
        expected[i] = bias.values[i % layer.outputs];
    for (int tap = 0; tap < layer.taps; tap++) {
        int reach = layer.lookahead - (layer.taps - 1 - tap) * layer.dilation;
        for (int t = 0; !is_transposed && t < count; t++)
            add_tap(&signal, weight.values, tap, (t + 1) * layer.stride - 1 + reach,
                    expected + t * layer.outputs);
        for (int t = -layer.past_steps; is_transposed && t < signal.step_count; t++) {
            int to = t * layer.stride + tap * layer.dilation - layer.lookahead;
            if (to >= 0 && to < count)
                add_tap(&signal, weight.values, tap, t, expected + to * layer.outputs);
        }
    }
    tare_convolution_options options = {sizeof options, bias.tensor,    signal.past.tensor,
                                        layer.stride,   layer.dilation, layer.lookahead};
    if (trial_random(trial) % 2)
        weight.tensor = trial_weight(
            trial, TARE_TYPE_F32, DIMS(layer.outputs, layer.taps, layer.channels), weight.values);
    tare_tensor y = (is_transposed ? tare_graph_convolve_transposed : tare_graph_convolve)(
        trial->graph, signal.tensor, weight.tensor, &options);
    /* Rounding errors of a sum of n terms grow as n at worst, when each is that of a sum near
     * the square root of n. */
    trial_compare(trial, trial_output(trial, y), expected, 1e-7 * (layer.taps * layer.channels + 4),
                  0);
}

static int random_up_to(struct trial *trial, int most) {
    return (int)(trial_random(trial) % (most + 1));
}

static struct layer random_layer(struct trial *trial) {
    struct layer layer = {0};
    layer.stride = 1 + random_up_to(trial, 3);
    layer.steps = layer.stride * random_up_to(trial, 3);
    layer.frames =
        layer.steps ? random_up_to(trial, 5) : layer.stride * (1 + random_up_to(trial, 6));
    layer.channels = 1 + random_up_to(trial, 19);
    layer.outputs = 1 + random_up_to(trial, 36);
    layer.taps = 1 + random_up_to(trial, 6);
    layer.dilation = 1 + random_up_to(trial, 2);
    layer.lookahead = random_up_to(trial, 1) ? random_up_to(trial, 9) : 0;
    layer.past_steps = random_up_to(trial, 4);
    layer.has_bias = random_up_to(trial, 1);
    layer.has_gaps = !random_up_to(trial, 2);
    return layer;
}

CASE(signal, convolve_with_any_window) {
    for (int i = 0; i < 40; i++)
        check_layer(trial, random_layer(trial), false);
}

CASE(signal, convolve_transposed_with_any_window) {
    for (int i = 0; i < 30; i++)
        check_layer(trial, random_layer(trial), true);
}

CASE(signal, convolve_in_many_tiles) {
    check_layer(trial, (struct layer){7, 130, 32, 1, 7, 1, 1, 0, 6, true, false}, false);
    check_layer(trial, (struct layer){3, 100, 16, 70, 3, 2, 1, 1, 0, true, false}, false);
    check_layer(trial, (struct layer){13, 0, 100, 131, 7, 1, 2, 0, 12, false, true}, false);
    check_layer(trial, (struct layer){9, 0, 300, 20, 10, 5, 1, 0, 1, true, false}, true);
}

CASE(signal, pick_steps_from_anywhere) {
    for (int i = 0; i < 12; i++) {
        struct layer layer = random_layer(trial);
        layer.channels = i == 0 ? 5000 : layer.channels;
        trial_begin(trial, "%d frames of %d steps, past %d", layer.frames, layer.steps,
                    layer.past_steps);
        struct signal signal = add_signal(trial, layer);
        struct sample steps = trial_integers(trial, DIMS(trial_symbol(trial, 19, 20)));
        double *expected = trial_allocate(trial, steps.count * layer.channels, sizeof *expected);
        for (int row = 0; row < steps.count; row++) {
            steps.integers[row] = row == 0   ? INT32_MIN
                                  : row == 1 ? INT32_MAX
                                             : random_up_to(trial, signal.step_count + 8) - 6;
            for (int channel = 0; channel < layer.channels; channel++)
                expected[row * layer.channels + channel] =
                    value_at(&signal, steps.integers[row], channel);
        }
        tare_tensor y =
            tare_graph_pick_steps(trial->graph, signal.tensor, signal.past.tensor, steps.tensor);
        trial_compare(trial, trial_output(trial, y), expected, 0, 0);
    }
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* `old` and `state` are the hidden values, then the cells. */
static void advance(const float *gates, const float *weight, int width, const double *old,
                    double *state) {
    for (int unit = 0; unit < width; unit++) {
        double sums[4];
        for (int gate = 0, row = unit; gate < 4; gate++, row += width) {
            sums[gate] = gates[row];
            for (int i = 0; i < width; i++)
                sums[gate] += weight[row * width + i] * old[i];
        }
        double cell = sigmoid(sums[1]) * old[width + unit] + sigmoid(sums[0]) * tanh(sums[2]);
        state[unit] = sigmoid(sums[3]) * tanh(cell);
        state[width + unit] = cell;
    }
}

static void check_lstm(struct trial *trial, int steps, int width, bool has_initial) {
    trial_begin(trial, "%d steps of width %d", steps, width);
    tare_dim count = steps % 2 ? steps : trial_symbol(trial, steps, steps + 3);
    struct sample gates = trial_input(trial, DIMS(count, 4 * width));
    struct sample weight = trial_input(trial, DIMS(4 * width, width));
    for (int64_t i = 0; i < weight.count; i++)
        weight.values[i] *= 2 / sqrtf((float)width);
    double *states = trial_allocate(trial, steps + 1, sizeof *states * 2 * width);
    tare_tensor initial = 0;
    if (has_initial) {
        struct sample wider = trial_input(trial, DIMS(2, width + 1));
        for (int i = 0; i < 2 * width; i++)
            states[i] = wider.values[i + i / width];
        initial = tare_graph_slice(trial->graph, wider.tensor, 1, 0, width);
    }
    for (int step = 0; step < steps; step++)
        advance(gates.values + step * 4 * width, weight.values, width, states + step * 2 * width,
                states + (step + 1) * 2 * width);
    tare_tensor y = tare_graph_lstm(trial->graph, gates.tensor, weight.tensor, initial);
    trial_compare(trial, trial_output(trial, y), states + 2 * width, 2e-6, 0);
}

CASE(signal, lstm_of_any_width) {
    static const int widths[] = {1, 3, 8, 17, 33, 64, 130, 300};
    for (int i = 0; i < (int)COUNT_OF(widths); i++)
        check_lstm(trial, 12 - i, widths[i], i % 3);
    check_lstm(trial, 0, 5, true);
    check_lstm(trial, 1, 5, false);
}
