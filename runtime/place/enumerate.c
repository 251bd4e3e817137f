/* Small graphs try every set of homes. */
#include "runtime/place/searcher.h"

#include <string.h>

enum { MAX_COMBINATIONS = 256, MAX_DRAFTS = 4000 };

static uint32_t count_combinations(const struct searcher *searcher) {
    uint32_t count = survey_is_small(searcher->survey) ? 1 : UINT32_MAX;
    for (uint32_t r = 0; count <= MAX_COMBINATIONS && r < searcher->rank_count; r++)
        count *= searcher->study->devices->space_count;
    return count;
}

bool can_try_all_homes(const struct searcher *searcher) {
    return count_combinations(searcher) <= MAX_COMBINATIONS;
}

static bool set_combination(struct searcher *searcher, uint32_t digits) {
    const struct survey *survey = searcher->survey;
    uint32_t space_count = searcher->study->devices->space_count;
    bool is_possible = true;
    for (uint32_t r = 0; r < searcher->rank_count; r++, digits /= space_count) {
        uint32_t holding = searcher->ranks[r].holding, space = digits % space_count;
        searcher->homes[holding] = (uint8_t)space;
        is_possible &= (survey->holdings[holding].devices & survey->space_devices[space]) != 0;
    }
    return is_possible;
}

/* If the fastest assignment needs too large an arena, tries it again without each of that arena's
 * nodes in turn. `first` keeps one set of nodes from being tried in every order. */
static tare_status try_and_repair(struct searcher *searcher, struct terms terms, uint32_t first) {
    struct survey *survey = searcher->survey;
    if (searcher->draft_count >= MAX_DRAFTS ||
        assign(survey, terms, false, searcher->trial) >= searcher->best_seconds)
        return TARE_OK;
    uint64_t excess[MAX_USABLE_DEVICES];
    bool is_kept = false;
    searcher->draft_count++;
    tare_status status = try_terms(searcher, terms, excess, &is_kept);
    if (status || is_kept || first == UINT32_MAX)
        return status;
    const struct course *course = &survey->courses[searcher->culprit];
    const struct outline *outline = course->outline;
    placement tried[SMALL_GRAPH_CHOICES];
    memcpy(tried, searcher->trial + outline->first_choice, outline->node_count);
    first -= outline->first_choice;
    for (uint32_t n = first <= outline->node_count ? first : 0; !status && n < outline->node_count;
         n++) {
        uint32_t all = course->devices[n], holding = survey->holding_of_node[outline->nodes[n]];
        bool is_bound = holding && terms.homes[holding - 1] != HOST_SPACE &&
                        (!terms.streamers || survey->holdings[holding - 1].has_state);
        if (is_bound || survey_device(survey, tried[n])->space == HOST_SPACE ||
            !(all & survey->space_devices[HOST_SPACE]))
            continue;
        course->devices[n] &= survey->space_devices[HOST_SPACE];
        status = try_and_repair(searcher, terms, outline->first_choice + n + 1);
        course->devices[n] = all;
    }
    return status;
}

/* Whether the holdings alone leave room on each card. */
static bool homes_may_fit(const struct searcher *searcher) {
    for (uint32_t c = 0; c < searcher->card_count; c++) {
        const struct device *card = card_at(searcher, c);
        uint64_t bytes = 0;
        for (uint32_t h = 0; h < searcher->survey->holding_count; h++)
            bytes += searcher->homes[h] == card->space ? searcher->survey->holdings[h].bytes : 0;
        if (card->pool != HOST_POOL && bytes > searcher->study->budgets[card->pool])
            return false;
    }
    return true;
}

static tare_status try_each_combination(struct searcher *searcher, bool repairs) {
    const uint32_t on_host = searcher->survey->space_devices[HOST_SPACE];
    /* With all cards or only one, each with and without streaming. */
    const uint32_t way_count = searcher->card_count > 1 ? 2 * (searcher->card_count + 1) : 2;
    tare_status status = TARE_OK;
    for (uint32_t digits = count_combinations(searcher); !status && digits-- > 0;) {
        if (!set_combination(searcher, digits) || !homes_may_fit(searcher))
            continue;
        for (uint32_t way = 0; !status && way < way_count; way++) {
            uint32_t cards = way < 2 ? ~on_host : 1U << searcher->cards[way / 2 - 1];
            struct terms terms = {searcher->homes, on_host | cards, way % 2 ? 0 : cards, false};
            status = try_and_repair(searcher, terms, repairs ? 0 : UINT32_MAX);
        }
    }
    return status;
}

/* Repairs come in a second pass, when the first has left a good time to beat. */
tare_status try_all_homes(struct searcher *searcher) {
    tare_status status = try_each_combination(searcher, false);
    return status || !searcher->has_failed ? status : try_each_combination(searcher, true);
}
