/* A GGUF file or a Hugging Face folder, opened as one object: settings, and where each tensor lies.
 * Opening reads headers only. An open checkpoint never changes, and what it returns lives as long
 * as it does. Every error names the file. */
#ifndef TARE_MODELS_FORMATS_CHECKPOINT_H
#define TARE_MODELS_FORMATS_CHECKPOINT_H

#include "models/formats/file.h"
#include "models/formats/value.h"

struct checkpoint;

enum checkpoint_format { CHECKPOINT_GGUF, CHECKPOINT_HUGGING_FACE };

enum checkpoint_purpose {
    CHECKPOINT_FOR_MODEL,
    CHECKPOINT_FOR_TENSORS,  /* needs no config.json */
    CHECKPOINT_FOR_TOKENIZER /* finds no tensors, and needs neither weights nor config.json */
};

/* `path` is a GGUF file, a folder, or one of a folder's own files, which stands for the folder.
 * The checkpoint holds a reference to the runtime, which may not be null. */
tare_status checkpoint_open(tare_runtime *runtime, const char *path,
                            enum checkpoint_purpose purpose, struct checkpoint **checkpoint,
                            tare_error *error);
/* The same, with the first of the files as the path. */
tare_status checkpoint_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                   enum checkpoint_purpose purpose, struct checkpoint **checkpoint,
                                   tare_error *error);
void checkpoint_close(struct checkpoint *checkpoint);

enum checkpoint_format checkpoint_format(const struct checkpoint *checkpoint);
tare_runtime *checkpoint_runtime(const struct checkpoint *checkpoint);
/* The GGUF file, or the folder. */
const char *checkpoint_path(const struct checkpoint *checkpoint);
/* Where a folder's files are. */
struct place checkpoint_place(const struct checkpoint *checkpoint);
/* What it holds of the allocator's memory, and the most that it held while opening. */
uint64_t checkpoint_held_bytes(const struct checkpoint *checkpoint);
uint64_t checkpoint_peak_bytes(const struct checkpoint *checkpoint);

/* ---- Settings: GGUF metadata, or config.json. Keys are paths, as for value_find. ---- */

/* Before a key: look in generation_config.json instead. */
#define GENERATION_KEY "generation_config.json: "

/* Null if it is absent, or is JSON's null. */
const struct value *checkpoint_setting(const struct checkpoint *checkpoint, const char *key);
/* For a key of the outermost object. */
bool checkpoint_setting_is_null(const struct checkpoint *checkpoint, const char *key);
/* As checkpoint_setting, from generation_config.json, which GGUF files and some folders lack. */
const struct value *checkpoint_generation_setting(const struct checkpoint *checkpoint,
                                                  const char *key);
/* As tare_checkpoint_metadata. */
const tare_value *checkpoint_metadata(const struct checkpoint *checkpoint, const char *key);

/* An optional setting that is absent leaves `*value` as it was, so put the default there. A
 * required one that is absent, and any of the wrong kind or out of range, is TARE_ERROR_FORMAT. */
enum setting_need { SETTING_OPTIONAL, SETTING_REQUIRED };

/* Also takes a real that is whole, and an array of equal integers, which GGUF has per layer. */
tare_status checkpoint_integer(const struct checkpoint *checkpoint, const char *key,
                               enum setting_need need, int64_t min, int64_t max, int64_t *value,
                               tare_error *error);
/* A finite number. */
tare_status checkpoint_real(const struct checkpoint *checkpoint, const char *key,
                            enum setting_need need, double *value, tare_error *error);
tare_status checkpoint_boolean(const struct checkpoint *checkpoint, const char *key,
                               enum setting_need need, bool *value, tare_error *error);
tare_status checkpoint_string(const struct checkpoint *checkpoint, const char *key,
                              enum setting_need need, const char **value, tare_error *error);

/* ---- Tensors ---- */

/* Tensors are numbered in the order of the files. Both lookups give null if there is none. */
uint32_t checkpoint_tensor_count(const struct checkpoint *checkpoint);
const tare_tensor_info *checkpoint_tensor_at(const struct checkpoint *checkpoint, uint32_t index);
const tare_tensor_info *checkpoint_find_tensor(const struct checkpoint *checkpoint,
                                               const char *name);
/* Finds a tensor that a graph can take. One that is absent is TARE_ERROR_FORMAT, and one of a type
 * or rank that tare lacks is TARE_ERROR_UNSUPPORTED. */
tare_status checkpoint_use_tensor(const struct checkpoint *checkpoint, const char *name,
                                  const tare_tensor_info **tensor, tare_error *error);

#endif
