/* Places what outlasts a run and is not a weight: state, inputs and outputs. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

/* The nodes, of every schedule, that touch one state tensor. */
struct uses {
    const tare_operand *operand;
    const struct device *device;
    bool must_be_public; /* it is seen through a view, or by several devices */
    const tare_node **nodes;
    uint32_t count;
};

/* Counts, and fills in `nodes` once that is there. */
static void note_use(struct uses *uses, const struct device *device, const tare_node *node,
                     const tare_operand *operand) {
    uses->must_be_public |=
        (operand->flags & TARE_OPERAND_VIEW) || (uses->device && uses->device != device);
    uses->operand = operand;
    uses->device = device;
    if (uses->nodes && uses->count && uses->nodes[uses->count - 1] == node)
        return;
    if (uses->nodes)
        uses->nodes[uses->count] = node;
    uses->count++;
}

static void note_uses(const tare_plan *plan, struct uses *const *uses_of) {
    for (uint32_t c = 0; c < plan->schedule_count; c++) {
        const struct schedule *schedule = &plan->schedules[c];
        const struct segment *segment = schedule->segments;
        for (uint32_t n = 0; n < schedule->node_count; n++) {
            segment += n == segment->end_node;
            const tare_node *node = schedule->nodes[n];
            for (uint32_t i = 0; i < node->input_count; i++)
                if (node->inputs[i] && uses_of[node->inputs[i]->storage])
                    note_use(uses_of[node->inputs[i]->storage], segment->device, node,
                             node->inputs[i]);
        }
    }
}

static struct uses **gather_uses(struct planner *planner) {
    const tare_graph *graph = planner->graph;
    struct region *scratch = &planner->scratch;
    struct uses **uses_of = region_allocate(scratch, graph->tensor_count, sizeof(struct uses *));
    if (!uses_of)
        return NULL;
    for (tare_tensor x = 1; x < graph->tensor_count; x++)
        if (graph->tensors[x].role == ROLE_STATE && planner->plan->places[x].is_kept &&
            !(uses_of[x] = region_allocate(scratch, 1, sizeof(struct uses))))
            return NULL;
    note_uses(planner->plan, uses_of);
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        struct uses *uses = uses_of[x];
        if (!uses)
            continue;
        if (!(uses->nodes = region_allocate(scratch, uses->count, sizeof(tare_node *))))
            return NULL;
        uses->count = 0;
    }
    note_uses(planner->plan, uses_of);
    return uses_of;
}

static void lay_out(const struct uses *uses, struct place *place) {
    if (uses->must_be_public || !uses->device->plugin->layout)
        return;
    tare_layout layout = {.struct_size = sizeof layout};
    uses->device->plugin->layout(uses->device->own, uses->operand, uses->nodes, uses->count,
                                 &layout);
    if (layout.id && layout.bytes <= MAX_TENSOR_BYTES) {
        place->layout = layout.id;
        place->bytes = layout.bytes;
    }
}

static void bind(const tare_plan *plan, struct schedule *schedule) {
    for (struct operand *operand = schedule->operands; operand; operand = operand->next) {
        const struct place *place = &plan->places[operand->shown.storage];
        operand->shown.layout = place->layout;
        operand->shown.buffer = place->buffer;
        operand->shown.offset = place->offset + plan->graph->tensors[operand->tensor].offset;
    }
}

tare_status place_lasting(struct planner *planner) {
    tare_plan *plan = planner->plan;
    struct uses **uses_of = gather_uses(planner);
    if (!uses_of)
        return planner_fail_memory(planner);
    for (tare_tensor x = 1; x < plan->graph->tensor_count; x++) {
        const struct tensor *tensor = &plan->graph->tensors[x];
        struct place *place = &plan->places[x];
        if (uses_of[x])
            lay_out(uses_of[x], place);
        else if (tensor->root != x || !role_is_port(tensor->role))
            continue;
        place->buffer = uses_of[x] ? BUFFER_STATE : BUFFER_PORTS;
        place->offset = plan->buffer_bytes[place->buffer];
        plan->buffer_bytes[place->buffer] += round_up(place->bytes, plan->alignment);
    }
    bind(plan, &plan->folding);
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        bind(plan, &plan->schedules[i]);
    return TARE_OK;
}
