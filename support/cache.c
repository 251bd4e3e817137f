#include "support/cache.h"

#include "support/memory.h"
#include "support/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_BYTES = sizeof "tare cache 0123456789abcdef\n" - 1 };

struct header {
    char text[HEADER_BYTES + 1];
};

void cache_find_folder(const char *(*variable)(void *context, const char *name), void *context,
                       char *path, size_t capacity) {
    const char *folder = variable(context, "TARE_CACHE"), *below = "";
    if (!folder) {
        folder = variable(context, "XDG_CACHE_HOME");
        below = "/tare";
        if (!folder || *folder != '/') {
            folder = variable(context, "HOME");
            below = "/.cache/tare";
        }
    }
    if (!folder || !*folder || (size_t)snprintf(path, capacity, "%s%s", folder, below) >= capacity)
        *path = 0;
}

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

static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    return folder && *folder && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool read_all(int descriptor, char *data, uint64_t bytes) {
    while (bytes) {
        ssize_t count = read(descriptor, data, bytes);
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
    int descriptor = join(path, folder, name) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return NULL;
    struct stat file;
    bool fits = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) &&
                file.st_size >= HEADER_BYTES && (uint64_t)file.st_size - HEADER_BYTES <= max_bytes;
    uint64_t length = fits ? file.st_size - HEADER_BYTES : 0;
    char *data = fits ? memory_allocate(allocator, length + 1, 1) : NULL;
    struct header header;
    bool is_whole = data && read_all(descriptor, header.text, HEADER_BYTES) &&
                    read_all(descriptor, data, length) &&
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

bool cache_write(const char *folder, const char *name, const void *data, uint64_t bytes) {
    char path[PATH_MAX];
    if (!join(path, folder, name))
        return false;
    make_parents(path);
    struct replacement file;
    replacement_begin(&file, path, HEADER_BYTES + bytes);
    replacement_write(&file, header_for(name, data, bytes).text, HEADER_BYTES);
    replacement_write(&file, data, bytes);
    /* A file that a crash leaves incomplete fails its checksum. */
    return replacement_finish(&file, REPLACE_QUICKLY);
}
