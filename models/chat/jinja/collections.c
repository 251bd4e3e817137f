/* The methods of dicts, and the filters that are not for strings alone. */
#include "models/chat/jinja/builtins.h"

enum { KEYS, VALUES, PAIRS };
enum { KEEPS = 1, BY_ATTRIBUTE = 2 };

/* ---- Dicts ---- */

static struct object get(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    const struct object *found = dict_find(call->work, call->subject, given[0]);
    return found ? *found : given[1];
}

static struct object view(const struct call *call, const struct object *given, int part) {
    (void)given;
    struct object dict = call->subject;
    if (dict.kind == OBJECT_UNDEFINED)
        dict.count = 0;
    else if (dict.kind != OBJECT_DICT)
        return object_fail(call->work, "take the items of", dict);
    struct object list = make_collection(
        call->work, call->kind == NODE_FILTER ? OBJECT_ITERATOR : OBJECT_VIEW, dict.count);
    for (; list.items && list.count < dict.count; list.count++) {
        struct object *pair = &dict.items[2 * list.count];
        list.items[list.count] =
            part == PAIRS ? (struct object){OBJECT_TUPLE, .count = 2, .items = pair} : pair[part];
    }
    return list;
}

const struct builtin DICT_METHODS[] = {
    {"get", get, {"", ""}, 0},
    {"items", view, {0}, PAIRS},
    {"keys", view, {0}, KEYS},
    {"values", view, {0}, VALUES},
    {0},
};

/* ---- Filters ---- */

static struct object length(const struct call *call, const struct object *given, int variant) {
    (void)given, (void)variant;
    return make_integer(object_length(call->work, call->subject));
}

static struct object to_list(const struct call *call, const struct object *given, int variant) {
    (void)given, (void)variant;
    return object_to_list(call->work, call->subject);
}

static struct object pick(const struct call *call, const struct object *given, int index) {
    (void)given;
    return object_member(call->work, object_to_list(call->work, call->subject), make_integer(index),
                         false);
}

static struct object reverse(const struct call *call, const struct object *given, int variant) {
    (void)given, (void)variant;
    const struct object bounds[] = {{.kind = OBJECT_NONE}, {.kind = OBJECT_NONE}, make_integer(-1)};
    if (call->subject.kind == OBJECT_STRING)
        return object_slice(call->work, call->subject, bounds);
    struct object list =
        object_slice(call->work, object_to_list(call->work, call->subject), bounds);
    /* An iterator cannot be reversed as it goes, so Jinja makes a list of it. */
    list.kind = call->subject.kind == OBJECT_ITERATOR ? OBJECT_LIST : OBJECT_ITERATOR;
    return list;
}

static struct object or_default(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    bool is_replaced = call->subject.kind == OBJECT_UNDEFINED ||
                       (object_is_true(given[1]) && !object_is_true(call->subject));
    return !is_replaced ? call->subject : call->count ? given[0] : make_word("");
}

/* `path` may have dots, as in "function.name". */
static struct object follow(struct work *work, struct object item, struct object path) {
    if (path.kind != OBJECT_STRING)
        return path.kind == OBJECT_NONE ? item : object_member(work, item, path, false);
    for (size_t begin = 0; begin <= path.count && !work->status;) {
        size_t dot = string_find(work, path, text_of("."), begin);
        size_t end = dot == SIZE_MAX ? path.count : dot;
        if (begin < end && path.start[begin] >= '0' && path.start[begin] <= '9')
            work_lacks(work, "a number in the attribute", string_text(path));
        item = object_member(work, item, string_part(path, begin, end), false);
        begin = end + 1;
    }
    return item;
}

static struct object join(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct work *work = call->work;
    struct object list = object_to_list(work, call->subject);
    struct object separator =
        given->kind == OBJECT_NONE ? make_word("") : object_to_string(work, *given);
    struct object result = make_word("");
    for (uint32_t i = 0; i < list.count && work_spend(work, 1); i++) {
        if (i)
            string_append(work, &result, separator);
        string_append(work, &result, object_to_string(work, follow(work, list.items[i], given[1])));
    }
    return result;
}

/* Calls the filter or test that the argument at `index` names, with the arguments after that. */
static struct object apply(const struct call *call, enum node_kind kind, uint32_t index,
                           struct object item) {
    struct call inner = *call;
    inner.kind = kind;
    inner.name = string_text(object_need_string(call->work, call->arguments[index].value));
    inner.subject = item;
    inner.arguments += index + 1;
    inner.count -= index + 1;
    if (!work_enter(call->work))
        return (struct object){0};
    struct object result = builtin_call(&inner);
    work_leave(call->work);
    return result;
}

/* Jinja takes any false value for an empty list here, even none. */
static struct object items_to_visit(const struct call *call, uint32_t least_arguments) {
    if (call->count < least_arguments)
        work_fail(call->work, TARE_ERROR_FORMAT, "%.*s needs an argument", QUOTED(call->name));
    return object_to_list(call->work,
                          object_is_true(call->subject) ? call->subject : (struct object){0});
}

static struct object choose(const struct call *call, const struct object *given, int variant) {
    (void)given;
    uint32_t test = variant & BY_ATTRIBUTE ? 1 : 0;
    struct object list = items_to_visit(call, test);
    struct object chosen = make_collection(call->work, OBJECT_ITERATOR, list.count);
    for (uint32_t i = 0; i < list.count && !call->work->status; i++) {
        struct object value =
            test ? follow(call->work, list.items[i], call->arguments->value) : list.items[i];
        if (test < call->count)
            value = apply(call, NODE_TEST, test, value);
        if (object_is_true(value) == (variant & KEEPS))
            chosen.items[chosen.count++] = list.items[i];
    }
    return chosen;
}

static struct object map(const struct call *call, const struct object *given, int variant) {
    (void)given, (void)variant;
    struct object list = items_to_visit(call, 1);
    struct object mapped = make_collection(call->work, OBJECT_ITERATOR, list.count);
    bool by_attribute = call->count && call->arguments->name.bytes;
    if (by_attribute && (call->count > 1 || !text_is(call->arguments->name, "attribute")))
        work_lacks(call->work, "keywords other than attribute for", call->name);
    for (uint32_t i = 0; i < list.count && !call->work->status; i++)
        mapped.items[mapped.count++] =
            by_attribute ? follow(call->work, list.items[i], call->arguments->value)
                         : apply(call, NODE_FILTER, 0, list.items[i]);
    return mapped;
}

const struct builtin ITEM_FILTERS[] = {
    {"length", length, {0}, 0},
    {"count", length, {0}, 0},
    {"default", or_default, {"default_value", "boolean"}, 0},
    {"d", or_default, {"default_value", "boolean"}, 0},
    {"list", to_list, {0}, 0},
    {"first", pick, {0}, 0},
    {"last", pick, {0}, -1},
    {"reverse", reverse, {0}, 0},
    {"items", view, {0}, PAIRS},
    {"join", join, {"d", "attribute"}, 0},
    {"select", choose, {"*"}, KEEPS},
    {"reject", choose, {"*"}, 0},
    {"selectattr", choose, {"*"}, KEEPS | BY_ATTRIBUTE},
    {"rejectattr", choose, {"*"}, BY_ATTRIBUTE},
    {"map", map, {"*"}, 0},
    {"tojson", builtin_to_json, {"ensure_ascii", "indent"}, 0},
    {0},
};
