#include "runtime/place/search.h"

#include "runtime/place/searcher.h"
#include "runtime/plan/draft.h"
#include "support/error.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

uint32_t devices_in(const struct study *study, const placement *choices) {
    uint32_t devices = 0;
    for (uint32_t i = 0; i < study->choice_count; i++)
        devices |= 1U << choices[i];
    return devices;
}

void reset_homes(struct searcher *searcher, bool prefers_first) {
    const struct survey *survey = searcher->survey;
    for (uint32_t h = 0; h < survey->holding_count; h++) {
        const struct holding *holding = &survey->holdings[h];
        uint32_t devices = prefers_first && holding->takers ? holding->takers : holding->devices;
        bool is_on_host = !prefers_first && devices & survey->space_devices[HOST_SPACE];
        searcher->homes[h] =
            is_on_host ? HOST_SPACE : (uint8_t)survey_device(survey, first_device(devices))->space;
    }
}

tare_status try_terms(struct searcher *searcher, struct terms terms, uint64_t *excess,
                      bool *is_kept) {
    double seconds = assign(searcher->survey, terms, true, searcher->trial);
    searcher->candidates->wanted |= devices_in(searcher->study, searcher->trial);
    tare_plan *plan;
    tare_status status = draft(searcher->study, searcher->trial, DRAFT_UNTILED, &plan);
    if (status)
        return status;
    *is_kept = true;
    searcher->candidates->met_buffer_limit |= plan->oversized != NULL;
    for (uint32_t c = 0; c < searcher->card_count; c++) {
        const struct device *card = card_at(searcher, c);
        const tare_ledger *ledger = &plan->ledgers[card->pool];
        excess[c] =
            card->pool == HOST_POOL ? 0 : ledger->total - min_u64(ledger->total, ledger->budget);
        if (plan->oversized && plan->oversized->space == card->space)
            excess[c] = UINT64_MAX;
        if (excess[c] && *is_kept)
            searcher->pipeline_bytes = ledger->pipelines / max_u64(ledger->pipeline_count, 1);
        *is_kept &= excess[c] == 0;
        for (uint32_t i = 0; excess[c] && i < plan->schedule_count; i++)
            if (plan->schedules[i].arenas[first_arena(card->space)].packing.bytes ==
                plan->buffers[first_arena(card->space)].bytes)
                searcher->culprit = i;
    }
    tare_plan_release(plan);
    searcher->has_failed |= !*is_kept;
    if (*is_kept) {
        searcher->best_seconds = seconds;
        memcpy(searcher->best, searcher->trial, placement_bytes(searcher->study));
    }
    return TARE_OK;
}

static void list_cards(struct searcher *searcher) {
    for (uint32_t d = 0; d < searcher->survey->device_count; d++) {
        const struct device *device = survey_device(searcher->survey, d);
        if (device->space == HOST_SPACE)
            continue;
        uint32_t at = searcher->card_count++;
        for (; at && !searcher->study->devices->is_named &&
               card_at(searcher, at - 1)->costs.product_bytes_per_second[0] <
                   device->costs.product_bytes_per_second[0];
             at--)
            searcher->cards[at] = searcher->cards[at - 1];
        searcher->cards[at] = d;
    }
}

/* Starts a candidate from the host's devices alone. */
static void begin_candidate(struct searcher *searcher, uint32_t candidate, uint32_t devices) {
    reset_homes(searcher, false);
    searcher->best = searcher->candidates->choices[candidate];
    searcher->best_seconds = assign(
        searcher->survey, (struct terms){searcher->homes, devices, 0, false}, true, searcher->best);
}

static tare_status search_cards(struct searcher *searcher) {
    const struct study *study = searcher->study;
    placement **choices = searcher->candidates->choices;
    const uint32_t on_host = searcher->survey->space_devices[HOST_SPACE];
    tare_status status = TARE_OK;
    if (study->devices->is_named) {
        uint64_t excess[MAX_USABLE_DEVICES];
        bool is_kept = false;
        reset_homes(searcher, true);
        status = try_terms(searcher, (struct terms){searcher->homes, UINT32_MAX, 0, true}, excess,
                           &is_kept);
        choices[CANDIDATE_FULLEST] =
            is_kept ? choices[CANDIDATE_FASTEST] : choices[CANDIDATE_FULLEST];
        if (status || is_kept)
            return status;
    }
    /* With no device on the host, the starting point is itself a placement that may not fit. */
    if (!on_host)
        searcher->best_seconds = INFINITY;
    double host_seconds = searcher->best_seconds;
    status = can_try_all_homes(searcher) ? try_all_homes(searcher) : try_deals(searcher);
    /* A card that was named takes what fits, even if that is slower. */
    if (study->devices->is_named && searcher->best_seconds == host_seconds)
        choices[CANDIDATE_FASTEST] = choices[CANDIDATE_FULLEST];

    uint32_t wanted = searcher->candidates->wanted;
    begin_candidate(searcher, CANDIDATE_FULLEST, on_host);
    searcher->best_seconds = INFINITY;
    if (!status)
        status = try_full_deal(searcher);
    searcher->candidates->wanted = wanted;
    return status;
}

tare_status search(struct survey *survey, struct candidates *candidates) {
    const struct study *study = survey->study;
    struct region *region = &survey->region;
    struct searcher searcher = {
        .survey = survey,
        .study = study,
        .candidates = candidates,
        .homes = region_allocate(region, survey->holding_count, 1),
        .ranks = region_allocate(region, survey->holding_count, sizeof(struct rank)),
        .trial = region_allocate(region, placement_bytes(study), 1)};
    searcher.gains = region_allocate(region, 1 + survey->holding_count, sizeof(double));
    candidates->least_bytes =
        region_allocate(region, study->graph->runtime->pools.count, sizeof(uint64_t));
    bool has_memory = candidates->least_bytes && searcher.homes && searcher.ranks &&
                      searcher.trial && searcher.gains;
    for (int i = 0; i < CANDIDATE_COUNT; i++)
        has_memory &=
            (candidates->choices[i] = region_allocate(region, placement_bytes(study), 1)) != NULL;
    if (!has_memory)
        return fail_memory(study->error, "placing nodes");
    for (uint32_t h = 0; h < survey->holding_count; h++)
        if (!survey->holdings[h].is_pinned)
            searcher.ranks[searcher.rank_count++].holding = h;
    list_cards(&searcher);

    begin_candidate(&searcher, CANDIDATE_PLAINEST, 1U << survey->cpu);
    begin_candidate(&searcher, CANDIDATE_FASTEST, survey->space_devices[HOST_SPACE]);
    if (searcher.card_count)
        return search_cards(&searcher);
    candidates->choices[CANDIDATE_FULLEST] = candidates->choices[CANDIDATE_FASTEST];
    return TARE_OK;
}
