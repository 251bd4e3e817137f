#include "cli/fetch/store.h"

#include "cli/fetch/header.h"
#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of a file without weights, which even a plan downloads whole. */
enum { MAX_SETTINGS_BYTES = 256 << 20 };

static tare_status fail_at(const char *path, tare_error *error) {
    return fail(error, TARE_ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
}

/* Returns false, with errno set, if a folder above the path cannot be made. */
static bool make_parents(const char *path) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        if (mkdir(path_format("%.*s", (int)(slash - path), path).text, 0777) != 0 &&
            errno != EEXIST)
            return false;
    return true;
}

static int create(const char *path, int flags) {
    return make_parents(path) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666) : -1;
}

/* Closes a file, and if `status` says that it is complete, gives it its final name. */
static tare_status publish(tare_status status, int descriptor, const char *draft, const char *path,
                           tare_error *error) {
    if (status == TARE_OK && (fsync(descriptor) != 0 || rename(draft, path) != 0))
        status = fail_at(path, error);
    close(descriptor);
    return status;
}

static struct path draft_of(const char *path) {
    return path_format("%s.%d.incomplete", path, (int)getpid());
}

static tare_status store_text(const char *path, const char *text, tare_error *error) {
    struct path draft = draft_of(path);
    int descriptor = create(draft.text, O_TRUNC);
    if (descriptor < 0)
        return fail_at(path, error);
    tare_status status = dprintf(descriptor, "%s", text) < 0 ? fail_at(path, error) : TARE_OK;
    status = publish(status, descriptor, draft.text, path, error);
    unlink(draft.text);
    return status;
}

tare_status store_commit(const struct repository *repository, const json_t *names,
                         tare_error *error) {
    /* Other programs take a ref without a snapshot, even an empty one, for damage. */
    struct path snapshot = repository_file(repository, true, ".");
    if (!make_parents(snapshot.text))
        return fail_at(snapshot.text, error);
    char *listing = json_dumps(names, 0);
    if (!listing)
        return fail_memory(error, "saving the list of files");
    tare_status status = store_text(repository_listing(repository).text, listing, error);
    free(listing);
    if (status != TARE_OK)
        return status;
    return store_text(repository_path(repository, "refs", "main").text, repository->commit, error);
}

/* Returns a descriptor that holds the lock until it is closed, or -1. */
static int lock(const char *path, const char *name) {
    for (;;) {
        int descriptor = create(path, 0);
        if (descriptor < 0)
            return -1;
        int result = flock(descriptor, LOCK_EX | LOCK_NB);
        if (result != 0 && errno == EWOULDBLOCK) {
            console_say("waiting for another download of %s", name);
            result = flock(descriptor, LOCK_EX);
        }
        struct stat held;
        bool locked = result == 0 && fstat(descriptor, &held) == 0;
        /* A holder that deletes the file as it leaves has left this lock on nothing. */
        if (locked && held.st_nlink > 0)
            return descriptor;
        close(descriptor);
        if (!locked)
            return -1;
    }
}

static bool is_complete(const char *path, const struct remote_file *file) {
    struct stat facts;
    return stat(path, &facts) == 0 && (uint64_t)facts.st_size == file->bytes;
}

static tare_status download(struct client *client, const struct remote_file *file, const char *name,
                            const char *blob, tare_error *error) {
    struct path draft = path_format("%s.incomplete", blob);
    struct stat facts;
    bool resumes = stat(draft.text, &facts) == 0 && (uint64_t)facts.st_size <= file->bytes;
    uint64_t first = resumes ? facts.st_size : 0;
    int descriptor = create(draft.text, resumes ? 0 : O_TRUNC);
    if (descriptor < 0)
        return fail_at(draft.text, error);
    struct progress progress = progress_start(name, first);
    tare_status status =
        client_read(client, file, first, file->bytes, descriptor, &progress, error);
    progress_finish(&progress);
    /* What came from a server that contradicts itself is no start for the next attempt. */
    if (status == TARE_ERROR_FORMAT)
        unlink(draft.text);
    return publish(status, descriptor, draft.text, blob, error);
}

static tare_status download_header(struct client *client, const struct remote_file *file,
                                   const char *path, tare_error *error) {
    struct path draft = path_format("%s.incomplete", path);
    int descriptor = create(draft.text, O_TRUNC);
    if (descriptor < 0)
        return fail_at(draft.text, error);
    return publish(header_download(client, file, descriptor, error), descriptor, draft.text, path,
                   error);
}

/* The link is relative, so that the cache can be moved. */
static tare_status link_blob(const char *path, const char *name, const char *etag,
                             tare_error *error) {
    struct path target = path_format("../../blobs/%s", etag), draft = draft_of(path);
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        target = path_format("../%s", target.text);
    if (!make_parents(path) || symlink(target.text, draft.text) != 0 ||
        rename(draft.text, path) != 0)
        return fail_at(path, error);
    return TARE_OK;
}

static tare_status store_locked(struct client *client, const struct remote_file *file,
                                const char *name, bool whole, bool has_weights, tare_error *error) {
    const struct repository *repository = client->repository;
    struct path blob = repository_path(repository, "blobs", file->etag);
    struct path own = repository_file(repository, false, name);
    tare_status status = TARE_OK;
    if (!is_complete(blob.text, file)) {
        if (has_weights && !whole)
            return download_header(client, file, own.text, error);
        status = download(client, file, name, blob.text, error);
    }
    if (status == TARE_OK)
        status = link_blob(repository_file(repository, true, name).text, name, file->etag, error);
    /* A header that an earlier plan left gives way to the whole file. */
    if (status == TARE_OK && (!whole || access(own.text, F_OK) == 0))
        status = link_blob(own.text, name, file->etag, error);
    return status;
}

tare_status store_file(struct client *client, const char *name, bool whole, bool has_weights,
                       tare_error *error) {
    const struct repository *repository = client->repository;
    if (access(repository_file(repository, whole, name).text, F_OK) == 0)
        return TARE_OK;
    struct remote_file file;
    tare_status status = client_describe(client, name, &file, error);
    if (status != TARE_OK)
        return status;
    if (!has_weights && file.bytes > MAX_SETTINGS_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "is larger than the limit of %s for settings",
                    size_text(MAX_SETTINGS_BYTES).text);
    struct path lock_path =
        path_format("%s/.locks/%s/%s.lock", repository->cache.text, repository->folder, file.etag);
    int held = lock(lock_path.text, name);
    if (held < 0)
        return fail_at(lock_path.text, error);
    status = store_locked(client, &file, name, whole, has_weights, error);
    close(held);
    return status;
}
