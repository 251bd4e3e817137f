/* A tree of settings, as read from a JSON file or from the metadata of a GGUF file. */
#ifndef TARE_MODELS_FORMATS_VALUE_H
#define TARE_MODELS_FORMATS_VALUE_H

#include <stdbool.h>
#include <tare/models.h>

enum value_kind {
    VALUE_NULL = TARE_VALUE_NONE,
    VALUE_BOOLEAN = TARE_VALUE_BOOLEAN,
    VALUE_INTEGER = TARE_VALUE_INTEGER,
    VALUE_REAL = TARE_VALUE_REAL, /* may be NaN or infinite */
    VALUE_STRING = TARE_VALUE_STRING,
    VALUE_ARRAY = TARE_VALUE_ARRAY,
    VALUE_OBJECT = TARE_VALUE_OBJECT,
    VALUE_STORED =
        TARE_VALUE_UNREAD /* a GGUF array that stays in the file, such as the vocabulary */
};

struct value {
    const char *name; /* of an object's member, or else null */
    enum value_kind kind;
    uint32_t count; /* of a string's bytes, or of items */
    union {
        bool boolean;
        int64_t integer;
        double real;
        const char *string;        /* ended by a zero byte */
        const struct value *items; /* of an array or an object */
        const struct stored_array *stored;
    };
};

/* Each of these takes null, or a value of another kind, and then finds nothing. */

/* An object's member, or null if it is absent or is JSON's null. Of equal names, the last wins. */
const struct value *value_member(const struct value *object, const char *name);
/* The same through nested objects, with dots between the names: "rope_scaling.factor". A member
 * whose own name has the dots, as in GGUF, is found too. */
const struct value *value_find(const struct value *object, const char *path);
/* True also for a member that is JSON's null. */
bool value_has_member(const struct value *object, const char *name);
/* An array's item, or null past the last. */
const struct value *value_item(const struct value *array, uint32_t index);

/* The text of a string, or null. */
const char *value_string(const struct value *value);
bool value_equals(const struct value *value, const char *text);
bool value_boolean(const struct value *value, bool otherwise);
/* An integer that is not negative, or else -1. */
int64_t value_natural(const struct value *value);

#endif
