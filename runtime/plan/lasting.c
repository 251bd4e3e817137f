/* Places what outlasts a run and is not a weight: state, inputs and outputs. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

enum { MAX_STAGING_BYTES = 8 << 20, STATE_STAGING_BYTES = 32 << 10 };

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
    const tare_plan *plan = planner->plan;
    struct region *scratch = &planner->scratch;
    uint32_t count = plan_storage_count(plan);
    struct uses **uses_of = region_allocate(scratch, count, sizeof(struct uses *));
    if (!uses_of)
        return NULL;
    for (uint32_t storage = 0; storage < count; storage++)
        if (plan->places[storage].is_lasting && storage_root(plan, storage)->role == ROLE_STATE &&
            !(uses_of[storage] = region_allocate(scratch, 1, sizeof(struct uses))))
            return NULL;
    note_uses(plan, uses_of);
    for (uint32_t storage = 0; storage < count; storage++) {
        struct uses *uses = uses_of[storage];
        if (!uses)
            continue;
        if (!(uses->nodes = region_allocate(scratch, uses->count, sizeof(tare_node *))))
            return NULL;
        uses->count = 0;
    }
    note_uses(plan, uses_of);
    return uses_of;
}

static tare_status place_state(struct planner *planner, uint32_t storage, const struct uses *uses) {
    tare_layout layout = {.struct_size = sizeof layout};
    if (!uses->must_be_public && uses->device->plugin->layout)
        uses->device->plugin->layout(uses->device->own, uses->operand, uses->nodes, uses->count,
                                     &layout);
    if (!layout.id || layout.bytes > MAX_TENSOR_BYTES)
        layout = (tare_layout){
            .bytes = tensor_bytes(planner->graph, storage_root(planner->plan, storage))};
    planner->plan->places[storage].layout = layout.id;
    return place_at_end(planner, PURPOSE_STATE, storage, layout.bytes);
}

static void bind(const tare_plan *plan, struct schedule *schedule) {
    for (struct operand *operand = schedule->operands; operand; operand = operand->next) {
        const struct place *place = &plan->places[operand->shown.storage];
        operand->shown.layout = place->layout;
        operand->shown.part_rows = place->part_rows;
        operand->shown.buffer = place->is_lasting
                                    ? place->buffer
                                    : first_arena(storage_space(plan, operand->shown.storage));
        operand->shown.offset = place->offset + plan->graph->tensors[operand->tensor].offset;
    }
}

/* Two halves, so that one is filled while the device empties the other. */
static void need_staging(tare_plan *plan, uint32_t buffer, uint64_t bytes, bool is_at_load) {
    if (kind_is_reachable(plan->buffers[buffer].kind))
        return;
    struct buffer *staging = &plan->buffers[plan_staging(plan, plan->buffers[buffer].space)];
    uint64_t *size = is_at_load ? &staging->load_bytes : &staging->bytes;
    uint64_t max_bytes = kind_type(staging->kind)->max_bytes;
    max_bytes = min_u64(max_bytes ? max_bytes : UINT64_MAX, MAX_STAGING_BYTES);
    *size = max_u64(*size, min_u64(2 * round_up(bytes, plan->alignment), max_bytes));
}

static void size_staging(tare_plan *plan) {
    uint64_t *tile_bytes = &plan->buffers[plan_staging(plan, HOST_SPACE)].load_bytes;
    for (uint32_t storage = 0; storage < plan_storage_count(plan); storage++) {
        struct conversion conversion;
        /* On the host it may also be wanted only for a while, by the nodes that are folded. */
        if ((plan->places[storage].is_lasting || storage_space(plan, storage) == HOST_SPACE) &&
            plan_conversion(plan, storage, &conversion))
            *tile_bytes = max_u64(*tile_bytes, conversion_staging_bytes(&conversion));
    }
    for (uint32_t b = 0; b < plan->buffer_count; b++)
        if (plan->buffers[b].purpose == PURPOSE_WEIGHTS)
            need_staging(plan, b, plan->buffers[b].bytes, true);
        else if (plan->buffers[b].purpose == PURPOSE_STATE)
            need_staging(plan, b, min_u64(plan->buffers[b].bytes, STATE_STAGING_BYTES), false);
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        const struct schedule *schedule = &plan->schedules[i];
        for (uint32_t n = 0; n < schedule->node_count; n++) {
            const tare_node *node = schedule->nodes[n];
            if (node->op != OP_TRANSFER)
                continue;
            need_staging(plan, node->inputs[0]->buffer, operand_span(node->result, NULL), false);
            need_staging(plan, node->result->buffer, operand_span(node->result, NULL), false);
        }
    }
}

tare_status place_lasting(struct planner *planner) {
    tare_plan *plan = planner->plan;
    struct uses **uses_of = gather_uses(planner);
    if (!uses_of)
        return planner_fail_memory(planner);
    tare_status status = TARE_OK;
    for (uint32_t storage = 0; !status && storage < plan_storage_count(plan); storage++)
        if (uses_of[storage])
            status = place_state(planner, storage, uses_of[storage]);
    for (tare_tensor x = 1; !status && x < plan->graph->tensor_count; x++) {
        const struct tensor *tensor = &plan->graph->tensors[x];
        if (tensor->root == x && role_is_port(tensor->role))
            status = place_at_end(planner, PURPOSE_PORTS, plan_storage(plan, plan->port_space, x),
                                  tensor_bytes(plan->graph, tensor));
    }
    if (status)
        return status;
    for (uint32_t i = 0; i <= plan->schedule_count; i++)
        bind(plan, &plan->schedules[i]);
    size_staging(plan);
    return TARE_OK;
}
