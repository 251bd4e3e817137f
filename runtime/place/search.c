/* Small graphs try every set of homes. Large ones deal holdings to the cards along a few fixed
 * orders, until each card is full. Neither the orders nor their prefixes depend on a budget, so a
 * larger one only adds candidates. */
#include "runtime/place/search.h"

#include "runtime/place/assign.h"
#include "runtime/plan/draft.h"
#include "support/error.h"
#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_COMBINATIONS = 256,
    /* Stopping a few holdings short can save changes of device. This spans a layer or two. */
    WINDOW = 16,
    MAX_ROUNDS = 24,
    CAREFUL_HOLDINGS = 2,
    MAX_DRAFTS = 4000 /* of small graphs */
};

enum order { ORDER_FORWARD, ORDER_BACKWARD, ORDER_GAIN, ORDER_COUNT };

struct rank {
    int64_t key;
    uint32_t holding;
};

struct searcher {
    struct survey *survey;
    const struct study *study;
    struct candidates *candidates;
    uint32_t cards[MAX_USABLE_DEVICES]; /* best first */
    uint32_t card_count;
    uint8_t *homes;
    struct rank *ranks; /* of the holdings that are free to move */
    uint32_t rank_count;
    placement *trial;
    placement *best;
    double best_seconds;
    uint32_t draft_count;
    bool has_failed;  /* some draft was over a card's budget */
    uint32_t culprit; /* the outline with the largest arena on the card that was last over budget */
};

static const struct device *card_at(const struct searcher *searcher, uint32_t card) {
    return survey_device(searcher->survey, searcher->cards[card]);
}

uint32_t devices_in(const struct study *study, const placement *choices) {
    uint32_t devices = 0;
    for (uint32_t i = 0; i < study->choice_count; i++)
        devices |= 1U << choices[i];
    return devices;
}

/* On the host, unless `prefers_first` or a holding cannot be there. */
static void reset_homes(struct searcher *searcher, bool prefers_first) {
    const struct survey *survey = searcher->survey;
    for (uint32_t h = 0; h < survey->holding_count; h++) {
        uint32_t devices = survey->holdings[h].devices;
        bool is_on_host = !prefers_first && devices & survey->space_devices[HOST_SPACE];
        searcher->homes[h] =
            is_on_host ? HOST_SPACE : (uint8_t)survey_device(survey, first_device(devices))->space;
    }
}

/* Drafts a placement, and keeps it if it suits the cards. If not, `excess` says by how much each is
 * over. */
static tare_status try_terms(struct searcher *searcher, struct terms terms, uint64_t *excess,
                             bool *is_kept) {
    double seconds = assign(searcher->survey, terms, true, searcher->trial);
    searcher->candidates->wanted |= devices_in(searcher->study, searcher->trial);
    tare_plan *plan;
    tare_status status = draft(searcher->study, searcher->trial, DRAFT_UNTILED, &plan);
    if (status)
        return status;
    *is_kept = true;
    for (uint32_t c = 0; c < searcher->card_count; c++) {
        const struct device *card = card_at(searcher, c);
        const tare_ledger *ledger = &plan->ledgers[card->pool];
        excess[c] =
            card->pool == HOST_POOL ? 0 : ledger->total - min_u64(ledger->total, ledger->budget);
        if (plan->oversized && plan->oversized->space == card->space)
            excess[c] = UINT64_MAX;
        *is_kept &= excess[c] == 0;
        for (uint32_t i = 0; excess[c] && i < plan->schedule_count; i++)
            if (plan->schedules[i].arenas[card->space].packing.bytes ==
                plan->buffers[card->space].bytes)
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

/* ---- Every set of homes ---- */

static uint32_t count_combinations(const struct searcher *searcher) {
    uint32_t count = survey_is_small(searcher->survey) ? 1 : UINT32_MAX;
    for (uint32_t r = 0; count <= MAX_COMBINATIONS && r < searcher->rank_count; r++)
        count *= searcher->study->devices->space_count;
    return count;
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

/* Repairs come in a second pass, when the first has left a good time to beat. */
static tare_status try_all_homes(struct searcher *searcher, uint32_t combination_count) {
    const uint32_t on_host = searcher->survey->space_devices[HOST_SPACE];
    tare_status status = TARE_OK;
    for (uint32_t turn = 0; !status && turn < 2 * combination_count; turn++) {
        bool repairs = turn >= combination_count;
        if (repairs && !searcher->has_failed)
            break;
        if (!set_combination(searcher, combination_count - 1 - turn % combination_count) ||
            !homes_may_fit(searcher))
            continue;
        /* With all cards or only one, each with and without streaming. */
        uint32_t way_count = searcher->card_count > 1 ? 2 * (searcher->card_count + 1) : 2;
        for (uint32_t way = 0; !status && way < way_count; way++) {
            uint32_t cards = way < 2 ? ~on_host : 1U << searcher->cards[way / 2 - 1];
            status = try_and_repair(
                searcher,
                (struct terms){searcher->homes, on_host | cards, way % 2 ? 0 : cards, false},
                repairs ? 0 : UINT32_MAX);
        }
    }
    return status;
}

/* ---- Dealing along an order ---- */

static int compare_ranks(const void *left, const void *right) {
    const struct rank *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->holding < b->holding ? -1 : 1;
}

/* What the best card saves over the last device, on the nodes of each holding. */
static void add_gains(const struct searcher *searcher, double *gains) {
    const struct survey *survey = searcher->survey;
    for (uint32_t c = 0; c < searcher->study->outline_count; c++) {
        const struct course *course = &survey->courses[c];
        for (uint32_t n = 0; n < course->outline->node_count; n++) {
            const float *seconds = &course->seconds[n * survey->device_count];
            gains[survey->holding_of_node[course->outline->nodes[n]]] +=
                course->repeats *
                (seconds[survey_last_device(survey)] - seconds[searcher->cards[0]]);
        }
    }
}

/* Gains are compared only by their power of two, so that neighbours stay together. */
static void sort_ranks(struct searcher *searcher, enum order order, const double *gains) {
    for (struct rank *rank = searcher->ranks; rank < searcher->ranks + searcher->rank_count;
         rank++) {
        const struct holding *holding = &searcher->survey->holdings[rank->holding];
        double gain = fmax(gains[rank->holding + 1] / (double)holding->bytes, 1e-30);
        rank->key = holding->is_table         ? INT64_MAX
                    : order == ORDER_GAIN     ? -ilogb(gain)
                    : order == ORDER_BACKWARD ? -(int64_t)rank->holding
                                              : 0;
    }
    qsort(searcher->ranks, searcher->rank_count, sizeof *searcher->ranks, compare_ranks);
}

struct deal {
    uint32_t card_count;
    bool may_stream;
    uint32_t window;
    uint32_t devices;
    uint64_t capacities[MAX_USABLE_DEVICES]; /* for holdings that are free to move */
    uint64_t loads[MAX_USABLE_DEVICES];
    uint32_t ends[MAX_USABLE_DEVICES]; /* the rank at which each card's share stopped */
};

/* Each card takes ranks until it is full or reaches its limit. */
static struct terms deal_out(struct searcher *searcher, struct deal *deal, const uint32_t *limits) {
    reset_homes(searcher, false);
    uint32_t r = 0, streamers = 0;
    for (uint32_t c = 0; c < deal->card_count; deal->ends[c++] = r) {
        uint32_t card = deal->devices & 1U << searcher->cards[c];
        streamers = streamers || !deal->may_stream ? streamers : card;
        for (deal->loads[c] = 0; card && r < limits[c]; r++) {
            const struct holding *holding = &searcher->survey->holdings[searcher->ranks[r].holding];
            if (!(holding->devices & card))
                continue;
            if (holding->bytes > deal->capacities[c] - deal->loads[c])
                break;
            deal->loads[c] += holding->bytes;
            searcher->homes[searcher->ranks[r].holding] = (uint8_t)card_at(searcher, c)->space;
        }
    }
    return (struct terms){searcher->homes, deal->devices, streamers, false};
}

/* Tries the last few places where one card's share could end. */
static double settle_end(struct searcher *searcher, struct deal *deal, uint32_t *limits,
                         uint32_t card) {
    limits[card] = searcher->rank_count;
    double best =
        assign(searcher->survey, deal_out(searcher, deal, limits), false, searcher->trial);
    uint32_t end = deal->ends[card], length = end - (card ? deal->ends[card - 1] : 0),
             best_limit = limits[card];
    for (uint32_t less = 1; less < deal->window && less <= length; less++) {
        limits[card] = end - less;
        double seconds =
            assign(searcher->survey, deal_out(searcher, deal, limits), false, searcher->trial);
        best_limit = seconds < best ? limits[card] : best_limit;
        best = fmin(best, seconds);
    }
    limits[card] = best_limit;
    return best;
}

/* One end moves the others, so they are settled from the last card to the first, and back. */
static double deal_best(struct searcher *searcher, struct deal *deal, struct terms *terms) {
    uint32_t limits[MAX_USABLE_DEVICES];
    for (uint32_t c = 0; c < MAX_USABLE_DEVICES; c++)
        limits[c] = searcher->rank_count;
    double best = INFINITY;
    for (int32_t c = 1 - (int32_t)deal->card_count; c < (int32_t)deal->card_count; c++)
        best = settle_end(searcher, deal, limits, (uint32_t)abs(c));
    *terms = deal_out(searcher, deal, limits);
    return best;
}

/* With fewer holdings the arena may shrink too. So a step goes only half the way, and the last few
 * holdings go one by one. */
static uint64_t lower_capacity(const struct deal *deal, uint32_t card, uint64_t excess) {
    uint64_t load = deal->loads[card], count = deal->ends[card] - (card ? deal->ends[card - 1] : 0);
    uint64_t step = min_u64(excess, load) / 2;
    return load - (step > CAREFUL_HOLDINGS * load / count ? step : 1);
}

/* Arenas and pipelines are known only from a draft, so capacities start too high and come down,
 * until the deal fits or is no faster than the best so far. */
static tare_status lower_capacities(struct searcher *searcher, struct deal *deal) {
    const uint32_t on_host = searcher->survey->space_devices[HOST_SPACE];
    for (uint32_t round = 0; round < MAX_ROUNDS * deal->card_count && deal->devices != on_host;
         round++) {
        struct terms terms;
        if (deal_best(searcher, deal, &terms) >= searcher->best_seconds)
            break;
        uint64_t excess[MAX_USABLE_DEVICES];
        bool is_kept = false;
        tare_status status = try_terms(searcher, terms, excess, &is_kept);
        if (status || is_kept)
            return status;
        /* One card at a time, since its share decides where the next one's begins. */
        uint32_t c = 0;
        while (c + 1 < deal->card_count && !excess[c])
            c++;
        if (excess[c] && deal->loads[c] && excess[c] != UINT64_MAX)
            deal->capacities[c] = lower_capacity(deal, c, excess[c]);
        else if (excess[c] && deal->devices >> searcher->cards[c] & 1)
            deal->devices &= ~(1U << searcher->cards[c]);
        else
            break; /* what is pinned does not fit */
    }
    return TARE_OK;
}

static tare_status try_orders(struct searcher *searcher, const double *gains) {
    tare_status status = TARE_OK;
    uint32_t fewest = searcher->study->devices->is_named ? searcher->card_count : 1;
    for (enum order order = 0; order < ORDER_COUNT; order++) {
        sort_ranks(searcher, order, gains);
        for (uint32_t count = fewest; count <= searcher->card_count; count++)
            for (int streams = 1; !status && streams >= 0; streams--)
                status = fill_cards(
                    searcher,
                    (struct deal){.card_count = count, .may_stream = streams, .window = WINDOW});
    }
    return status;
}

/* ---- The candidates ---- */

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

static tare_status search_cards(struct searcher *searcher, double *gains) {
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
    add_gains(searcher, gains);
    double host_seconds = searcher->best_seconds;
    uint32_t combination_count = count_combinations(searcher);
    status = combination_count <= MAX_COMBINATIONS ? try_all_homes(searcher, combination_count)
                                                   : try_orders(searcher, gains);
    /* A card that was named takes what fits, even if that is slower. */
    if (study->devices->is_named && searcher->best_seconds == host_seconds)
        choices[CANDIDATE_FASTEST] = choices[CANDIDATE_FULLEST];

    uint32_t wanted = searcher->candidates->wanted;
    begin_candidate(searcher, CANDIDATE_FULLEST, on_host);
    searcher->best_seconds = INFINITY;
    sort_ranks(searcher, ORDER_FORWARD, gains);
    if (!status)
        status =
            fill_cards(searcher, (struct deal){.card_count = searcher->card_count, .window = 1});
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
    double *gains = region_allocate(region, 1 + survey->holding_count, sizeof *gains);
    bool has_memory = searcher.homes && searcher.ranks && searcher.trial && gains;
    for (int i = 0; i < CANDIDATE_COUNT; i++)
        has_memory &=
            (candidates->choices[i] = region_allocate(region, placement_bytes(study), 1)) != NULL;
    if (!has_memory)
        return fail_memory(study->error, "placing nodes");
    for (uint32_t h = 0; h < survey->holding_count; h++)
        if (!survey->holdings[h].is_pinned)
            searcher.ranks[searcher.rank_count++].holding = h;
    list_cards(&searcher);

    begin_candidate(&searcher, CANDIDATE_PLAINEST, 1U << survey_last_device(survey));
    begin_candidate(&searcher, CANDIDATE_FASTEST, survey->space_devices[HOST_SPACE]);
    candidates->wanted = 0;
    if (searcher.card_count)
        return search_cards(&searcher, gains);
    candidates->choices[CANDIDATE_FULLEST] = candidates->choices[CANDIDATE_FASTEST];
    return TARE_OK;
}
