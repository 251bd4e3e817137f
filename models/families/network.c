#include "models/families/network.h"

#include "models/families/weights.h"
#include "support/numbers.h"

void network_add_caches(struct network *n, uint32_t layer_count) {
    const struct architecture *a = n->architecture;
    const tare_dim shape[] = {n->sizes.context_tokens, a->kv_head_count, a->head_width};
    for (n->layer = 0; n->layer < layer_count; n->layer++) {
        tare_tensor keys = weights_layer_state(n, "key_cache", n->sizes.cache_type, 3, shape);
        weights_layer_state(n, "value_cache", n->sizes.cache_type, 3, shape);
        if (!n->layer)
            n->ports.first_cache = keys;
    }
    n->layer = 0;
}

tare_status network_build(const struct architecture *architecture,
                          const struct checkpoint *checkpoint, const struct network_sizes *sizes,
                          enum network_result result, tare_graph **graph,
                          struct network_ports *ports, tare_error *error) {
    struct network n = {
        .architecture = architecture,
        .source = {.checkpoint = checkpoint, .error = error},
        .sizes = *sizes,
        .result = result,
    };
    tare_status status = tare_graph_create(checkpoint_runtime(checkpoint), &n.graph, error);
    if (status)
        return status;
    n.token_dim = tare_graph_symbol(n.graph, "tokens", 1,
                                    result == NETWORK_HIDDEN
                                        ? sizes->batch_tokens
                                        : min_i64(sizes->batch_tokens, sizes->context_tokens));
    n.ports.tokens = tare_graph_input(n.graph, "tokens", TARE_TYPE_I32, 1, &n.token_dim);
    n.ports.positions = tare_graph_input(n.graph, "positions", TARE_TYPE_I32, 1, &n.token_dim);
    if (result == NETWORK_LOGITS) {
        n.output_dim = tare_graph_symbol(n.graph, "outputs", 0, sizes->logit_rows);
        n.ports.slots = tare_graph_input(n.graph, "slots", TARE_TYPE_I32, 1, &n.token_dim);
        n.ports.output_rows =
            tare_graph_input(n.graph, "output rows", TARE_TYPE_I32, 1, &n.output_dim);
        network_add_caches(&n, architecture->layer_count);
    }
    n.ports.result =
        tare_graph_output(n.graph, result == NETWORK_LOGITS ? "logits" : "hidden states",
                          architecture->family->forward(&n));
    status = n.source.status ? n.source.status : tare_graph_status(n.graph, error);
    if (status) {
        tare_graph_release(n.graph);
        return status;
    }
    *graph = n.graph;
    *ports = n.ports;
    return TARE_OK;
}

static int32_t *input(tare_session *session, tare_tensor tensor) {
    return tare_session_view(session, tensor)->data;
}

static void fill_spans(int32_t *spans, uint32_t window_tokens, uint32_t first, uint32_t end) {
    for (uint32_t seen = first + 1; seen <= end; seen++) {
        *spans++ = window_tokens && seen > window_tokens ? (int32_t)(seen - window_tokens) : 0;
        *spans++ = (int32_t)seen;
    }
}

tare_status network_run(const struct network_ports *ports, tare_session *session,
                        const tare_token *tokens, uint32_t first, uint32_t count,
                        uint32_t logit_rows, tare_error *error) {
    int32_t *ids = input(session, ports->tokens);
    int32_t *positions = input(session, ports->positions);
    int32_t *slots = input(session, ports->slots);
    int32_t *output_rows = input(session, ports->output_rows);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = tokens[i];
        positions[i] = slots[i] = (int32_t)(first + i);
    }
    for (uint32_t i = 0; i < logit_rows; i++)
        output_rows[i] = (int32_t)(count - logit_rows + i);
    uint32_t end = first + count;
    for (size_t i = 0; i < COUNT_OF(ports->spans); i++) {
        const struct span_input *spans = &ports->spans[i];
        if (spans->tensor)
            fill_spans(input(session, spans->tensor), spans->window_tokens,
                       spans->outputs_only ? end - logit_rows : first, end);
    }
    const int64_t sizes[] = {count, logit_rows};
    return tare_session_run(session, 0, sizes, COUNT_OF(sizes), error);
}
