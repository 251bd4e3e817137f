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

#endif
