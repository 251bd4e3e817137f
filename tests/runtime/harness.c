#include "tests/runtime/harness.h"

tare_status try_runtime(tare_runtime_options options, tare_runtime **runtime) {
    options.struct_size = sizeof options;
    options.flags |= TARE_RUNTIME_IGNORE_ENVIRONMENT;
    options.thread_count = options.thread_count ? options.thread_count : 2;
    options.allocator = options.allocator ? options.allocator : &watched_allocator;
    options.plugin_path = options.plugin_path ? options.plugin_path : PLUGIN_FOLDER;
    options.plugins = options.plugins ? options.plugins : "cpu";
    return tare_runtime_create(&options, runtime, &error);
}

tare_runtime *open_runtime(tare_runtime_options options) {
    tare_runtime *runtime;
    OK(try_runtime(options, &runtime));
    return runtime;
}

tare_runtime *open_budgeted_runtime(uint64_t host_bytes) {
    return open_runtime(
        (tare_runtime_options){.budget_count = 1, .budgets = &(tare_budget){"host", host_bytes}});
}

tare_graph *open_graph(tare_runtime *runtime) {
    tare_graph *graph;
    OK(tare_graph_create(runtime, &graph, &error));
    tare_runtime_release(runtime);
    return graph;
}

tare_plan *plan_graph(tare_graph *graph, const tare_plan_options *options) {
    tare_plan *plan;
    OK(tare_plan_create(graph, options, &plan, &error));
    tare_graph_release(graph);
    return plan;
}

tare_session *open_session(tare_plan *plan) {
    tare_program *program;
    tare_session *session;
    OK(tare_program_load(plan, NULL, &program, &error));
    tare_plan_release(plan);
    OK(tare_session_open(program, &session, &error));
    tare_program_release(program);
    return session;
}

float *floats_of(tare_session *session, tare_tensor port) {
    return tare_session_view(session, port)->data;
}

int32_t *integers_of(tare_session *session, tare_tensor port) {
    return tare_session_view(session, port)->data;
}

void fill_randomly(float *values, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)random_below(2001) / 1000 - 1;
}

tare_tensor random_constant(tare_graph *graph, uint32_t rank, const tare_dim *shape) {
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= shape[axis];
    float *values = test_memory(count * sizeof *values);
    fill_randomly(values, count);
    return tare_graph_constant(graph, NULL, TARE_TYPE_F32, rank, shape, values);
}

enum {
    TABLE_VALUES = LAYER_ROWS * LAYER_WIDTH,
    MATRIX_VALUES = LAYER_WIDTH * LAYER_HIDDEN,
    FILE_VALUES = TABLE_VALUES + 2 * MATRIX_VALUES
};

const char *layer_file(void) {
    static const char *path;
    if (!path) {
        float *values = test_memory(FILE_VALUES * sizeof *values);
        fill_randomly(values, FILE_VALUES);
        path = test_file("weights", values, FILE_VALUES * sizeof *values);
    }
    return path;
}

static tare_tensor layer_nodes(tare_graph *graph, tare_source *source, const struct layer *layer) {
    tare_tensor table =
        tare_graph_weight(graph, "table", TARE_TYPE_F32, SHAPE(LAYER_ROWS, LAYER_WIDTH), source, 0);
    tare_tensor up = tare_graph_weight(graph, "up", TARE_TYPE_F32, SHAPE(LAYER_HIDDEN, LAYER_WIDTH),
                                       source, TABLE_VALUES * sizeof(float));
    tare_tensor down =
        tare_graph_weight(graph, "down", TARE_TYPE_F32, SHAPE(LAYER_HIDDEN, LAYER_WIDTH), source,
                          (TABLE_VALUES + MATRIX_VALUES) * sizeof(float));
    down =
        tare_graph_cast(graph, tare_graph_permute(graph, down, (uint32_t[]){1, 0}), TARE_TYPE_F32);
    tare_tensor cache =
        tare_graph_state(graph, "cache", TARE_TYPE_F16, SHAPE(LAYER_TOKENS, 2, LAYER_WIDTH / 2));

    tare_dim tokens = tare_graph_dim(graph, layer->tokens, 0);
    tare_tensor x = tare_graph_gather(graph, table, layer->tokens);
    tare_tensor heads = tare_graph_reshape(graph, x, SHAPE(tokens, 2, LAYER_WIDTH / 2));
    cache = tare_graph_write(graph, cache, layer->slots, heads);
    heads = tare_graph_attention(graph, heads, cache, cache,
                                 OPTIONS(tare_attention_options, .spans = layer->spans));
    x = tare_graph_reshape(graph, heads, SHAPE(tokens, LAYER_WIDTH));
    tare_tensor y = tare_graph_norm(graph, TARE_OP_RMS_NORM, x, 0, 0, 1e-5F);
    y = tare_graph_unary(graph, TARE_OP_RELU, tare_graph_matmul(graph, y, up));
    return tare_graph_binary(graph, TARE_OP_ADD, x, tare_graph_matmul(graph, y, down));
}

tare_status layer_build(tare_runtime *runtime, const char *path, tare_graph **graph,
                        struct layer *layer) {
    tare_source *source = NULL;
    tare_status status = tare_graph_create(runtime, graph, &error);
    if (status || (status = tare_source_open(runtime, path, &source, &error)))
        return status;
    tare_dim tokens = tare_graph_symbol(*graph, "tokens", 1, LAYER_TOKENS);
    layer->tokens = tare_graph_input(*graph, "tokens", TARE_TYPE_I32, SHAPE(tokens));
    layer->slots = tare_graph_input(*graph, "slots", TARE_TYPE_I32, SHAPE(tokens));
    layer->spans = tare_graph_input(*graph, "spans", TARE_TYPE_I32, SHAPE(tokens, 2));
    layer->result = tare_graph_output(*graph, "result", layer_nodes(*graph, source, layer));
    tare_source_release(source);
    return tare_graph_status(*graph, &error);
}

tare_graph *layer_graph(tare_runtime *runtime, struct layer *layer) {
    tare_graph *graph;
    OK(layer_build(runtime, layer_file(), &graph, layer));
    tare_runtime_release(runtime);
    return graph;
}

tare_status layer_run(tare_session *session, const struct layer *layer, int first, int count) {
    for (int i = 0; i < count; i++) {
        integers_of(session, layer->tokens)[i] = (first + i) * 7 % LAYER_ROWS;
        integers_of(session, layer->slots)[i] = first + i;
        integers_of(session, layer->spans)[2 * i] = 0;
        integers_of(session, layer->spans)[2 * i + 1] = first + i + 1;
    }
    return tare_session_run(session, 0, &(int64_t){count}, 1, &error);
}
