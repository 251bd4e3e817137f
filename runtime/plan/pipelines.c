/* Gathers the pipelines that a plan's groups need, and what they take. */
#include "runtime/plan/passes.h"

#include <string.h>

enum { MAX_PIPELINES = 512 };

/* False if the set is full. */
static bool insert(tare_pipeline_set *set, uint64_t key) {
    uint64_t *keys = (uint64_t *)set->keys;
    uint32_t at = 0;
    while (at < set->count && keys[at] < key)
        at++;
    if (at < set->count && keys[at] == key)
        return true;
    if (set->count == MAX_PIPELINES)
        return false;
    memmove(keys + at + 1, keys + at, (set->count++ - at) * sizeof *keys);
    keys[at] = key;
    return true;
}

static bool gather(const struct schedule *schedule, const struct device *device,
                   tare_pipeline_set *set) {
    for (uint32_t s = 0; s < schedule->segment_count; s++) {
        const struct segment *segment = &schedule->segments[s];
        for (uint32_t g = 0; segment->device == device && g < segment->group_count; g++) {
            const tare_group *group = schedule->groups[segment->first_group + g];
            for (uint32_t i = 0; i < group->pipeline_count; i++)
                if (!insert(set, group->pipelines[i]))
                    return false;
        }
    }
    return true;
}

tare_status price_pipelines(struct planner *planner) {
    tare_plan *plan = planner->plan;
    for (uint32_t d = 0; d < planner->devices->usable_count; d++) {
        const struct device *device = planner->devices->usable[d];
        tare_pipeline_set *set = &plan->pipelines[d];
        if (!device->plugin->price)
            continue;
        if (!set->keys &&
            !(set->keys = region_allocate(&plan->region, MAX_PIPELINES, sizeof *set->keys)))
            return planner_fail_memory(planner);
        *set = (tare_pipeline_set){.struct_size = sizeof *set, .keys = set->keys};
        for (uint32_t i = 0; i <= plan->schedule_count; i++)
            if (!gather(&plan->schedules[i], device, set))
                return fail(planner->error, TARE_ERROR_BOUNDS,
                            "the graph needs more than %d pipelines on %s", MAX_PIPELINES,
                            device->info.name);
        const struct charge *charge = planner->study->charges ? &planner->study->charges[d] : NULL;
        if (set->count && charge && charge->method) {
            set->pool_bytes = charge->pool_bytes;
            set->host_bytes = charge->host_bytes;
            set->method = charge->method;
        } else if (set->count) {
            device->plugin->price(device->own, set);
        }
    }
    return TARE_OK;
}
