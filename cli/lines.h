/* The text of -p or -f, a line at a time, as UTF-8. Its memory does not grow with the text. */
#ifndef TARE_CLI_LINES_H
#define TARE_CLI_LINES_H

#include "cli/arguments/arguments.h"

#include <stddef.h>

enum { MAX_LINE_BYTES = 1 << 20 };

struct lines;

struct line {
    const char *text; /* without its line end, until the next call; null after the last */
    size_t bytes;
    uint64_t number; /* from 1 */
    bool is_cut;     /* it was longer than MAX_LINE_BYTES, and the rest is passed over */
};

/* Close `*opened` also after a failure. */
tare_status lines_open(const struct arguments *arguments, struct lines **opened, tare_error *error);
void lines_close(struct lines *lines);

/* Whether the next line has yet to be written, at the other end of a pipe or a terminal. */
bool lines_would_wait(const struct lines *lines);
tare_status lines_next(struct lines *lines, struct line *line, tare_error *error);

#endif
