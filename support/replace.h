/* Writing a file so that a reader finds the whole of the old one or of the new. The bytes go to a
 * draft beside it, which only its owner can read, and which is then renamed. */
#ifndef TARE_SUPPORT_REPLACE_H
#define TARE_SUPPORT_REPLACE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct replacement {
    int cause; /* the first errno; after it, calls do nothing but clean up */
    int descriptor;
    char path[PATH_MAX];
    char draft[PATH_MAX];
};

/* `bytes` is the size that the file will have. A link to a file is followed, and stays a link. */
void replacement_begin(struct replacement *file, const char *path, uint64_t bytes);
void replacement_write(struct replacement *file, const void *data, uint64_t bytes);

enum durability { REPLACE_QUICKLY, REPLACE_DURABLY /* the promise holds if the power fails too */ };

/* One of these two ends it. */
bool replacement_finish(struct replacement *file, enum durability durability);
void replacement_abandon(struct replacement *file);

#endif
