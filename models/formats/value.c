#include "models/formats/value.h"

#include <string.h>

static const struct value *member(const struct value *object, const char *name, size_t length) {
    if (!object || object->kind != VALUE_OBJECT)
        return NULL;
    for (uint32_t i = object->count; i-- > 0;) {
        const struct value *item = &object->items[i];
        if (strncmp(item->name, name, length) == 0 && item->name[length] == '\0')
            return item;
    }
    return NULL;
}

const struct value *value_member(const struct value *object, const char *name) {
    const struct value *found = member(object, name, strlen(name));
    return found && found->kind != VALUE_NULL ? found : NULL;
}

bool value_has_member(const struct value *object, const char *name) {
    return member(object, name, strlen(name)) != NULL;
}

const struct value *value_find(const struct value *object, const char *path) {
    for (;;) {
        const struct value *whole = value_member(object, path);
        const char *dot = strchr(path, '.');
        if (whole || !dot)
            return whole;
        object = member(object, path, (size_t)(dot - path));
        path = dot + 1;
    }
}

const struct value *value_item(const struct value *array, uint32_t index) {
    return array && array->kind == VALUE_ARRAY && index < array->count ? &array->items[index]
                                                                       : NULL;
}

const char *value_string(const struct value *value) {
    return value && value->kind == VALUE_STRING ? value->string : NULL;
}

bool value_equals(const struct value *value, const char *text) {
    return value_string(value) && value->count == strlen(text) && strcmp(value->string, text) == 0;
}

bool value_boolean(const struct value *value, bool otherwise) {
    return value && value->kind == VALUE_BOOLEAN ? value->boolean : otherwise;
}

int64_t value_natural(const struct value *value) {
    return value && value->kind == VALUE_INTEGER && value->integer >= 0 ? value->integer : -1;
}

/* ---- As models.h offers them ---- */

static const struct value *inside(const tare_value *value) {
    static const struct value none = {.kind = VALUE_NULL};
    return value ? (const struct value *)value : &none;
}

tare_value_kind tare_value_kind_of(const tare_value *value) {
    return (tare_value_kind)inside(value)->kind;
}

const char *tare_value_name(const tare_value *value) {
    return inside(value)->name;
}

uint32_t tare_value_count(const tare_value *value) {
    return inside(value)->count;
}

const tare_value *tare_value_item(const tare_value *value, uint32_t index) {
    const struct value *list = inside(value);
    bool has_items = list->kind == VALUE_ARRAY || list->kind == VALUE_OBJECT;
    return has_items && index < list->count ? (const tare_value *)&list->items[index] : NULL;
}

int64_t tare_value_integer(const tare_value *value, int64_t otherwise) {
    const struct value *number = inside(value);
    if (number->kind == VALUE_BOOLEAN)
        return number->boolean;
    return number->kind == VALUE_INTEGER ? number->integer : otherwise;
}

double tare_value_real(const tare_value *value, double otherwise) {
    const struct value *number = inside(value);
    if (number->kind == VALUE_INTEGER)
        return (double)number->integer;
    return number->kind == VALUE_REAL ? number->real : otherwise;
}

const char *tare_value_string(const tare_value *value, const char *otherwise) {
    const char *text = value_string(inside(value));
    return text ? text : otherwise;
}
