#include "cli/input.h"

#include "cli/output/console.h"
#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { FIRST_CAPACITY = 1 << 16, MAX_INPUT_BYTES = 256 << 20 };

static tare_status read_stream(FILE *stream, struct input *input, tare_error *error) {
    for (size_t capacity = FIRST_CAPACITY; !feof(stream); capacity *= 2) {
        capacity = min_u64(capacity, MAX_INPUT_BYTES + 1);
        char *grown = realloc(input->text, capacity);
        if (!grown)
            return fail_memory(error, "reading it");
        input->text = grown;
        input->bytes += fread(grown + input->bytes, 1, capacity - input->bytes, stream);
        if (ferror(stream))
            return fail(error, TARE_ERROR_FILE, "%s", strerror(errno));
        if (input->bytes > MAX_INPUT_BYTES)
            return fail(error, TARE_ERROR_FILE, "a text may hold at most %s",
                        size_text(MAX_INPUT_BYTES).text);
    }
    return TARE_OK;
}

static tare_status read_file(const char *path, struct input *input, tare_error *error) {
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, input, error);
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(error, TARE_ERROR_FILE, "%s", strerror(errno));
    tare_status status = read_stream(stream, input, error);
    fclose(stream);
    return status;
}

static bool starts_with(const struct input *input, const char *mark, size_t bytes) {
    return input->bytes >= bytes && memcmp(input->text, mark, bytes) == 0;
}

static tare_status convert(struct input *input, const char *encoding, tare_error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(error, TARE_ERROR_UNSUPPORTED, "this system cannot convert %s", encoding);
    size_t capacity = 2 * input->bytes, room = capacity, left = input->bytes;
    char *text = malloc(capacity), *from = input->text, *to = text;
    bool converted = text && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (!text)
        return fail_memory(error, "converting it");
    size_t stopped_at = input->bytes - left;
    free(input->text);
    *input = (struct input){text, capacity - room};
    if (!converted)
        return fail(error, TARE_ERROR_FORMAT, "it is marked as %s, but is damaged at byte %zu",
                    encoding, stopped_at);
    return TARE_OK;
}

const char *input_encoding(const struct input *input, size_t *mark_bytes) {
    *mark_bytes = starts_with(input, "\xEF\xBB\xBF", 3) ? 3 : 0;
    if (starts_with(input, "\xFF\xFE\0\0", 4) || starts_with(input, "\0\0\xFE\xFF", 4))
        return "UTF-32";
    return starts_with(input, "\xFF\xFE", 2) || starts_with(input, "\xFE\xFF", 2) ? "UTF-16" : NULL;
}

/* Follows a byte-order mark, and removes it. */
static tare_status decode(struct input *input, tare_error *error) {
    size_t mark_bytes;
    const char *encoding = input_encoding(input, &mark_bytes);
    if (encoding)
        return convert(input, encoding, error);
    input->bytes -= mark_bytes;
    memmove(input->text, input->text + mark_bytes, input->bytes);
    return TARE_OK;
}

/* Turns CRLF into LF, and so a lone CR in a text that has no LF. Returns whether it found any. */
static bool unify_line_ends(struct input *input) {
    char *text = input->text;
    bool has_line_feed = memchr(text, '\n', input->bytes), found = false;
    size_t kept = 0;
    for (size_t i = 0; i < input->bytes; i++) {
        bool is_pair = i + 1 < input->bytes && text[i + 1] == '\n';
        if (text[i] == '\r' && (is_pair || !has_line_feed)) {
            found = true;
            i += is_pair;
            text[i] = '\n';
        }
        text[kept++] = text[i];
    }
    input->bytes = kept;
    return found;
}

tare_status input_check(const char *text, size_t bytes, size_t line, bool allow_zero,
                        tare_error *error) {
    const uint8_t *units = (const uint8_t *)text;
    for (size_t at = 0; at < bytes;) {
        int32_t character;
        utf8proc_ssize_t length = utf8proc_iterate(units + at, bytes - at, &character);
        if (length < 0)
            return fail(error, TARE_ERROR_FORMAT,
                        "line %zu is not UTF-8 (byte 0x%02X); save the text as UTF-8", line,
                        units[at]);
        if (character == 0 && !allow_zero)
            return fail(error, TARE_ERROR_FORMAT,
                        "line %zu holds a zero byte, as binary files and unmarked UTF-16 do; save "
                        "the text as UTF-8, or keep the byte with --exact",
                        line);
        line += character == '\n';
        at += length;
    }
    return TARE_OK;
}

static tare_status read_text(const struct arguments *arguments, const char *name,
                             struct input *input, tare_error *error) {
    if (!arguments->file) {
        input->text = strdup(arguments->prompt ? arguments->prompt : "");
        if (!input->text)
            return fail_memory(error, "copying it");
        input->bytes = strlen(input->text);
        return input_check(input->text, input->bytes, 1, false, error);
    }
    tare_status status = read_file(arguments->file, input, error);
    if (status == TARE_OK && !arguments->exact)
        status = decode(input, error);
    if (status == TARE_OK)
        status = input_check(input->text, input->bytes, 1, arguments->exact, error);
    if (status == TARE_OK && !arguments->exact && unify_line_ends(input))
        console_say("read the line ends of %s as LF; --exact keeps their CR", name);
    return status;
}

const char *input_name(const struct arguments *arguments) {
    if (!arguments->file)
        return "the prompt";
    return strcmp(arguments->file, "-") == 0 ? "standard input" : arguments->file;
}

tare_status input_read(const struct arguments *arguments, struct input *input, tare_error *error) {
    const char *name = input_name(arguments);
    tare_status status = read_text(arguments, name, input, error);
    if (status != TARE_OK)
        error_prefix(error, "cannot read %s", name);
    return status;
}
