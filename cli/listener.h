/* Messages from standard input, one at a time, as they arrive.
 *
 * A message is a line that is not blank. It goes on into the next line after a backslash, and on a
 * terminal also into the lines that were pasted with it. */
#ifndef TARE_CLI_LISTENER_H
#define TARE_CLI_LISTENER_H

#include "cli/lines.h"

#include <signal.h>

struct listener {
    bool is_terminal;
    char *text; /* the message, with a zero after it */
    size_t bytes;
    uint64_t line_number; /* where it ended */

    size_t max_bytes;
    struct lines *lines;
};

/* Close it also after a failure. */
tare_status listener_open(struct listener *listener, size_t max_bytes, tare_error *error);
void listener_close(struct listener *listener);

/* Prompts for a message if that is a terminal. At the end of the input the message is empty. If a
 * signal sets `*interrupted` while it waits, this is TARE_ERROR_CANCELLED. After any failure, the
 * message that was begun is gone. */
tare_status listener_read(struct listener *listener, const volatile sig_atomic_t *interrupted,
                          tare_error *error);

#endif
