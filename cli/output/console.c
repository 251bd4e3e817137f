#include "cli/output/console.h"

#include "cli/output/escape.h"
#include "support/error.h"
#include "support/numbers.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static const double FIRST_DRAW_SECONDS = 0.3, REDRAW_SECONDS = 0.1;
static const char ERASE_LINE[] = "\r\033[K";

static bool line_open;

void console_start(void) {
    static char output[1 << 14], messages[1 << 12];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    setvbuf(stderr, messages, _IOLBF, sizeof messages);
}

void console_set_line_open(bool open) {
    line_open = open;
}

void console_end_line(void) {
    if (line_open)
        putchar('\n');
    line_open = false;
    fflush(stdout);
}

void console_say(const char *format, ...) {
    tare_error line;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&line, TARE_OK, format, arguments);
    va_end(arguments);
    if (isatty(STDERR_FILENO))
        console_end_line();
    escape_line(stderr, "tare: %s", line.message);
}

double console_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct progress progress_start(const char *label, uint64_t first_bytes) {
    return (struct progress){label, .started = console_seconds(), .first_bytes = first_bytes};
}

void progress_draw(struct progress *progress, double share, const char *detail) {
    double now = console_seconds(), elapsed = now - progress->started;
    if (elapsed < FIRST_DRAW_SECONDS || now - progress->drawn < REDRAW_SECONDS)
        return;
    progress->drawn = now;
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0)
        return;

    enum { CELLS = 20 };
    char line[256];
    int length = snprintf(line, sizeof line, "%3d%% [%-*.*s] %s  %s", (int)(100 * share), CELLS,
                          (int)(CELLS * share), "====================", detail, progress->label);
    /* A line that wrapped could not be erased. */
    uint64_t columns = min_u64(window.ws_col ? window.ws_col : 80, sizeof line);
    fputs(ERASE_LINE, stderr);
    escape_bytes(stderr, ESCAPE_LINE, line, min_u64(length, columns - 1));
    fflush(stderr);
    progress->visible = true;
}

void progress_show(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes) {
    double elapsed = console_seconds() - progress->started;
    if (elapsed < FIRST_DRAW_SECONDS || !total_bytes)
        return;
    uint64_t new_bytes = done_bytes - min_u64(done_bytes, progress->first_bytes);
    char detail[128];
    snprintf(detail, sizeof detail, "%s of %s, %s/s", size_text(done_bytes).text,
             size_text(total_bytes).text, size_text((double)new_bytes / elapsed).text);
    progress_draw(progress, (double)done_bytes / (double)total_bytes, detail);
}

void progress_finish(struct progress *progress) {
    if (progress->visible)
        fputs(ERASE_LINE, stderr);
    fflush(stderr);
    progress->visible = false;
}
