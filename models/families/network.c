#include "models/families/network.h"

#include "models/families/weights.h"
#include "support/numbers.h"

#include <string.h>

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

static int32_t *input(const struct network_batch *batch, tare_tensor tensor, size_t skip) {
    return (int32_t *)tare_session_view(batch->session, tensor)->data + skip;
}

static void add_spans(const struct network_batch *batch, const struct span_input *port,
                      const struct network_tokens *text) {
    size_t row = port->outputs_only ? batch->output_count : batch->token_count;
    int32_t *spans = input(batch, port->tensor, 2 * row);
    uint32_t end = text->first + text->count;
    for (uint32_t at = port->outputs_only ? end - text->output_count : text->first; at < end;
         at++) {
        uint32_t seen = text->sees_ahead ? end : at + 1;
        uint32_t skipped = port->window_tokens ? seen - min_u64(seen, port->window_tokens) : 0;
        *spans++ = (int32_t)(text->first_slot + skipped);
        *spans++ = (int32_t)(text->first_slot + seen);
    }
}

static void count_from(int32_t *values, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        values[i] = (int32_t)(first + i);
}

void network_add(struct network_batch *batch, struct network_tokens text) {
    const struct network_ports *ports = batch->ports;
    uint32_t row = batch->token_count;
    memcpy(input(batch, ports->tokens, row), text.tokens + text.first,
           text.count * sizeof(tare_token));
    count_from(input(batch, ports->positions, row), text.first, text.count);
    if (ports->slots)
        count_from(input(batch, ports->slots, row), text.first_slot + text.first, text.count);
    if (ports->output_rows)
        count_from(input(batch, ports->output_rows, batch->output_count),
                   row + text.count - text.output_count, text.output_count);
    for (size_t i = 0; i < COUNT_OF(ports->spans); i++)
        if (ports->spans[i].tensor)
            add_spans(batch, &ports->spans[i], &text);
    batch->token_count += text.count;
    batch->output_count += text.output_count;
}

tare_status network_run(const struct network_batch *batch, tare_error *error) {
    const int64_t sizes[] = {batch->token_count, batch->output_count};
    return tare_session_run(batch->session, 0, sizes, batch->ports->output_rows ? 2 : 1, error);
}
