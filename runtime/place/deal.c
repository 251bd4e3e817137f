/* Large graphs deal holdings to the cards along a few fixed orders, until each card is full.
 * Neither the orders nor their prefixes depend on a budget, so a larger one only adds candidates.
 */
#include "runtime/place/searcher.h"
#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Stopping a few holdings short can save changes of device. This spans a layer or two. */
    WINDOW = 16,
    CAREFUL_HOLDINGS = 2,
    MAX_ROUNDS = 48
};

enum order { ORDER_FORWARD, ORDER_BACKWARD, ORDER_GAIN, ORDER_COUNT };

static int compare_ranks(const void *left, const void *right) {
    const struct rank *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->holding < b->holding ? -1 : 1;
}

/* What the best card saves over the CPU, on the nodes of each holding. */
static void add_gains(const struct searcher *searcher) {
    const struct survey *survey = searcher->survey;
    double *gains = searcher->gains;
    for (uint32_t c = 0; c < searcher->study->outline_count; c++) {
        const struct course *course = &survey->courses[c];
        for (uint32_t n = 0; n < course->outline->node_count; n++) {
            const float *seconds = &course->seconds[n * survey->device_count];
            gains[survey->holding_of_node[course->outline->nodes[n]]] +=
                course->repeats * (seconds[survey->cpu] - seconds[searcher->cards[0]]);
        }
    }
}

/* Gains are compared only by their power of two, so that neighbours stay together. */
static void sort_ranks(struct searcher *searcher, enum order order) {
    for (struct rank *rank = searcher->ranks; rank < searcher->ranks + searcher->rank_count;
         rank++) {
        const struct holding *holding = &searcher->survey->holdings[rank->holding];
        double gain = fmax(searcher->gains[rank->holding + 1] / (double)holding->bytes, 1e-30);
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
            /* A deal that is to fill the card must not stop at what it could never hold. */
            if (!(holding->devices & card) ||
                (deal->window == 1 && holding->bytes > deal->capacities[c]))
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
 * holdings go one by one. Any of them may take the `doubtful` bytes of a pipeline with it. */
static uint64_t lower_capacity(const struct deal *deal, uint32_t card, uint64_t excess,
                               uint64_t doubtful) {
    uint64_t load = deal->loads[card], count = deal->ends[card] - (card ? deal->ends[card - 1] : 0);
    uint64_t step = min_u64(excess - min_u64(excess, doubtful), load) / 2;
    return load - (step > CAREFUL_HOLDINGS * load / count ? step : 1);
}

/* Arenas and pipelines are known only from a draft, so capacities start too high and come down,
 * until the deal fits or is no faster than the best so far. */
static tare_status fill_cards(struct searcher *searcher, struct deal deal) {
    const uint32_t on_host = searcher->survey->space_devices[HOST_SPACE];
    deal.devices = on_host;
    for (uint32_t c = 0; c < deal.card_count; c++) {
        uint32_t pool = card_at(searcher, c)->pool;
        deal.capacities[c] = pool == HOST_POOL ? UINT64_MAX : searcher->study->budgets[pool];
        deal.devices |= 1U << searcher->cards[c];
    }
    for (uint32_t round = 0; round < MAX_ROUNDS * deal.card_count && deal.devices != on_host;
         round++) {
        struct terms terms;
        if (deal_best(searcher, &deal, &terms) >= searcher->best_seconds)
            break;
        uint64_t excess[MAX_USABLE_DEVICES];
        bool is_kept = false;
        tare_status status = try_terms(searcher, terms, excess, &is_kept);
        if (status || is_kept)
            return status;
        /* One card at a time, since its share decides where the next one's begins. */
        uint32_t c = 0;
        while (c + 1 < deal.card_count && !excess[c])
            c++;
        /* The later rounds hurry, so that some deal fits before they end. */
        uint64_t doubtful = round < MAX_ROUNDS / 2 * deal.card_count ? searcher->pipeline_bytes : 0;
        if (excess[c] && deal.loads[c] && excess[c] != UINT64_MAX)
            deal.capacities[c] = lower_capacity(&deal, c, excess[c], doubtful);
        else if (excess[c] && deal.devices >> searcher->cards[c] & 1)
            deal.devices &= ~(1U << searcher->cards[c]);
        else
            break; /* what is pinned does not fit */
    }
    return TARE_OK;
}

tare_status try_deals(struct searcher *searcher) {
    add_gains(searcher);
    tare_status status = TARE_OK;
    uint32_t fewest = searcher->study->devices->is_named ? searcher->card_count : 1;
    for (enum order order = 0; order < ORDER_COUNT; order++) {
        sort_ranks(searcher, order);
        for (uint32_t count = fewest; count <= searcher->card_count; count++)
            for (int streams = 1; !status && streams >= 0; streams--)
                status = fill_cards(
                    searcher,
                    (struct deal){.card_count = count, .may_stream = streams, .window = WINDOW});
    }
    return status;
}

tare_status try_full_deal(struct searcher *searcher) {
    sort_ranks(searcher, ORDER_FORWARD);
    return fill_cards(searcher, (struct deal){.card_count = searcher->card_count, .window = 1});
}
