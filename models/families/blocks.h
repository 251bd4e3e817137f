/* The blocks that families are made of. `x` is [tokens, width] unless a comment says otherwise.
 *
 * Devices fuse consecutive nodes, so the order in which blocks add them matters for speed. C leaves
 * the order of a call's arguments open: let at most one of them add nodes. */
#ifndef TARE_MODELS_FAMILIES_BLOCKS_H
#define TARE_MODELS_FAMILIES_BLOCKS_H

#include "models/families/network.h"

/* Each is [tokens, its heads, head width]. */
struct heads {
    tare_tensor queries;
    tare_tensor keys;
    tare_tensor values;
};

/* Also prepares the rotary table, if the model has one. */
tare_tensor block_embed_tokens(struct network *network);
tare_tensor block_add_learned_positions(struct network *network, tare_tensor x);

tare_tensor block_add(struct network *network, tare_tensor a, tare_tensor b);
tare_tensor block_norm(struct network *network, enum part part, tare_tensor x);
/* x [rows, inputs] -> [rows, outputs] */
tare_tensor block_linear(struct network *network, enum part part, tare_tensor x, tare_dim outputs);

/* From three matrices, or from one with the rows of queries, then of keys, then of values. */
struct heads block_project(struct network *network, tare_tensor x);
struct heads block_project_joined(struct network *network, tare_tensor x);
struct heads block_rotate(struct network *network, struct heads heads);
/* Stores keys and values in the layer's cache, attends, and adds the projected result to `x`. The
 * last layer goes on with the wanted rows alone, so its result is [outputs, width]. */
tare_tensor block_attend(struct network *network, struct heads heads, tare_tensor x);

tare_tensor block_feed_forward(struct network *network, tare_tensor x);
tare_tensor block_gated_feed_forward(struct network *network, tare_tensor x);

/* x [outputs, width] -> logits [outputs, vocabulary] */
tare_tensor block_head(struct network *network, tare_tensor x);

#endif
