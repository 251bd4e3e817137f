#include "models/chat/jinja/object.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>

struct object make_collection(struct work *work, enum object_kind kind, uint64_t count) {
    uint64_t item_bytes = (kind == OBJECT_DICT ? 2 : 1) * sizeof(struct object);
    work_spend(work, count);
    return (struct object){kind, .items = work_allocate(work, count, item_bytes)};
}

/* ---- Strings ---- */

struct object string_reserve(struct work *work, uint64_t bytes) {
    struct object string = make_word("");
    string.buffer = work_allocate(work, sizeof *string.buffer + 2 * bytes, 1);
    if (string.buffer) {
        string.buffer->capacity = bytes;
        string.start = string.buffer->bytes;
    }
    return string;
}

/* Gives the bytes that it added. */
static uint32_t put(struct string_buffer *buffer, struct object more) {
    char *end = buffer->bytes + buffer->used;
    memcpy(end, more.start, more.count);
    if (more.buffer)
        memcpy(end + buffer->capacity, string_marks(more), more.count);
    else
        memset(end + buffer->capacity, more.mark, more.count);
    buffer->used += more.count;
    return more.count;
}

void string_append(struct work *work, struct object *string, struct object more) {
    enum { SPARE_BYTES = 48 }; /* for the markup that usually follows a message */
    if (!more.count || !work_spend(work, 1 + more.count / BYTES_PER_STEP))
        return;
    struct string_buffer *buffer = string->buffer;
    bool is_last = buffer && string->start + string->count == buffer->bytes + buffer->used;
    if (!is_last || more.count > buffer->capacity - buffer->used) {
        uint64_t bytes = (uint64_t)string->count + more.count + SPARE_BYTES;
        struct object moved = string_reserve(work, bytes + (is_last ? string->count : 0));
        if (!(buffer = moved.buffer))
            return;
        moved.count = put(buffer, *string);
        *string = moved;
    }
    string->count += put(buffer, more);
}

void string_append_for(struct work *work, struct object *string, struct text text,
                       struct object source, size_t offset) {
    struct object more = make_string(text);
    const uint8_t *marks = string_marks(source);
    more.mark = marks ? marks[offset] : source.mark;
    string_append(work, string, more);
}

size_t string_find(struct work *work, struct object string, struct text part, size_t offset) {
    const char *found =
        memmem(string.start + offset, string.count - offset, part.start, part.bytes);
    size_t end = found ? (size_t)(found - string.start) : string.count;
    return work_spend(work, 1 + (end - offset + part.bytes) / BYTES_PER_STEP) && found ? end
                                                                                       : SIZE_MAX;
}

/* ---- Kinds ---- */

const char *object_kind_name(struct object object) {
    static const char *const names[] = {
        [OBJECT_UNDEFINED] = "an undefined value",
        [OBJECT_NONE] = "none",
        [OBJECT_BOOLEAN] = "a boolean",
        [OBJECT_INTEGER] = "an integer",
        [OBJECT_STRING] = "a string",
        [OBJECT_LIST] = "a list",
        [OBJECT_TUPLE] = "a tuple",
        [OBJECT_RANGE] = "a range",
        [OBJECT_VIEW] = "a view of a dict",
        [OBJECT_ITERATOR] = "an iterator",
        [OBJECT_DICT] = "a dict",
        [OBJECT_NAMESPACE] = "a namespace",
        [OBJECT_LOOP] = "a loop",
        [OBJECT_FUNCTION] = "a function",
    };
    return names[object.kind];
}

struct object object_fail(struct work *work, const char *action, struct object object) {
    if (object.kind == OBJECT_UNDEFINED && object.count)
        work_fail(work, TARE_ERROR_FORMAT, "cannot %s '%.*s', which is undefined", action,
                  QUOTED(string_text(object)));
    else
        work_fail(work, TARE_ERROR_FORMAT, "cannot %s %s", action, object_kind_name(object));
    return (struct object){0};
}

struct object object_need_string(struct work *work, struct object object) {
    if (object.kind == OBJECT_STRING)
        return object;
    object_fail(work, "take for a string", object);
    return make_word("");
}

int64_t object_need_integer(struct work *work, struct object object) {
    return is_number(object) ? object.integer : object_fail(work, "count with", object).integer;
}

bool object_is_true(struct object object) {
    if (is_number(object))
        return object.integer;
    if (object.kind == OBJECT_ITERATOR || object.kind > OBJECT_DICT)
        return true;
    return object.kind > OBJECT_NONE && object.count;
}

/* ---- Equality ---- */

static bool items_equal(struct work *work, struct object a, struct object b) {
    for (uint32_t i = 0; i < a.count; i++) {
        const struct object *own = &a.items[a.kind == OBJECT_DICT ? 2 * i + 1 : i];
        const struct object *other =
            a.kind == OBJECT_DICT ? dict_find(work, b, own[-1]) : &b.items[i];
        if (!other || !object_equals(work, *own, *other))
            return false;
    }
    return true;
}

bool object_equals(struct work *work, struct object a, struct object b) {
    if (!work_spend(work, 1))
        return false;
    if (is_number(a) && is_number(b))
        return a.integer == b.integer;
    if (a.kind != b.kind || a.kind <= OBJECT_NONE)
        return a.kind == b.kind;
    if (a.kind == OBJECT_VIEW || a.kind == OBJECT_FUNCTION)
        work_lacks(work, "comparing", text_of(object_kind_name(a)));
    if (a.kind == OBJECT_ITERATOR || a.kind > OBJECT_DICT)
        return a.items == b.items;
    if (a.count != b.count)
        return false;
    if (a.kind == OBJECT_STRING)
        return work_spend(work, a.count / BYTES_PER_STEP) &&
               text_equals(string_text(a), string_text(b));
    if (!work_enter(work))
        return false;
    bool is_equal = items_equal(work, a, b);
    work_leave(work);
    return is_equal;
}

/* ---- Conversions ---- */

struct object object_to_string(struct work *work, struct object object) {
    enum { INTEGER_BYTES = 21 };
    char *digits;
    switch (object.kind) {
    case OBJECT_STRING:
        return object;
    case OBJECT_UNDEFINED:
        return make_word("");
    case OBJECT_NONE:
        return make_word("None");
    case OBJECT_BOOLEAN:
        return make_word(object.integer ? "True" : "False");
    case OBJECT_INTEGER:
        digits = work_allocate(work, INTEGER_BYTES, 1);
        if (digits)
            snprintf(digits, INTEGER_BYTES, "%" PRId64, object.integer);
        return make_word(digits ? digits : "");
    default:
        work_fail(work, TARE_ERROR_UNSUPPORTED, "tare does not support printing %s",
                  object_kind_name(object));
        return make_word("");
    }
}

struct object object_to_list(struct work *work, struct object object) {
    if (has_items(object)) {
        object.kind = OBJECT_LIST;
        return object;
    }
    bool is_string = object.kind == OBJECT_STRING;
    if (!is_string && object.kind != OBJECT_DICT) {
        if (object.kind != OBJECT_UNDEFINED)
            object_fail(work, "iterate over", object);
        return (struct object){.kind = OBJECT_LIST};
    }
    struct object list = make_collection(work, OBJECT_LIST, object.count);
    for (size_t i = 0, next; list.items && i < object.count; i = next) {
        next = is_string ? text_next(string_text(object), i) : i + 1;
        list.items[list.count++] = is_string ? string_part(object, i, next) : object.items[2 * i];
    }
    return list;
}

/* ---- Dicts ---- */

struct object *dict_find(struct work *work, struct object dict, struct object key) {
    for (uint32_t i = 0; i < dict.count && !work->status; i++)
        if (object_equals(work, dict.items[2 * i], key))
            return &dict.items[2 * i + 1];
    return NULL;
}

void dict_put(struct work *work, struct object *dict, struct object key, struct object value) {
    struct object *found = dict_find(work, *dict, key);
    if (found) {
        *found = value;
    } else if (!work->status) { /* a search that failed does not show that the key is new */
        dict->items[2 * dict->count] = key;
        dict->items[2 * dict->count++ + 1] = value;
    }
}
