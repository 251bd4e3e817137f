/* Turns a schedule's groups into blocks with lifetimes, and those into offsets in the arena. */
#include "runtime/graph/operators.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

struct arranger {
    const tare_plan *plan;
    struct schedule *schedule;
    uint32_t *block_of;
    uint32_t step;
};

static bool is_plain(const tare_plan *plan) {
    return plan->options.flags & TARE_PLAN_PLAIN;
}

/* Of a root, at the sizes of its schedule. */
static uint64_t root_bytes(const tare_plan *plan, const tare_operand *root) {
    uint64_t bytes = plan->places[root->storage].bytes;
    const struct shape *shape = &plan->graph->tensors[root->storage].shape;
    for (uint32_t axis = 0; axis < root->rank; axis++)
        bytes = bytes / dim_max(plan->graph, shape->dims[axis]) * root->shape[axis];
    return bytes;
}

static uint32_t add_block(struct arranger *arranger, tare_tensor root, const char *name,
                          uint64_t bytes) {
    arranger->schedule->blocks[arranger->schedule->block_count] =
        (struct block){{.struct_size = sizeof(tare_block),
                        .is_workspace = !root,
                        .name = name,
                        .bytes = round_up(bytes, arranger->plan->alignment),
                        .first_step = arranger->step,
                        .last_step = arranger->step},
                       root};
    return ++arranger->schedule->block_count;
}

static const char *node_name(const tare_plan *plan, const tare_node *node) {
    const char *name = plan->graph->tensors[node->result->storage].name;
    return name ? name : operation_describe(node->op)->name;
}

static bool has_same_elements(const tare_operand *a, const tare_operand *b) {
    bool same = a->type == b->type && a->rank == b->rank;
    for (uint32_t axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis] && a->symbols[axis] == b->symbols[axis] &&
               (a->shape[axis] == 1 || a->strides[axis] == b->strides[axis]);
    return same;
}

/* The block, plus 1, of the input that the group's last result may take over; or 0. */
static uint32_t block_to_overwrite(const struct arranger *arranger, const tare_group *group) {
    const tare_operand *old = group->overwrites;
    const tare_node *const *nodes = arranger->schedule->nodes + group->first;
    if (!old || is_plain(arranger->plan) || old->last_use >= group->first + group->node_count ||
        old->last_use < group->first ||
        arranger->plan->graph->tensors[operand_tensor(old)].offset ||
        !has_same_elements(old, nodes[group->node_count - 1]->result))
        return 0;
    for (uint32_t n = 0; n < group->node_count; n++)
        for (uint32_t i = 0; i < nodes[n]->input_count; i++) {
            const tare_operand *input = nodes[n]->inputs[i];
            if (input && input != old && input->storage == old->storage)
                return 0;
        }
    return arranger->block_of[old->storage];
}

static void note_input(struct arranger *arranger, const tare_operand *input) {
    const struct tensor *root = &arranger->plan->graph->tensors[input->storage];
    uint32_t *block = &arranger->block_of[input->storage];
    /* While folding, a weight is read into the arena just before its first use. */
    if (!*block && input->buffer == BUFFER_ARENA && root->role == ROLE_WEIGHT)
        *block = add_block(arranger, input->storage, root->name,
                           arranger->plan->places[input->storage].bytes);
    if (*block)
        arranger->schedule->blocks[*block - 1].shown.last_step = arranger->step;
}

static void note_group(struct arranger *arranger, const tare_group *group) {
    const tare_plan *plan = arranger->plan;
    const tare_node *const *nodes = arranger->schedule->nodes;
    uint32_t end = group->first + group->node_count;
    for (uint32_t n = group->first; n < end; n++) {
        for (uint32_t i = 0; i < nodes[n]->input_count; i++)
            if (nodes[n]->inputs[i])
                note_input(arranger, nodes[n]->inputs[i]);
        const tare_operand *result = nodes[n]->result;
        if (result->buffer != BUFFER_ARENA || result->last_use < end)
            continue;
        uint32_t block = n + 1 == end ? block_to_overwrite(arranger, group) : 0;
        arranger->block_of[result->storage] =
            block ? block
                  : add_block(arranger, result->storage, node_name(plan, nodes[n]),
                              root_bytes(plan, result));
    }
    if (group->workspace_bytes)
        add_block(arranger, 0, node_name(plan, nodes[end - 1]), group->workspace_bytes);
}

static tare_status pack_blocks(struct planner *planner, struct schedule *schedule) {
    const tare_allocator *allocator = planner->scratch.allocator;
    struct pack_item *items = memory_allocate(allocator, schedule->block_count, sizeof *items);
    if (!items)
        return planner_fail_memory(planner);
    schedule->arena = (struct packing){0};
    for (uint32_t b = 0; b < schedule->block_count; b++) {
        const tare_block *block = &schedule->blocks[b].shown;
        items[b] = (struct pack_item){block->first_step, block->last_step, block->bytes,
                                      .offset = schedule->arena.bytes};
        schedule->arena.lower_bound_bytes = schedule->arena.bytes += block->bytes;
    }
    tare_status status = TARE_OK;
    if (!is_plain(planner->plan))
        status = pack(allocator, items, schedule->block_count, &schedule->arena, planner->error);
    for (uint32_t b = 0; b < schedule->block_count; b++)
        schedule->blocks[b].shown.offset = items[b].offset;
    memory_free(items);
    return status;
}

static void bind(const struct planner *planner, struct schedule *schedule) {
    for (struct operand *operand = schedule->operands; operand; operand = operand->next) {
        uint32_t block = planner->block_of[operand->shown.storage];
        if (block)
            operand->shown.offset = schedule->blocks[block - 1].shown.offset +
                                    planner->graph->tensors[operand->tensor].offset;
    }
    schedule->workspace_bytes = 0;
    for (uint32_t b = 0; b < schedule->block_count; b++) {
        const tare_block *block = &schedule->blocks[b].shown;
        if (!block->is_workspace)
            continue;
        schedule->groups[block->first_step]->workspace_offset = block->offset;
        schedule->workspace_bytes = max_u64(schedule->workspace_bytes, block->bytes);
    }
}

tare_status arrange(struct planner *planner, struct schedule *schedule) {
    if (!schedule->blocks) {
        uint64_t most = schedule->node_count;
        for (struct operand *operand = schedule->operands; operand; operand = operand->next)
            most += operand->shown.buffer == BUFFER_ARENA;
        schedule->blocks = region_allocate(&planner->plan->region, most, sizeof(struct block));
        if (!schedule->blocks)
            return planner_fail_memory(planner);
    }
    struct arranger arranger = {planner->plan, schedule, planner->block_of, 0};
    schedule->block_count = 0;
    for (; arranger.step < schedule->group_count; arranger.step++)
        note_group(&arranger, schedule->groups[arranger.step]);
    tare_status status = pack_blocks(planner, schedule);
    bind(planner, schedule);
    for (struct operand *operand = schedule->operands; operand; operand = operand->next)
        planner->block_of[operand->shown.storage] = 0;
    return status;
}
