#include "tests/misuse/lookup.h"

#include "tests/plugins/vulkan/cards.h"

#include <tare/plugin.h>

tare_runtime *open_device(const char *device, uint32_t flags) {
    bool is_card = strcmp(device, "vulkan0") == 0, is_blas = strcmp(device, "blas") == 0;
    if ((is_card && !HAS_CARDS) || (is_blas && !HAS_BLAS))
        cr_skip_test("the plugin of %s was not built", device);
#if HAS_CARDS
    if (is_card && !layer_counts().live_instances)
        INSTALL_CARDS({0});
#endif
    tare_runtime *runtime;
    OK(tare_runtime_create(
        OPTIONS(tare_runtime_options, .flags = flags | TARE_RUNTIME_IGNORE_ENVIRONMENT,
                .thread_count = 2, .allocator = &watched_allocator, .devices = device,
                .plugins = is_card ? "cpu,vulkan" : test_text("cpu,%s", device)),
        &runtime, &error));
    return runtime;
}

void end_device_test(void) {
#if HAS_CARDS
    end_card_test();
#else
    end_test();
#endif
}

static tare_status veil_shape(void *context, const tare_custom_call *call, tare_error *failure) {
    (void)context, (void)failure;
    *call->result = *call->inputs[0];
    return TARE_OK;
}

static tare_status veil_run(void *context, const tare_custom_call *call, tare_error *failure) {
    (void)context, (void)failure;
    const tare_view *x = call->inputs[0];
    memcpy(call->result->data, x->data, x->shape[0] * x->strides[0]);
    return TARE_OK;
}

static tare_tensor as_index(tare_graph *graph, tare_tensor x, bool is_veiled) {
    const tare_custom veil = {sizeof veil, "veil", .shape = veil_shape, .run = veil_run};
    return is_veiled ? tare_graph_custom(graph, &veil, &x, 1, NULL, 0) : x;
}

/* The table is the first rows of twice the unit matrix, and the weight is all of it. */
static void build(struct lookup *lookup, bool is_veiled) {
    static float weights[LOOKUP_WIDTH][LOOKUP_WIDTH];
    for (int i = 0; i < LOOKUP_WIDTH; i++)
        weights[i][i] = 2;
    OK(tare_source_open(lookup->runtime, test_file("weights", weights, sizeof weights),
                        &lookup->source, &error));
    OK(tare_graph_create(lookup->runtime, &lookup->graph, &error));
    tare_graph *graph = lookup->graph;
    tare_dim count = tare_graph_symbol(graph, "count", 1, 1);
    lookup->rows = tare_graph_input(graph, "rows", TARE_TYPE_I32, SHAPE(count));
    lookup->slots = tare_graph_input(graph, "slots", TARE_TYPE_I32, SHAPE(count));
    lookup->spans = tare_graph_input(graph, "spans", TARE_TYPE_I32, SHAPE(count, 2));
    lookup->state =
        tare_graph_state(graph, "state", TARE_TYPE_F32, SHAPE(LOOKUP_ROWS, 1, LOOKUP_WIDTH));
    tare_tensor table = tare_graph_weight(graph, "table", TARE_TYPE_F32,
                                          SHAPE(LOOKUP_ROWS, LOOKUP_WIDTH), lookup->source, 0);
    tare_tensor weight = tare_graph_weight(graph, "weight", TARE_TYPE_F32,
                                           SHAPE(LOOKUP_WIDTH, LOOKUP_WIDTH), lookup->source, 0);
    tare_tensor x = tare_graph_gather(graph, table, as_index(graph, lookup->rows, is_veiled));
    x = tare_graph_reshape(graph, tare_graph_matmul(graph, x, weight),
                           SHAPE(count, 1, LOOKUP_WIDTH));
    tare_graph_write(graph, lookup->state, as_index(graph, lookup->slots, is_veiled), x);
    tare_tensor spans = as_index(graph, lookup->spans, is_veiled);
    x = tare_graph_attention(graph, x, lookup->state, lookup->state,
                             OPTIONS(tare_attention_options, .spans = spans));
    lookup->result = tare_graph_output(graph, "result", x);
}

static struct lookup open_either(tare_runtime *runtime, uint32_t plan_flags, bool is_veiled) {
    struct lookup lookup = {.runtime = runtime};
    build(&lookup, is_veiled);
    OK(tare_plan_create(lookup.graph,
                        OPTIONS(tare_plan_options, .flags = plan_flags, .session_count = 2),
                        &lookup.plan, &error));
    OK(tare_program_load(lookup.plan, NULL, &lookup.program, &error));
    OK(tare_session_open(lookup.program, &lookup.session, &error));
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (device->kind != TARE_DEVICE_CPU && !tare_plan_node_count(lookup.plan, i))
            cr_assert_fail("%s has no node", device->name);
    return lookup;
}

struct lookup open_lookup(tare_runtime *runtime, uint32_t plan_flags) {
    return open_either(runtime, plan_flags, false);
}

struct lookup open_veiled_lookup(tare_runtime *runtime) {
    return open_either(runtime, 0, true);
}

static void *port(const struct lookup *lookup, tare_tensor x) {
    return tare_session_view(lookup->session, x)->data;
}

tare_status run_lookup(const struct lookup *lookup, const int32_t indices[INDEX_COUNT]) {
    *(int32_t *)port(lookup, lookup->rows) = indices[INDEX_ROW];
    *(int32_t *)port(lookup, lookup->slots) = indices[INDEX_SLOT];
    ((int32_t *)port(lookup, lookup->spans))[1] = indices[INDEX_SPAN_END];
    return tare_session_run(lookup->session, 0, &(int64_t){1}, 1, &error);
}

void check_lookup(const struct lookup *lookup) {
    OK(run_lookup(lookup, (int32_t[]){3, 0, 1}));
    const float expected[LOOKUP_WIDTH] = {[3] = 4};
    if (largest_difference(port(lookup, lookup->result), expected, LOOKUP_WIDTH) > 1e-5)
        cr_assert_fail("the lookup gave a wrong result");
}

void release_lookup(const struct lookup *lookup) {
    tare_session_release(lookup->session);
    tare_program_release(lookup->program);
    tare_plan_release(lookup->plan);
    tare_graph_release(lookup->graph);
    tare_source_release(lookup->source);
    tare_runtime_release(lookup->runtime);
}
