#include "runtime/plan/draft.h"

#include "runtime/plan/passes.h"
#include "support/numbers.h"

#include <string.h>

enum { MIN_ALIGNMENT = 64 };

/* From fastest to smallest. The sequence does not depend on the budget, so more is never slower. */
static const uint32_t candidate_tile_rows[] = {0, 128, 32, 8};

static tare_status evaluate(struct planner *planner, uint32_t tile_rows) {
    tare_plan *plan = planner->plan;
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && i <= plan->schedule_count; i++) {
        bool is_changed = false;
        status = negotiate(planner, &plan->schedules[i], tile_rows, &is_changed);
        if (!status && is_changed)
            status = arrange(planner, &plan->schedules[i]);
    }
    if (status || (status = price_pipelines(planner)))
        return status;
    count_bytes(planner);
    plan->info.tile_rows = tile_rows;
    return TARE_OK;
}

uint64_t draft_shortfall(const tare_plan *plan) {
    /* No budget cures a buffer that is too large, so that is worse than any lack of bytes. */
    if (plan->oversized)
        return UINT64_MAX / 2 + plan->oversized->bytes;
    uint64_t bytes = 0;
    for (uint32_t p = 0; p < plan->runtime->pools.count; p++) {
        const tare_ledger *ledger = &plan->ledgers[p];
        bytes = saturating_add(bytes, ledger->total - min_u64(ledger->total, ledger->budget));
    }
    return bytes;
}

/* All sizes are tried, since the smallest gives min_budget; the fastest last, since it is the
 * likeliest to stay. */
static tare_status choose_tiles(struct planner *planner) {
    tare_plan *plan = planner->plan;
    uint32_t pool_count = plan->runtime->pools.count, best_rows = 0;
    uint64_t best_shortfall = UINT64_MAX;
    uint64_t *least = memory_allocate(planner->scratch.allocator, pool_count, sizeof *least);
    if (!least)
        return planner_fail_memory(planner);
    memset(least, 0xFF, pool_count * sizeof *least);
    tare_status status = TARE_OK;
    for (size_t c = COUNT_OF(candidate_tile_rows);
         c-- > 0 && !(status = evaluate(planner, candidate_tile_rows[c]));) {
        for (uint32_t p = 0; !plan->oversized && p < pool_count; p++)
            least[p] = min_u64(least[p], plan->ledgers[p].total);
        if (draft_shortfall(plan) <= best_shortfall) {
            best_shortfall = draft_shortfall(plan);
            best_rows = candidate_tile_rows[c];
        }
    }
    if (!status && best_rows)
        status = evaluate(planner, best_rows);
    for (uint32_t p = 0; p < pool_count; p++)
        plan->ledgers[p].min_budget = least[p];
    plan->info.fits = best_shortfall == 0;
    memory_free(least);
    return status;
}

static bool copy_pins(tare_plan *plan) {
    const tare_pin *given = plan->options.pins;
    size_t count = 0;
    while (given && given[count].pattern)
        count++;
    tare_pin *pins = region_allocate(&plan->region, count + 1, sizeof *pins);
    plan->options.pins = pins;
    for (size_t i = 0; pins && i < count; i++)
        if (!(pins[i].pattern = region_string(&plan->region, given[i].pattern)) ||
            !(pins[i].device = region_string(&plan->region, given[i].device)))
            return false;
    return pins != NULL;
}

static tare_status begin(struct planner *planner, const placement *choices) {
    tare_plan *plan = planner->plan;
    const struct study *study = planner->study;
    const struct devices *devices = planner->devices;
    struct region *region = &plan->region;
    plan->choices = (placement *)region_copy(region, choices, placement_bytes(study));
    plan->usages = (struct usage *)region_copy(region, study->usages,
                                               plan->graph->tensor_count * sizeof *plan->usages);
    plan->places = region_allocate(region, plan_storage_count(plan), sizeof *plan->places);
    plan->ledgers = region_allocate(region, plan->runtime->pools.count, sizeof *plan->ledgers);
    plan->pipelines = region_allocate(region, devices->usable_count, sizeof *plan->pipelines);
    planner->block_of =
        region_allocate(&planner->scratch, plan_storage_count(plan), sizeof(uint32_t));
    if (!plan->choices || !plan->usages || !plan->places || !plan->ledgers || !plan->pipelines ||
        !planner->block_of || !copy_pins(plan))
        return planner_fail_memory(planner);

    plan->alignment = MIN_ALIGNMENT;
    for (uint32_t d = 0; d < devices->usable_count; d++)
        for (uint32_t i = 0; i < devices->usable[d]->own->buffer_type_count; i++)
            plan->alignment =
                max_u64(plan->alignment, devices->usable[d]->own->buffer_types[i]->alignment);
    bool has_memory = true;
    for (uint32_t b = 0; has_memory && b < plan_arena_count(plan); b++)
        has_memory = add_buffer(planner, PURPOSE_ARENA, b / ARENAS_PER_SPACE);
    for (uint32_t space = 0; has_memory && space < devices->space_count; space++)
        has_memory = add_buffer(planner, PURPOSE_STAGING, space);
    return has_memory ? TARE_OK : planner_fail_memory(planner);
}

static tare_status run_passes(struct planner *planner, const placement *choices,
                              enum draft_depth depth) {
    tare_plan *plan = planner->plan;
    tare_status status = begin(planner, choices);
    if (status || (status = make_schedules(planner)) || depth == DRAFT_NODES ||
        (status = place_weights(planner)) || (status = place_lasting(planner)) ||
        (status = reserve_report(planner)))
        return status;
    if (depth == DRAFT_UNTILED && ((status = evaluate(planner, 0)) || !plan->oversized))
        return status;
    status = choose_tiles(planner);
    for (uint32_t i = 0; !status && i <= plan->schedule_count; i++)
        status = verify(plan, &plan->schedules[i], planner->error);
    if (!status)
        write_report(planner);
    return status;
}

tare_status draft(const struct study *study, const placement *choices, enum draft_depth depth,
                  tare_plan **result) {
    tare_runtime *runtime = study->graph->runtime;
    tare_plan *plan = memory_allocate(&runtime->allocator, 1, sizeof *plan);
    *result = NULL;
    if (!plan)
        return fail_memory(study->error, "planning");
    tare_graph_retain(study->graph);
    *plan = (tare_plan){.runtime = runtime,
                        .graph = study->graph,
                        .options = study->options,
                        .folder = study->folder,
                        .region = {.allocator = &runtime->allocator},
                        .info = {.struct_size = sizeof plan->info}};
    struct planner planner = {plan,         study,
                              study->graph, study->devices,
                              study->error, .scratch = {.allocator = &runtime->allocator}};
    tare_status status = run_passes(&planner, choices, depth);
    region_free(&planner.scratch);
    if (status)
        tare_plan_release(plan);
    else
        *result = plan;
    return status;
}
