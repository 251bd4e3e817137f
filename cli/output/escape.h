/* Writing text that came from a model, a file or a server, so that it stays text. */
#ifndef TARE_CLI_OUTPUT_ESCAPE_H
#define TARE_CLI_OUTPUT_ESCAPE_H

#include <stddef.h>
#include <stdio.h>

enum escape {
    ESCAPE_LINE,  /* for a terminal: characters that are not plain are spelled out */
    ESCAPE_PROSE, /* the same, but line breaks, tabs and direction marks pass, and carriage
                   * returns and direction brackets are dropped */
    ESCAPE_JSON,  /* the inside of a JSON string */
    ESCAPE_HTML   /* an element's text or a quoted attribute */
};

/* Bytes that are not UTF-8 become U+FFFD. Nothing here allocates. */
void escape_bytes(FILE *stream, enum escape escape, const char *text, size_t bytes);
void escape_string(FILE *stream, enum escape escape, const char *text);
/* Prints one line for a terminal, and ends it. */
void escape_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
