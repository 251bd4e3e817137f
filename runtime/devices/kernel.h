/* The text files in which Linux describes the machine and the process. Any of them may be absent.
 */
#ifndef TARE_DEVICES_KERNEL_H
#define TARE_DEVICES_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <tare/base.h>

struct kernel {
    const char *root; /* "" outside tests */
    /* Set to an errno if a file could not be opened for want of memory or descriptors. What it
     * would have said is then unknown. */
    int shortage;
};

/* Fails after a shortage, saying that `question` has no answer. */
tare_status kernel_status(const struct kernel *kernel, const char *question, tare_error *error);

/* `folder` is below the root, and may be "". Null on failure. */
FILE *kernel_open(struct kernel *kernel, const char *folder, const char *file);

/* Reads the first line that begins with `key`. */
bool kernel_line(struct kernel *kernel, const char *folder, const char *file, const char *key,
                 char *line, int line_bytes);

/* Reads the number at `index` among those after `key` on its line; the key "" is the first line.
 * Returns `absent` if the file, key or number is not there. */
uint64_t kernel_number(struct kernel *kernel, const char *folder, const char *file, const char *key,
                       int index, uint64_t absent);

#endif
