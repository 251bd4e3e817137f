/* Turns a schedule's groups into blocks with lifetimes, and those into offsets in arenas. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

#include <string.h>

struct arranger {
    const tare_plan *plan;
    struct schedule *schedule;
    uint32_t *block_of;
    uint32_t step;
    uint32_t first_step; /* from which what this step writes is live */
};

static bool is_plain(const tare_plan *plan) {
    return plan->options.flags & TARE_PLAN_PLAIN;
}

static bool is_in_arena(const tare_plan *plan, const tare_operand *operand) {
    return !plan->places[operand->storage].is_lasting;
}

static uint32_t add_block(struct arranger *arranger, uint32_t space, uint32_t storage,
                          const char *name, uint64_t bytes) {
    arranger->schedule->blocks[arranger->schedule->block_count] =
        (struct block){{.struct_size = sizeof(tare_block),
                        .is_workspace = !storage,
                        .name = name,
                        .bytes = round_up(bytes, arranger->plan->alignment),
                        .first_step = arranger->first_step,
                        .last_step = arranger->step},
                       first_arena(space),
                       storage};
    return ++arranger->schedule->block_count;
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
    const struct tensor *root = storage_root(arranger->plan, input->storage);
    uint32_t *block = &arranger->block_of[input->storage];
    /* While folding, a weight is read into the arena just before its first use. */
    if (!*block && is_in_arena(arranger->plan, input) && plan_reads(arranger->plan, root))
        *block = add_block(arranger, storage_space(arranger->plan, input->storage), input->storage,
                           root->name, tensor_bytes(arranger->plan->graph, root));
    if (*block)
        arranger->schedule->blocks[*block - 1].shown.last_step = arranger->step;
}

static void note_group(struct arranger *arranger, const struct device *device,
                       const tare_group *group) {
    const tare_plan *plan = arranger->plan;
    const tare_node *const *nodes = arranger->schedule->nodes;
    uint32_t end = group->first + group->node_count;
    for (uint32_t n = group->first; n < end; n++) {
        for (uint32_t i = 0; i < nodes[n]->input_count; i++)
            if (nodes[n]->inputs[i])
                note_input(arranger, nodes[n]->inputs[i]);
        const tare_operand *result = nodes[n]->result;
        if (!is_in_arena(plan, result) || result->last_use < end)
            continue;
        uint32_t block = n + 1 == end ? block_to_overwrite(arranger, group) : 0;
        /* A block is named after the last tensor in it that has a name. */
        if (block && storage_root(plan, result->storage)->name)
            arranger->schedule->blocks[block - 1].shown.name = node_name(plan, nodes[n]);
        arranger->block_of[result->storage] =
            block ? block
                  : add_block(arranger, storage_space(plan, result->storage), result->storage,
                              node_name(plan, nodes[n]), operand_span(result, NULL));
    }
    if (group->workspace_bytes)
        add_block(arranger, device->space, 0, node_name(plan, nodes[end - 1]),
                  group->workspace_bytes);
}

/* Blocks that end past the limit of a buffer move on to the next arena, unless that cannot help. */
static tare_status pack_arena(struct planner *planner, struct schedule *schedule, uint32_t buffer,
                              struct pack_item *items) {
    struct arena *arena = &schedule->arenas[buffer];
    uint32_t count = 0;
    for (const struct block *block = schedule->blocks;
         block < schedule->blocks + schedule->block_count; block++) {
        if (block->buffer != buffer)
            continue;
        items[count++] = (struct pack_item){block->shown.first_step, block->shown.last_step,
                                            block->shown.bytes, .offset = arena->packing.bytes};
        arena->packing.lower_bound_bytes = arena->packing.bytes += block->shown.bytes;
    }
    tare_status status = TARE_OK;
    if (count && !is_plain(planner->plan))
        status = pack(planner->scratch.allocator, items, count, &arena->packing, planner->error);

    uint64_t max_bytes = kind_type(planner->plan->buffers[buffer].kind)->max_bytes;
    bool has_next = max_bytes && (buffer + 1) % ARENAS_PER_SPACE;
    arena->packing.bytes = 0;
    for (struct block *block = schedule->blocks; block < schedule->blocks + schedule->block_count;
         block++) {
        if (block->buffer != buffer)
            continue;
        block->shown.offset = items++->offset;
        uint64_t end = block->shown.offset + block->shown.bytes;
        if (has_next && end > max_bytes && block->shown.offset) {
            block->buffer++;
            arena->has_overflowed = true;
            continue;
        }
        arena->packing.bytes = max_u64(arena->packing.bytes, end);
        if (block->shown.is_workspace)
            arena->workspace_bytes = max_u64(arena->workspace_bytes, block->shown.bytes);
    }
    arena->packing.lower_bound_bytes =
        min_u64(arena->packing.lower_bound_bytes, arena->packing.bytes);
    return status;
}

static void bind(const struct planner *planner, struct schedule *schedule) {
    for (struct operand *operand = schedule->operands; operand; operand = operand->next) {
        uint32_t block = planner->block_of[operand->shown.storage];
        if (!block)
            continue;
        operand->shown.buffer = schedule->blocks[block - 1].buffer;
        operand->shown.offset = schedule->blocks[block - 1].shown.offset +
                                planner->graph->tensors[operand->tensor].offset;
    }
    for (struct operand *operand = schedule->operands; operand; operand = operand->next)
        planner->block_of[operand->shown.storage] = 0;
    for (uint32_t b = 0; b < schedule->block_count; b++) {
        const tare_block *block = &schedule->blocks[b].shown;
        if (!block->is_workspace)
            continue;
        schedule->groups[block->first_step]->workspace_buffer = schedule->blocks[b].buffer;
        schedule->groups[block->first_step]->workspace_offset = block->offset;
    }
}

uint32_t most_blocks(const tare_plan *plan, const struct schedule *schedule) {
    uint32_t most = schedule->node_count;
    for (struct operand *operand = schedule->operands; operand; operand = operand->next)
        most += is_in_arena(plan, &operand->shown);
    return most;
}

tare_status arrange(struct planner *planner, struct schedule *schedule) {
    tare_plan *plan = planner->plan;
    uint32_t arena_count = plan_arena_count(plan);
    if (!schedule->blocks) {
        schedule->blocks =
            region_allocate(&plan->region, most_blocks(plan, schedule), sizeof(struct block));
        schedule->arenas = region_allocate(&plan->region, arena_count, sizeof(struct arena));
        if (!schedule->blocks || !schedule->arenas)
            return planner_fail_memory(planner);
    }
    struct arranger arranger = {plan, schedule, .block_of = planner->block_of};
    schedule->block_count = 0;
    for (const struct segment *segment = schedule->segments;
         segment < schedule->segments + schedule->segment_count; segment++) {
        for (; arranger.step < segment->first_group + segment->group_count; arranger.step++) {
            arranger.first_step = segment->is_early ? segment[-1].first_group : arranger.step;
            note_group(&arranger, segment->device, schedule->groups[arranger.step]);
        }
    }
    struct pack_item *items =
        memory_allocate(planner->scratch.allocator, schedule->block_count, sizeof *items);
    tare_status status = items ? TARE_OK : planner_fail_memory(planner);
    memset(schedule->arenas, 0, arena_count * sizeof *schedule->arenas);
    for (uint32_t b = 0; !status && b < arena_count; b++)
        if (b % ARENAS_PER_SPACE == 0 || schedule->arenas[b - 1].has_overflowed)
            status = pack_arena(planner, schedule, b, items);
    memory_free(items);
    bind(planner, schedule);
    return status;
}
