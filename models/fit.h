/* Choosing the sizes that the caller left open, by planning with each.
 *
 * The order of giving way does not depend on the budget: the batch down to 32, then the context
 * down to 128, and only then the batch down to 1. So a context of more than 128 tokens always comes
 * with a batch of at least 32, unless the caller sets another: the few tokens of context that a
 * smaller batch would buy are not worth reading prompts at the speed of writing. */
#ifndef TARE_MODELS_FIT_H
#define TARE_MODELS_FIT_H

#include "models/model.h"

/* Fills in `chosen`, with the smallest plan if none fits. */
tare_status fit_choose(tare_model *model, tare_error *error);
/* Rewrites the runtime's refusal to load the chosen plan, adding what would fit. If that takes
 * memory which is not to be had, the refusal stays as it is. */
void fit_explain_refusal(const tare_model *model, tare_error *error);

#endif
