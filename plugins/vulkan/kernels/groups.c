/* Hands each node to its family of kernels. */
#include "plugins/vulkan/kernels/listing.h"

#include <assert.h>

typedef void (*family)(struct listing *listing);

static family family_of(tare_op op) {
    switch (op) {
    case TARE_OP_CAST:
        return list_cast;
    case TARE_OP_CONCAT:
        return list_concat;
    case TARE_OP_GATHER:
        return list_gather;
    case TARE_OP_WRITE:
        return list_write;
    case TARE_OP_MATMUL:
    case TARE_OP_LAYER_NORM:
    case TARE_OP_RMS_NORM:
        return list_product;
    case TARE_OP_ATTENTION:
        return list_attention;
    case TARE_OP_ROTARY_TABLE:
        return list_rotary_table;
    case TARE_OP_ROTATE:
        return list_rotate;
    case TARE_OP_CONVOLVE:
        return list_convolve;
    case TARE_OP_PICK_STEPS:
        return list_pick_steps;
    case TARE_OP_LSTM:
        return list_lstm;
    default:
        if (op >= TARE_OP_SOFTMAX && op <= TARE_OP_MAX)
            return list_rows;
        return is_unary(op) || (op >= TARE_OP_ADD && op <= TARE_OP_DIVIDE) ? list_map : NULL;
    }
}

static bool is_supported(const struct kernel_device *device, const tare_node *node) {
    family list = family_of(node->op);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !block_values(node->inputs[i]->type))
            return false;
    if (node->op == TARE_OP_LSTM && node->result->shape[0] > MAX_LSTM_STEPS)
        return false;
    if (!list || !device->is_software)
        return list != NULL;
    if (node->op == TARE_OP_CONVOLVE)
        return operand_dimension(node->inputs[2], -1).most <= SOFTWARE_MAX_WINDOW;
    uint32_t width = operand_dimension(node->inputs[0], -1).most;
    if (node->op == TARE_OP_MATMUL || node->op == TARE_OP_ATTENTION)
        return width <= SOFTWARE_MAX_DEPTH;
    return (list != list_rows && !is_norm(node->op)) || width <= SOFTWARE_MAX_WIDTH;
}

struct tally {
    tare_group *group;
    uint32_t dispatch_count;
};

static void note_dispatch(void *context, const struct kernel_dispatch *dispatch) {
    struct tally *tally = context;
    tare_group *group = tally->group;
    tally->dispatch_count++;
    for (uint32_t i = 0; i < group->pipeline_count; i++)
        if (group->pipelines[i] == dispatch->key)
            return;
    assert(group->pipeline_count < TARE_GROUP_PIPELINES);
    group->pipelines[group->pipeline_count++] = dispatch->key;
}

uint32_t kernels_offer(const struct kernel_device *device, const tare_node *const *nodes,
                       uint32_t end, tare_group *group) {
    if (!is_supported(device, nodes[group->first]))
        return 0;
    struct tally tally = {0};
    struct listing listing = {.device = device,
                              .nodes = nodes + group->first,
                              .available = end - group->first,
                              .group = *group,
                              .visit = note_dispatch,
                              .context = &tally};
    tally.group = &listing.group;
    listing.group.node_count = 1;
    family_of(listing.nodes[0]->op)(&listing);
    *group = listing.group;
    return tally.dispatch_count;
}

void kernels_list(const struct kernel_device *device, const tare_node *const *nodes,
                  const tare_group *group, const struct kernel_memory *memory, kernel_visitor visit,
                  void *context) {
    struct listing listing = {.device = device,
                              .nodes = nodes + group->first,
                              .available = group->node_count,
                              .group = *group,
                              .memory = memory,
                              .visit = visit,
                              .context = context};
    family_of(listing.nodes[0]->op)(&listing);
}
