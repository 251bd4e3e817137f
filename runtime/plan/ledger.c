/* Adds up what a plan takes from each pool. */
#include "runtime/devices/machine.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

enum {
    /* Upper bounds on the records of a program or session; the tests hold them to it. */
    OBJECT_BYTES = 512,
    SEGMENT_BYTES = sizeof(tare_work) + 32,
    PAGE_TABLE_ENTRY_BYTES = 8
};

static uint64_t record_bytes(const tare_plan *plan) {
    return OBJECT_BYTES + (BUFFER_EXTENTS + plan->extent_count) * sizeof(tare_buffer) +
           BUFFER_EXTENTS * machine_page_bytes();
}

static uint64_t session_overhead(const tare_plan *plan) {
    uint64_t bytes = record_bytes(plan) + plan->graph->port_count * sizeof(tare_view);
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        bytes +=
            plan->schedules[i].command_bytes + plan->schedules[i].segment_count * SEGMENT_BYTES;
    return bytes;
}

static bool has_device(const struct schedule *schedule, const struct device *device) {
    for (uint32_t s = 0; s < schedule->segment_count; s++)
        if (schedule->segments[s].device == device)
            return true;
    return false;
}

static uint64_t device_overhead(const tare_plan *plan) {
    const struct devices *devices = &plan->runtime->devices;
    uint64_t bytes = 0;
    for (const struct device *device = devices->items; device < devices->items + devices->count;
         device++) {
        bool is_used = has_device(&plan->folding, device);
        for (uint32_t i = 0; i < plan->schedule_count; i++)
            is_used |= has_device(&plan->schedules[i], device);
        bytes = saturating_add(bytes, is_used ? device->own->overhead_bytes : 0);
    }
    return bytes;
}

static uint64_t host_overhead(const struct planner *planner, uint64_t tensor_bytes) {
    const tare_plan *plan = planner->plan;
    /* The scratch is freed, but the heap may keep its pages. */
    uint64_t descriptions = graph_bytes(plan->graph) - planner->constant_bytes +
                            memory_bytes(plan) + plan->region.total_bytes +
                            planner->scratch.total_bytes;
    /* Page tables are not resident memory, but a cgroup is charged for them. */
    uint64_t page_tables = tensor_bytes / machine_page_bytes() * PAGE_TABLE_ENTRY_BYTES;
    const uint64_t parts[] = {
        plan->runtime->pools.items[HOST_POOL].common_bytes,
        plan->options.caller_bytes,
        device_overhead(plan),
        descriptions + descriptions / 8, /* with the allocator's headers and rounding */
        planner->mapped_slack + page_tables,
        record_bytes(plan) + plan->folding.command_bytes,
        saturating_multiply(plan->options.session_count, session_overhead(plan))};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        bytes = saturating_add(bytes, parts[i]);
    return bytes;
}

static uint64_t session_bytes(const tare_ledger *ledger) {
    return saturating_add(ledger->state, saturating_add(ledger->activations, ledger->workspace));
}

void count_bytes(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const struct pools *pools = &plan->runtime->pools;
    uint64_t workspace_bytes = 0;
    plan->largest = &plan->schedules[0];
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        workspace_bytes = max_u64(workspace_bytes, plan->schedules[i].workspace_bytes);
        if (plan->schedules[i].arena.bytes >= plan->largest->arena.bytes)
            plan->largest = &plan->schedules[i];
    }
    uint64_t *bytes = plan->buffer_bytes;
    bytes[BUFFER_ARENA] = plan->largest->arena.bytes;

    for (uint32_t p = 0; p < pools->count; p++)
        plan->ledgers[p] =
            (tare_ledger){.struct_size = sizeof(tare_ledger), .pool = pools->items[p].info.name};
    uint64_t sessions = plan->options.session_count;
    tare_ledger *home = &plan->ledgers[kind_pool(plan->tensor_memory)];
    home->weights = bytes[BUFFER_WEIGHTS] + planner->direct_bytes;
    home->state = saturating_multiply(sessions, bytes[BUFFER_STATE]);
    home->activations = saturating_multiply(sessions, bytes[BUFFER_ARENA] - workspace_bytes);
    home->workspace = saturating_multiply(sessions, workspace_bytes);
    home->staging = plan->folding.arena.bytes;
    tare_ledger *reachable = &plan->ledgers[kind_pool(plan->reachable_memory)];
    reachable->activations =
        saturating_add(reachable->activations, saturating_multiply(sessions, bytes[BUFFER_PORTS]));
    reachable->staging += plan->staging_bytes;

    for (uint32_t p = 0; p < pools->count; p++) {
        tare_ledger *ledger = &plan->ledgers[p];
        /* Loading ends before a session opens, so it borrows their share and pays the excess. */
        ledger->staging -= min_u64(ledger->staging, session_bytes(ledger));
        uint64_t tensors = saturating_add(ledger->weights + ledger->staging, session_bytes(ledger));
        ledger->overhead = p == HOST_POOL ? host_overhead(planner, tensors) : 0;
        ledger->total = saturating_add(tensors, ledger->overhead);
    }
}
