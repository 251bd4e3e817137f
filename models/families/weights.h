/* A checkpoint's tensors as weights of a network, found by their part in the current layer and
 * checked against the shape that the settings imply. */
#ifndef TARE_MODELS_FAMILIES_WEIGHTS_H
#define TARE_MODELS_FAMILIES_WEIGHTS_H

#include "models/families/network.h"

/* Null if the checkpoint lacks the part. */
const tare_tensor_info *weights_find(const struct network *network, enum part part);

/* Any tensor, as it is stored. It needs only the network's graph and source. */
tare_tensor weights_named(struct network *network, const char *name, uint32_t rank,
                          const tare_dim *shape);

/* [rows, columns], in the type that it is stored in, unless floats are to be quantised. */
tare_tensor weights_matrix(struct network *network, enum part part, tare_dim rows,
                           tare_dim columns);
/* F32 [width]. A bias that is absent and not required gives 0. */
tare_tensor weights_gain(struct network *network, enum part part, tare_dim width);
tare_tensor weights_bias(struct network *network, enum part part, tare_dim width);
/* F32 [pairs], by which a GGUF file divides its rotary frequencies; 0 if it has none. */
tare_tensor weights_rotary_divisors(struct network *network);

/* State of the current layer, named as its weights are, so that one pattern can pin them all. */
tare_tensor weights_layer_state(struct network *network, const char *suffix, tare_type type,
                                uint32_t rank, const tare_dim *shape);

#endif
