/* Standard error: messages and progress bars. Nothing here allocates. */
#ifndef TARE_CLI_OUTPUT_CONSOLE_H
#define TARE_CLI_OUTPUT_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

/* Gives both standard streams fixed buffers. Call it before any output. */
void console_start(void);

/* Prints "tare: " and one line of plain text. */
void console_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Tells whether results have left the terminal's cursor in the middle of a line. */
void console_set_line_open(bool open);
void console_end_line(void);

/* Seconds on a clock that never goes back. */
double console_seconds(void);

/* A bar that appears only on a terminal, and only if the work takes long enough to notice. */
struct progress {
    const char *label;
    double started, drawn; /* in seconds */
    uint64_t first_bytes;  /* done before the start, so no part of the rate */
    bool visible;
};

struct progress progress_start(const char *label, uint64_t first_bytes);
void progress_show(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes);
/* The same for work that is not counted in bytes. `share` is from 0 to 1. */
void progress_draw(struct progress *progress, double share, const char *detail);
/* Erases the bar. */
void progress_finish(struct progress *progress);

#endif
