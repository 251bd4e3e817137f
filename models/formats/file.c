#include "models/formats/file.h"

#include "support/error.h"
#include "support/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { QUOTED_BYTES = 48 };

static const char LFS_POINTER[] =
    "is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`";
static const char OLD_GGML[] =
    "is in a ggml format from before GGUF; use a GGUF file or a Hugging Face folder";
static const char OLD_PYTORCH[] =
    "is a PyTorch checkpoint in the format from before version 1.6; save it again with a newer "
    "PyTorch, or as safetensors";

static const struct {
    const char *start;
    tare_status status;
    const char *cause;
} SIGNATURES[] = {
    {"version https://git-lfs", TARE_ERROR_FORMAT, LFS_POINTER},
    {"lmgg", TARE_ERROR_UNSUPPORTED, OLD_GGML},
    {"fmgg", TARE_ERROR_UNSUPPORTED, OLD_GGML},
    {"tjgg", TARE_ERROR_UNSUPPORTED, OLD_GGML},
    {"\x80\x02\x8A\x0A", TARE_ERROR_UNSUPPORTED, OLD_PYTORCH},
};

static bool join(char path[FILE_PATH_BYTES], const char *folder, const char *name) {
    const char *slash = folder && *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    int length = snprintf(path, FILE_PATH_BYTES, "%s%s%s", folder ? folder : "", slash, name);
    return length >= 0 && length < FILE_PATH_BYTES;
}

static const tare_memory_file *find_in_memory(struct place place, const char *name) {
    for (const tare_memory_file *file = place.files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

bool file_stays_inside(const struct value *value) {
    const char *name = value_string(value);
    if (!name || !*name || *name == '/' || strlen(name) != value->count)
        return false;
    while (*name) {
        size_t length = strcspn(name, "/");
        if (length == 2 && memcmp(name, "..", 2) == 0)
            return false;
        name += length + (name[length] == '/');
    }
    return true;
}

bool file_exists(struct place place, const char *name) {
    if (place.files)
        return find_in_memory(place, name) != NULL;
    char path[FILE_PATH_BYTES];
    struct stat facts;
    return join(path, place.folder, name) &&
           (lstat(path, &facts) == 0 ||
            (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG));
}

uint32_t file_mark_bytes(const struct file *file) {
    return memcmp(file->head, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

static bool is_web_page(const struct file *file) {
    static const char *const starts[] = {"<!DOCTYPE", "<!doctype", "<!--", "<html",
                                         "<HTML",     "<head",     "<?xml"};
    const char *text = file->head + file_mark_bytes(file);
    text += strspn(text, " \t\r\n");
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static tare_status check_head(struct file *file, tare_error *error) {
    if (file->bytes == 0)
        return fail(error, TARE_ERROR_FORMAT, "is empty");
    tare_status status =
        tare_source_read(file->source, 0, file->head, min_u64(file->bytes, FILE_HEAD_BYTES), error);
    if (status)
        return status;
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (memcmp(file->head, SIGNATURES[i].start, strlen(SIGNATURES[i].start)) == 0)
            return fail(error, SIGNATURES[i].status, "%s", SIGNATURES[i].cause);
    if (is_web_page(file))
        return fail(error, TARE_ERROR_FORMAT,
                    "is an HTML or XML page, such as a server sends in place of a download");
    return TARE_OK;
}

static tare_status open_source(struct place place, const char *name, struct file *file,
                               tare_error *error) {
    if (!place.files)
        return tare_source_open(place.runtime, file->path, &file->source, error);
    const tare_memory_file *found = find_in_memory(place, name);
    if (!found)
        return fail(error, TARE_ERROR_FILE, "%s: is not among the files in memory", name);
    return tare_source_wrap(place.runtime, found->data, found->bytes, &file->source, error);
}

tare_status file_open(struct place place, const char *name, struct file *file, tare_error *error) {
    memset(file, 0, sizeof *file);
    if (!join(file->path, place.folder, name))
        return fail(error, TARE_ERROR_FILE, "a path is longer than the limit of %d bytes: %s",
                    FILE_PATH_BYTES - 1, file->path);
    tare_status status = open_source(place, name, file, error);
    if (status)
        return status;
    file->bytes = tare_source_bytes(file->source);
    status = check_head(file, error);
    return status ? file_finish(file, status, error) : TARE_OK;
}

tare_status file_finish(struct file *file, tare_status status, tare_error *error) {
    tare_source_release(file->source);
    file->source = NULL;
    if (status)
        error_prefix(error, "%s", file->path);
    return status;
}

tare_status file_fail_foreign(const struct file *file, const char *expected, tare_error *error) {
    /* Text is worth quoting: it is usually a server's reason for refusing a download. */
    int length = 0;
    while (length < QUOTED_BYTES && file->head[length] >= ' ' && file->head[length] <= '~')
        length++;
    if (length < 8)
        return fail(error, TARE_ERROR_FORMAT, "is not %s", expected);
    return fail(error, TARE_ERROR_FORMAT, "is not %s; it begins with the text '%.*s'", expected,
                length, file->head);
}

tare_status file_fail_cut(const struct file *file, enum file_part part, uint64_t needed_bytes,
                          tare_error *error) {
    uint64_t missing = needed_bytes - file->bytes;
    return fail(error, TARE_ERROR_FORMAT,
                "is cut short in its %s: %s%" PRIu64 " byte%s missing after the first %" PRIu64
                "; download it again",
                part == FILE_HEADER ? "header" : "data", part == FILE_HEADER ? "at least " : "",
                missing, missing == 1 ? " is" : "s are", file->bytes);
}
