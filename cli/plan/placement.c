#include "cli/plan/placement.h"

#include "cli/output/report.h"

#include <stdlib.h>
#include <string.h>

enum { NO_LAYER = -1, MAX_PART_BYTES = 63 };

struct entry {
    const tare_resident *resident;
    int64_t layer;
    char part[MAX_PART_BYTES + 1]; /* its name within the layer; empty if the layer is whole */
};

/* Takes "blk.12.ffn_up.weight" apart into 12 and "ffn_up". */
static struct entry read_entry(const tare_resident *resident) {
    struct entry entry = {resident, NO_LAYER, ""};
    const char *part = *resident->name ? resident->name : "others";
    for (const char *dot = part; entry.layer == NO_LAYER && (dot = strchr(dot, '.'));) {
        size_t digits = strspn(++dot, "0123456789");
        if (digits && digits < 9 && dot[digits] == '.' && dot[digits + 1]) {
            entry.layer = strtol(dot, NULL, 10);
            part = dot + digits + 1;
        }
    }
    snprintf(entry.part, sizeof entry.part, "%s", part);
    char *suffix = strrchr(entry.part, '.');
    if (suffix && strcmp(suffix, ".weight") == 0)
        *suffix = '\0';
    else if (suffix && strcmp(suffix, ".bias") == 0)
        snprintf(entry.part, sizeof entry.part, "biases");
    return entry;
}

static int compare_places(const struct entry *a, const struct entry *b) {
    int order = strcmp(a->resident->memory, b->resident->memory);
    return order ? order : (a->resident->is_streamed != 0) - (b->resident->is_streamed != 0);
}

static int compare_layers(const void *a, const void *b) {
    const struct entry *x = a, *y = b;
    return (x->layer > y->layer) - (x->layer < y->layer);
}

/* Equal for the entries of one part in one place. */
static int compare_parts(const struct entry *a, const struct entry *b) {
    int order = compare_places(a, b);
    if (!order)
        order = (a->layer == NO_LAYER) - (b->layer == NO_LAYER);
    return order ? order : strcmp(a->part, b->part);
}

static int compare_entries(const void *a, const void *b) {
    int order = compare_parts(a, b);
    return order ? order : compare_layers(a, b);
}

static void mark_whole_layers(struct entry *entries, size_t count) {
    qsort(entries, count, sizeof *entries, compare_layers);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool is_whole = entries[first].layer != NO_LAYER;
        for (; end < count && entries[end].layer == entries[first].layer; end++)
            is_whole &= compare_places(&entries[first], &entries[end]) == 0;
        for (size_t i = first; is_whole && i < end; i++)
            entries[i].part[0] = '\0';
    }
}

static json_t *runs_of_layers(const struct entry *entries, size_t count) {
    json_t *runs = json_array();
    for (size_t first = 0, last = 0; first < count && entries->layer != NO_LAYER; first = ++last) {
        while (last + 1 < count && entries[last + 1].layer <= entries[last].layer + 1)
            last++;
        json_array_append_new(runs, json_pack("[II]", (json_int_t)entries[first].layer,
                                              (json_int_t)entries[last].layer));
    }
    return runs;
}

/* Adds one part to the line that has the same layers, among those from `first_line` on. */
static bool add_part(json_t *lines, size_t first_line, const struct entry *entries, size_t count) {
    json_t *runs = runs_of_layers(entries, count), *line;
    size_t index = first_line;
    while ((line = json_array_get(lines, index)) &&
           !json_equal(json_object_get(line, "layers"), runs))
        index++;
    if (!line) {
        line = json_pack("{so sb sI sO s[]}", "memory", report_name(entries->resident->memory),
                         "streamed", entries->resident->is_streamed != 0, "bytes", (json_int_t)0,
                         "layers", runs, "tensors");
        line = json_array_append_new(lines, line) == 0 ? line : NULL;
    }
    json_decref(runs);
    json_t *bytes = json_object_get(line, "bytes");
    for (size_t i = 0; i < count; i++)
        json_integer_set(bytes, json_integer_value(bytes) + (json_int_t)entries[i].resident->bytes);
    return line && (!*entries->part || json_array_append_new(json_object_get(line, "tensors"),
                                                             report_name(entries->part)) == 0);
}

json_t *placement_describe(const tare_model *model) {
    const tare_plan *plan = tare_model_plan(model);
    uint32_t count = 0;
    while (tare_plan_resident(plan, count))
        count++;
    struct entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        entries[i] = read_entry(tare_plan_resident(plan, i));
    mark_whole_layers(entries, count);
    qsort(entries, count, sizeof *entries, compare_entries);

    json_t *lines = json_array();
    for (size_t first = 0, end = 0, first_line = 0; lines && first < count; first = end) {
        while (end < count && compare_parts(&entries[first], &entries[end]) == 0)
            end++;
        if (first && compare_places(&entries[first - 1], &entries[first]) != 0)
            first_line = json_array_size(lines);
        if (!add_part(lines, first_line, entries + first, end - first)) {
            json_decref(lines);
            lines = NULL;
        }
    }
    free(entries);
    return lines;
}

struct placement_line placement_line(const json_t *lines, size_t index) {
    const json_t *line = json_array_get(lines, index);
    return (struct placement_line){json_string_value(json_object_get(line, "memory")),
                                   json_integer_value(json_object_get(line, "bytes")), line};
}

bool placement_is_spread(const json_t *lines) {
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (strcmp(placement_line(lines, i).memory, "host") != 0)
            return true;
    return false;
}

void placement_write_contents(FILE *stream, enum escape escape, struct placement_line line) {
    const json_t *runs = json_object_get(line.json, "layers");
    const json_t *tensors = json_object_get(line.json, "tensors");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        long long first = json_integer_value(json_array_get(json_array_get(runs, i), 0));
        long long last = json_integer_value(json_array_get(json_array_get(runs, i), 1));
        bool is_single = first == last && json_array_size(runs) == 1;
        fprintf(stream, "%s%lld", i ? ", " : is_single ? "layer " : "layers ", first);
        if (last > first)
            fprintf(stream, "-%lld", last);
    }
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        fputs(i ? ", " : json_array_size(runs) ? ": " : "", stream);
        escape_string(stream, escape, json_string_value(json_array_get(tensors, i)));
    }
    if (json_is_true(json_object_get(line.json, "streamed")))
        fputs(" (streamed)", stream);
}
