#include "models/chat/jinja/operators.h"

#include "support/numbers.h"

static bool is_sequence(struct object object) {
    return object.kind == OBJECT_LIST || object.kind == OBJECT_TUPLE;
}

static struct object fail_operands(struct work *work, enum operator_kind kind, struct object a,
                                   struct object b) {
    if (a.kind == OBJECT_UNDEFINED || b.kind == OBJECT_UNDEFINED)
        return object_fail(work, "compute with", a.kind == OBJECT_UNDEFINED ? a : b);
    work_fail(work, TARE_ERROR_UNSUPPORTED, "tare does not support '%s' between %s and %s",
              operator_spelling(kind), object_kind_name(a), object_kind_name(b));
    return (struct object){0};
}

/* ---- Comparisons ---- */

static bool contains(struct work *work, struct object whole, struct object part) {
    if (whole.kind == OBJECT_STRING)
        return string_find(work, whole, string_text(object_need_string(work, part)), 0) != SIZE_MAX;
    if (whole.kind == OBJECT_DICT)
        return dict_find(work, whole, part);
    struct object list = object_to_list(work, whole);
    for (uint32_t i = 0; i < list.count && !work->status; i++)
        if (object_equals(work, list.items[i], part))
            return true;
    return false;
}

/* Below, at or above 0. The order of UTF-8's bytes is that of its characters. */
static int order(struct work *work, enum operator_kind kind, struct object a, struct object b) {
    if (is_number(a) && is_number(b))
        return (a.integer > b.integer) - (a.integer < b.integer);
    if (a.kind != OBJECT_STRING || b.kind != OBJECT_STRING) {
        fail_operands(work, kind, a, b);
        return 0;
    }
    uint64_t shared = min_u64(a.count, b.count);
    work_spend(work, shared / BYTES_PER_STEP);
    int sign = memcmp(a.start, b.start, shared);
    return sign ? sign : (a.count > b.count) - (a.count < b.count);
}

/* ---- Arithmetic ---- */

/* Division rounds down, so a remainder has the sign of the divisor. */
static struct object compute(struct work *work, enum operator_kind kind, int64_t a, int64_t b) {
    int64_t result = 0;
    bool is_lost;
    if (kind == OPERATOR_ADD) {
        is_lost = __builtin_add_overflow(a, b, &result);
    } else if (kind == OPERATOR_SUBTRACT) {
        is_lost = __builtin_sub_overflow(a, b, &result);
    } else if (kind == OPERATOR_MULTIPLY) {
        is_lost = __builtin_mul_overflow(a, b, &result);
    } else {
        is_lost = b == 0 || (a == INT64_MIN && b == -1);
        bool is_rounded_up = !is_lost && a % b && (a < 0) != (b < 0);
        if (!is_lost)
            result = kind == OPERATOR_REMAINDER ? a % b + is_rounded_up * b : a / b - is_rounded_up;
    }
    if (is_lost)
        work_fail(work, TARE_ERROR_FORMAT, "'%s' has no result that fits 64 bits",
                  operator_spelling(kind));
    return make_integer(result);
}

static struct object join_items(struct work *work, struct object a, struct object b) {
    struct object sum = make_collection(work, a.kind, (uint64_t)a.count + b.count);
    for (; sum.items && sum.count < a.count + b.count; sum.count++)
        sum.items[sum.count] =
            sum.count < a.count ? a.items[sum.count] : b.items[sum.count - a.count];
    return sum;
}

static struct object repeat(struct work *work, struct object string, int64_t times) {
    struct object result = make_word("");
    for (int64_t i = 0; i < times && string.count && !work->status; i++)
        string_append(work, &result, string);
    return result;
}

static struct object combine(struct work *work, enum operator_kind kind, struct object a,
                             struct object b) {
    if (kind == OPERATOR_JOIN ||
        (kind == OPERATOR_ADD && a.kind == OBJECT_STRING && b.kind == a.kind)) {
        a = object_to_string(work, a);
        string_append(work, &a, object_to_string(work, b));
        return a;
    }
    if (is_number(a) && is_number(b) && kind < OPERATOR_DIVIDE)
        return compute(work, kind, a.integer, b.integer);
    if (kind == OPERATOR_ADD && is_sequence(a) && b.kind == a.kind)
        return join_items(work, a, b);
    if (kind == OPERATOR_MULTIPLY && a.kind == OBJECT_STRING && is_number(b))
        return repeat(work, a, b.integer);
    if (kind == OPERATOR_MULTIPLY && b.kind == OBJECT_STRING && is_number(a))
        return repeat(work, b, a.integer);
    return fail_operands(work, kind, a, b);
}

struct object object_operate(struct work *work, enum operator_kind kind, struct object a,
                             struct object b) {
    switch (kind) {
    case OPERATOR_EQUAL:
    case OPERATOR_UNEQUAL:
        return make_boolean(object_equals(work, a, b) == (kind == OPERATOR_EQUAL));
    case OPERATOR_IN:
    case OPERATOR_NOT_IN:
        return make_boolean(contains(work, b, a) == (kind == OPERATOR_IN));
    case OPERATOR_LESS:
    case OPERATOR_AT_LEAST:
        return make_boolean((order(work, kind, a, b) < 0) == (kind == OPERATOR_LESS));
    case OPERATOR_GREATER:
    case OPERATOR_AT_MOST:
        return make_boolean((order(work, kind, a, b) > 0) == (kind == OPERATOR_GREATER));
    default:
        return combine(work, kind, a, b);
    }
}

/* ---- Members ---- */

int64_t object_length(struct work *work, struct object object) {
    if (object.kind == OBJECT_UNDEFINED)
        return 0;
    if (object.kind < OBJECT_STRING || object.kind == OBJECT_ITERATOR || object.kind > OBJECT_DICT)
        return object_fail(work, "take the length of", object).integer;
    int64_t length = object.count;
    if (object.kind == OBJECT_STRING && work_spend(work, object.count / BYTES_PER_STEP))
        for (uint32_t i = 0; i < object.count; i++)
            length -= is_continuation(object.start[i]);
    return length;
}

/* The characters from `begin` to `end`, which are within the string. */
static struct object characters(struct object string, int64_t begin, int64_t end) {
    size_t offsets[2] = {0};
    for (int64_t i = 0; i < end; i++) {
        offsets[1] = text_next(string_text(string), offsets[1]);
        if (i < begin)
            offsets[0] = offsets[1];
    }
    return string_part(string, offsets[0], offsets[1]);
}

static bool is_indexed(struct object object) {
    return object.kind >= OBJECT_STRING && object.kind <= OBJECT_RANGE;
}

static struct object item_at(struct work *work, struct object owner, int64_t index) {
    int64_t length = object_length(work, owner);
    index += index < 0 ? length : 0;
    if (index < 0 || index >= length)
        return (struct object){0};
    return owner.kind == OBJECT_STRING ? characters(owner, index, index + 1) : owner.items[index];
}

static struct object loop_member(struct work *work, struct object loop, struct text name) {
    int64_t index = loop.count;
    int64_t left = loop.loop_length - index;
    const struct {
        const char *name;
        struct object value;
    } members[] = {
        {"index0", make_integer(index)},
        {"first", make_boolean(index == 0)},
        {"last", make_boolean(left == 1)},
        {"index", make_integer(index + 1)},
        {"length", make_integer(loop.loop_length)},
        {"revindex", make_integer(left)},
        {"revindex0", make_integer(left - 1)},
        {"previtem", index ? loop.items[index - 1] : make_undefined(name)},
        {"nextitem", left > 1 ? loop.items[index + 1] : make_undefined(name)},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (text_is(name, members[i].name))
            return members[i].value;
    work_lacks(work, "the loop's attribute", name);
    return (struct object){0};
}

/* Python would give a bound method for these, where a missing member is merely undefined. */
static bool names_method(struct object owner, struct text name) {
    const char *methods =
        owner.kind == OBJECT_DICT ? " copy fromkeys get items keys values "
        : owner.kind == OBJECT_STRING
            ? " capitalize count endswith find format index join lower lstrip replace rstrip split"
              " splitlines startswith strip title upper "
        : is_indexed(owner) ? " copy count index "
                            : " ";
    for (const char *word = methods + 1; *word; word = strchr(word, ' ') + 1)
        if (text_equals(name, (struct text){word, strcspn(word, " ")}))
            return true;
    return false;
}

struct object object_member(struct work *work, struct object owner, struct object key,
                            bool is_attribute) {
    if (owner.kind == OBJECT_UNDEFINED)
        return object_fail(work, "look into", owner);
    if (is_number(key) && is_indexed(owner))
        return item_at(work, owner, key.integer);
    struct text name = key.kind == OBJECT_STRING ? string_text(key) : text_of("");
    if (owner.kind == OBJECT_LOOP)
        return loop_member(work, owner, name);
    const struct object *found = owner.kind == OBJECT_DICT ? dict_find(work, owner, key)
                                 : owner.kind == OBJECT_NAMESPACE
                                     ? dict_find(work, *owner.items, key)
                                     : NULL;
    if ((is_attribute || !found) && names_method(owner, name))
        work_lacks(work, "naming, without a call, the method", name);
    return found ? *found : make_undefined(name);
}

/* ---- Slices ---- */

static int64_t read_bound(struct work *work, struct object bound, int64_t length, int64_t step,
                          bool is_start) {
    int64_t lowest = step < 0 ? -1 : 0;
    int64_t highest = length + lowest;
    if (bound.kind == OBJECT_NONE)
        return is_start == (step > 0) ? lowest : highest;
    int64_t index = object_need_integer(work, bound);
    return min_i64(max_i64(index < 0 ? index + length : index, lowest), highest);
}

struct object object_slice(struct work *work, struct object owner, const struct object bounds[3]) {
    if (!is_indexed(owner))
        return object_fail(work, "slice", owner);
    int64_t length = object_length(work, owner);
    int64_t step = bounds[2].kind == OBJECT_NONE ? 1 : object_need_integer(work, bounds[2]);
    step = min_i64(max_i64(step, -length - 1), length + 1);
    if (!step)
        return object_fail(work, "take steps of 0 through", owner);
    int64_t start = read_bound(work, bounds[0], length, step, true);
    int64_t stop = read_bound(work, bounds[1], length, step, false);
    int64_t count = max_i64((stop - start + step + (step > 0 ? -1 : 1)) / step, 0);
    if (step == 1 && owner.kind == OBJECT_STRING)
        return characters(owner, start, start + count);
    if (step == 1)
        return (struct object){owner.kind, .count = count,
                               .items = count ? owner.items + start : NULL};

    struct object all = object_to_list(work, owner);
    bool is_string = owner.kind == OBJECT_STRING;
    struct object part = is_string ? make_word("") : make_collection(work, owner.kind, count);
    for (int64_t i = 0; i < count && !work->status; i++)
        if (is_string)
            string_append(work, &part, all.items[start + i * step]);
        else
            part.items[part.count++] = all.items[start + i * step];
    return part;
}
