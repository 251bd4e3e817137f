#include "models/formats/split.h"

#include "models/formats/contents.h"
#include "models/formats/gguf.h"

#include <inttypes.h>
#include <stdio.h>

#define PART_SUFFIX "-%05" PRId64 "-of-%05" PRId64 ".gguf"

struct parts {
    struct checkpoint *checkpoint;
    enum checkpoint_purpose purpose;
    int64_t count;
    char path[FILE_PATH_BYTES];
    size_t stem_bytes;
};

static int64_t part_number(const struct value *settings) {
    int64_t index = value_natural(value_member(settings, "split.no"));
    return index < MAX_SOURCES ? index + 1 : 0;
}

static int64_t part_count(const struct value *settings) {
    return value_natural(value_member(settings, "split.count"));
}

static tare_status find_stem(struct parts *parts, int64_t number, tare_error *error) {
    const char *path = parts->checkpoint->path;
    if (parts->count > MAX_SOURCES)
        return fail(error, TARE_ERROR_FORMAT, "%s: has more parts than the limit of %d", path,
                    MAX_SOURCES);
    if (number < 1 || number > parts->count)
        return fail(error, TARE_ERROR_FORMAT, "%s: split.no is not one of its %" PRId64 " parts",
                    path, parts->count);
    char suffix[64];
    size_t suffix_bytes =
        (size_t)snprintf(suffix, sizeof suffix, PART_SUFFIX, number, parts->count);
    size_t path_bytes = strlen(path);
    if (path_bytes < suffix_bytes || strcmp(path + path_bytes - suffix_bytes, suffix) != 0)
        return fail(error, TARE_ERROR_FILE,
                    "%s: is part of a split GGUF file; to find the other parts, its name must end "
                    "in %s",
                    path, suffix);
    parts->stem_bytes = path_bytes - suffix_bytes;
    memcpy(parts->path, path, parts->stem_bytes);
    return TARE_OK;
}

/* Leaves the file open, unless it fails. */
static tare_status read_part(struct parts *parts, int64_t number, struct file *file,
                             struct region *region, struct value *settings, tare_error *error) {
    struct place place = checkpoint_place(parts->checkpoint);
    snprintf(parts->path + parts->stem_bytes, sizeof parts->path - parts->stem_bytes, PART_SUFFIX,
             number, parts->count);
    if (!file_exists(place, parts->path))
        return fail(error, TARE_ERROR_FILE,
                    "%s: is missing, and is part %" PRId64 " of %" PRId64 " of a split GGUF file",
                    parts->path, number, parts->count);
    tare_status status = file_open(place, parts->path, file, error);
    if (status)
        return status;
    status = gguf_has_magic(file)
                 ? gguf_read(parts->checkpoint, file, parts->purpose, region, settings, error)
                 : file_fail_foreign(file, "a GGUF file", error);
    if (!status && (part_number(settings) != number || part_count(settings) != parts->count))
        status = fail(error, TARE_ERROR_FORMAT, "is not the part that its name says");
    return status ? file_finish(file, status, error) : TARE_OK;
}

static tare_status read_later_part(struct parts *parts, int64_t number, tare_error *error) {
    struct region region = {.allocator = &parts->checkpoint->meter.allocator};
    struct file file;
    struct value settings;
    tare_status status = read_part(parts, number, &file, &region, &settings, error);
    if (!status)
        status = file_finish(&file, contents_keep_source(parts->checkpoint, &file, error), error);
    region_free(&region);
    return status;
}

static tare_status read_other_parts(struct checkpoint *checkpoint, enum checkpoint_purpose purpose,
                                    tare_error *error) {
    struct value *settings = &checkpoint->settings;
    struct parts parts = {checkpoint, purpose, .count = part_count(settings)};
    tare_status status = find_stem(&parts, part_number(settings), error);
    if (!status && part_number(settings) > 1) {
        file_finish(&checkpoint->gguf, TARE_OK, error);
        checkpoint->tensor_count = 0;
        status = read_part(&parts, 1, &checkpoint->gguf, &checkpoint->region, settings, error);
    }
    if (status || purpose == CHECKPOINT_FOR_TOKENIZER)
        return status;
    for (int64_t number = 2; !status && number <= parts.count; number++)
        status = read_later_part(&parts, number, error);
    int64_t declared = value_natural(value_member(settings, "split.tensors.count"));
    if (!status && declared >= 0 && declared != checkpoint->tensor_count)
        return fail(error, TARE_ERROR_FORMAT,
                    "%s: its parts hold %u tensors instead of %" PRId64
                    ", so they are not of one model",
                    checkpoint->path, checkpoint->tensor_count, declared);
    return status;
}

tare_status split_read(struct checkpoint *checkpoint, enum checkpoint_purpose purpose,
                       tare_error *error) {
    tare_status status = gguf_read(checkpoint, &checkpoint->gguf, purpose, &checkpoint->region,
                                   &checkpoint->settings, error);
    if (status)
        return file_finish(&checkpoint->gguf, status, error);
    return part_count(&checkpoint->settings) > 1 ? read_other_parts(checkpoint, purpose, error)
                                                 : TARE_OK;
}
