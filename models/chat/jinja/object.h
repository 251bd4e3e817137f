/* The values of a template, which behave as Python's do.
 *
 * Each byte of a string has a mark, 1 if it came from a message, which goes wherever the byte goes.
 * Strings are always valid UTF-8. Only a namespace ever changes; all memory is the work's. */
#ifndef TARE_MODELS_CHAT_JINJA_OBJECT_H
#define TARE_MODELS_CHAT_JINJA_OBJECT_H

#include "models/chat/jinja/parse.h"

enum object_kind {
    OBJECT_UNDEFINED, /* also the result of a failure */
    OBJECT_NONE,
    OBJECT_BOOLEAN,
    OBJECT_INTEGER,
    OBJECT_STRING,
    OBJECT_LIST,
    OBJECT_TUPLE,
    OBJECT_RANGE,
    OBJECT_VIEW,     /* of a dict's keys, values or items */
    OBJECT_ITERATOR, /* what a filter such as select gives */
    OBJECT_DICT,
    OBJECT_NAMESPACE,
    OBJECT_LOOP,
    OBJECT_FUNCTION
};

/* Holds strings that were put together. One that ends at `used` can grow in place, since no other
 * string sees the bytes beyond. */
struct string_buffer {
    uint64_t used;
    uint64_t capacity;
    char bytes[]; /* the text, then the marks */
};

struct object {
    uint8_t kind;
    uint8_t mark;   /* of all the bytes of a string that has no buffer */
    uint32_t count; /* of bytes, items, or a dict's pairs; a loop's index */
    union {
        int64_t integer;
        const char *start;        /* of a string, or of the name that is undefined */
        struct object *items;     /* a dict has key, value, key, value; a namespace, one dict */
        const struct node *macro; /* null for a function that is built in */
    };
    union {
        struct string_buffer *buffer;
        uint32_t loop_length;
    };
};

static inline struct object make_boolean(bool value) {
    return (struct object){OBJECT_BOOLEAN, .integer = value};
}

static inline struct object make_integer(int64_t value) {
    return (struct object){OBJECT_INTEGER, .integer = value};
}

/* The text is borrowed. */
static inline struct object make_string(struct text text) {
    return (struct object){OBJECT_STRING, .count = (uint32_t)text.bytes, .start = text.start};
}

static inline struct object make_word(const char *word) {
    return make_string(text_of(word));
}

static inline struct object make_undefined(struct text name) {
    return (struct object){OBJECT_UNDEFINED, .count = (uint32_t)name.bytes, .start = name.start};
}

/* A list, a dict or the like, still empty, with room for `count` items or pairs. */
struct object make_collection(struct work *work, enum object_kind kind, uint64_t count);

static inline bool is_number(struct object object) {
    return object.kind == OBJECT_BOOLEAN || object.kind == OBJECT_INTEGER;
}

static inline bool has_items(struct object object) {
    return object.kind >= OBJECT_LIST && object.kind <= OBJECT_ITERATOR;
}

/* ---- Strings ---- */

static inline struct text string_text(struct object string) {
    return (struct text){string.start, string.count};
}

static inline struct object string_part(struct object string, size_t begin, size_t end) {
    string.start += begin;
    string.count = (uint32_t)(end - begin);
    return string;
}

/* Null if `string.mark` holds for all the bytes. */
static inline const uint8_t *string_marks(struct object string) {
    return string.buffer ? (const uint8_t *)string.start + string.buffer->capacity : NULL;
}

/* An empty string that can grow so far without moving. */
struct object string_reserve(struct work *work, uint64_t bytes);
void string_append(struct work *work, struct object *string, struct object more);
/* Appends text that stands for the byte of `source` at `offset`, and so gets its mark. */
void string_append_for(struct work *work, struct object *string, struct text text,
                       struct object source, size_t offset);
/* The first offset of `part` from `offset` on, or SIZE_MAX. */
size_t string_find(struct work *work, struct object string, struct text part, size_t offset);

/* ---- Any object ---- */

/* "a string" */
const char *object_kind_name(struct object object);
/* Fails because of an object's kind: `action` is such as "iterate over". Gives undefined. */
struct object object_fail(struct work *work, const char *action, struct object object);
/* An argument of the wrong kind fails, and gives an empty string or 0. */
struct object object_need_string(struct work *work, struct object object);
int64_t object_need_integer(struct work *work, struct object object);

bool object_is_true(struct object object);
bool object_equals(struct work *work, struct object a, struct object b);
/* What printing it gives. */
struct object object_to_string(struct work *work, struct object object);
/* What a loop over it sees. */
struct object object_to_list(struct work *work, struct object object);

/* Null if the key is absent. */
struct object *dict_find(struct work *work, struct object dict, struct object key);
/* The dict must have room for one more pair, unless it has the key. */
void dict_put(struct work *work, struct object *dict, struct object key, struct object value);

#endif
