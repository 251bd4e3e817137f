/* Times the operators that multiply, on the CPU: products of every type of weight, convolutions and
 * the LSTM.
 *
 *     tare-bench-products [ROWS [DEPTH [THREADS]]]
 *
 * A product has so many matrices of ROWS by DEPTH (2,048 each) that no cache of the processor holds
 * them. Types whose blocks do not divide DEPTH are left out. Each figure is the best of several
 * runs. Set them against those of tare-bench-limits. */
#include "bench/timing.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

enum {
    WEIGHT_BYTES = 192 << 20,
    MAX_MATRICES = 256,
    PLAIN_BYTE = 0x31, /* a value or scale of any type that is made of these is small and normal */
    SIGNAL_VALUES = 1 << 19,
    LSTM_STEPS = 256
};

static const tare_dim token_counts[] = {1, 2, 3, 4, 8, 16, 32, 256};

static const struct convolution {
    tare_dim channels, outputs, taps;
    uint32_t stride;
    bool is_transposed;
} convolutions[] = {{128, 512, 7, 1, false}, {64, 32, 3, 1, false},   {32, 1, 7, 1, false},
                    {75, 101, 5, 2, false},  {512, 256, 16, 8, true}, {64, 32, 4, 2, true}};

/* Releases the graph. */
static double measure(tare_graph *graph, tare_tensor x) {
    tare_session *session = timing_open(graph);
    const tare_view *view = tare_session_view(session, x);
    memset(view->data, PLAIN_BYTE, view->shape[0] * view->strides[0]);
    double seconds = timing_best(session, 0, 1);
    tare_session_release(session);
    return seconds;
}

static void report_type(tare_runtime *runtime, tare_source *source, tare_type type, tare_dim rows,
                        tare_dim depth) {
    const tare_type_info *info = tare_type_describe(type);
    if (type == TARE_TYPE_I32 || depth % info->block_values)
        return;
    int64_t bytes = rows * depth / info->block_values * info->block_bytes;
    printf("%-8s", info->name);
    for (size_t i = 0; i < COUNT_OF(token_counts); i++) {
        tare_dim tokens = token_counts[i];
        /* Many tokens hide the memory, so fewer matrices do. */
        int64_t count = min_i64(WEIGHT_BYTES / bytes, MAX_MATRICES);
        count = (int64_t)divide_up(count, divide_up(tokens, 8));
        tare_graph *graph = NULL;
        tare_graph_create(runtime, &graph, NULL);
        tare_tensor x = tare_graph_input(graph, NULL, TARE_TYPE_F32, DIMS(tokens, depth));
        for (int64_t matrix = 0; matrix < count; matrix++) {
            tare_tensor weight =
                tare_graph_weight(graph, NULL, type, DIMS(rows, depth), source, matrix * bytes);
            tare_graph_output(graph, NULL, tare_graph_matmul(graph, x, weight));
        }
        double rate = (double)count * 1e-9 / measure(graph, x);
        if (tokens == 1)
            printf(" %6.1f", rate * (double)bytes);
        printf(" %6.0f", rate * (double)(2 * tokens * rows * depth));
    }
    putchar('\n');
}

static void report_convolution(tare_runtime *runtime, const struct convolution *shape,
                               const char *data) {
    tare_dim steps = SIGNAL_VALUES / shape->channels & -8;
    tare_graph *graph = NULL;
    tare_graph_create(runtime, &graph, NULL);
    tare_tensor x = tare_graph_input(graph, NULL, TARE_TYPE_F32, DIMS(steps, shape->channels));
    tare_tensor weight = tare_graph_constant(
        graph, NULL, TARE_TYPE_F32, DIMS(shape->outputs, shape->taps, shape->channels), data);
    tare_convolution_options options = {sizeof options, .stride = shape->stride};
    tare_graph_output(graph, NULL,
                      shape->is_transposed
                          ? tare_graph_convolve_transposed(graph, x, weight, &options)
                          : tare_graph_convolve(graph, x, weight, &options));
    int64_t products = steps / (shape->is_transposed ? 1 : shape->stride) * shape->outputs *
                       shape->taps * shape->channels;
    printf("%s, %d to %d channels, %d taps, stride %u: %.0f GFLOP/s\n",
           shape->is_transposed ? "Transposed convolution" : "Convolution", (int)shape->channels,
           (int)shape->outputs, (int)shape->taps, shape->stride,
           2e-9 * (double)products / measure(graph, x));
}

static void report_lstm(tare_runtime *runtime, tare_dim width, const char *data) {
    tare_graph *graph = NULL;
    tare_graph_create(runtime, &graph, NULL);
    tare_tensor x = tare_graph_input(graph, NULL, TARE_TYPE_F32, DIMS(LSTM_STEPS, 4 * width));
    tare_tensor weight =
        tare_graph_constant(graph, NULL, TARE_TYPE_F32, DIMS(4 * width, width), data);
    tare_graph_output(graph, NULL, tare_graph_lstm(graph, x, weight, 0));
    double step = measure(graph, x) / LSTM_STEPS;
    printf("LSTM of width %d: %.2f us a step, %.0f GB/s of weights\n", (int)width, step * 1e6,
           16e-9 * (double)(width * width) / step);
}

int main(int count, char **words) {
    tare_dim rows = count > 1 ? strtol(words[1], NULL, 10) : 2048;
    tare_dim depth = count > 2 ? strtol(words[2], NULL, 10) : 2048;
    if (rows < 1 || depth < 1 || rows > WEIGHT_BYTES / 4 / depth) {
        fprintf(stderr, "usage: tare-bench-products [ROWS [DEPTH [THREADS]]], of up to %d values\n",
                WEIGHT_BYTES / 4);
        return 2;
    }
    char *data =
        mmap(NULL, WEIGHT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        perror("cannot get memory for the weights");
        return 1;
    }
    madvise(data, WEIGHT_BYTES, MADV_HUGEPAGE);
    memset(data, PLAIN_BYTE, WEIGHT_BYTES);
    tare_runtime *runtime = timing_runtime(count > 3 ? (uint32_t)strtol(words[3], NULL, 10) : 0);
    tare_source *source = NULL;
    tare_error error;
    timing_require(tare_source_wrap(runtime, data, WEIGHT_BYTES, &source, &error), &error);
    printf("GB/s of one token, and GOP/s by tokens\n%15s", "");
    for (size_t i = 0; i < COUNT_OF(token_counts); i++)
        printf(" %6d", (int)token_counts[i]);
    putchar('\n');
    for (tare_type type = TARE_TYPE_F32; tare_type_describe(type); type++)
        report_type(runtime, source, type, rows, depth);
    for (size_t i = 0; i < COUNT_OF(convolutions); i++)
        report_convolution(runtime, &convolutions[i], data);
    for (tare_dim width = 32; width <= 512; width *= 4)
        report_lstm(runtime, width, data);
    tare_source_release(source);
    tare_runtime_release(runtime);
    return 0;
}
