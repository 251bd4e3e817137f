#include "tests/plugins/vulkan/products.h"

static void build(struct product *product, tare_graph *graph, tare_source *source) {
    tare_dim tokens = tare_graph_symbol(graph, "tokens", 1, product->tokens);
    tare_tensor weight = tare_graph_weight(graph, "weight", product->type,
                                           SHAPE(product->rows, product->columns), source, 0);
    product->input =
        product->gathers
            ? tare_graph_input(graph, "rows", TARE_TYPE_I32, SHAPE(tokens))
            : tare_graph_input(graph, "x", TARE_TYPE_F32, SHAPE(tokens, product->columns));
    tare_tensor x =
        product->gathers ? tare_graph_gather(graph, weight, product->input) : product->input;
    for (uint32_t i = 0; i <= product->repeats; i++)
        x = product->scales ? tare_graph_binary(graph, TARE_OP_MULTIPLY, x, weight)
                            : tare_graph_matmul(graph, x, weight);
    product->output = tare_graph_output(graph, "y", x);
}

tare_status product_open(struct product *product, tare_runtime *runtime, const char *device) {
    const tare_type_info *type = tare_type_describe(product->type);
    uint64_t bytes = product->rows * product->columns / type->block_values * type->block_bytes;
    tare_source *source = NULL;
    tare_graph *graph = NULL;
    tare_plan *plan = NULL;
    tare_program *program = NULL;
    product->session = NULL;
    tare_status status;
    if (!(status = tare_source_wrap(runtime, product->weights, bytes, &source, &error)) &&
        !(status = tare_graph_create(runtime, &graph, &error))) {
        build(product, graph, source);
        if (!(status = tare_plan_create(graph, NULL, &plan, &error)) &&
            !(status = tare_program_load(plan, NULL, &program, &error))) {
            check_only_on(runtime, tare_program_plan(program), device);
            status = tare_session_open(program, &product->session, &error);
        }
    }
    tare_program_release(program);
    tare_plan_release(plan);
    tare_graph_release(graph);
    tare_source_release(source);
    return status;
}

void *product_data(const struct product *product, tare_tensor port) {
    return tare_session_view(product->session, port)->data;
}

tare_status product_run(const struct product *product, int64_t tokens) {
    return tare_session_run(product->session, 0, &tokens, 1, &error);
}
