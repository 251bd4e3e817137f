/* Adds up what a plan takes from each pool. */
#include "runtime/devices/machine.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

enum {
    /* Upper bounds on the records of a program or session; the tests hold them to it. */
    OBJECT_BYTES = 1024,
    COMMANDS_BYTES = sizeof(tare_work) + 64,
    PAGE_TABLE_ENTRY_BYTES = 8
};

static void add(uint64_t *line, uint64_t count, uint64_t bytes) {
    *line = saturating_add(*line, saturating_multiply(count, bytes));
}

/* Returns the largest workspace in the arena. */
static uint64_t size_arena(tare_plan *plan, uint32_t index) {
    struct buffer *buffer = &plan->buffers[index];
    uint64_t workspace_bytes = buffer->bytes = 0;
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        const struct arena *arena = &plan->schedules[i].arenas[index];
        buffer->bytes = max_u64(buffer->bytes, arena->packing.bytes);
        workspace_bytes = max_u64(workspace_bytes, arena->workspace_bytes);
    }
    buffer->load_bytes = plan->folding->arenas[index].packing.bytes;
    return workspace_bytes;
}

/* What loading alone needs goes on the `total` line, until count_bytes has weighed it. */
static void count_buffer(tare_plan *plan, uint32_t index) {
    const struct buffer *buffer = &plan->buffers[index];
    uint64_t workspace_bytes = buffer->purpose == PURPOSE_ARENA ? size_arena(plan, index) : 0;
    if (buffer->purpose == PURPOSE_EXTENT || !(buffer->bytes || buffer->load_bytes))
        return;
    tare_ledger *ledger = &plan->ledgers[kind_pool(buffer->kind)];
    uint64_t *const lines[] = {[PURPOSE_ARENA] = &ledger->activations,
                               [PURPOSE_STAGING] = &ledger->staging,
                               [PURPOSE_PORTS] = &ledger->activations,
                               [PURPOSE_STATE] = &ledger->state,
                               [PURPOSE_WEIGHTS] = &ledger->weights};
    uint64_t count = buffer->purpose == PURPOSE_WEIGHTS ? 1 : plan->options.session_count;
    add(lines[buffer->purpose], count, buffer->bytes - workspace_bytes);
    add(&ledger->workspace, count, workspace_bytes);
    add(&ledger->total, 1, buffer->load_bytes);
    const tare_buffer_type *type = kind_type(buffer->kind);
    add(&ledger->overhead, count,
        kind_is_host(buffer->kind) ? machine_page_bytes() : type->slack_bytes);
    if (type->max_bytes && buffer->bytes > type->max_bytes)
        plan->oversized = buffer;
}

/* How many times a session prepares commands on the device. */
static uint64_t count_work(const tare_plan *plan, const struct schedule *schedule,
                           const struct device *device) {
    uint64_t count = 0;
    for (uint32_t s = 0; s < schedule->segment_count; s++)
        if (schedule->segments[s].device == device)
            count += plan->options.flags & TARE_PLAN_TRACED ? schedule->segments[s].group_count : 1;
    return count;
}

static void count_device(tare_plan *plan, const struct charge *charges, uint32_t index) {
    const struct device *device = plan->runtime->devices.usable[index];
    tare_ledger *host = &plan->ledgers[HOST_POOL], *own = &plan->ledgers[device->pool];
    uint64_t work_count = 0;
    for (uint32_t i = 0; i < plan->schedule_count; i++)
        work_count += count_work(plan, &plan->schedules[i], device) * plan->options.session_count;
    work_count = max_u64(work_count, count_work(plan, plan->folding, device) > 0);
    /* A driver that has built pipelines may keep its memory, though the device is now left idle. */
    if (!work_count && charges && charges[index].method)
        add(&host->overhead, 1,
            saturating_add(charges[index].host_bytes, device->own->overhead_bytes));
    if (!work_count)
        return;
    add(&host->overhead, work_count, saturating_add(COMMANDS_BYTES, device->own->work_bytes));
    add(&host->overhead, 1, device->own->overhead_bytes);
    add(&own->overhead, 1, device->own->pool_overhead_bytes);

    const tare_pipeline_set *set = &plan->pipelines[index];
    if (!set->count)
        return;
    add(&host->pipelines, 1, set->host_bytes);
    add(&own->pipelines, 1, set->pool_bytes);
    own->pipeline_count += set->count;
    own->pipeline_method = set->method ? set->method : "";
}

static void count_records(const struct planner *planner) {
    const tare_plan *plan = planner->plan;
    uint64_t *overhead = &plan->ledgers[HOST_POOL].overhead, sessions = plan->options.session_count;
    /* Settling on measured pipelines makes a second plan, while the caller may hold the first. */
    uint64_t plan_count = 1;
    for (uint32_t d = 0; d < planner->devices->usable_count; d++)
        plan_count = plan->pipelines[d].count ? 2 : plan_count;
    /* Scratch is freed, but the heap may keep its pages; the study stands for the search's too. */
    uint64_t descriptions =
        graph_bytes(plan->graph) - planner->constant_bytes +
        plan_count * (memory_bytes(plan) + memory_bytes(plan->buffers) + plan->region.total_bytes) +
        planner->scratch.total_bytes + planner->study->region.total_bytes;
    add(overhead, 1, descriptions + descriptions / 8); /* with the allocator's own share */
    add(overhead, 1, plan->runtime->pools.items[HOST_POOL].common_bytes);
    add(overhead, 1, plan->options.caller_bytes);
    add(overhead, 1, planner->mapped_slack + plan->folding->command_bytes);
    add(overhead, 1, planner->study->conversion_bytes);
    add(overhead, 1 + sessions, OBJECT_BYTES + plan->buffer_count * sizeof(tare_buffer));
    add(overhead, sessions, plan->graph->port_count * sizeof(tare_view));
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        const struct schedule *schedule = &plan->schedules[i];
        add(overhead, sessions,
            schedule->command_bytes + count_work(plan, schedule, NULL) * COMMANDS_BYTES);
    }
}

void count_bytes(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const struct pools *pools = &plan->runtime->pools;
    for (uint32_t p = 0; p < pools->count; p++)
        plan->ledgers[p] = (tare_ledger){.struct_size = sizeof(tare_ledger),
                                         .pool = pools->items[p].info.name,
                                         .budget = planner->study->budgets[p],
                                         .weights = p == HOST_POOL ? planner->direct_bytes : 0,
                                         .pipeline_method = ""};
    plan->oversized = NULL;
    for (uint32_t b = 0; b < plan->buffer_count; b++)
        count_buffer(plan, b);
    for (uint32_t d = 0; d < planner->devices->usable_count; d++)
        count_device(plan, planner->study->charges, d);
    count_records(planner);

    for (tare_ledger *ledger = plan->ledgers; ledger < plan->ledgers + pools->count; ledger++) {
        uint64_t load_bytes = ledger->total, *total = &ledger->total;
        *total = ledger->state;
        add(total, 1, ledger->activations);
        add(total, 1, ledger->workspace);
        add(total, 1, ledger->staging);
        /* Loading ends before a session opens, so it borrows their share and pays the excess. */
        ledger->staging += load_bytes - min_u64(load_bytes, *total);
        *total = max_u64(*total, load_bytes);
        add(total, 1, ledger->weights);
        /* Page tables are not resident memory, but a cgroup is charged for them. */
        if (ledger == &plan->ledgers[HOST_POOL])
            add(&ledger->overhead, *total / machine_page_bytes(), PAGE_TABLE_ENTRY_BYTES);
        add(total, 1, ledger->pipelines);
        add(total, 1, ledger->overhead);
    }
}
