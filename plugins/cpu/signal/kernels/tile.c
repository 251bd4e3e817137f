/* Rows are often only a few vectors long here, so they are moved by inline loops. */
#include "plugins/cpu/signal/convolve.h"
#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

/* With so few outputs, a panel of them would be mostly padding. */
enum { FEW_OUTPUTS = VEC_LANES / 2 };

/* Puts values, or zeros for null, at `position` in a window whose chunks lie `chunk_stride` apart.
 */
INLINE void put(float *window, int64_t chunk_stride, uint64_t position, const float *values,
                int64_t count) {
    for (int64_t done = 0, part; done < count; done += part, position += part) {
        part = min_i64(count - done, CHUNK - position % CHUNK);
        float *to = window + position / CHUNK * chunk_stride + position % CHUNK;
        for (int64_t i = 0; i < part; i += VEC_LANES)
            vec_store_part(to + i, values ? vec_load_part(values + done + i, part - i) : vec_zero(),
                           part - i);
    }
}

/* Strides count floats. */
static void unfold(const struct convolution *work, const struct convolution_tile *tile,
                   int64_t window_stride, int64_t chunk_stride) {
    const struct signal signal = work->signal;
    const tare_window window = work->window;
    int64_t channels = signal.channels, depth = work->weight.shape[3], taps = depth / channels;
    bool are_taps_adjacent =
        taps == 1 || (window.dilation == 1 && signal.is_even &&
                      signal.x.strides[2] == channels * (int64_t)sizeof(float));
    for (int64_t i = 0; i < tile->step_count; i++) {
        int64_t step = (tile->first_step + i) * window.stride + window.first_step;
        float *to = tile->windows + i * window_stride;
        if (are_taps_adjacent && step >= 0 && step + taps <= signal.step_count)
            put(to, chunk_stride, 0, signal_step(&signal, step), depth);
        else
            for (int64_t tap = 0; tap < taps; tap++, step += window.dilation)
                put(to, chunk_stride, tap * channels, signal_step(&signal, step), channels);
    }
}

/* Writes `count` outputs of each step. */
static void store(const struct convolution *work, const struct convolution_tile *tile,
                  int64_t sums_stride, int64_t output, int64_t count) {
    int64_t width = work->result.shape[3];
    float *to = (float *)work->result.data + tile->first_step * width + output;
    const float *sums = tile->sums, *bias = work->bias ? work->bias + output : NULL;
    for (int64_t step = 0; step < tile->step_count; step++, to += width, sums += sums_stride) {
        if (count == 1) {
            *to = bias ? *sums + *bias : *sums;
            continue;
        }
        for (int64_t i = 0; i < count; i += VEC_LANES) {
            vec values = vec_load(sums + i);
            vec_store_part(to + i, bias ? values + vec_load_part(bias + i, count - i) : values,
                           count - i);
        }
    }
}

/* The roles are swapped: windows stream past as rows of weights, and an output is the one token. */
static void multiply_each_output(const struct convolution *work,
                                 const struct convolution_tile *tile) {
    int64_t depth = work->weight.shape[3], window_stride = round_up(depth, VEC_LANES);
    unfold(work, tile, window_stride, CHUNK);
    for (int64_t output = tile->first_output; output < tile->end_output; output++) {
        struct panel panel = {.is_streamed = true,
                              .weights = (const char *)tile->windows,
                              .row_stride = window_stride * sizeof(float),
                              .rows = tile->step_count,
                              .depth = depth,
                              .input = tensor_at(&work->weight, 0, 0, output),
                              .chunk_stride = CHUNK * sizeof(float),
                              .tokens = 1,
                              .sums = tile->sums};
        panel_multiply(work->kernels, &panel, tile->packed);
        store(work, tile, 1, output, 1);
    }
}

static void multiply_panels(const struct convolution *work, const struct convolution_tile *tile) {
    unfold(work, tile, CHUNK, tile->step_count * CHUNK);
    for (int64_t output = tile->first_output;
         output < tile->end_output && !job_cancelled(work->job); output += PANEL_ROWS) {
        struct panel panel = {.weights = tensor_at(&work->weight, 0, 0, output),
                              .row_stride = work->weight.strides[2],
                              .rows = min_i64(PANEL_ROWS, tile->end_output - output),
                              .depth = work->weight.shape[3],
                              .input = (const char *)tile->windows,
                              .chunk_stride = tile->step_count * CHUNK * sizeof(float),
                              .tokens = tile->step_count,
                              .sums = tile->sums};
        panel_multiply(work->kernels, &panel, tile->packed);
        store(work, tile, PANEL_ROWS, output, panel.rows);
    }
}

void ISA_NAME(convolve_tile)(const struct convolution *work, const struct convolution_tile *tile) {
    if (work->weight.shape[2] <= FEW_OUTPUTS)
        multiply_each_output(work, tile);
    else
        multiply_panels(work, tile);
}
