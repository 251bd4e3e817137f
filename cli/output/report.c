#include "cli/output/report.h"

#include "cli/output/escape.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static void end_text(struct report *report) {
    if (report->in_text)
        putchar('"');
    report->in_text = false;
}

static void begin_member(struct report *report) {
    end_text(report);
    fputs(report->started ? ", " : "{", stdout);
    report->started = true;
}

void report_members(struct report *report, json_t *object) {
    if (!object) {
        report->incomplete = true;
        return;
    }
    begin_member(report);
    json_dumpf(object, stdout,
               JSON_EMBED | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(FLT_DECIMAL_DIG));
    json_decref(object);
}

void report_begin_array(struct report *report, const char *key) {
    begin_member(report);
    printf("\"%s\": [", key);
}

void report_tokens(struct report *report, const char *key, const tare_token *tokens,
                   uint64_t count) {
    report_begin_array(report, key);
    for (uint64_t i = 0; i < count; i++)
        printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    putchar(']');
}

void report_floats(struct report *report, const char *key, const float *values, uint64_t count) {
    report_begin_array(report, key);
    for (uint64_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stdout);
        if (isfinite(values[i]))
            printf("%.*g", FLT_DECIMAL_DIG, values[i]);
        else
            fputs("null", stdout);
    }
    putchar(']');
}

void report_begin_text(struct report *report, const char *key) {
    begin_member(report);
    printf("\"%s\": \"", key);
    report->in_text = true;
}

void report_finish(struct report *report) {
    end_text(report);
    if (report->started)
        puts("}");
}

json_t *report_name(const char *text) {
    char *clean = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&clean, &bytes);
    if (!stream)
        return NULL;
    escape_string(stream, ESCAPE_LINE, text);
    json_t *name = fclose(stream) == 0 ? json_string(clean) : NULL;
    free(clean);
    return name;
}
