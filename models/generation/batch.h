/* Computing several sequences of a context together, in as many batches as it takes. */
#ifndef TARE_MODELS_GENERATION_BATCH_H
#define TARE_MODELS_GENERATION_BATCH_H

#include "models/generation/context.h"

/* Computes what the caches lack of the first `count` of the context's members. Their rows of logits
 * and their drafts must add up to at most the planned rows. */
tare_status batch_compute(tare_context *context, uint32_t count, tare_error *error);

#endif
