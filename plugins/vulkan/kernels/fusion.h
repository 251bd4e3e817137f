/* Finds the nodes that run with a product, by their structure alone.
 *
 * A stage is an input, perhaps normalised, and the products that read it. Each has an epilogue of
 * fixed order: a bias; an activation; then a gate, an addend or a rotation; then a write to state.
 * That makes queries, keys and values three dispatches with no barrier between, and a gated
 * feed-forward two. */
#ifndef TARE_VULKAN_FUSION_H
#define TARE_VULKAN_FUSION_H

#include "plugins/vulkan/kernels/kernels.h"

enum { MAX_PRODUCTS = 4 };

enum progress { MULTIPLIED, BIASED, ACTIVATED, COMBINED, FINISHED };

/* Absent steps are null or 0. */
struct product {
    enum progress progress;
    const tare_operand *weight, *bias;
    tare_op activation;
    const tare_operand *second_weight, *second_bias; /* of a gate */
    const tare_operand *addend;
    const tare_node *rotation, *write;
    const tare_operand *result; /* of the last step */
};

struct stage {
    uint32_t node_count; /* 0 if the nodes do not begin with a product or its norm */
    const tare_node *norm;
    const tare_operand *x; /* before the norm */
    uint32_t product_count;
    struct product products[MAX_PRODUCTS];
};

/* Takes as many as it can of the `count` nodes, of which `nodes[0]` is node `first` of the
 * schedule. Given just the nodes that it took, it finds the same again. */
void stage_find(struct stage *stage, const tare_node *const *nodes, uint32_t first, uint32_t count);

/* Whether the operand is complete before these nodes start. */
bool is_outside(const tare_operand *operand, const tare_node *const *nodes, uint32_t count);

#endif
