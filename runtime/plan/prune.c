/* Finds the nodes that matter, and how each root is used. */
#include "runtime/plan/passes.h"

void prune(struct planner *planner) {
    const tare_graph *graph = planner->graph;
    struct place *places = planner->plan->places;
    for (uint32_t n = graph->node_count; n-- > 0;) {
        const struct node *node = &graph->nodes[n];
        enum role role = graph_root(graph, node->result)->role;
        planner->is_live[n] =
            role == ROLE_OUTPUT || role == ROLE_STATE || places[node->result].is_needed;
        for (uint32_t i = 0; planner->is_live[n] && i < MAX_INPUTS; i++) {
            if (!node->inputs[i])
                continue;
            struct place *place = &places[graph->tensors[node->inputs[i]].root];
            place->is_needed = true;
            if (role == ROLE_FOLDED)
                continue;
            place->is_kept = true;
            place->is_streamed |= node->op != TARE_OP_GATHER;
        }
    }
}
