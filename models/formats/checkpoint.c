/* Works out what a path is, and hands it to the reader of that format. */
#include "models/formats/contents.h"
#include "models/formats/gguf.h"
#include "models/formats/json.h"
#include "models/formats/safetensors.h"
#include "support/numbers.h"

#include <sys/stat.h>

static tare_status set_path(struct checkpoint *checkpoint, const char *path, size_t bytes,
                            tare_error *error) {
    checkpoint->path = region_copy(&checkpoint->region, path, bytes);
    return checkpoint->path ? TARE_OK : fail_memory(error, "opening a model");
}

/* `weights` is the safetensors file that the user named, or null. */
static tare_status open_folder(struct checkpoint *checkpoint, const char *weights,
                               enum checkpoint_purpose purpose, tare_error *error) {
    const char *folder = checkpoint->path;
    checkpoint->format = CHECKPOINT_HUGGING_FACE;
    if (purpose == CHECKPOINT_FOR_MODEL && !file_exists(folder, "config.json"))
        return fail(error, TARE_ERROR_FILE,
                    "%s: has no config.json, so it is not a Hugging Face folder; for a GGUF model, "
                    "name the file",
                    folder);
    tare_status status = json_read_optional(checkpoint->runtime, folder, "config.json",
                                            &checkpoint->region, &checkpoint->settings, error);
    if (!status)
        status = json_read_optional(checkpoint->runtime, folder, "generation_config.json",
                                    &checkpoint->region, &checkpoint->generation, error);
    if (!status && purpose == CHECKPOINT_FOR_MODEL)
        status = safetensors_read(checkpoint, weights, error);
    return status;
}

static bool is_folder_part(const char *name) {
    static const char *const parts[] = {
        "config.json",     "generation_config.json", SAFETENSORS_INDEX, "tokenizer.json",
        "tokenizer.model", "tokenizer_config.json",  "vocab.json",      "merges.txt",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcmp(name, parts[i]) == 0)
            return true;
    return false;
}

static tare_status open_file(struct checkpoint *checkpoint, const char *path,
                             enum checkpoint_purpose purpose, tare_error *error) {
    struct file *file = &checkpoint->gguf;
    tare_status status = file_open(checkpoint->runtime, NULL, path, file, error);
    if (status)
        return status;
    if (gguf_has_magic(file)) {
        checkpoint->format = CHECKPOINT_GGUF;
        checkpoint->path = file->path;
        status = gguf_read(checkpoint, purpose, error);
        return status ? file_finish(file, status, error) : TARE_OK;
    }

    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *suffix = strrchr(name, '.');
    bool is_weights = suffix && strcmp(suffix, ".safetensors") == 0;
    if (!is_weights && !is_folder_part(name))
        status = file_fail_foreign(file, "a GGUF file or a part of a Hugging Face folder", error);
    else if (slash)
        status = set_path(checkpoint, path, max_u64((size_t)(slash - path), 1), error);
    else
        checkpoint->path = ".";
    status = file_finish(file, status, error);
    return status ? status : open_folder(checkpoint, is_weights ? name : NULL, purpose, error);
}

tare_status checkpoint_open(tare_runtime *runtime, const char *path,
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
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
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

uint64_t checkpoint_held_bytes(const struct checkpoint *checkpoint) {
    return checkpoint->meter.held_bytes;
}

uint64_t checkpoint_peak_bytes(const struct checkpoint *checkpoint) {
    return checkpoint->meter.peak_bytes;
}
