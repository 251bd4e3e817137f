/* Reading the value of an option. */
#include "cli/arguments/options.h"
#include "support/error.h"
#include "support/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char DIGITS[] = "0123456789";
static const tare_type CACHE_TYPES[] = {TARE_TYPE_F16, TARE_TYPE_F32, TARE_TYPE_Q8_0, 0};
static const tare_type WEIGHT_TYPES[] = {TARE_TYPE_Q8_0, TARE_TYPE_Q6_K, TARE_TYPE_Q5_K,
                                         TARE_TYPE_Q5_1, TARE_TYPE_Q5_0, TARE_TYPE_Q4_K,
                                         TARE_TYPE_Q4_1, TARE_TYPE_Q4_0, 0};

static tare_status read_count(const struct option_row *option, const char *value, uint64_t *count,
                              tare_error *error) {
    bool is_context = option->kind == KIND_CONTEXT;
    if (is_context && strcmp(value, "max") == 0) {
        *count = TARE_CONTEXT_MAX;
        return TARE_OK;
    }
    *count = strtoull(value, NULL, 10);
    if (!*value || value[strspn(value, DIGITS)] || *count < (uint64_t)option->min ||
        *count > (uint64_t)option->max)
        return fail(error, TARE_ERROR_ARGUMENT, "%sa whole number from %.0f to %.0f",
                    is_context ? "max or " : "", option->min, option->max);
    return TARE_OK;
}

static tare_status read_real(const struct option_row *option, const char *value, float *real,
                             tare_error *error) {
    char *end;
    double number = strtod(value, &end);
    if (end == value || *end || !(number >= option->min && number <= option->max))
        return fail(error, TARE_ERROR_ARGUMENT, "a number from %g to %g", option->min, option->max);
    *real = (float)number;
    return TARE_OK;
}

/* The bytes in a unit, or 0 if there is no such unit. */
static uint64_t unit_bytes(const char *unit) {
    static const char prefixes[] = "kmgt";
    if (!*unit || strcasecmp(unit, "b") == 0)
        return 1;
    const char *prefix = strchr(prefixes, *unit | 0x20);
    bool decimal = strcasecmp(unit + 1, "b") == 0;
    if (!prefix || (unit[1] && !decimal && strcasecmp(unit + 1, "ib") != 0))
        return 0;
    uint64_t bytes = 1;
    for (const char *p = prefixes; p <= prefix; p++)
        bytes *= decimal ? 1000 : 1024;
    return bytes;
}

/* 0 if the text is not a size. */
static uint64_t read_size(const char *text) {
    char *end;
    long double number = strtold(text, &end);
    if (end != text + strspn(text, "0123456789."))
        return 0;
    uint64_t unit = unit_bytes(end + strspn(end, " "));
    /* "1.500" is more likely a thousands separator or a forgotten unit than a count of bytes. */
    if (unit == 1 && strchr(text, '.'))
        return 0;
    number = number * unit + 0.5L;
    return number < 0x1p62L ? (uint64_t)number : 0;
}

static tare_status too_many(tare_error *error) {
    return fail(error, TARE_ERROR_ARGUMENT, "at most %d values", MAX_REPEATS);
}

static tare_status add_budget(const char *value, struct budgets *budgets, tare_error *error) {
    size_t name_bytes = strcspn(value, "=");
    uint64_t bytes = value[name_bytes] ? read_size(value + name_bytes + 1) : 0;
    if (!bytes || !name_bytes || name_bytes >= MAX_NAME_BYTES)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a pool and a size above zero, as in host=2GiB, host=1.5GB or host=800000000");
    char pool[MAX_NAME_BYTES];
    snprintf(pool, name_bytes + 1, "%s", value);
    uint32_t index = 0;
    while (index < budgets->count && strcmp(budgets->pools[index], pool) != 0)
        index++;
    if (index == MAX_REPEATS)
        return too_many(error);
    budgets->count = max_u64(budgets->count, index + 1);
    budgets->items[index] = (tare_budget){memcpy(budgets->pools[index], pool, sizeof pool), bytes};
    return TARE_OK;
}

static tare_status add_pin(const char *value, struct pins *pins, tare_error *error) {
    const char *sign = strrchr(value, '=');
    if (!sign || sign == value || !sign[1] || sign - value >= MAX_PATTERN_BYTES)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a pattern of under %d bytes and a device, as in 'blk.*.ffn_*=cpu'",
                    MAX_PATTERN_BYTES);
    if (pins->count == MAX_REPEATS)
        return too_many(error);
    const char *pattern = memcpy(pins->patterns[pins->count], value, sign - value);
    pins->items[pins->count++] = (tare_pin){pattern, sign + 1};
    return TARE_OK;
}

static tare_status add_string(const struct option_row *option, const char *value,
                              struct strings *strings, tare_error *error) {
    size_t bytes = strlen(value);
    if (bytes < (size_t)option->min || bytes > (size_t)option->max)
        return fail(error, TARE_ERROR_ARGUMENT, "a text of %g to %g bytes", option->min,
                    option->max);
    if (strings->count == MAX_REPEATS)
        return too_many(error);
    strings->items[strings->count++] = value;
    return TARE_OK;
}

/* `choices` is ended by 0. */
static tare_status read_type(const char *value, const tare_type *choices, tare_type *type,
                             tare_error *error) {
    char names[128] = "";
    for (; (*type = *choices); choices++) {
        const char *name = tare_type_describe(*type)->name;
        if (strcasecmp(value, name) == 0)
            return TARE_OK;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s",
                 !used        ? ""
                 : choices[1] ? ", "
                              : " or ",
                 name);
    }
    return fail(error, TARE_ERROR_ARGUMENT, "%s", names);
}

static tare_status read_choice(const char *value, const char *names, int32_t *choice,
                               tare_error *error) {
    *choice = 1;
    for (const char *name = names; *name; ++*choice) {
        size_t bytes = strcspn(name, "|");
        if (strlen(value) == bytes && strncasecmp(value, name, bytes) == 0)
            return TARE_OK;
        name += bytes + (name[bytes] == '|');
    }
    return fail(error, TARE_ERROR_ARGUMENT, "one of %s", names);
}

tare_status option_set(const struct option_row *option, const char *value,
                       struct arguments *arguments, tare_error *error) {
    void *field = (char *)arguments + option->field;
    switch (option->kind) {
    case KIND_FLAG:
        *(bool *)field = true;
        break;
    case KIND_STRING:
        if (*(const char **)field)
            return fail(error, TARE_ERROR_ARGUMENT, "one value only");
        *(const char **)field = value;
        break;
    case KIND_STRINGS:
        return add_string(option, value, field, error);
    case KIND_COUNT:
    case KIND_CONTEXT:
        return read_count(option, value, field, error);
    case KIND_REAL:
        return read_real(option, value, field, error);
    case KIND_CHOICE:
        return read_choice(value, option->value_name, field, error);
    case KIND_BUDGET:
        return add_budget(value, field, error);
    case KIND_PIN:
        return add_pin(value, field, error);
    case KIND_CACHE:
        return read_type(value, CACHE_TYPES, field, error);
    case KIND_WEIGHTS:
        return read_type(value, WEIGHT_TYPES, field, error);
    }
    return TARE_OK;
}
