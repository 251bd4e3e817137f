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
/* Along the last axis, of any tensor. */
tare_tensor block_norm(struct network *network, enum part part, tare_tensor x);

/* From three matrices, or from one that joins their rows. */
struct heads block_project(struct network *network, tare_tensor x);
struct heads block_project_joined(struct network *network, tare_tensor x);
/* These put keys and values in the layer's caches, and return the whole caches in their place.
 * A network without caches keeps them as they are. */
struct heads block_store(struct network *network, struct heads heads);
struct heads block_rotate_and_store(struct network *network, struct heads heads);
/* Slices of one product cannot rotate in place, so this keeps one rotated copy at a time. */
struct heads block_rotate_and_store_joined(struct network *network, struct heads heads);
/* `x` itself; in the last layer, the rows that give logits. */
tare_tensor block_wanted_rows(struct network *network, tare_tensor x);
/* Attends to stored heads, and adds the projected result to `x`. The
 * last layer goes on with the wanted rows alone, so its result is [outputs, width]. */
tare_tensor block_attend(struct network *network, struct heads heads, tare_tensor x);

tare_tensor block_feed_forward(struct network *network, tare_tensor x);
tare_tensor block_gated_feed_forward(struct network *network, tare_tensor x);

/* x [outputs, width] -> logits [outputs, vocabulary]; or x itself, for NETWORK_HIDDEN */
tare_tensor block_head(struct network *network, tare_tensor x);

#endif
