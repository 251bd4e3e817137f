/* Programs that work for the command, so that their memory is never the command's. */
#ifndef TARE_CLI_HELPER_H
#define TARE_CLI_HELPER_H

#include "cli/hub/repository.h"

#include <stdio.h>
#include <sys/types.h>

struct helper {
    pid_t id;
    FILE *output;
};

/* A program in libexec/tare, or for null the command itself. */
struct path helper_path(const char *name);
/* `words` begin with the program's path and end with null. It shares standard error. */
tare_status helper_start(const char *const *words, struct helper *helper, tare_error *error);
/* Waits for its end, and returns that as waitpid gives it, or -1. */
int helper_finish(struct helper *helper);

#endif
