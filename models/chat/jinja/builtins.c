/* Finds what a call names, and holds the functions and the tests. */
#include "models/chat/jinja/builtins.h"

#include "support/numbers.h"

#include <locale.h>

/* ---- Functions ---- */

static struct object collect(const struct call *call, const struct object *given, int kind) {
    (void)given;
    struct object dict = make_collection(call->work, OBJECT_DICT, call->count);
    for (uint32_t i = 0; i < call->count; i++) {
        if (!call->arguments[i].name.bytes)
            work_lacks(call->work, "an argument without a name for", call->name);
        else
            dict_put(call->work, &dict, make_string(call->arguments[i].name),
                     call->arguments[i].value);
    }
    if (kind == OBJECT_DICT)
        return dict;
    struct object holder = make_collection(call->work, OBJECT_NAMESPACE, 1);
    if (!holder.items)
        return (struct object){0};
    *holder.items = dict;
    return holder;
}

static struct object range(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct work *work = call->work;
    int64_t start = call->count > 1 ? object_need_integer(work, given[0]) : 0;
    int64_t stop = object_need_integer(work, given[call->count > 1]);
    int64_t step = call->count > 2 ? object_need_integer(work, given[2]) : 1;
    if (!step)
        return object_fail(work, "take steps of 0 through", (struct object){.kind = OBJECT_RANGE});
    __int128 steps = ((__int128)stop - start + step + (step > 0 ? -1 : 1)) / step;
    uint64_t count = steps > 0 ? (uint64_t)steps : 0;
    struct object list = make_collection(work, OBJECT_RANGE, count);
    for (; list.items && list.count < count; list.count++)
        list.items[list.count] = make_integer((int64_t)(start + (__int128)list.count * step));
    return list;
}

static struct object refuse(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct work *work = call->work;
    struct object reason = object_to_string(work, given[0]);
    if (!work->status)
        work->status =
            fail(work->error, TARE_ERROR_ARGUMENT, "the chat template refuses these messages: %.*s",
                 (int)min_u64(reason.count, sizeof(tare_error)), reason.start);
    return (struct object){0};
}

/* Only the fields that mean the same in every C library and in Python. */
static bool is_portable(struct work *work, struct text format) {
    for (size_t i = 0; i < format.bytes; i++) {
        if (format.start[i] != '%')
            continue;
        size_t begin = i++;
        if (i == format.bytes || !format.start[i] || !strchr("aAbBdHIjmMpSyY%", format.start[i]))
            work_lacks(work, "the date field",
                       text_part(format, begin, min_u64(text_next(format, i), format.bytes)));
    }
    return !work->status;
}

static struct object write_date(const struct call *call, const struct object *given, int variant) {
    enum { MAX_GROWTH = 6 }; /* of a field's two bytes */
    (void)variant;
    struct object format = object_need_string(call->work, given[0]);
    uint64_t capacity = MAX_GROWTH * (uint64_t)format.count + 1;
    char *text = work_allocate(call->work, capacity + format.count + 1, 1);
    if (!text || !is_portable(call->work, string_text(format)))
        return (struct object){0};
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        call->work->status = fail_memory(call->work->error, "writing the date");
        return (struct object){0};
    }
    const char *terminated = memcpy(text + capacity, format.start, format.count);
    struct object date =
        make_string((struct text){text, strftime_l(text, capacity, terminated, call->now, plain)});
    freelocale(plain);
    const uint8_t *marks = string_marks(format);
    date.mark = marks ? memchr(marks, 1, format.count) != NULL : format.mark;
    return date;
}

static const struct builtin FUNCTIONS[] = {
    {"dict", collect, {"*"}, OBJECT_DICT},       {"namespace", collect, {"*"}, OBJECT_NAMESPACE},
    {"raise_exception", refuse, {"message"}, 0}, {"range", range, {"", "", ""}, 0},
    {"strftime_now", write_date, {"format"}, 0}, {0},
};

/* ---- Tests ---- */

#define KIND(name) (1 << OBJECT_##name)

enum {
    /* What has both a length and subscripts; Jinja's undefined value does. */
    SEQUENCES = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT)
};

static struct object is_of_kind(const struct call *call, const struct object *given, int kinds) {
    (void)given;
    return make_boolean(kinds & 1 << call->subject.kind);
}

static struct object is_boolean(const struct call *call, const struct object *given, int value) {
    (void)given;
    return make_boolean(call->subject.kind == OBJECT_BOOLEAN && call->subject.integer == value);
}

static struct object has_parity(const struct call *call, const struct object *given, int parity) {
    (void)given;
    return make_boolean((object_need_integer(call->work, call->subject) & 1) == parity);
}

static struct object compares(const struct call *call, const struct object *given, int kind) {
    return object_operate(call->work, kind, call->subject, given[0]);
}

static const struct builtin TESTS[] = {
    {"defined", is_of_kind, {0}, ~KIND(UNDEFINED)},
    {"undefined", is_of_kind, {0}, KIND(UNDEFINED)},
    {"none", is_of_kind, {0}, KIND(NONE)},
    {"string", is_of_kind, {0}, KIND(STRING)},
    {"mapping", is_of_kind, {0}, KIND(DICT)},
    {"sequence", is_of_kind, {0}, SEQUENCES},
    {"iterable", is_of_kind, {0}, SEQUENCES | KIND(VIEW) | KIND(ITERATOR) | KIND(LOOP)},
    {"boolean", is_of_kind, {0}, KIND(BOOLEAN)},
    {"integer", is_of_kind, {0}, KIND(INTEGER)},
    {"number", is_of_kind, {0}, KIND(BOOLEAN) | KIND(INTEGER)},
    {"float", is_of_kind, {0}, 0},
    {"true", is_boolean, {0}, true},
    {"false", is_boolean, {0}, false},
    {"odd", has_parity, {0}, 1},
    {"even", has_parity, {0}, 0},
    {"equalto", compares, {""}, OPERATOR_EQUAL},
    {"eq", compares, {""}, OPERATOR_EQUAL},
    {"==", compares, {""}, OPERATOR_EQUAL},
    {"ne", compares, {""}, OPERATOR_UNEQUAL},
    {"!=", compares, {""}, OPERATOR_UNEQUAL},
    {"in", compares, {""}, OPERATOR_IN},
    {0},
};

/* ---- Calls ---- */

static const struct builtin *find(const struct builtin *table, struct text name) {
    for (; table->name; table++)
        if (text_is(name, table->name))
            return table;
    return NULL;
}

bool builtin_is_function(struct text name) {
    return find(FUNCTIONS, name);
}

static uint32_t find_parameter(const struct builtin *builtin, struct text name) {
    uint32_t index = 0;
    while (index < MAX_PARAMETERS && builtin->parameters[index] &&
           !text_is(name, builtin->parameters[index]))
        index++;
    return index;
}

static struct object perform(const struct call *call, const struct builtin *table,
                             const char *what) {
    const struct builtin *builtin = find(table, call->name);
    if (!builtin) {
        work_lacks(call->work, what, call->name);
        return (struct object){0};
    }
    struct object none = {.kind = OBJECT_NONE};
    struct object given[MAX_PARAMETERS] = {none, none, none};
    bool takes_any = builtin->parameters[0] && *builtin->parameters[0] == '*';
    for (uint32_t i = 0; !takes_any && i < call->count; i++) {
        struct text keyword = call->arguments[i].name;
        uint32_t index = keyword.bytes ? find_parameter(builtin, keyword) : i;
        if (index < MAX_PARAMETERS && builtin->parameters[index])
            given[index] = call->arguments[i].value;
        else if (keyword.bytes)
            work_lacks(call->work, "the argument", keyword);
        else
            work_lacks(call->work, "so many arguments for", call->name);
    }
    return work_spend(call->work, 1) ? builtin->perform(call, given, builtin->variant)
                                     : (struct object){0};
}

struct object builtin_call(const struct call *call) {
    static const struct builtin no_methods[] = {{0}};
    uint8_t kind = call->subject.kind;
    switch (call->kind) {
    case NODE_FUNCTION:
        return perform(call, FUNCTIONS, "the function");
    case NODE_TEST:
        return perform(call, TESTS, "the test");
    case NODE_METHOD:
        if (kind == OBJECT_UNDEFINED)
            return object_fail(call->work, "look into", call->subject);
        return perform(call,
                       kind == OBJECT_STRING ? STRING_METHODS
                       : kind == OBJECT_DICT ? DICT_METHODS
                                             : no_methods,
                       "the method");
    default:
        if (!find(STRING_FILTERS, call->name))
            return perform(call, ITEM_FILTERS, "the filter");
        struct call on_string = *call;
        on_string.subject = object_to_string(call->work, call->subject);
        return perform(&on_string, STRING_FILTERS, "the filter");
    }
}
