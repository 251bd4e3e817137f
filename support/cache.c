#include "support/cache.h"

#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_BYTES = sizeof "tare cache 0123456789abcdef\n" - 1 };

struct header {
    char text[HEADER_BYTES + 1];
};

uint64_t cache_hash(uint64_t hash, const void *data, uint64_t bytes) {
    /* FNV-1a, with its offset taken out between calls. */
    const uint64_t offset = UINT64_C(0xCBF29CE484222325), prime = UINT64_C(0x100000001B3);
    hash ^= offset;
    for (uint64_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * prime;
    return hash ^ offset;
}

static struct header header_for(const char *name, const void *data, uint64_t bytes) {
    struct header header;
    snprintf(header.text, sizeof header.text, "tare cache %016" PRIx64 "\n",
             cache_hash(cache_hash(0, name, strlen(name)), data, bytes));
    return header;
}

static bool join(char path[PATH_MAX], const char *folder, const char *name, const char *suffix) {
    return folder && *folder &&
           snprintf(path, PATH_MAX, "%s/%s%s", folder, name, suffix) < PATH_MAX;
}

static bool transfer(int descriptor, bool is_write, char *data, uint64_t bytes) {
    while (bytes) {
        ssize_t count = is_write ? write(descriptor, data, bytes) : read(descriptor, data, bytes);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return false;
        data += count;
        bytes -= count;
    }
    return true;
}

void *cache_read(const tare_allocator *allocator, const char *folder, const char *name,
                 uint64_t max_bytes, uint64_t *bytes) {
    char path[PATH_MAX];
    *bytes = 0;
    /* Without O_NONBLOCK, a pipe in the file's place would hang the call. */
    int descriptor =
        join(path, folder, name, "") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return NULL;
    struct stat file;
    bool fits = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) &&
                file.st_size >= HEADER_BYTES && (uint64_t)file.st_size - HEADER_BYTES <= max_bytes;
    uint64_t length = fits ? file.st_size - HEADER_BYTES : 0;
    char *data = fits ? memory_allocate(allocator, length + 1, 1) : NULL;
    struct header header;
    bool is_whole = data && transfer(descriptor, false, header.text, HEADER_BYTES) &&
                    transfer(descriptor, false, data, length) &&
                    memcmp(header.text, header_for(name, data, length).text, HEADER_BYTES) == 0;
    close(descriptor);
    if (!is_whole) {
        memory_free(data);
        return NULL;
    }
    *bytes = length;
    return data;
}

/* A failure shows when the file is created. */
static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Writing past `ulimit -f` would raise a signal that ends the process. */
static bool is_within_file_limit(uint64_t bytes) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

bool cache_write(const char *folder, const char *name, const void *data, uint64_t bytes) {
    char path[PATH_MAX], draft[PATH_MAX];
    if (!join(path, folder, name, "") || !join(draft, folder, name, ".XXXXXX") ||
        !is_within_file_limit(HEADER_BYTES + bytes))
        return false;
    make_parents(path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    /* Nothing is synced: a file that a crash leaves incomplete fails its checksum. */
    struct header header = header_for(name, data, bytes);
    bool is_written = transfer(descriptor, true, header.text, HEADER_BYTES) &&
                      transfer(descriptor, true, (char *)data, bytes);
    is_written = close(descriptor) == 0 && is_written && rename(draft, path) == 0;
    if (!is_written)
        unlink(draft);
    return is_written;
}
