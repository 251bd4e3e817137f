/* Sharing out the rows of a context's caches. Attention reads one run of rows for each token, so a
 * sequence keeps its tokens together, and sequences move when one would grow into the next. No row
 * is ever lost between them: whatever adds up to the context fits. */
#ifndef TARE_MODELS_GENERATION_SLOTS_H
#define TARE_MODELS_GENERATION_SLOTS_H

#include "models/generation/sequence.h"

/* Makes sure that the run of a sequence has room for its tokens and drafts. Any run may move,
 * and the others lose their drafts. */
tare_status slots_reserve(tare_sequence *sequence, tare_error *error);
/* Copies rows of every cache. The two runs may overlap. */
tare_status slots_copy(tare_context *context, uint32_t from, uint32_t to, uint32_t count,
                       tare_error *error);

#endif
