/* The search for homes: which holdings go to the cards, the devices with buffers of their own.
 *
 * A placement counts only once a draft of it has shown that it keeps the cards' budgets. The host's
 * budget plays no part here, which is what makes the host's min_budget exact. */
#ifndef TARE_PLACE_SEARCH_H
#define TARE_PLACE_SEARCH_H

#include "runtime/place/survey.h"

enum { CANDIDATE_FASTEST, CANDIDATE_FULLEST, CANDIDATE_PLAINEST, CANDIDATE_COUNT };

struct candidates {
    /* In the order to try against the host's budget: the fastest, or the one that follows the order
     * of named devices; the one that leaves least on the host; the CPU alone, but for pins. */
    placement *choices[CANDIDATE_COUNT];
    uint32_t wanted; /* the devices that would have had nodes, had there been room */
    bool met_buffer_limit;
    uint64_t *least_bytes; /* room for a figure of each pool */
};

tare_status search(struct survey *survey, struct candidates *candidates);

uint32_t devices_in(const struct study *study, const placement *choices);

#endif
