#include "cli/listener.h"

#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

enum {
    TERMINAL_LINE_BYTES = 4095, /* Linux's terminals drop what is typed beyond, without a sign */
    PASTE_MILLISECONDS = 20
};

tare_status listener_open(struct listener *listener, size_t max_bytes, tare_error *error) {
    static const struct arguments standard_input = {.file = "-"};
    max_bytes = min_u64(max_bytes, MAX_LINE_BYTES);
    *listener = (struct listener){isatty(STDIN_FILENO), .text = malloc(max_bytes + 1),
                                  .max_bytes = max_bytes};
    return listener->text ? lines_open(&standard_input, &listener->lines, error)
                          : fail_memory(error, "making room for a message");
}

void listener_close(struct listener *listener) {
    lines_close(listener->lines);
    free(listener->text);
}

/* ---- Waiting ---- */

/* The signal is let in only during the wait, so it cannot slip in between the check and that. */
static void wait_for_input(const volatile sig_atomic_t *interrupted) {
    sigset_t interrupt, previous;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &previous);
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (!*interrupted && ppoll(&input, 1, NULL, &previous) < 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Whether more came with the last line than anyone could have typed. A terminal shows a last line
 * that has no end only while it is not editing lines. */
static bool is_pasting(const struct listener *listener) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    struct termios editing;
    if (!lines_would_wait(listener->lines) || poll(&input, 1, PASTE_MILLISECONDS) > 0)
        return true;
    if (tcgetattr(STDIN_FILENO, &editing) != 0)
        return false;
    struct termios direct = editing;
    direct.c_lflag &= ~(tcflag_t)ICANON;
    bool has_more = tcsetattr(STDIN_FILENO, TCSANOW, &direct) == 0 && poll(&input, 1, 0) > 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &editing);
    return has_more;
}

static void show_prompt(const struct listener *listener, const char *prompt) {
    if (listener->is_terminal) {
        fputs(prompt, stderr);
        fflush(stderr);
    }
}

/* ---- Messages ---- */

static tare_status append(struct listener *listener, const struct line *line, tare_error *error) {
    if (listener->is_terminal && line->bytes >= TERMINAL_LINE_BYTES)
        return fail(error, TARE_ERROR_FORMAT,
                    "the terminal cuts lines at %d bytes, so that was not sent; break the line up",
                    TERMINAL_LINE_BYTES);
    bool is_continued = listener->bytes > 0;
    if (line->is_cut || listener->bytes + is_continued + line->bytes > listener->max_bytes)
        return fail(error, TARE_ERROR_CONTEXT,
                    "line %" PRIu64
                    " makes the message longer than the limit of %s for this context",
                    line->number, size_text(listener->max_bytes).text);
    if (is_continued)
        listener->text[listener->bytes++] = '\n';
    memcpy(listener->text + listener->bytes, line->text, line->bytes);
    listener->bytes += line->bytes;
    return TARE_OK;
}

/* On a terminal it reads on after a failure, so that the rest of a paste is no new message. */
static tare_status read_message(struct listener *listener, const volatile sig_atomic_t *interrupted,
                                bool *has_ended, tare_error *error) {
    tare_status first_failure = TARE_OK;
    show_prompt(listener, "> ");
    for (bool goes_on = true; goes_on;) {
        if (lines_would_wait(listener->lines))
            wait_for_input(interrupted);
        struct line line = {0};
        tare_error *cause = first_failure ? NULL : error;
        tare_status status = *interrupted ? TARE_OK : lines_next(listener->lines, &line, cause);
        if (status == TARE_OK && (!line.text || (listener->is_terminal && *interrupted))) {
            show_prompt(listener, "\n");
            *has_ended = !*interrupted;
            return *has_ended ? first_failure : TARE_ERROR_CANCELLED;
        }
        goes_on = listener->is_terminal && status != TARE_ERROR_FILE && is_pasting(listener);
        if (status == TARE_OK && !goes_on && line.bytes && line.text[line.bytes - 1] == '\\') {
            line.bytes--;
            goes_on = true;
            show_prompt(listener, "  ");
        }
        listener->line_number = line.number;
        if (status == TARE_OK)
            status = append(listener, &line, cause);
        first_failure = first_failure ? first_failure : status;
        goes_on &= listener->is_terminal || status == TARE_OK;
    }
    return first_failure;
}

tare_status listener_read(struct listener *listener, const volatile sig_atomic_t *interrupted,
                          tare_error *error) {
    for (bool has_ended = false;;) {
        listener->bytes = 0;
        tare_status status =
            has_ended ? TARE_OK : read_message(listener, interrupted, &has_ended, error);
        listener->text[listener->bytes] = '\0';
        bool is_blank = strspn(listener->text, " \t\n") == listener->bytes;
        if (status != TARE_OK || !is_blank || (has_ended && !listener->bytes))
            return status;
    }
}
