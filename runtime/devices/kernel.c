#include "runtime/devices/kernel.h"

#include "support/error.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

tare_status kernel_status(const struct kernel *kernel, const char *question, tare_error *error) {
    if (!kernel->shortage)
        return TARE_OK;
    return fail(error, kernel->shortage == ENOMEM ? TARE_ERROR_MEMORY : TARE_ERROR_FILE,
                "cannot find out %s: %s", question, strerror(kernel->shortage));
}

FILE *kernel_open(struct kernel *kernel, const char *folder, const char *file) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s/%s", kernel->root, folder, file) >= (int)sizeof path)
        return NULL;
    FILE *stream = fopen(path, "re");
    if (!stream && (errno == ENOMEM || errno == EMFILE || errno == ENFILE))
        kernel->shortage = errno;
    return stream;
}

bool kernel_line(struct kernel *kernel, const char *folder, const char *file, const char *key,
                 char *line, int line_bytes) {
    FILE *stream = kernel_open(kernel, folder, file);
    if (!stream)
        return false;
    bool found = false;
    while (!found && fgets(line, line_bytes, stream))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(stream);
    return found;
}

uint64_t kernel_number(struct kernel *kernel, const char *folder, const char *file, const char *key,
                       int index, uint64_t absent) {
    char line[256];
    if (!kernel_line(kernel, folder, file, key, line, sizeof line))
        return absent;
    char *rest;
    char *word = strtok_r(line + strlen(key), " \t", &rest);
    for (; word && index > 0; index--)
        word = strtok_r(NULL, " \t", &rest);
    return word && isdigit((unsigned char)*word) ? strtoull(word, NULL, 10) : absent;
}
