/* The one object that --json prints.
 *
 * It is written member by member, and long texts and arrays never become Jansson values, so that
 * printing takes no memory that grows with the result. A failure adds `error` to what is there. */
#ifndef TARE_CLI_OUTPUT_REPORT_H
#define TARE_CLI_OUTPUT_REPORT_H

#include <jansson.h>
#include <stdbool.h>
#include <tare/models.h>

struct report {
    bool started;
    bool in_text;
    bool incomplete; /* Jansson ran out of memory */
};

/* Writes the members of an object, and releases it. */
void report_members(struct report *report, json_t *object);
void report_tokens(struct report *report, const char *key, const tare_token *tokens,
                   uint64_t count);
void report_floats(struct report *report, const char *key, const float *values, uint64_t count);
/* Begins an array, which the caller writes and closes. */
void report_begin_array(struct report *report, const char *key);
/* Begins a string. Write it with ESCAPE_JSON; whatever is reported next ends it. */
void report_begin_text(struct report *report, const char *key);
void report_finish(struct report *report);

/* A string value for a name or a path, which need not be UTF-8. */
json_t *report_name(const char *text);

#endif
