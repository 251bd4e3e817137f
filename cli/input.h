/* The text of -p or -f, as UTF-8. */
#ifndef TARE_CLI_INPUT_H
#define TARE_CLI_INPUT_H

#include "cli/arguments/arguments.h"

#include <stddef.h>

struct input {
    char *text;
    size_t bytes;
};

/* Empty if neither option was given. Free `text`, also after a failure. */
tare_status input_read(const struct arguments *arguments, struct input *input, tare_error *error);

/* For messages: the file's path, "standard input" or "the prompt". */
const char *input_name(const struct arguments *arguments);
/* iconv's name for the encoding that a byte-order mark names. For UTF-8 it is null, and
 * `*mark_bytes` is the length of the mark, if any. */
const char *input_encoding(const struct input *input, size_t *mark_bytes);
/* Refuses what is not UTF-8. The text begins in the line with this number. */
tare_status input_check(const char *text, size_t bytes, size_t line, bool allow_zero,
                        tare_error *error);

#endif
