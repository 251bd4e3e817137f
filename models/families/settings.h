/* A model's settings, whichever format holds them. Each call names a setting twice: as GGUF does,
 * without the architecture's prefix, and as config.json does. Null means that the format lacks it.
 * The first error is kept and later calls give their fallback, so one check at the end is enough.
 */
#ifndef TARE_MODELS_FAMILIES_SETTINGS_H
#define TARE_MODELS_FAMILIES_SETTINGS_H

#include "models/formats/checkpoint.h"

#include <stddef.h>

struct settings {
    const struct checkpoint *checkpoint;
    const char *gguf_prefix;
    const char *json_prefix; /* the object to look in, or null for the outermost */
    tare_status status;
    tare_error *error;
};

/* As a fallback: the setting must be there. */
#define REQUIRED_SIZE UINT32_MAX

bool settings_are_gguf(const struct settings *settings);
/* Null if it is absent. */
const struct value *settings_find(const struct settings *settings, const char *gguf,
                                  const char *json);
/* Whether config.json sets it to null, which a few settings tell apart from leaving it out. */
bool settings_is_null(const struct settings *settings, const char *json);

/* From `min` to `max`. After an error it is never 0, and so safe to divide by. */
uint32_t settings_size(struct settings *settings, const char *gguf, const char *json, uint32_t min,
                       uint32_t max, uint32_t fallback);
/* Above zero, unless it is the fallback. */
double settings_real(struct settings *settings, const char *gguf, const char *json,
                     double fallback);
bool settings_flag(struct settings *settings, const char *gguf, const char *json, bool fallback);
const char *settings_text(struct settings *settings, const char *gguf, const char *json,
                          const char *fallback);

/* Refuses a number that would change the computation in a way that tare lacks, unless it is absent
 * or has its `neutral` value. */
void settings_expect(struct settings *settings, const char *gguf, const char *json, double neutral);
/* Records an error, after the checkpoint's path. */
void settings_fail(struct settings *settings, tare_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
