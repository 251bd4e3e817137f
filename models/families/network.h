/* A model's graph, for given sizes. Its symbols are `tokens`, the tokens of a batch, and `outputs`,
 * how many of the last of them give logits. */
#ifndef TARE_MODELS_FAMILIES_NETWORK_H
#define TARE_MODELS_FAMILIES_NETWORK_H

#include "models/families/family.h"

#include <tare/models.h>

struct network_sizes {
    uint32_t context_tokens;
    uint32_t batch_tokens;
    uint32_t logit_rows;
    tare_type cache_type;
    tare_type weight_type; /* for float matrices, or 0 to leave them as they are */
};

enum network_result {
    NETWORK_LOGITS, /* of the wanted rows, with keys and values kept in caches */
    NETWORK_HIDDEN  /* every token's last state, with no cache: spans count rows of the batch */
};

/* The part of the cache that each token attends to, for layers that are alike in that. */
struct span_input {
    tare_tensor tensor;
    uint32_t window_tokens;
    bool outputs_only;
};

/* What is left of building, for running the graph. */
struct network_ports {
    tare_tensor tokens;
    tare_tensor positions;
    tare_tensor slots;          /* each token's row of the caches; 0 if there are none */
    tare_tensor output_rows;    /* 0 if every row is wanted */
    struct span_input spans[3]; /* without a window, with one, and the last layer's */
    tare_tensor result;
    /* Each layer's keys and then its values are the state `first_cache` and those after it. */
    tare_tensor first_cache;
    uint32_t logit_count;
    uint64_t parameter_count;
    uint64_t weight_bytes;
};

/* A graph while it is built. Like the graph it keeps its first error, and then gives tensor 0. */
struct network {
    tare_graph *graph;
    const struct architecture *architecture;
    struct settings source; /* the checkpoint, and the error */
    struct network_sizes sizes;
    struct network_ports ports;
    tare_dim token_dim;
    tare_dim output_dim;
    enum network_result result;
    bool sees_everything; /* attention takes no spans */
    uint32_t layer;
    tare_tensor embedding;
    tare_tensor rotary_table;
};

/* Declares the caches, for so many layers of the architecture's heads. Another stage of the graph
 * shares them by taking over `first_cache`. */
void network_add_caches(struct network *network, uint32_t layer_count);

tare_status network_build(const struct architecture *architecture,
                          const struct checkpoint *checkpoint, const struct network_sizes *sizes,
                          enum network_result result, tare_graph **graph,
                          struct network_ports *ports, tare_error *error);

/* The inputs of one run, while they are filled in. The counts start from 0. */
struct network_batch {
    const struct network_ports *ports;
    tare_session *session;
    uint32_t token_count;
    uint32_t output_count;
};

/* `count` tokens of one text, from position `first` on. */
struct network_tokens {
    const tare_token *tokens; /* from position 0 */
    uint32_t first_slot;      /* of position 0: a row of the caches, or else of the batch */
    uint32_t first;
    uint32_t count;
    uint32_t output_count; /* how many of the last give logits */
    bool sees_ahead;       /* each attends to all of them, not just to those before it */
};

void network_add(struct network_batch *batch, struct network_tokens text);
tare_status network_run(const struct network_batch *batch, tare_error *error);

#endif
