/* Reads JSON into a tree of values, a chunk at a time. */
#ifndef TARE_MODELS_FORMATS_JSON_H
#define TARE_MODELS_FORMATS_JSON_H

#include "models/formats/file.h"
#include "models/formats/value.h"
#include "support/memory.h"

/* A large array or object whose items go to a function, one at a time, and not into the tree, where
 * it is left empty. An item lives until the function returns. */
struct json_stream {
    const char *path[3]; /* the names that lead to it from the root, ended by null */
    /* `name_bytes` is the length of the item's name, which may hold zero bytes. */
    tare_status (*take)(void *context, const struct value *item, uint32_t name_bytes,
                        tare_error *error);
};

struct json_options {
    const struct json_stream *streams;
    uint32_t stream_count;
    void *context;
    bool is_array;   /* the text is one array, not one object */
    uint64_t offset; /* of the text in the file */
    uint64_t bytes;  /* 0 for the whole file, which may then begin with a byte-order mark */
};

/* The text must be one object, and its tree is allocated from `region`. Without `options`, the text
 * is taken for settings that Python wrote, and may hold NaN and Infinity. */
tare_status json_read(const struct file *file, const struct json_options *options,
                      struct region *region, struct value *root, tare_error *error);

/* Opens a file of a folder and reads it. Errors name it. */
tare_status json_read_file(struct place place, const char *name, const struct json_options *options,
                           struct region *region, struct value *root, tare_error *error);
/* Reads settings, or gives an empty object if there is no such file. */
tare_status json_read_optional(struct place place, const char *name, struct region *region,
                               struct value *root, tare_error *error);

#endif
