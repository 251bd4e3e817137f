/* The inside of a checkpoint, which the reader of each format fills. */
#ifndef TARE_MODELS_FORMATS_CONTENTS_H
#define TARE_MODELS_FORMATS_CONTENTS_H

#include "models/formats/checkpoint.h"
#include "models/formats/file.h"
#include "models/formats/lookup.h"
#include "models/formats/meter.h"

enum { MAX_TENSORS = 1 << 18, MAX_SOURCES = 1024, MAX_NAME_BYTES = 1024 };

struct checkpoint {
    tare_runtime *runtime;
    struct meter meter;
    struct region region;
    enum checkpoint_format format;
    const char *path;
    const tare_memory_file *memory_files; /* a copy of the list, or null for the disk */
    struct file gguf;                     /* stays open for the arrays that are stored in it */
    struct value settings;
    struct value generation;
    struct value header_notes; /* the __metadata__ of the first safetensors file that has any */

    tare_tensor_info *tensors;
    uint32_t tensor_count;
    struct lookup tensor_names;
    tare_source **shards;
    uint32_t shard_count;
};

/* A type of element as a format knows it. */
struct file_type {
    const char *name;
    tare_type type;
    uint32_t block_values; /* 0 if its size is unknown */
    uint32_t block_bytes;
};

/* Appends a tensor of the given shape, outermost first, and works out its size. The caller sets its
 * source and offset, before it adds another. A name that the checkpoint has is an error. */
tare_status contents_add_tensor(struct checkpoint *checkpoint, const char *name, size_t name_bytes,
                                const struct file_type *type, uint32_t rank, const uint64_t *shape,
                                tare_tensor_info **tensor, tare_error *error);
/* Keeps a file's source open for as long as the checkpoint is. */
tare_status contents_keep_source(struct checkpoint *checkpoint, const struct file *file,
                                 tare_error *error);
/* Moves the tensors from `first` on to a file's data, which begins at `data_offset`, and checks
 * that the file holds them all. */
tare_status contents_place_tensors(struct checkpoint *checkpoint, uint32_t first,
                                   const struct file *file, uint64_t data_offset,
                                   tare_error *error);

#endif
