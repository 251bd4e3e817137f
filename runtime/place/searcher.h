/* What the two ways of searching for homes share. */
#ifndef TARE_PLACE_SEARCHER_H
#define TARE_PLACE_SEARCHER_H

#include "runtime/place/assign.h"
#include "runtime/place/search.h"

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
    double *gains; /* by 1 + a holding's index */
    placement *trial;
    placement *best;
    double best_seconds;
    uint32_t draft_count;
    uint64_t pipeline_bytes; /* the mean of one, on the first card of the last draft over budget */
    bool has_failed;         /* some draft was over a card's budget */
    uint32_t culprit; /* the outline with the largest arena on the card that was last over budget */
};

static inline const struct device *card_at(const struct searcher *searcher, uint32_t card) {
    return survey_device(searcher->survey, searcher->cards[card]);
}

/* On the host, unless `prefers_first` or a holding cannot be there. */
void reset_homes(struct searcher *searcher, bool prefers_first);

/* Drafts a placement, and makes it the best if it suits the cards. If not, `excess` says by how
 * much each is over. */
tare_status try_terms(struct searcher *searcher, struct terms terms, uint64_t *excess,
                      bool *is_kept);

/* Each of these looks for something faster than the best so far. */
bool can_try_all_homes(const struct searcher *searcher);
tare_status try_all_homes(struct searcher *searcher);
tare_status try_deals(struct searcher *searcher);
/* The one deal that fills the cards, in the order of the graph. */
tare_status try_full_deal(struct searcher *searcher);

#endif
