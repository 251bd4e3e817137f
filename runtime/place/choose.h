/* From a study to its plan. */
#ifndef TARE_PLACE_CHOOSE_H
#define TARE_PLACE_CHOOSE_H

#include "runtime/plan/plan.h"

/* The first of the search's candidates that fits every budget, or else the one that comes nearest.
 */
tare_status choose_plan(const struct study *study, tare_plan **plan);

/* With the placement of an earlier plan of the same graph. */
tare_status redraft(const struct study *study, const tare_plan *earlier, tare_plan **plan);

#endif
