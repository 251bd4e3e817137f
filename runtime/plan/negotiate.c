/* Asks devices which of their nodes they run as one. */
#include "runtime/graph/build.h"
#include "runtime/graph/operators.h"
#include "runtime/plan/passes.h"

static tare_status check_offer(const struct planner *planner, const struct device *device,
                               const tare_node *node, const tare_group *group, uint32_t first,
                               uint32_t end) {
    if (group->node_count == 0) {
        error_set(planner->error, TARE_ERROR_UNSUPPORTED,
                  "%s does not run the %s that gives %s, and no other device takes it",
                  device->info.name, operation_name(node->op, node->custom),
                  tensor_text(planner->graph, operand_tensor(node->result)).text);
        plugins_explain(&planner->plan->runtime->plugins, planner->error);
        return TARE_ERROR_UNSUPPORTED;
    }
    if (group->first != first || group->node_count > end - first ||
        group->pipeline_count > (device->plugin->price ? TARE_GROUP_PIPELINES : 0))
        return fail(planner->error, TARE_ERROR_INTERNAL, "%s made a malformed offer for node %u",
                    device->info.name, first);
    if (group->workspace_bytes > MAX_TENSOR_BYTES || group->command_bytes > MAX_TENSOR_BYTES)
        return fail(planner->error, TARE_ERROR_BOUNDS, "%s asks for more than %s to run node %u",
                    device->info.name, size_text(MAX_TENSOR_BYTES).text, first);
    return TARE_OK;
}

/* Room for a group to each node, so that every size of tile has the same overhead. */
static bool reserve_groups(struct region *region, struct schedule *schedule) {
    tare_group *groups = region_allocate(region, schedule->node_count, sizeof *groups);
    schedule->groups = region_allocate(region, schedule->node_count, sizeof(tare_group *));
    for (uint32_t n = 0; groups && schedule->groups && n < schedule->node_count; n++)
        schedule->groups[n] = &groups[n];
    return groups && schedule->groups;
}

tare_status negotiate(struct planner *planner, struct schedule *schedule, uint32_t tile_rows,
                      bool *is_changed) {
    tare_plan *plan = planner->plan;
    *is_changed = !schedule->groups;
    if (!schedule->groups && !reserve_groups(&plan->region, schedule))
        return planner_fail_memory(planner);
    bool may_fuse = schedule != plan->folding && !(plan->options.flags & TARE_PLAN_PLAIN);
    schedule->group_count = 0;
    schedule->command_bytes = 0;
    for (uint32_t s = 0; s < schedule->segment_count; s++) {
        struct segment *segment = &schedule->segments[s];
        const struct device *device = segment->device;
        segment->first_group = schedule->group_count;
        for (uint32_t n = segment->first_node; n < segment->end_node;) {
            uint32_t end = may_fuse ? segment->end_node : n + 1;
            tare_group offer = {.struct_size = sizeof offer,
                                .first = n,
                                .node_count = !device,
                                .tile_rows = tile_rows};
            if (device) {
                device->plugin->offer(device->own, schedule->nodes, end, &offer);
                tare_status status =
                    check_offer(planner, device, schedule->nodes[n], &offer, n, end);
                if (status)
                    return status;
            }
            tare_group *group = schedule->groups[schedule->group_count++];
            *is_changed |= offer.node_count != group->node_count ||
                           offer.workspace_bytes != group->workspace_bytes ||
                           offer.overwrites != group->overwrites;
            offer.workspace_buffer = group->workspace_buffer;
            offer.workspace_offset = group->workspace_offset;
            *group = offer;
            schedule->command_bytes += offer.command_bytes;
            n += offer.node_count;
        }
        segment->group_count = schedule->group_count - segment->first_group;
    }
    return TARE_OK;
}
