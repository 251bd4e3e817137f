/* Giving each node a device, once every holding has a home. */
#ifndef TARE_PLACE_ASSIGN_H
#define TARE_PLACE_ASSIGN_H

#include "runtime/place/survey.h"

struct terms {
    const uint8_t *homes; /* by holding: a space */
    uint32_t devices;     /* the others get only nodes that cannot do without them */
    /* Those that may be sent weights from the host in each run. If there is one, the host may also
     * keep a copy of a card's weights, for the classes that it runs faster. */
    uint32_t streamers;
    bool is_strict; /* the first device that can, whatever it costs */
};

/* Graphs this small are worth searching more thoroughly. */
enum { SMALL_GRAPH_CHOICES = 36 };

static inline bool survey_is_small(const struct survey *survey) {
    return survey->study->choice_count <= SMALL_GRAPH_CHOICES;
}

/* Fills in a placement, and returns the time of the workload. Without `is_complete`, the classes
 * that the workload does not run are left out. */
double assign(struct survey *survey, struct terms terms, bool is_complete, placement *choices);

#endif
