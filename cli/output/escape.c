#include "cli/output/escape.h"

#include "support/plain.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <utf8proc.h>

/* Writes what stands for a character, or returns false if it stands for itself. */
static bool replace(FILE *stream, enum escape escape, int32_t character) {
    if (escape == ESCAPE_PROSE &&
        (character == '\n' || character == '\t' || is_direction_mark(character)))
        return false;
    if (escape == ESCAPE_PROSE && (character == '\r' || is_direction_bracket(character)))
        return true;
    if (escape == ESCAPE_JSON && character == '\n')
        fputs("\\n", stream);
    else if (!is_plain_character(character))
        fprintf(stream, escape == ESCAPE_JSON || character > 0xFF ? "\\u%04x" : "\\x%02x",
                (unsigned)character);
    else if (escape == ESCAPE_JSON && (character == '"' || character == '\\'))
        fprintf(stream, "\\%c", character);
    else if (escape == ESCAPE_HTML && character < 0x80 && strchr("<>&\"'", character))
        fprintf(stream, "&#%d;", character);
    else
        return false;
    return true;
}

void escape_bytes(FILE *stream, enum escape escape, const char *text, size_t bytes) {
    for (const char *end = text + bytes; text < end;) {
        int32_t character;
        utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, end - text, &character);
        if (length < 0) {
            fputs("\uFFFD", stream);
            length = 1;
        } else if (!replace(stream, escape, character)) {
            fwrite(text, 1, length, stream);
        }
        text += length;
    }
}

void escape_string(FILE *stream, enum escape escape, const char *text) {
    escape_bytes(stream, escape, text, strlen(text));
}

void escape_line(FILE *stream, const char *format, ...) {
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    escape_string(stream, ESCAPE_LINE, line);
    fputc('\n', stream);
}
