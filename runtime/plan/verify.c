/* Checks a schedule by replaying it on a map of who wrote each part of the arena last. It reads
 * only what plugins are given (groups, operands and offsets), never the blocks or their lifetimes.
 */
#include "runtime/graph/build.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

#include <string.h>

enum condition { UNWRITTEN, INSIDE_GROUP, INTACT, OVERWRITTEN };
enum { WORKSPACE = 0 }; /* as an owner; no storage has this number */

/* Arenas are told apart by the top bits of an address. */
enum { ARENA_SHIFT = 54 };

struct claim {
    uint64_t first;
    uint64_t end;
    uint32_t owner;
};

struct replay {
    const tare_plan *plan;
    const struct schedule *schedule;
    tare_error *error;
    uint8_t *conditions;  /* by storage */
    struct claim *claims; /* disjoint and in order */
    uint32_t claim_count;
};

static tare_status reject(const struct replay *replay, tare_tensor x, const char *fault) {
    return fail(replay->error, TARE_ERROR_INTERNAL, "the plan is unsound: %s %s",
                x ? tensor_text(replay->plan->graph, x).text : "a workspace", fault);
}

static bool is_in_arena(const struct replay *replay, const tare_operand *operand) {
    return replay->plan->buffers[operand->buffer].purpose == PURPOSE_ARENA;
}

static struct claim claim_of(uint32_t buffer, uint64_t offset, uint64_t bytes, uint32_t owner) {
    uint64_t first = (uint64_t)buffer << ARENA_SHIFT | offset;
    return (struct claim){first, first + bytes, owner};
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

static uint64_t buffer_bytes(const struct replay *replay, uint32_t index) {
    const struct buffer *buffer = &replay->plan->buffers[index];
    return buffer->purpose == PURPOSE_ARENA && replay->schedule == replay->plan->folding
               ? buffer->load_bytes
               : buffer->bytes;
}

static tare_status check_bounds(const struct replay *replay, const tare_operand *operand,
                                const struct device *device) {
    const struct buffer *buffer = &replay->plan->buffers[operand->buffer];
    uint64_t bytes =
        operand->part_rows ? (uint64_t)operand->part_rows * operand->strides[0] : UINT64_MAX;
    if (!operand->layout && operand->offset + min_u64(bytes, operand_span(operand, NULL)) >
                                buffer_bytes(replay, operand->buffer))
        return reject(replay, operand_tensor(operand), "lies outside its buffer");
    if (buffer->purpose != PURPOSE_EXTENT && !(operand->flags & TARE_OPERAND_VIEW) &&
        operand->offset % replay->plan->alignment)
        return reject(replay, operand_tensor(operand), "is misaligned");
    if (device && device->space != buffer->space &&
        !(device->space == HOST_SPACE && kind_is_reachable(buffer->kind)))
        return reject(replay, operand_tensor(operand), "is out of its device's reach");
    return TARE_OK;
}

/* Every operand of the group that lies in the arena must be intact, except `spared`. */
static tare_status check_operands(const struct replay *replay, const tare_node *const *nodes,
                                  uint32_t count, const tare_operand *spared, bool with_results) {
    for (uint32_t n = 0; n < count; n++) {
        for (uint32_t i = 0; i < nodes[n]->input_count + with_results; i++) {
            const tare_operand *operand =
                i < nodes[n]->input_count ? nodes[n]->inputs[i] : nodes[n]->result;
            if (!operand || !is_in_arena(replay, operand))
                continue;
            enum condition condition = replay->conditions[operand->storage];
            if ((condition == OVERWRITTEN && operand != spared) ||
                (with_results && condition == UNWRITTEN))
                return reject(replay, operand_tensor(operand), "is not intact when it is needed");
        }
    }
    return TARE_OK;
}

static void write_result(struct replay *replay, const tare_operand *result) {
    write_range(replay, claim_of(result->buffer, result->offset, operand_span(result, NULL),
                                 result->storage));
}

static tare_status write_node(struct replay *replay, const struct segment *segment,
                              const tare_node *node, uint32_t group_end) {
    const tare_graph *graph = replay->plan->graph;
    for (uint32_t i = 0; i <= node->input_count; i++) {
        const tare_operand *operand = i < node->input_count ? node->inputs[i] : node->result;
        if (!operand)
            continue;
        uint8_t *condition = &replay->conditions[operand->storage];
        const struct tensor *root = storage_root(replay->plan, operand->storage);
        if (is_in_arena(replay, operand) && i == node->input_count) {
            if (operand->last_use < group_end)
                *condition = INSIDE_GROUP;
            else if (!segment->is_early)
                write_result(replay, operand);
        } else if (is_in_arena(replay, operand) && replay->schedule == replay->plan->folding &&
                   plan_reads(replay->plan, root) && *condition == UNWRITTEN) {
            uint64_t first = operand->offset - graph->tensors[operand_tensor(operand)].offset;
            write_range(replay, claim_of(operand->buffer, first, tensor_bytes(graph, root),
                                         operand->storage));
        }
        tare_status status =
            *condition == INSIDE_GROUP ? TARE_OK : check_bounds(replay, operand, segment->device);
        if (status)
            return status;
    }
    return TARE_OK;
}

static tare_status replay_group(struct replay *replay, const struct segment *segment,
                                const tare_group *group) {
    const tare_node *const *nodes = replay->schedule->nodes + group->first;
    uint32_t count = group->node_count;
    tare_status status = check_operands(replay, nodes, count, NULL, false);
    for (uint32_t n = 0; !status && n < count; n++)
        status = write_node(replay, segment, nodes[n], group->first + count);
    if (status)
        return status;

    /* Only the input that the device named may be lost, to a result at its very address. */
    const tare_operand *spared = group->overwrites, *last = nodes[count - 1]->result;
    if (spared && (spared->buffer != last->buffer || spared->offset != last->offset))
        spared = NULL;
    if (group->workspace_bytes) {
        if (group->workspace_offset + group->workspace_bytes >
                buffer_bytes(replay, group->workspace_buffer) ||
            group->workspace_offset % replay->plan->alignment)
            return reject(replay, WORKSPACE, "is misaligned or outside the arena");
        write_range(replay, claim_of(group->workspace_buffer, group->workspace_offset,
                                     group->workspace_bytes, WORKSPACE));
    }
    status = check_operands(replay, nodes, count, spared, true);
    for (uint32_t n = 0; n < count; n++)
        if (replay->conditions[nodes[n]->result->storage] == INSIDE_GROUP)
            replay->conditions[nodes[n]->result->storage] = UNWRITTEN;
    return status;
}

tare_status verify(const tare_plan *plan, const struct schedule *schedule, tare_error *error) {
    const tare_allocator *allocator = &plan->runtime->allocator;
    struct replay replay = {
        .plan = plan,
        .schedule = schedule,
        .error = error,
        .conditions = memory_allocate(allocator, plan_storage_count(plan), 1),
        .claims = memory_allocate(allocator, most_blocks(plan, schedule), sizeof(struct claim))};
    tare_status status =
        replay.conditions && replay.claims ? TARE_OK : fail_memory(error, "verifying the plan");
    for (uint32_t s = 0; !status && s < schedule->segment_count; s++) {
        const struct segment *segment = &schedule->segments[s];
        /* An early transfer may write at any time, so its bytes must survive the whole segment. */
        if (s + 1 < schedule->segment_count && segment[1].is_early)
            write_result(&replay, schedule->nodes[segment[1].first_node]->result);
        for (uint32_t g = 0; !status && g < segment->group_count; g++)
            status = replay_group(&replay, segment, schedule->groups[segment->first_group + g]);
    }
    memory_free(replay.conditions);
    memory_free(replay.claims);
    return status;
}
