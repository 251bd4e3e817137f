/* What a plan tells its reader beside the ledger: blocks, residents and counts of nodes. */
#include "runtime/plan/passes.h"
#include "support/numbers.h"

static bool is_resident(const tare_plan *plan, uint32_t storage) {
    const struct place *place = &plan->places[storage];
    return place->is_lasting && !place->is_twin && !role_is_port(storage_root(plan, storage)->role);
}

tare_status reserve_report(struct planner *planner) {
    tare_plan *plan = planner->plan;
    uint32_t block_count = 0, device_count = planner->devices->count;
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        block_count = (uint32_t)max_u64(block_count, most_blocks(plan, &plan->schedules[i]));
    for (uint32_t storage = 0; storage < plan_storage_count(plan); storage++)
        plan->resident_count += is_resident(plan, storage);
    plan->blocks = region_allocate(&plan->region, block_count, sizeof(tare_block *));
    plan->residents = region_allocate(&plan->region, plan->resident_count, sizeof *plan->residents);
    plan->node_counts = region_allocate(&plan->region, device_count, sizeof *plan->node_counts);
    plan->idle_reasons = region_allocate(&plan->region, device_count, sizeof(char *));
    return plan->blocks && plan->residents && plan->node_counts && plan->idle_reasons
               ? TARE_OK
               : planner_fail_memory(planner);
}

static void list_blocks(tare_plan *plan) {
    const struct schedule *largest = plan->schedules;
    uint32_t buffer = 0;
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        for (uint32_t s = 0; s < plan_arena_count(plan); s++)
            if (plan->schedules[i].arenas[s].packing.bytes >=
                largest->arenas[buffer].packing.bytes) {
                largest = &plan->schedules[i];
                buffer = s;
            }
    for (uint32_t b = 0; b < largest->block_count; b++)
        if (largest->blocks[b].buffer == buffer)
            plan->blocks[plan->block_count++] = &largest->blocks[b].shown;
    plan->info.step_count = largest->group_count;
    plan->info.arena_bytes = largest->arenas[buffer].packing.bytes;
    plan->info.arena_lower_bound_bytes = largest->arenas[buffer].packing.lower_bound_bytes;
}

static void list_residents(const struct planner *planner) {
    const tare_plan *plan = planner->plan;
    tare_resident *resident = plan->residents;
    for (uint32_t storage = 0; storage < plan_storage_count(plan); storage++) {
        const struct tensor *root = storage_root(plan, storage);
        if (is_resident(plan, storage))
            *resident++ = (tare_resident){
                .struct_size = sizeof *resident,
                .is_state = root->role == ROLE_STATE,
                .name = root->name ? root->name : "",
                .memory = space_name(planner->devices, storage_space(plan, storage)),
                .bytes = tensor_bytes(plan->graph, root),
                .is_streamed = placement_streams(planner->study, plan->choices, root->root)};
    }
}

/* For each stage, the most that the device has in any class. */
static uint32_t count_nodes(const tare_plan *plan, const struct device *device) {
    uint32_t total = 0, most = 0;
    for (const struct schedule *schedule = plan->schedules; schedule < plan->folding; schedule++) {
        uint32_t count = 0;
        for (uint32_t s = 0; s < schedule->segment_count; s++)
            if (schedule->segments[s].device == device)
                count += schedule->segments[s].end_node - schedule->segments[s].first_node;
        most = (uint32_t)max_u64(most, count);
        if (schedule + 1 == plan->folding || schedule[1].stage != schedule->stage) {
            total += most;
            most = 0;
        }
    }
    return total;
}

void write_report(struct planner *planner) {
    tare_plan *plan = planner->plan;
    list_blocks(plan);
    list_residents(planner);
    for (uint32_t d = 0; d < planner->devices->count; d++)
        plan->node_counts[d] = count_nodes(plan, &planner->devices->items[d]);
}
