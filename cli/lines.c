#include "cli/lines.h"

#include "cli/input.h"
#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16 << 10, MARK_BYTES = 4 };

struct lines {
    const struct arguments *arguments;
    int descriptor;       /* -1 for a prompt */
    const char *encoding; /* null unless it is converted */
    iconv_t converter;
    bool has_started, has_ended, is_damaged;
    bool has_line_feed; /* somewhere so far */
    bool ends_at_return;
    bool is_skipping; /* the rest of a line that was cut */
    uint64_t count;

    size_t raw_bytes;
    char raw[CHUNK_BYTES];
    size_t begin, end; /* of what has not been given out */
    /* A converted chunk is at most half as long again. */
    char text[MAX_LINE_BYTES + 2 * CHUNK_BYTES];
};

static tare_status name_input(const struct lines *lines, tare_status status, tare_error *error) {
    if (status != TARE_OK)
        error_prefix(error, "cannot read %s", input_name(lines->arguments));
    return status;
}

tare_status lines_open(const struct arguments *arguments, struct lines **opened,
                       tare_error *error) {
    struct lines *lines = *opened = calloc(1, sizeof *lines);
    if (!lines)
        return fail_memory(error, "reading the text");
    lines->arguments = arguments;
    lines->descriptor = -1;
    if (arguments->file) {
        bool is_standard = strcmp(arguments->file, "-") == 0;
        lines->descriptor = is_standard ? dup(STDIN_FILENO) : open(arguments->file, O_CLOEXEC);
        if (lines->descriptor < 0)
            return name_input(lines, fail(error, TARE_ERROR_FILE, "%s", strerror(errno)), error);
        return TARE_OK;
    }
    lines->end = strlen(arguments->prompt);
    if (lines->end > MAX_LINE_BYTES)
        return fail(error, TARE_ERROR_ARGUMENT, "a text of over 1 MiB must come from -f");
    memcpy(lines->text, arguments->prompt, lines->end);
    /* An empty prompt is still a text. */
    if (!lines->end)
        lines->text[lines->end++] = '\n';
    lines->has_ended = true;
    return TARE_OK;
}

void lines_close(struct lines *lines) {
    if (!lines)
        return;
    if (lines->descriptor >= 0)
        close(lines->descriptor);
    if (lines->encoding)
        iconv_close(lines->converter);
    free(lines);
}

/* ---- Reading ---- */

/* Follows a byte-order mark, and gives how many bytes to pass over. */
static tare_status follow_mark(struct lines *lines, size_t *mark_bytes, tare_error *error) {
    lines->has_started = true;
    if (lines->arguments->exact)
        return TARE_OK;
    const char *encoding =
        input_encoding(&(struct input){lines->raw, lines->raw_bytes}, mark_bytes);
    if (encoding && (intptr_t)(lines->converter = iconv_open("UTF-8", encoding)) == -1)
        return fail(error, TARE_ERROR_UNSUPPORTED, "this system cannot convert %s", encoding);
    lines->encoding = encoding;
    return TARE_OK;
}

/* Moves the raw bytes from `first` on to the text, all but the start of a character. */
static void take_raw(struct lines *lines, size_t first) {
    char *from = lines->raw + first, *to = lines->text + lines->end;
    size_t left = lines->raw_bytes - first, room = sizeof lines->text - lines->end;
    if (!lines->encoding) {
        to = mempcpy(to, from, left);
        left = 0;
    } else if (iconv(lines->converter, &from, &left, &to, &room) == (size_t)-1) {
        lines->is_damaged = errno != EINVAL || lines->has_ended;
    }
    lines->end = (size_t)(to - lines->text);
    memmove(lines->raw, from, left);
    lines->raw_bytes = left;
}

static tare_status read_more(struct lines *lines, tare_error *error) {
    if (lines->begin)
        memmove(lines->text, lines->text + lines->begin, lines->end - lines->begin);
    lines->end -= lines->begin;
    lines->begin = 0;
    ssize_t bytes =
        read(lines->descriptor, lines->raw + lines->raw_bytes, CHUNK_BYTES - lines->raw_bytes);
    if (bytes < 0)
        return errno == EINTR ? TARE_OK : fail(error, TARE_ERROR_FILE, "%s", strerror(errno));
    lines->raw_bytes += (size_t)bytes;
    lines->has_ended = bytes == 0;
    size_t mark_bytes = 0;
    if (!lines->has_started) {
        if (bytes && lines->raw_bytes < MARK_BYTES && !memchr(lines->raw, '\n', lines->raw_bytes))
            return TARE_OK;
        tare_status status = follow_mark(lines, &mark_bytes, error);
        if (status != TARE_OK)
            return status;
    }
    take_raw(lines, mark_bytes);
    return TARE_OK;
}

/* ---- Cutting ---- */

static const char *find_line_end(const struct lines *lines) {
    const char *text = lines->text + lines->begin, *end = lines->text + lines->end;
    if (!lines->ends_at_return)
        return memchr(text, '\n', (size_t)(end - text));
    while (text < end && *text != '\r' && *text != '\n')
        text++;
    return text < end ? text : NULL;
}

bool lines_would_wait(const struct lines *lines) {
    struct pollfd input = {.fd = lines->descriptor, .events = POLLIN};
    return !lines->has_ended && !find_line_end(lines) && poll(&input, 1, 0) == 0;
}

/* Reads until a line ends, or the text does, or no more of the line can be held. */
static tare_status await_line(struct lines *lines, const char **line_end, tare_error *error) {
    while (!(*line_end = find_line_end(lines))) {
        const char *text = lines->text + lines->begin;
        size_t bytes = lines->end - lines->begin;
        if (lines->is_damaged)
            return fail(error, TARE_ERROR_FORMAT,
                        "it is marked as %s, but is damaged in line %" PRIu64, lines->encoding,
                        lines->count + !lines->is_skipping);
        if (!lines->has_ended && bytes <= MAX_LINE_BYTES) {
            tare_status status = read_more(lines, error);
            if (status != TARE_OK)
                return status;
        } else if (!lines->has_line_feed && !lines->arguments->exact && memchr(text, '\r', bytes)) {
            lines->ends_at_return = true;
        } else {
            return TARE_OK;
        }
    }
    lines->has_line_feed |= **line_end == '\n';
    return TARE_OK;
}

static tare_status take_line(struct lines *lines, struct line *line, tare_error *error) {
    const char *line_end;
    tare_status status = await_line(lines, &line_end, error);
    *line = (struct line){0};
    lines->is_skipping = status == TARE_OK && !line_end && !lines->has_ended;
    if (status != TARE_OK || lines->begin == lines->end)
        return status;
    line->text = lines->text + lines->begin;
    line->bytes = line_end ? (size_t)(line_end - line->text) : lines->end - lines->begin;
    lines->begin += line->bytes + (line_end != NULL);
    return TARE_OK;
}

tare_status lines_next(struct lines *lines, struct line *line, tare_error *error) {
    tare_status status = TARE_OK;
    for (bool is_rest = true; status == TARE_OK && is_rest;) {
        is_rest = lines->is_skipping;
        status = take_line(lines, line, error);
    }
    if (status != TARE_OK || !line->text)
        return name_input(lines, status, error);
    bool is_exact = lines->arguments->exact;
    line->number = ++lines->count;
    line->bytes -= !is_exact && line->bytes && line->text[line->bytes - 1] == '\r';
    line->is_cut = lines->is_skipping || line->bytes > MAX_LINE_BYTES;
    if (line->is_cut) {
        /* Back to the start of a character, which has at most 4 bytes. */
        line->bytes = MAX_LINE_BYTES;
        while (line->bytes > MAX_LINE_BYTES - 3 && (line->text[line->bytes] & 0xC0) == 0x80)
            line->bytes--;
    }
    return name_input(lines, input_check(line->text, line->bytes, line->number, is_exact, error),
                      error);
}
