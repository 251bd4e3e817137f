/* Checks a schedule by replaying it on a map of who wrote each part of the arena last. It reads
 * only what plugins are given (groups, operands and offsets), never the blocks or their lifetimes.
 */
#include "runtime/graph/build.h"
#include "runtime/plan/passes.h"

#include <string.h>

enum condition { UNWRITTEN, INSIDE_GROUP, INTACT, OVERWRITTEN };
enum { WORKSPACE = 0 }; /* as an owner; no tensor has this id */

struct claim {
    uint64_t first;
    uint64_t end;
    tare_tensor owner;
};

struct replay {
    const tare_plan *plan;
    tare_error *error;
    uint8_t *conditions;  /* by root */
    struct claim *claims; /* disjoint and in order */
    uint32_t claim_count;
};

static tare_status reject(const struct replay *replay, tare_tensor x, const char *fault) {
    return fail(replay->error, TARE_ERROR_INTERNAL, "the plan is unsound: %s %s",
                x ? tensor_text(replay->plan->graph, x).text : "a workspace", fault);
}

static uint64_t end_of(const tare_operand *operand) {
    const tare_type_info *type = tare_type_describe(operand->type);
    uint64_t end = operand->offset + type->block_bytes;
    for (uint32_t axis = 0; axis < operand->rank; axis++) {
        int64_t count = operand->shape[axis] / (axis + 1 < operand->rank ? 1 : type->block_values);
        end += (count - 1) * operand->strides[axis];
    }
    return end;
}

static void write_range(struct replay *replay, struct claim claim) {
    struct claim *claims = replay->claims;
    uint32_t low = 0;
    for (uint32_t high = replay->claim_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (claims[middle].end <= claim.first)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t high = low;
    for (; high < replay->claim_count && claims[high].first < claim.end; high++)
        replay->conditions[claims[high].owner] = OVERWRITTEN;
    memmove(claims + low + 1, claims + high, (replay->claim_count - high) * sizeof *claims);
    replay->claim_count = replay->claim_count - (high - low) + 1;
    claims[low] = claim;
    replay->conditions[claim.owner] = INTACT;
}

static tare_status check_bounds(const struct replay *replay, const tare_operand *operand,
                                uint64_t arena_bytes) {
    const tare_plan *plan = replay->plan;
    uint64_t bytes = operand->buffer == BUFFER_ARENA ? arena_bytes
                     : operand->buffer < BUFFER_EXTENTS
                         ? plan->buffer_bytes[operand->buffer]
                         : plan->extents[operand->buffer - BUFFER_EXTENTS].bytes;
    if (!operand->layout && end_of(operand) > bytes)
        return reject(replay, operand_tensor(operand), "lies outside its buffer");
    if (operand->buffer < BUFFER_EXTENTS && !(operand->flags & TARE_OPERAND_VIEW) &&
        operand->offset % plan->alignment)
        return reject(replay, operand_tensor(operand), "is misaligned");
    return TARE_OK;
}

/* Every operand of the group that lies in the arena must be intact, except `spared`. */
static tare_status check_operands(const struct replay *replay, const tare_node *const *nodes,
                                  uint32_t count, const tare_operand *spared, bool with_results) {
    for (uint32_t n = 0; n < count; n++) {
        for (uint32_t i = 0; i < nodes[n]->input_count + with_results; i++) {
            const tare_operand *operand =
                i < nodes[n]->input_count ? nodes[n]->inputs[i] : nodes[n]->result;
            if (!operand || operand->buffer != BUFFER_ARENA)
                continue;
            enum condition condition = replay->conditions[operand->storage];
            if ((condition == OVERWRITTEN && operand != spared) ||
                (with_results && condition == UNWRITTEN))
                return reject(replay, operand_tensor(operand), "is not intact when it is needed");
        }
    }
    return TARE_OK;
}

static tare_status write_node(struct replay *replay, const tare_node *node, uint32_t group_end,
                              uint64_t arena_bytes) {
    for (uint32_t i = 0; i <= node->input_count; i++) {
        const tare_operand *operand = i < node->input_count ? node->inputs[i] : node->result;
        if (!operand)
            continue;
        uint8_t *condition = &replay->conditions[operand->storage];
        const struct tensor *root = &replay->plan->graph->tensors[operand->storage];
        if (operand->buffer == BUFFER_ARENA && i == node->input_count) {
            if (operand->last_use < group_end)
                *condition = INSIDE_GROUP;
            else
                write_range(replay,
                            (struct claim){operand->offset, end_of(operand), operand->storage});
        } else if (operand->buffer == BUFFER_ARENA && root->role == ROLE_WEIGHT &&
                   *condition == UNWRITTEN) {
            uint64_t first =
                operand->offset - replay->plan->graph->tensors[operand_tensor(operand)].offset;
            write_range(replay,
                        (struct claim){first, first + tensor_bytes(replay->plan->graph, root),
                                       operand->storage});
        }
        tare_status status =
            *condition == INSIDE_GROUP ? TARE_OK : check_bounds(replay, operand, arena_bytes);
        if (status)
            return status;
    }
    return TARE_OK;
}

static tare_status replay_group(struct replay *replay, const struct schedule *schedule,
                                const tare_group *group) {
    const tare_node *const *nodes = schedule->nodes + group->first;
    uint32_t count = group->node_count;
    tare_status status = check_operands(replay, nodes, count, NULL, false);
    for (uint32_t n = 0; !status && n < count; n++)
        status = write_node(replay, nodes[n], group->first + count, schedule->arena.bytes);
    if (status)
        return status;

    /* Only the input that the device named may be lost, to a result at its very address. */
    const tare_operand *spared = group->overwrites, *last = nodes[count - 1]->result;
    if (spared && (spared->buffer != last->buffer || spared->offset != last->offset))
        spared = NULL;
    if (group->workspace_bytes) {
        struct claim claim = {group->workspace_offset,
                              group->workspace_offset + group->workspace_bytes, WORKSPACE};
        if (claim.end > schedule->arena.bytes || claim.first % replay->plan->alignment)
            return reject(replay, WORKSPACE, "is misaligned or outside the arena");
        write_range(replay, claim);
    }
    status = check_operands(replay, nodes, count, spared, true);
    for (uint32_t n = 0; n < count; n++)
        if (replay->conditions[nodes[n]->result->storage] == INSIDE_GROUP)
            replay->conditions[nodes[n]->result->storage] = UNWRITTEN;
    return status;
}

tare_status verify(const tare_plan *plan, const struct schedule *schedule, tare_error *error) {
    const tare_allocator *allocator = &plan->runtime->allocator;
    uint32_t tensor_count = plan->graph->tensor_count;
    struct replay replay = {
        .plan = plan,
        .error = error,
        .conditions = memory_allocate(allocator, tensor_count, 1),
        .claims = memory_allocate(allocator, schedule->node_count * (MAX_INPUTS + UINT64_C(2)),
                                  sizeof(struct claim))};
    tare_status status =
        replay.conditions && replay.claims ? TARE_OK : fail_memory(error, "verifying the plan");
    for (uint32_t g = 0; !status && g < schedule->group_count; g++)
        status = replay_group(&replay, schedule, schedule->groups[g]);
    memory_free(replay.conditions);
    memory_free(replay.claims);
    return status;
}
