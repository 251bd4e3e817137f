/* Typed lookup of a checkpoint's settings. */
#include "models/formats/contents.h"
#include "support/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The key as its file has it. */
static const char *own_key(const char *key) {
    size_t bytes = strlen(GENERATION_KEY);
    return strncmp(key, GENERATION_KEY, bytes) == 0 ? key + bytes : key;
}

const struct value *checkpoint_setting(const struct checkpoint *checkpoint, const char *key) {
    const char *own = own_key(key);
    return value_find(own == key ? &checkpoint->settings : &checkpoint->generation, own);
}

bool checkpoint_setting_is_null(const struct checkpoint *checkpoint, const char *key) {
    return value_has_member(&checkpoint->settings, key) && !checkpoint_setting(checkpoint, key);
}

const struct value *checkpoint_generation_setting(const struct checkpoint *checkpoint,
                                                  const char *key) {
    return value_find(&checkpoint->generation, key);
}

const tare_value *checkpoint_metadata(const struct checkpoint *checkpoint, const char *key) {
    if (!key)
        return (const tare_value *)&checkpoint->settings;
    const struct value *found = checkpoint_setting(checkpoint, key);
    const struct value header = {.kind = VALUE_OBJECT,
                                 .count = checkpoint->header_notes.name != NULL,
                                 .items = &checkpoint->header_notes};
    return (const tare_value *)(found ? found : value_find(&header, key));
}

static const char *holder(const struct checkpoint *checkpoint, const char *key) {
    if (own_key(key) != key)
        return "generation_config.json";
    return checkpoint->format == CHECKPOINT_GGUF ? "the metadata" : "config.json";
}

static tare_status absent(const struct checkpoint *checkpoint, const char *key,
                          enum setting_need need, tare_error *error) {
    if (need == SETTING_OPTIONAL)
        return TARE_OK;
    return fail(error, TARE_ERROR_FORMAT, "%s: %s lacks '%s'", checkpoint->path,
                holder(checkpoint, key), own_key(key));
}

static tare_status mistyped(const struct checkpoint *checkpoint, const char *key,
                            const char *expected, tare_error *error) {
    return fail(error, TARE_ERROR_FORMAT, "%s: '%s' in %s is not %s", checkpoint->path,
                own_key(key), holder(checkpoint, key), expected);
}

static bool as_integer(const struct value *value, int64_t *integer) {
    if (value->kind == VALUE_INTEGER) {
        *integer = value->integer;
        return true;
    }
    if (value->kind == VALUE_REAL && fabs(value->real) <= 0x1p53) {
        *integer = (int64_t)value->real;
        return (double)*integer == value->real;
    }
    if (value->kind != VALUE_ARRAY || value->count == 0)
        return false;
    for (uint32_t i = 0; i < value->count; i++)
        if (value->items[i].kind != VALUE_INTEGER ||
            value->items[i].integer != value->items[0].integer)
            return false;
    *integer = value->items[0].integer;
    return true;
}

tare_status checkpoint_integer(const struct checkpoint *checkpoint, const char *key,
                               enum setting_need need, int64_t min, int64_t max, int64_t *value,
                               tare_error *error) {
    const struct value *found = checkpoint_setting(checkpoint, key);
    int64_t integer;
    if (!found)
        return absent(checkpoint, key, need, error);
    if (!as_integer(found, &integer))
        return mistyped(checkpoint, key, found->kind == VALUE_ARRAY ? "one integer" : "an integer",
                        error);
    if (integer < min || integer > max)
        return fail(error, TARE_ERROR_FORMAT,
                    "%s: '%s' in %s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                    checkpoint->path, own_key(key), holder(checkpoint, key), integer, min, max);
    *value = integer;
    return TARE_OK;
}

tare_status checkpoint_real(const struct checkpoint *checkpoint, const char *key,
                            enum setting_need need, double *value, tare_error *error) {
    const struct value *found = checkpoint_setting(checkpoint, key);
    if (!found)
        return absent(checkpoint, key, need, error);
    if (found->kind != VALUE_INTEGER && (found->kind != VALUE_REAL || !isfinite(found->real)))
        return mistyped(checkpoint, key, "a finite number", error);
    *value = found->kind == VALUE_REAL ? found->real : (double)found->integer;
    return TARE_OK;
}

tare_status checkpoint_boolean(const struct checkpoint *checkpoint, const char *key,
                               enum setting_need need, bool *value, tare_error *error) {
    const struct value *found = checkpoint_setting(checkpoint, key);
    if (!found)
        return absent(checkpoint, key, need, error);
    if (found->kind != VALUE_BOOLEAN)
        return mistyped(checkpoint, key, "true or false", error);
    *value = found->boolean;
    return TARE_OK;
}

tare_status checkpoint_string(const struct checkpoint *checkpoint, const char *key,
                              enum setting_need need, const char **value, tare_error *error) {
    const struct value *found = checkpoint_setting(checkpoint, key);
    if (!found)
        return absent(checkpoint, key, need, error);
    if (found->kind != VALUE_STRING)
        return mistyped(checkpoint, key, "a string", error);
    *value = found->string;
    return TARE_OK;
}
