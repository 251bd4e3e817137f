/* Asks devices which nodes they take, and which of those they run as one. */
#include "runtime/graph/build.h"
#include "runtime/graph/operators.h"
#include "runtime/plan/passes.h"

static tare_group ask(const struct device *device, const struct schedule *schedule, uint32_t first,
                      uint32_t end, uint32_t tile_rows) {
    tare_group group = {.struct_size = sizeof group, .first = first, .tile_rows = tile_rows};
    device->plugin->offer(device->own, schedule->nodes, end, &group);
    return group;
}

/* Devices share tensors only through host memory, so one with its own runs a graph alone. */
static bool can_join(const tare_plan *plan, const struct device *device) {
    return device == plan->tensor_memory.device ||
           (device_uses_host_memory(device) && kind_is_host(plan->tensor_memory));
}

static const struct device *find_device(const tare_plan *plan, const struct schedule *schedule,
                                        uint32_t node) {
    const struct devices *devices = &plan->runtime->devices;
    for (uint32_t i = 0; i < devices->preferred_count; i++) {
        const struct device *device = devices->preferred[i];
        if (can_join(plan, device) && ask(device, schedule, node, node + 1, 0).node_count)
            return device;
    }
    return NULL;
}

static tare_status fail_node(struct planner *planner, const tare_node *node) {
    const struct device *first = planner->plan->tensor_memory.device;
    error_set(planner->error, TARE_ERROR_UNSUPPORTED,
              "%s does not run the %s that gives %s, nor does any device that shares its memory",
              first->info.name, operation_describe(node->op)->name,
              tensor_text(planner->graph, operand_tensor(node->result)).text);
    plugins_explain(&planner->plan->runtime->plugins, planner->error);
    return TARE_ERROR_UNSUPPORTED;
}

tare_status assign_devices(struct planner *planner, struct schedule *schedule) {
    struct region *region = &planner->plan->region;
    uint32_t node_count = schedule->node_count, segment_count = 0;
    const struct device **owners =
        region_allocate(&planner->scratch, node_count, sizeof(struct device *));
    if (!owners)
        return planner_fail_memory(planner);
    for (uint32_t n = 0; n < node_count; n++) {
        if (!(owners[n] = find_device(planner->plan, schedule, n)))
            return fail_node(planner, schedule->nodes[n]);
        segment_count += n == 0 || owners[n] != owners[n - 1];
    }

    /* Room for a group to each node, so that every candidate has the same overhead. */
    tare_group *groups = region_allocate(region, node_count, sizeof *groups);
    schedule->groups = region_allocate(region, node_count, sizeof(tare_group *));
    schedule->segments = region_allocate(region, segment_count, sizeof *schedule->segments);
    if (!groups || !schedule->groups || !schedule->segments)
        return planner_fail_memory(planner);
    for (uint32_t n = 0; n < node_count; n++) {
        schedule->groups[n] = &groups[n];
        if (n == 0 || owners[n] != owners[n - 1])
            schedule->segments[schedule->segment_count++] =
                (struct segment){.device = owners[n], .first_node = n};
        schedule->segments[schedule->segment_count - 1].end_node = n + 1;
    }
    return TARE_OK;
}

static tare_status check_offer(struct planner *planner, const struct device *device,
                               const tare_group *group, uint32_t first, uint32_t end) {
    if (group->first != first || group->node_count == 0 || group->node_count > end - first)
        return fail(planner->error, TARE_ERROR_INTERNAL,
                    "%s offered %u nodes from node %u on, of the %u that it had accepted",
                    device->info.name, group->node_count, first, end - first);
    if (group->workspace_bytes > MAX_TENSOR_BYTES || group->command_bytes > MAX_TENSOR_BYTES)
        return fail(planner->error, TARE_ERROR_BOUNDS, "%s asks for more than %s to run node %u",
                    device->info.name, size_text(MAX_TENSOR_BYTES).text, first);
    return TARE_OK;
}

tare_status negotiate(struct planner *planner, struct schedule *schedule, uint32_t tile_rows,
                      bool *is_changed) {
    const tare_plan *plan = planner->plan;
    bool may_fuse = schedule != &plan->folding && !(plan->options.flags & TARE_PLAN_PLAIN);
    *is_changed = false;
    schedule->group_count = 0;
    schedule->command_bytes = 0;
    for (uint32_t s = 0; s < schedule->segment_count; s++) {
        struct segment *segment = &schedule->segments[s];
        segment->first_group = schedule->group_count;
        for (uint32_t n = segment->first_node; n < segment->end_node;) {
            uint32_t end = may_fuse ? segment->end_node : n + 1;
            tare_group offer = ask(segment->device, schedule, n, end, tile_rows);
            tare_status status = check_offer(planner, segment->device, &offer, n, end);
            if (status)
                return status;
            tare_group *group = schedule->groups[schedule->group_count++];
            *is_changed |= offer.node_count != group->node_count ||
                           offer.workspace_bytes != group->workspace_bytes ||
                           offer.overwrites != group->overwrites;
            offer.workspace_buffer = BUFFER_ARENA;
            offer.workspace_offset = group->workspace_offset;
            *group = offer;
            schedule->command_bytes += offer.command_bytes;
            n += offer.node_count;
        }
        segment->group_count = schedule->group_count - segment->first_group;
    }
    return TARE_OK;
}
