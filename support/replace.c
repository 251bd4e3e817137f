#include "support/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int begin(struct replacement *file, const char *path, uint64_t bytes) {
    /* Writing past `ulimit -f` would raise a signal that ends the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return EFBIG;
    /* Renaming would put a file in the place of a device or a pipe. */
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return S_ISDIR(old.st_mode) ? EISDIR : ENOTSUP;
    if ((!realpath(path, file->path) && snprintf(file->path, PATH_MAX, "%s", path) >= PATH_MAX) ||
        snprintf(file->draft, PATH_MAX, "%s.XXXXXX", file->path) >= PATH_MAX)
        return ENAMETOOLONG;
    file->descriptor = mkostemp(file->draft, O_CLOEXEC);
    return file->descriptor < 0 ? errno : 0;
}

void replacement_begin(struct replacement *file, const char *path, uint64_t bytes) {
    file->descriptor = -1;
    file->cause = begin(file, path, bytes);
}

void replacement_write(struct replacement *file, const void *data, uint64_t bytes) {
    for (uint64_t done = 0; !file->cause && done < bytes;) {
        ssize_t count = write(file->descriptor, (const char *)data + done, bytes - done);
        if (count >= 0)
            done += count;
        else if (errno != EINTR)
            file->cause = errno;
    }
}

void replacement_abandon(struct replacement *file) {
    if (file->descriptor < 0)
        return;
    close(file->descriptor);
    unlink(file->draft);
}

/* Whether or not this succeeds, the folder has one of the two files whole. */
static void sync_folder(char *path) {
    int descriptor = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    fsync(descriptor);
    close(descriptor);
}

bool replacement_finish(struct replacement *file, enum durability durability) {
    if (!file->cause && durability == REPLACE_DURABLY &&
        TEMP_FAILURE_RETRY(fsync(file->descriptor)) != 0)
        file->cause = errno;
    if (file->cause) {
        replacement_abandon(file);
        return false;
    }
    if (close(file->descriptor) != 0 || rename(file->draft, file->path) != 0) {
        file->cause = errno;
        unlink(file->draft);
        return false;
    }
    if (durability == REPLACE_DURABLY)
        sync_folder(file->draft);
    return true;
}
