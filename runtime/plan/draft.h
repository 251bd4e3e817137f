/* Working a placement out into a whole plan. */
#ifndef TARE_PLAN_DRAFT_H
#define TARE_PLAN_DRAFT_H

#include "runtime/plan/plan.h"

enum draft_depth {
    DRAFT_NODES,   /* only the schedules' nodes, to ask devices about */
    DRAFT_UNTILED, /* the ledger too, tiled only where a buffer would be too large */
    DRAFT_FITTED   /* with the largest tiles that fit, each pool's least total, and verified */
};

tare_status draft(const struct study *study, const placement *choices, enum draft_depth depth,
                  tare_plan **result);

/* How far a draft is over its budgets, in all pools together; 0 if it fits. */
uint64_t draft_shortfall(const tare_plan *plan);

#endif
