/* Finds the nodes that run with a product, by their structure alone.
 *
 * A stage is an input, perhaps normalised, and the products that read it; it is prepared once for
 * all of them. Each of its results is a short program on a panel of sums: a product, then
 * elementwise steps, which may join it with a second product. A stage whose only result feeds
 * nothing but one more product is followed by a second stage. That covers Q, K and V with their
 * biases, and a whole feed-forward, gated or not, with its residual. */
#ifndef TARE_CPU_PRODUCT_FUSION_H
#define TARE_CPU_PRODUCT_FUSION_H

#include "plugins/cpu/product/weights.h"

enum { MAX_STEPS = 8, MAX_RESULTS = 4, MAX_STAGES = 2 };

/* One node, on the sums numbered `slot`. TARE_OP_MATMUL sets them from the weight `operand`. A
 * binary operator combines them with `operand`, or if that is null with slot 1. */
struct step {
    tare_op op;
    int slot;
    bool sums_first; /* they are the binary operator's left operand */
    const tare_operand *operand;
};

struct result {
    const tare_operand *operand; /* what slot 0 holds after the last step */
    bool is_joined;              /* it uses slot 1 */
    int step_count;
    struct step steps[MAX_STEPS];
};

struct stage {
    const tare_node *norm; /* or null */
    const tare_operand *input;
    /* Those of the weight that streams the fewest tokens. All take the same form of input, and the
     * same tiles. */
    const struct weight_kernels *kernels;
    bool is_batched; /* it has one product, whose weight has the input's leading axes */
    int result_count;
    struct result results[MAX_RESULTS];
};

struct fusion {
    uint32_t node_count; /* 0 if the nodes do not begin with a product */
    bool writes_norm;    /* later nodes read the norm's result too */
    int stage_count;
    struct stage stages[MAX_STAGES];
};

/* Takes as many as it can of the `count` nodes, of which `nodes[0]` is node `first` of the
 * schedule. Given just the nodes that it took, it finds the same again. */
void fusion_find(struct fusion *fusion, enum isa isa, const tare_node *const *nodes, uint32_t first,
                 uint32_t count);

/* For tare_group's `overwrites`. */
const tare_operand *fusion_overwrites(const struct fusion *fusion, uint32_t first);

#endif
