/* What tells one model from another in a saved sequence. It is part of that file's format, so what
 * goes into it can never change within a version. */
#ifndef TARE_MODELS_GENERATION_IDENTITY_H
#define TARE_MODELS_GENERATION_IDENTITY_H

#include "models/model.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { IDENTITY_SETTINGS = 8 };

struct identity {
    uint64_t weights;
    /* Those that change what is cached. They are numbers and not a hash, because some are worked
     * out with functions whose last bit differs between machines. */
    double settings[IDENTITY_SETTINGS];
};

tare_status identity_of(const tare_model *model, struct identity *identity, tare_error *error);
/* "weights" or "settings"; null if they are of the same model. */
const char *identity_difference(const struct identity *a, const struct identity *b);

#endif
