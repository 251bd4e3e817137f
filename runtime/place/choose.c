#include "runtime/place/choose.h"

#include "runtime/place/predict.h"
#include "runtime/place/search.h"
#include "runtime/plan/draft.h"
#include "support/numbers.h"

#include <string.h>

static void note_predictions(struct survey *survey, tare_plan *plan) {
    uint32_t largest = 0;
    while (largest + 1 < plan->schedule_count && plan->schedules[largest + 1].stage == 0)
        largest++;
    struct prediction small = predict_run(survey, &survey->courses[0], plan->choices);
    struct prediction large = predict_run(survey, &survey->courses[largest], plan->choices);
    plan->info.small_run_seconds = small.seconds;
    plan->info.large_run_seconds = large.seconds;
    plan->info.small_run_copied_bytes = (uint64_t)small.copied_bytes;
    plan->info.large_run_copied_bytes = (uint64_t)large.copied_bytes;
}

static const char *idle_reason(const struct survey *survey, uint32_t index, uint32_t wanted) {
    const struct study *study = survey->study;
    uint32_t able = ~survey->contenders;
    for (uint32_t c = 0; c < study->outline_count; c++)
        for (uint32_t n = 0; n < study->outlines[c].node_count; n++)
            able |= survey->courses[c].devices[n];
    if (wanted >> index & 1)
        return "what it would run does not fit the budgets, or its buffers";
    if (!(able >> index & 1))
        return "it can run none of the nodes";
    return study->devices->is_named ? "the devices before it run every node"
                                    : "it would not make the work faster";
}

static void note_idle_devices(const struct survey *survey, tare_plan *plan, uint32_t wanted) {
    const struct devices *devices = survey->study->devices;
    for (uint32_t d = 0; d < devices->count; d++)
        plan->idle_reasons[d] =
            devices->items[d].info.exclusion ? devices->items[d].info.exclusion : "";
    for (uint32_t index = 0; index < devices->usable_count; index++) {
        size_t d = devices->usable[index] - devices->items;
        if (!plan->node_counts[d])
            plan->idle_reasons[d] = idle_reason(survey, index, wanted);
    }
}

static bool could_suit_cards(const tare_plan *plan) {
    for (uint32_t p = HOST_POOL + 1; p < plan->runtime->pools.count; p++)
        if (plan->ledgers[p].min_budget > plan->ledgers[p].budget)
            return false;
    return true;
}

/* Every candidate is drafted, even after one fits, since any of them may need the least. */
static tare_status draft_candidates(const struct study *study, const struct candidates *candidates,
                                    tare_plan **chosen) {
    uint64_t *least_bytes = candidates->least_bytes;
    uint32_t pool_count = study->graph->runtime->pools.count;
    memset(least_bytes, 0xFF, pool_count * sizeof *least_bytes);
    for (int i = 0; i < CANDIDATE_COUNT; i++) {
        bool is_repeat = false;
        for (int earlier = 0; earlier < i; earlier++)
            is_repeat |= memcmp(candidates->choices[earlier], candidates->choices[i],
                                placement_bytes(study)) == 0;
        if (is_repeat)
            continue;
        tare_plan *plan;
        tare_status status = draft(study, candidates->choices[i], DRAFT_FITTED, &plan);
        if (status)
            return status;
        const tare_ledger *host = &plan->ledgers[HOST_POOL];
        if (could_suit_cards(plan))
            least_bytes[HOST_POOL] = min_u64(least_bytes[HOST_POOL], host->min_budget);
        bool is_plainest = memcmp(candidates->choices[i], candidates->choices[CANDIDATE_PLAINEST],
                                  placement_bytes(study)) == 0;
        for (uint32_t p = 0; is_plainest && host->min_budget <= host->budget && p < pool_count; p++)
            least_bytes[p] = min_u64(least_bytes[p], plan->ledgers[p].min_budget);
        bool is_better = !*chosen || draft_shortfall(plan) < draft_shortfall(*chosen);
        tare_plan_release(is_better ? *chosen : plan);
        *chosen = is_better ? plan : *chosen;
    }
    for (uint32_t p = 0; p < pool_count; p++)
        (*chosen)->ledgers[p].min_budget =
            min_u64((*chosen)->ledgers[p].min_budget, least_bytes[p]);
    return TARE_OK;
}

tare_status choose_plan(const struct study *study, tare_plan **plan) {
    struct survey survey;
    struct candidates candidates = {0};
    tare_plan *chosen = NULL;
    tare_status status = survey_times(&survey, study);
    if (status || (status = survey_choices(&survey)) || (status = search(&survey, &candidates)) ||
        (status = draft_candidates(study, &candidates, &chosen))) {
        tare_plan_release(chosen);
    } else {
        note_predictions(&survey, chosen);
        chosen->info.is_held_back = candidates.met_buffer_limit;
        uint32_t fastest = devices_in(study, candidates.choices[CANDIDATE_FASTEST]);
        bool is_fastest = memcmp(chosen->choices, candidates.choices[CANDIDATE_FASTEST],
                                 placement_bytes(study)) == 0;
        /* The host's devices lose nodes to a budget only when a later candidate is taken. */
        note_idle_devices(&survey, chosen,
                          (candidates.wanted & ~survey.space_devices[HOST_SPACE]) |
                              (is_fastest ? 0 : fastest));
        *plan = chosen;
    }
    region_free(&survey.region);
    return status;
}

tare_status redraft(const struct study *study, const tare_plan *earlier, tare_plan **plan) {
    struct survey survey;
    tare_status status = survey_times(&survey, study);
    if (!status && !(status = draft(study, earlier->choices, DRAFT_FITTED, plan))) {
        note_predictions(&survey, *plan);
        (*plan)->info.is_held_back = earlier->info.is_held_back;
        for (uint32_t p = HOST_POOL + 1; p < earlier->runtime->pools.count; p++)
            if (!earlier->ledgers[p].min_budget)
                (*plan)->ledgers[p].min_budget = 0;
        memcpy((*plan)->idle_reasons, earlier->idle_reasons,
               study->devices->count * sizeof(char *));
    }
    region_free(&survey.region);
    return status;
}
