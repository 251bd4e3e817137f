/* Opening a file that should be part of a model, and saying what it is when it is not.
 *
 * Code that reads a file leaves its name out of errors; file_finish puts it in. */
#ifndef TARE_MODELS_FORMATS_FILE_H
#define TARE_MODELS_FORMATS_FILE_H

#include "models/formats/value.h"

enum { FILE_PATH_BYTES = 4096, FILE_HEAD_BYTES = 128 };

struct file {
    tare_source *source;
    uint64_t bytes;
    char head[FILE_HEAD_BYTES + 1]; /* its first bytes, then zeros */
    char path[FILE_PATH_BYTES];
};

/* Where files are looked for by name. */
struct place {
    tare_runtime *runtime;
    const char *folder;            /* if null, a name is a whole path */
    const tare_memory_file *files; /* if not null, these stand in for the disk */
};

/* Whether a value is a name that stays below the folder that it is joined to. The name alone
 * decides, because the Hugging Face cache is made of links that lead outside. */
bool file_stays_inside(const struct value *value);
/* A link that leads nowhere counts, as does a name that cannot be looked up, so that opening it can
 * say so. */
bool file_exists(struct place place, const char *name);
/* Refuses an empty file, and kinds that often stand where a model's file should: a Git LFS pointer,
 * a web page, a bare pickle, a ggml checkpoint. Its errors name the file, and leave nothing open.
 */
tare_status file_open(struct place place, const char *name, struct file *file, tare_error *error);
/* Closes the file and returns `status`. If that is a failure, its message gets the file's path. */
tare_status file_finish(struct file *file, tare_status status, tare_error *error);

/* The length of the UTF-8 byte-order mark that it begins with, or 0. */
uint32_t file_mark_bytes(const struct file *file);

/* `expected` is what it should have been: "a GGUF file". */
tare_status file_fail_foreign(const struct file *file, const char *expected, tare_error *error);
/* `needed_bytes` is the file's whole size, or in its header the least that it can be. */
enum file_part { FILE_HEADER, FILE_DATA };
tare_status file_fail_cut(const struct file *file, enum file_part part, uint64_t needed_bytes,
                          tare_error *error);

#endif
