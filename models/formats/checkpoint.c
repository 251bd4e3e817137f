/* Works out what a path is, and hands it to the reader of that format. */
#include "models/formats/contents.h"
#include "models/formats/gguf.h"
#include "models/formats/json.h"
#include "models/formats/shards.h"
#include "models/formats/split.h"
#include "support/numbers.h"

#include <sys/stat.h>

static tare_status set_path(struct checkpoint *checkpoint, const char *path, size_t bytes,
                            tare_error *error) {
    checkpoint->path = region_copy(&checkpoint->region, path, bytes);
    return checkpoint->path ? TARE_OK : fail_memory(error, "opening a model");
}

/* `weights` is the file of weights that the user named, or null. */
static tare_status open_folder(struct checkpoint *checkpoint, const char *weights,
                               enum checkpoint_purpose purpose, tare_error *error) {
    checkpoint->format = CHECKPOINT_HUGGING_FACE;
    struct place place = checkpoint_place(checkpoint);
    if (purpose == CHECKPOINT_FOR_MODEL && !file_exists(place, "config.json"))
        return fail(error, TARE_ERROR_FILE,
                    "%s: has no config.json, so it is not a Hugging Face folder; for a GGUF model, "
                    "name the file",
                    checkpoint->path);
    tare_status status =
        json_read_optional(place, "config.json", &checkpoint->region, &checkpoint->settings, error);
    if (!status)
        status = json_read_optional(place, "generation_config.json", &checkpoint->region,
                                    &checkpoint->generation, error);
    if (!status && purpose != CHECKPOINT_FOR_TOKENIZER)
        status = shards_read(checkpoint, weights, error);
    return status;
}

static bool is_folder_part(const char *name) {
    static const char *const parts[] = {
        "config.json",
        "generation_config.json",
        SAFETENSORS_INDEX,
        PYTORCH_INDEX,
        "tokenizer.json",
        "tokenizer.model",
        "tokenizer_config.json",
        "vocab.json",
        "merges.txt",
        "vocab.txt",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcmp(name, parts[i]) == 0)
            return true;
    return false;
}

static tare_status open_file(struct checkpoint *checkpoint, const char *path,
                             enum checkpoint_purpose purpose, tare_error *error) {
    struct file *file = &checkpoint->gguf;
    tare_status status = file_open(checkpoint_place(checkpoint), path, file, error);
    if (status)
        return status;
    if (gguf_has_magic(file)) {
        checkpoint->format = CHECKPOINT_GGUF;
        checkpoint->path = file->path;
        return split_read(checkpoint, purpose, error);
    }

    const char *slash = checkpoint->memory_files ? NULL : strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    bool is_weights = shards_is_weights(name, file);
    if (!is_weights && !is_folder_part(name))
        status = file_fail_foreign(file, "a GGUF file or a part of a Hugging Face folder", error);
    else if (slash)
        status = set_path(checkpoint, path, max_u64((size_t)(slash - path), 1), error);
    else
        checkpoint->path = checkpoint->memory_files ? "the files in memory" : ".";
    status = file_finish(file, status, error);
    return status ? status : open_folder(checkpoint, is_weights ? name : NULL, purpose, error);
}

static tare_status copy_list(struct checkpoint *checkpoint, const tare_memory_file *files,
                             tare_error *error) {
    size_t count = 0;
    while (files[count].name)
        count++;
    if (count == 0)
        return fail(error, TARE_ERROR_ARGUMENT, "the list of files in memory is empty");
    tare_memory_file *copy = region_allocate(&checkpoint->region, count + 1, sizeof *copy);
    bool is_copied = copy != NULL;
    for (size_t i = 0; is_copied && i < count; i++) {
        copy[i] = files[i];
        copy[i].name = region_string(&checkpoint->region, files[i].name);
        is_copied = copy[i].name != NULL;
    }
    checkpoint->memory_files = copy;
    return is_copied ? TARE_OK : fail_memory(error, "opening a model");
}

static tare_status open_any(tare_runtime *runtime, const char *path, const tare_memory_file *files,
                            enum checkpoint_purpose purpose, struct checkpoint **checkpoint,
                            tare_error *error) {
    *checkpoint = NULL;
    const tare_allocator *allocator = tare_runtime_allocator(runtime);
    struct checkpoint *opened = memory_allocate(allocator, 1, sizeof *opened);
    if (!opened)
        return fail_memory(error, "opening a model");
    tare_runtime_retain(runtime);
    opened->runtime = runtime;
    meter_start(&opened->meter, allocator, memory_bytes(opened));
    opened->region.allocator = &opened->meter.allocator;

    struct stat facts;
    tare_status status;
    if (files) {
        status = copy_list(opened, files, error);
        if (!status)
            status = open_file(opened, files->name, purpose, error);
    } else if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
        status = set_path(opened, path, strlen(path), error);
        if (!status)
            status = open_folder(opened, NULL, purpose, error);
    } else {
        status = open_file(opened, path, purpose, error);
    }
    if (status)
        checkpoint_close(opened);
    else
        *checkpoint = opened;
    return status;
}

tare_status checkpoint_open(tare_runtime *runtime, const char *path,
                            enum checkpoint_purpose purpose, struct checkpoint **checkpoint,
                            tare_error *error) {
    return open_any(runtime, path, NULL, purpose, checkpoint, error);
}

tare_status checkpoint_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                   enum checkpoint_purpose purpose, struct checkpoint **checkpoint,
                                   tare_error *error) {
    return open_any(runtime, "", files, purpose, checkpoint, error);
}

void checkpoint_close(struct checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    tare_runtime *runtime = checkpoint->runtime;
    tare_source_release(checkpoint->gguf.source);
    for (uint32_t i = 0; i < checkpoint->shard_count; i++)
        tare_source_release(checkpoint->shards[i]);
    memory_free(checkpoint->shards);
    memory_free(checkpoint->tensor_names.slots);
    memory_free(checkpoint->tensors);
    region_free(&checkpoint->region);
    memory_free(checkpoint);
    tare_runtime_release(runtime);
}

enum checkpoint_format checkpoint_format(const struct checkpoint *checkpoint) {
    return checkpoint->format;
}

tare_runtime *checkpoint_runtime(const struct checkpoint *checkpoint) {
    return checkpoint->runtime;
}

const char *checkpoint_path(const struct checkpoint *checkpoint) {
    return checkpoint->path;
}

struct place checkpoint_place(const struct checkpoint *checkpoint) {
    bool has_folder = checkpoint->format == CHECKPOINT_HUGGING_FACE && !checkpoint->memory_files;
    return (struct place){checkpoint->runtime, has_folder ? checkpoint->path : NULL,
                          checkpoint->memory_files};
}

uint64_t checkpoint_held_bytes(const struct checkpoint *checkpoint) {
    return checkpoint->meter.held_bytes;
}

uint64_t checkpoint_peak_bytes(const struct checkpoint *checkpoint) {
    return checkpoint->meter.peak_bytes;
}
