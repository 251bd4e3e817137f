/* The plan object, and the choice among candidates. */
#include "runtime/arguments.h"
#include "runtime/plan/passes.h"
#include "support/numbers.h"

enum { MIN_ALIGNMENT = 64, STAGING_BYTES = 4 << 20 };

/* From fastest to smallest. The sequence does not depend on the budget, so more is never slower. */
static const uint32_t candidate_tile_rows[] = {0, 128, 32, 8};

static tare_status choose_memory(tare_plan *plan, tare_error *error) {
    const struct devices *devices = &plan->runtime->devices;
    if (!devices->preferred_count) {
        error_set(error, TARE_ERROR_DEVICE, "cannot plan without the CPU plugin, libtare-cpu.so");
        plugins_explain(&plan->runtime->plugins, error);
        return TARE_ERROR_DEVICE;
    }
    plan->tensor_memory = plan->reachable_memory = (struct memory_kind){devices->preferred[0], 0};
    while (!kind_is_reachable(plan->reachable_memory))
        plan->reachable_memory.type++;
    plan->staging_bytes = kind_is_reachable(plan->tensor_memory) ? 0 : STAGING_BYTES;
    plan->alignment = max_u64(MIN_ALIGNMENT, kind_type(plan->reachable_memory)->alignment);
    for (uint32_t i = 0; i < devices->preferred_count; i++)
        plan->alignment =
            max_u64(plan->alignment, devices->preferred[i]->own->buffer_types[0]->alignment);
    return TARE_OK;
}

/* Folding comes last. */
static struct schedule *schedule_at(tare_plan *plan, uint32_t index) {
    return index < plan->schedule_count ? &plan->schedules[index] : &plan->folding;
}

static tare_status evaluate(struct planner *planner, uint32_t tile_rows) {
    for (uint32_t i = 0; i <= planner->plan->schedule_count; i++) {
        struct schedule *schedule = schedule_at(planner->plan, i);
        bool is_changed = false;
        tare_status status = negotiate(planner, schedule, tile_rows, &is_changed);
        if (status || (is_changed && (status = arrange(planner, schedule))))
            return status;
    }
    count_bytes(planner);
    return TARE_OK;
}

/* How far the candidate in hand is over the budgets, in all pools together. */
static uint64_t shortfall(const tare_plan *plan, const uint64_t *budgets) {
    uint64_t bytes = 0;
    for (uint32_t p = 0; p < plan->runtime->pools.count; p++) {
        uint64_t total = plan->ledgers[p].total;
        bytes = saturating_add(bytes, total - min_u64(total, budgets[p]));
    }
    return bytes;
}

/* All candidates are evaluated, since the smallest gives min_budget; the fastest last, since it is
 * the likeliest to stay. */
static tare_status choose(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const struct pools *pools = &plan->runtime->pools;
    uint64_t *budgets = region_allocate(&planner->scratch, pools->count, sizeof *budgets);
    uint64_t *least = region_allocate(&planner->scratch, pools->count, sizeof *least);
    if (!budgets || !least)
        return planner_fail_memory(planner);
    for (uint32_t p = 0; p < pools->count; p++) {
        budgets[p] = pool_room(&pools->items[p]);
        least[p] = UINT64_MAX;
    }
    uint32_t best_rows = 0;
    uint64_t best_shortfall = UINT64_MAX;
    for (size_t c = COUNT_OF(candidate_tile_rows); c-- > 0;) {
        tare_status status = evaluate(planner, candidate_tile_rows[c]);
        if (status)
            return status;
        for (uint32_t p = 0; p < pools->count; p++)
            least[p] = min_u64(least[p], plan->ledgers[p].total);
        if (shortfall(plan, budgets) <= best_shortfall) {
            best_shortfall = shortfall(plan, budgets);
            best_rows = candidate_tile_rows[c];
        }
    }
    tare_status status = best_rows ? evaluate(planner, best_rows) : TARE_OK;
    for (uint32_t p = 0; p < pools->count; p++) {
        plan->ledgers[p].budget = budgets[p];
        plan->ledgers[p].min_budget = least[p];
    }
    plan->info =
        (tare_plan_info){.struct_size = sizeof plan->info,
                         .fits = best_shortfall == 0,
                         .tile_rows = best_rows,
                         .step_count = plan->largest->group_count,
                         .arena_bytes = plan->largest->arena.bytes,
                         .arena_lower_bound_bytes = plan->largest->arena.lower_bound_bytes};
    return status;
}

static tare_status check_buffer_limits(const tare_plan *plan, tare_error *error) {
    for (uint32_t b = 0; b < BUFFER_EXTENTS; b++) {
        struct memory_kind kind = plan_buffer_kind(plan, b);
        const tare_buffer_type *type = kind_type(kind);
        if (type->max_bytes && plan->buffer_bytes[b] > type->max_bytes)
            return fail(error, TARE_ERROR_UNSUPPORTED,
                        "the plan needs one buffer of %s, but those of %s hold at most %s",
                        size_text(plan->buffer_bytes[b]).text, kind.device->info.name,
                        size_text(type->max_bytes).text);
    }
    return TARE_OK;
}

/* In each stage's largest class. */
static void count_nodes(tare_plan *plan) {
    for (uint32_t i = 0; i < plan->schedule_count; i++) {
        const struct schedule *schedule = &plan->schedules[i];
        if (i + 1 < plan->schedule_count && schedule[1].stage == schedule->stage)
            continue;
        for (uint32_t s = 0; s < schedule->segment_count; s++) {
            const struct segment *segment = &schedule->segments[s];
            plan->node_counts[segment->device - plan->runtime->devices.items] +=
                segment->end_node - segment->first_node;
        }
    }
}

static tare_status run_passes(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const tare_graph *graph = plan->graph;
    struct region *region = &plan->region;
    planner->is_live = region_allocate(&planner->scratch, graph->node_count, sizeof(bool));
    planner->block_of = region_allocate(&planner->scratch, graph->tensor_count, sizeof(uint32_t));
    plan->places = region_allocate(region, graph->tensor_count, sizeof *plan->places);
    plan->ledgers = region_allocate(region, plan->runtime->pools.count, sizeof *plan->ledgers);
    plan->node_counts = region_allocate(region, plan->runtime->devices.count, sizeof(uint32_t));
    if (!planner->is_live || !planner->block_of || !plan->places || !plan->ledgers ||
        !plan->node_counts)
        return planner_fail_memory(planner);

    prune(planner);
    tare_status status = choose_memory(plan, planner->error);
    if (status || (status = place_weights(planner)) || (status = make_schedules(planner)))
        return status;
    for (uint32_t i = 0; !status && i <= plan->schedule_count; i++)
        status = assign_devices(planner, schedule_at(plan, i));
    if (status || (status = place_lasting(planner)) || (status = choose(planner)))
        return status;
    for (uint32_t i = 0; !status && i <= plan->schedule_count; i++)
        status = verify(plan, schedule_at(plan, i), planner->error);
    count_nodes(plan);
    return status ? status : check_buffer_limits(plan, planner->error);
}

tare_status tare_plan_create(tare_graph *graph, const tare_plan_options *given, tare_plan **plan,
                             tare_error *error) {
    BEGIN_CONSTRUCTOR(graph, plan, error);
    tare_runtime *runtime = graph->runtime;
    tare_plan_options options;
    tare_status status = options_read(&options, sizeof options, given, "tare_plan_options", error);
    if (status || (status = tare_graph_status(graph, error)) ||
        (status = runtime_check_process(runtime, error)))
        return status;
    if (options.flags & ~TARE_PLAN_PLAIN)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown plan flags %#x", options.flags);
    options.session_count += !options.session_count;

    tare_plan *created = memory_allocate(&runtime->allocator, 1, sizeof *created);
    if (!created)
        return fail_memory(error, "planning");
    tare_graph_retain(graph);
    graph->is_frozen = true;
    *created = (tare_plan){.runtime = runtime,
                           .graph = graph,
                           .options = options,
                           .region = {.allocator = &runtime->allocator}};
    struct planner planner = {created, graph, error, .scratch = {.allocator = &runtime->allocator}};
    status = run_passes(&planner);
    region_free(&planner.scratch);
    if (status)
        tare_plan_release(created);
    else
        *plan = created;
    return status;
}

void tare_plan_retain(tare_plan *plan) {
    if (plan)
        references_add(&plan->references);
}

void tare_plan_release(tare_plan *plan) {
    if (!plan || !references_drop(&plan->references))
        return;
    tare_graph *graph = plan->graph;
    region_free(&plan->region);
    memory_free(plan);
    tare_graph_release(graph);
}

const tare_plan_info *tare_plan_describe(const tare_plan *plan) {
    return plan ? &plan->info : NULL;
}

const tare_ledger *tare_plan_ledger(const tare_plan *plan, uint32_t pool) {
    return plan && pool < plan->runtime->pools.count ? &plan->ledgers[pool] : NULL;
}

uint32_t tare_plan_node_count(const tare_plan *plan, uint32_t device) {
    return plan && device < plan->runtime->devices.count ? plan->node_counts[device] : 0;
}

const tare_block *tare_plan_block(const tare_plan *plan, uint32_t index) {
    return plan && index < plan->largest->block_count ? &plan->largest->blocks[index].shown : NULL;
}
