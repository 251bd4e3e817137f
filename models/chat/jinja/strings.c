/* The methods and filters of strings. Whatever they keep or convert keeps its marks. */
#include "models/chat/jinja/builtins.h"

#include <utf8proc.h>

enum { LEFT = 1, RIGHT = 2 };
enum { LOWER, UPPER, CAPITAL };

static struct object as_it_is(const struct call *call, const struct object *given, int variant) {
    (void)given, (void)variant;
    return call->subject;
}

static bool is_stripped(struct work *work, struct text character, struct object set) {
    if (set.kind == OBJECT_NONE)
        return work_spend(work, 1) && is_blank(text_character_at(character, 0));
    return string_find(work, object_need_string(work, set), character, 0) != SIZE_MAX;
}

static struct object strip(const struct call *call, const struct object *given, int sides) {
    struct text text = string_text(call->subject);
    size_t begin = 0;
    size_t end = text.bytes;
    while (sides & LEFT && begin < end &&
           is_stripped(call->work, text_part(text, begin, text_next(text, begin)), given[0]))
        begin = text_next(text, begin);
    for (size_t last = end; sides & RIGHT && begin < end; end = last) {
        while (is_continuation(text.start[--last]))
            continue;
        if (!is_stripped(call->work, text_part(text, last, end), given[0]))
            break;
    }
    return string_part(call->subject, begin, end);
}

static struct object has_affix(const struct call *call, const struct object *given, int side) {
    struct object string = call->subject;
    bool is_tuple = given->kind == OBJECT_TUPLE;
    for (uint32_t i = 0; i < (is_tuple ? given->count : 1) && work_spend(call->work, 1); i++) {
        struct object affix = object_need_string(call->work, is_tuple ? given->items[i] : *given);
        size_t begin = side == LEFT ? 0 : string.count - affix.count;
        if (affix.count <= string.count &&
            object_equals(call->work, string_part(string, begin, begin + affix.count), affix))
            return make_boolean(true);
    }
    return make_boolean(false);
}

/* A count that is absent or negative is no limit. */
static uint64_t read_limit(struct work *work, struct object count) {
    return count.kind == OBJECT_NONE ? UINT64_MAX : (uint64_t)object_need_integer(work, count);
}

static struct text read_separator(const struct call *call, struct object separator) {
    separator = object_need_string(call->work, separator);
    if (!separator.count)
        work_lacks(call->work, "an empty string to look for in", call->name);
    return string_text(separator);
}

static size_t find_blank(struct text text, size_t offset) {
    for (; offset < text.bytes; offset = text_next(text, offset))
        if (is_blank(text_character_at(text, offset)))
            return offset;
    return SIZE_MAX;
}

/* Counts the parts, and stores them unless `parts` is null. */
static uint32_t cut(const struct call *call, const struct object *given, struct object *parts) {
    struct text text = string_text(call->subject);
    bool at_blanks = given[0].kind == OBJECT_NONE;
    struct text separator = at_blanks ? text_of("") : read_separator(call, given[0]);
    uint64_t limit = read_limit(call->work, given[1]);
    work_spend(call->work, at_blanks ? text.bytes : 0);
    uint32_t count = 0;
    for (size_t begin = 0; !call->work->status;) {
        if (at_blanks && (begin = blank_end(text, begin)) == text.bytes)
            break;
        size_t end = count == limit ? SIZE_MAX
                     : at_blanks    ? find_blank(text, begin)
                                    : string_find(call->work, call->subject, separator, begin);
        if (parts)
            parts[count] = string_part(call->subject, begin, end == SIZE_MAX ? text.bytes : end);
        count++;
        if (end == SIZE_MAX)
            break;
        begin = end + separator.bytes;
    }
    return count;
}

static struct object split(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct object list = make_collection(call->work, OBJECT_LIST, cut(call, given, NULL));
    list.count = cut(call, given, list.items);
    return list;
}

static struct object replace(const struct call *call, const struct object *given, int variant) {
    (void)variant;
    struct work *work = call->work;
    struct text old = read_separator(call, given[0]);
    struct object replacement = object_need_string(work, given[1]);
    struct object result = make_word("");
    size_t begin = 0;
    for (uint64_t left = read_limit(work, given[2]); left; left--) {
        size_t found = string_find(work, call->subject, old, begin);
        if (found == SIZE_MAX)
            break;
        string_append(work, &result, string_part(call->subject, begin, found));
        string_append(work, &result, replacement);
        begin = found + old.bytes;
    }
    if (!begin)
        return call->subject;
    string_append(work, &result, string_part(call->subject, begin, call->subject.count));
    return result;
}

/* Python has special rules for two capitals and about a hundred small letters, none in ASCII. */
static bool has_plain_case(int32_t character, bool to_upper) {
    enum { DOTTED_I = 0x130, SIGMA = 0x3A3 };
    if (!to_upper)
        return character != DOTTED_I && character != SIGMA;
    return character < 0x80 || (utf8proc_category(character) != UTF8PROC_CATEGORY_LL &&
                                utf8proc_toupper(character) == character);
}

static struct object change_case(const struct call *call, const struct object *given, int wanted) {
    (void)given;
    struct text text = string_text(call->subject);
    struct object result = make_word("");
    for (size_t i = 0; i < text.bytes && !call->work->status; i = text_next(text, i)) {
        int32_t character = text_character_at(text, i);
        bool to_upper = wanted == UPPER || (wanted == CAPITAL && i == 0);
        if (!has_plain_case(character, to_upper))
            work_lacks(call->work, "changing the case of", text_part(text, i, text_next(text, i)));
        uint8_t bytes[4];
        size_t count = utf8proc_encode_char(
            to_upper ? utf8proc_toupper(character) : utf8proc_tolower(character), bytes);
        string_append_for(call->work, &result, (struct text){(char *)bytes, count}, call->subject,
                          i);
    }
    return result;
}

const struct builtin STRING_METHODS[] = {
    {"strip", strip, {""}, LEFT | RIGHT},
    {"lstrip", strip, {""}, LEFT},
    {"rstrip", strip, {""}, RIGHT},
    {"startswith", has_affix, {""}, LEFT},
    {"endswith", has_affix, {""}, RIGHT},
    {"split", split, {"sep", "maxsplit"}, 0},
    {"replace", replace, {"", "", ""}, 0},
    {"lower", change_case, {0}, LOWER},
    {"upper", change_case, {0}, UPPER},
    {"capitalize", change_case, {0}, CAPITAL},
    {0},
};

const struct builtin STRING_FILTERS[] = {
    {"trim", strip, {"chars"}, LEFT | RIGHT},
    {"string", as_it_is, {0}, 0},
    {"replace", replace, {"old", "new", "count"}, 0},
    {"lower", change_case, {0}, LOWER},
    {"upper", change_case, {0}, UPPER},
    {"capitalize", change_case, {0}, CAPITAL},
    {0},
};
