#include "runtime/source.h"

#include "runtime/arguments.h"
#include "runtime/devices/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static tare_status create(tare_runtime *runtime, const char *name, tare_source **result,
                          tare_error *error) {
    size_t name_bytes = strlen(name) + 1;
    tare_source *source = memory_allocate(&runtime->allocator, sizeof *source + name_bytes, 1);
    if (!source)
        return fail_memory(error, "opening a source");
    tare_runtime_retain(runtime);
    source->runtime = runtime;
    source->descriptor = -1;
    memcpy(source->name, name, name_bytes);
    *result = source;
    return TARE_OK;
}

static tare_status open_file(tare_source *source, tare_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    source->descriptor =
        (int)TEMP_FAILURE_RETRY(open(source->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat file;
    if (source->descriptor < 0 || fstat(source->descriptor, &file) != 0)
        return fail(error, TARE_ERROR_FILE, "cannot open %s: %s", source->name, strerror(errno));
    if (!S_ISREG(file.st_mode))
        return fail(error, TARE_ERROR_FILE, "cannot open %s: it is %s", source->name,
                    S_ISDIR(file.st_mode) ? "a folder" : "not a regular file");
    source->bytes = (uint64_t)file.st_size;
    return TARE_OK;
}

tare_status tare_source_open(tare_runtime *runtime, const char *path, tare_source **source,
                             tare_error *error) {
    BEGIN_CONSTRUCTOR(runtime, source, error);
    if (!path)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_source_open: path is null");
    tare_source *opened = NULL;
    tare_status status = create(runtime, path, &opened, error);
    if (status || (status = open_file(opened, error))) {
        tare_source_release(opened);
        return status;
    }
    *source = opened;
    return TARE_OK;
}

tare_status tare_source_wrap(tare_runtime *runtime, const void *data, uint64_t bytes,
                             tare_source **source, tare_error *error) {
    BEGIN_CONSTRUCTOR(runtime, source, error);
    if (!data)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_source_wrap: data is null");
    tare_status status = create(runtime, "the caller's memory", source, error);
    if (status)
        return status;
    (*source)->data = data;
    (*source)->bytes = bytes;
    return TARE_OK;
}

void tare_source_retain(tare_source *source) {
    if (source)
        references_add(&source->references);
}

void tare_source_release(tare_source *source) {
    if (!source || !references_drop(&source->references))
        return;
    tare_runtime *runtime = source->runtime;
    if (source->descriptor >= 0)
        close(source->descriptor);
    memory_free(source);
    tare_runtime_release(runtime);
}

uint64_t tare_source_bytes(const tare_source *source) {
    return source ? source->bytes : 0;
}

static tare_status fail_shrunk(const tare_source *source, tare_error *error) {
    return fail(error, TARE_ERROR_FILE,
                "cannot read %s: it had %" PRIu64 " bytes when it was opened, and has been cut",
                source->name, source->bytes);
}

tare_status tare_source_read(const tare_source *source, uint64_t offset, void *data, uint64_t bytes,
                             tare_error *error) {
    if (!source || (!data && bytes))
        return fail(error, TARE_ERROR_ARGUMENT, "tare_source_read: source or data is null");
    if (offset > source->bytes || bytes > source->bytes - offset)
        return fail(error, TARE_ERROR_BOUNDS,
                    "cannot read %" PRIu64 " bytes at %" PRIu64 " of %s, which has %" PRIu64, bytes,
                    offset, source->name, source->bytes);
    if (source->data && bytes) {
        memcpy(data, source->data + offset, bytes);
        return TARE_OK;
    }
    for (uint64_t done = 0; done < bytes;) {
        ssize_t count =
            pread(source->descriptor, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (count == 0)
            return fail_shrunk(source, error);
        if (count > 0)
            done += (uint64_t)count;
        else if (errno != EINTR)
            return fail(error, TARE_ERROR_FILE, "cannot read %s: %s", source->name,
                        strerror(errno));
    }
    return TARE_OK;
}

tare_status source_map(const tare_source *source, uint64_t offset, uint64_t bytes, void **data,
                       tare_error *error) {
    struct stat file;
    if (fstat(source->descriptor, &file) == 0 && (uint64_t)file.st_size < offset + bytes)
        return fail_shrunk(source, error);
    void *mapping = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, source->descriptor, (off_t)offset);
    if (mapping == MAP_FAILED) {
        tare_status status = errno == ENOMEM ? TARE_ERROR_MEMORY : TARE_ERROR_FILE;
        return fail(error, status, "cannot map %s of %s: %s", size_text(bytes).text, source->name,
                    strerror(errno));
    }
    *data = mapping;
    return TARE_OK;
}

void source_prefer_huge_pages(void *mapping, uint64_t bytes) {
    madvise(mapping, bytes, MADV_HUGEPAGE);
}

void source_prefetch(const void *data, uint64_t bytes) {
    uint64_t lead = (uintptr_t)data % machine_page_bytes();
    madvise((char *)data - lead, lead + bytes, MADV_POPULATE_READ);
}
