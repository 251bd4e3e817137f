#include "cli/devices/costs.h"

#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20 };
static const char OTHER_TYPES[] = "default", BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

#define FIGURE(name)                                                                               \
    { #name, offsetof(tare_costs, name), sizeof((tare_costs){0}.name)> sizeof(double) }

static const struct figure {
    const char *name;
    size_t field;
    bool is_by_type;
} figures[] = {
    FIGURE(launch_seconds),
    FIGURE(node_seconds),
    FIGURE(bytes_per_second),
    FIGURE(attention_bytes_per_second),
    FIGURE(attention_operations_per_second),
    FIGURE(copy_seconds),
    FIGURE(copy_bytes_per_second),
    FIGURE(product_bytes_per_second),
    FIGURE(product_operations_per_second),
};

static tare_status read_number(const json_t *json, double *number, tare_error *error) {
    *number = json_number_value(json);
    if (*number < 1e-12 || *number > 1e18)
        return fail(error, TARE_ERROR_FORMAT, "it must be a number from 1e-12 to 1e18");
    return TARE_OK;
}

static tare_status read_rates(json_t *json, double *rates, tare_error *error) {
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        const tare_type_info *type = tare_type_find(key);
        if (!type && strcmp(key, OTHER_TYPES) != 0)
            return fail(error, TARE_ERROR_FORMAT,
                        "unknown key '%.80s'; it takes '%s' and types such as 'f16' and 'q4_k'",
                        key, OTHER_TYPES);
        if (read_number(value, &rates[type ? type->type : TARE_TYPE_NONE], error) != TARE_OK) {
            error_prefix(error, "%s", key);
            return TARE_ERROR_FORMAT;
        }
    }
    return TARE_OK;
}

static tare_status refuse_key(const char *key, tare_error *error) {
    char known[COUNT_OF(figures) * 40], *end = known;
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), figures[i].name);
    return fail(error, TARE_ERROR_FORMAT, "unknown key '%.80s'; the keys are %s", key, known);
}

static tare_status read_device(json_t *json, tare_costs *costs, tare_error *error) {
    if (!json_is_object(json))
        return fail(error, TARE_ERROR_FORMAT,
                    "a device's name must be followed by an object of figures");
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        const struct figure *figure = figures;
        while (strcmp(figure->name, key) != 0)
            if (++figure == figures + COUNT_OF(figures))
                return refuse_key(key, error);
        double *field = (double *)((char *)costs + figure->field);
        tare_status status = figure->is_by_type && json_is_object(value)
                                 ? read_rates(value, field, error)
                                 : read_number(value, field, error);
        if (status != TARE_OK) {
            error_prefix(error, "%s", key);
            return status;
        }
    }
    return TARE_OK;
}

static tare_status read_devices(struct cost_file *file, tare_error *error) {
    if (!json_is_object(file->json) || json_object_size(file->json) > MAX_COSTED_DEVICES)
        return fail(error, TARE_ERROR_FORMAT,
                    "it must be an object with a member for each of up to %d devices",
                    MAX_COSTED_DEVICES);
    size_t count = 0;
    const char *name;
    json_t *value;
    json_object_foreach(file->json, name, value) {
        tare_costs *costs = &file->items[count];
        *costs = (tare_costs){.struct_size = sizeof *costs, .device = name};
        file->list[count++] = costs;
        if (read_device(value, costs, error) != TARE_OK) {
            error_prefix(error, "%.80s", name);
            return TARE_ERROR_FORMAT;
        }
    }
    return TARE_OK;
}

/* `text` has room for one byte more than a file may hold. */
static tare_status parse(const char *path, char *text, json_t **json, tare_error *error) {
    FILE *stream = fopen(path, "rbe");
    size_t bytes = stream ? fread(text, 1, MAX_FILE_BYTES + 1, stream) : 0;
    int failure = !stream || ferror(stream) ? errno : 0;
    if (stream)
        fclose(stream);
    if (failure)
        return fail(error, TARE_ERROR_FILE, "%s", strerror(failure));
    if (bytes > MAX_FILE_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "it is over the limit of %s",
                    size_text(MAX_FILE_BYTES).text);
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t start = bytes >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_error_t mistake;
    *json = json_loadb(text + start, bytes - start,
                       JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &mistake);
    if (!*json)
        return fail(error, TARE_ERROR_FORMAT, "line %d is not JSON in UTF-8: %s", mistake.line,
                    mistake.text);
    return TARE_OK;
}

tare_status cost_file_read(const char *path, struct cost_file **file, tare_error *error) {
    char *text = malloc(MAX_FILE_BYTES + 1);
    *file = calloc(1, sizeof **file);
    tare_status status =
        text && *file ? parse(path, text, &(*file)->json, error) : fail_memory(error, "reading it");
    free(text);
    if (status == TARE_OK)
        status = read_devices(*file, error);
    if (status != TARE_OK)
        error_prefix(error, "the costs in %s", path);
    return status;
}

void cost_file_free(struct cost_file *file) {
    if (file)
        json_decref(file->json);
    free(file);
}

static json_t *describe_rates(const double *rates) {
    json_t *json = json_pack("{sf}", OTHER_TYPES, rates[TARE_TYPE_NONE]);
    for (tare_type type = TARE_TYPE_NONE + 1; type < TARE_COST_TYPES; type++)
        if (tare_type_describe(type) && rates[type] != rates[TARE_TYPE_NONE])
            json_object_set_new(json, tare_type_describe(type)->name, json_real(rates[type]));
    return json;
}

json_t *costs_describe(const tare_costs *costs) {
    json_t *json = json_object();
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        const double *field = (const double *)((const char *)costs + figure->field);
        json_object_set_new(json, figure->name,
                            figure->is_by_type ? describe_rates(field) : json_real(*field));
    }
    return json;
}
