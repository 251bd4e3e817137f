/* Times attention alone, on the CPU, with the heads of published models.
 *
 *     tare-bench-attention [NAME [DEPTH [THREADS]]]
 *
 * Decoding is one token against DEPTH slots (4,096), in so many layers that no cache of the
 * processor holds them; prefill is 128 tokens that see them all. Each figure is for one layer, and
 * the best of several runs. Set them against those of tare-bench-limits. */
#include "bench/timing.h"

#include <string.h>

enum { DECODED_BYTES = 160 << 20, MAX_LAYERS = 512, PREFILL_TOKENS = 128 };

static const struct shape {
    const char *name;
    tare_dim heads, key_heads, width;
} shapes[] = {{"gpt2", 12, 12, 64},       {"pythia-1.4b", 16, 16, 128}, {"smollm2-135m", 9, 3, 64},
              {"llama3.2-1b", 32, 8, 64}, {"llama3.1-8b", 32, 8, 128},  {"qwen2.5-0.5b", 14, 2, 64},
              {"santacoder", 16, 1, 128}};

static void fill(const tare_view *view) {
    for (int64_t i = 0; i < view->shape[0] * view->strides[0] / 4; i++) {
        if (view->type == TARE_TYPE_I32)
            ((int32_t *)view->data)[i] = (int32_t)i;
        else
            ((float *)view->data)[i] = (float)((uint32_t)(i * i) * 2654435761U >> 8) * 0x1p-23F - 1;
    }
}

/* The first stage fills the caches, and the second attends. */
static double measure(tare_runtime *runtime, const struct shape *shape, tare_type type,
                      tare_dim depth, tare_dim tokens, int64_t layers) {
    tare_graph *graph = NULL;
    tare_graph_create(runtime, &graph, NULL);
    const tare_dim cache[] = {depth, shape->key_heads, shape->width};
    tare_tensor inputs[] = {
        tare_graph_input(graph, NULL, TARE_TYPE_I32, DIMS(depth)),
        tare_graph_input(graph, NULL, TARE_TYPE_F32, 3, cache),
        tare_graph_input(graph, NULL, TARE_TYPE_F32, DIMS(tokens, shape->heads, shape->width))};
    tare_tensor states[2 * MAX_LAYERS] = {0}, x = inputs[2];
    for (int64_t i = 0; i < 2 * layers; i++) {
        states[i] = tare_graph_state(graph, NULL, type, 3, cache);
        tare_graph_write(graph, states[i], inputs[0], inputs[1]);
    }
    uint32_t stage = tare_graph_stage(graph);
    for (int64_t i = 0; i < 2 * layers; i += 2)
        x = tare_graph_binary(graph, TARE_OP_ADD, inputs[2],
                              tare_graph_attention(graph, x, states[i], states[i + 1], NULL));
    tare_graph_output(graph, NULL, x);
    tare_session *session = timing_open(graph);
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        fill(tare_session_view(session, inputs[i]));
    tare_session_run(session, 0, NULL, 0, NULL);
    double seconds = timing_best(session, stage, tokens == 1 ? 2 : 1);
    tare_session_release(session);
    return seconds / (double)layers;
}

static void report(tare_runtime *runtime, const struct shape *shape, tare_type type,
                   tare_dim depth) {
    const tare_type_info *info = tare_type_describe(type);
    int64_t bytes =
        2 * depth * shape->key_heads * shape->width / info->block_values * info->block_bytes;
    double giga_operations = 4e-9 * (double)(depth * shape->heads * shape->width);
    int64_t layers = min_i64((int64_t)divide_up(DECODED_BYTES, bytes), MAX_LAYERS);
    double decode = measure(runtime, shape, type, depth, 1, layers);
    double prefill = measure(runtime, shape, type, depth, PREFILL_TOKENS, 1);
    printf("%-14s %-5s %11.1f %6.1f %8.0f %17.0f\n", shape->name, info->name, decode * 1e6,
           (double)bytes / decode * 1e-9, giga_operations / decode,
           giga_operations * PREFILL_TOKENS / prefill);
}

int main(int count, char **words) {
    tare_dim depth = count > 2 ? max_i64(strtol(words[2], NULL, 10), 1) : 4096;
    tare_runtime *runtime = timing_runtime(count > 3 ? (uint32_t)strtol(words[3], NULL, 10) : 0);
    printf("%-20s %11s %6s %8s %17s\n", "", "Decode, us", "GB/s", "GFLOP/s", "Prefill, GFLOP/s");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (count > 1 && !strstr(shapes[i].name, words[1]))
            continue;
        report(runtime, &shapes[i], TARE_TYPE_F16, depth);
        report(runtime, &shapes[i], TARE_TYPE_Q8_0, depth);
    }
    tare_runtime_release(runtime);
    return 0;
}
