#include "cli/hub/repository.h"

#include "support/error.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The hub's own limit on an owner or a name. */
enum { MAX_NAME_LENGTH = 96 };

struct path path_format(const char *format, ...) {
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

bool is_plain_name(const char *name) {
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    return length > 0 && length <= MAX_NAME_LENGTH && !name[length] && name[0] != '.';
}

bool is_inner_path(const char *name) {
    for (;; name++) {
        size_t length = strcspn(name, "/");
        if (strspn(name, ".") == length)
            return false;
        name += length;
        if (!*name)
            return true;
    }
}

bool has_suffix(const char *name, const char *suffix) {
    size_t length = strlen(name), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(name + length - suffix_length, suffix) == 0;
}

const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void read_word(const char *path, char *word, int capacity) {
    FILE *stream = fopen(path, "re");
    if (!stream || !fgets(word, capacity, stream))
        word[0] = '\0';
    word[strcspn(word, " \t\r\n")] = '\0';
    if (stream)
        fclose(stream);
}

/* Expands a leading "~", which a shell leaves in quoted values and files of settings. */
static struct path expand(const char *path) {
    if (path[0] != '~' || (path[1] && path[1] != '/'))
        return path_format("%s", path);
    const char *home = setting("HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    return path_format("%s%s", home ? home : user ? user->pw_dir : "~", path + 1);
}

static void find_cache(struct repository *repository) {
    const char *home = setting("HF_HOME"), *caches = setting("XDG_CACHE_HOME");
    repository->home =
        home ? expand(home)
             : path_format("%s/huggingface", expand(caches ? caches : "~/.cache").text);
    const char *cache = setting("HF_HUB_CACHE");
    if (!cache)
        cache = setting("HUGGINGFACE_HUB_CACHE");
    repository->cache = cache ? expand(cache) : path_format("%s/hub", repository->home.text);
}

/* Copies the next component, cut to a length that is still too long, and returns what follows. */
static const char *take_component(const char *text, char name[MAX_NAME_LENGTH + 2]) {
    int length = (int)strcspn(text, "/");
    snprintf(name, MAX_NAME_LENGTH + 2, "%.*s", length, text);
    return text + length + (text[length] == '/');
}

tare_status repository_parse(const char *reference, const char *voice,
                             struct repository *repository, tare_error *error) {
    char owner[MAX_NAME_LENGTH + 2], name[MAX_NAME_LENGTH + 2];
    const char *file = take_component(take_component(reference, owner), name);
    if (!is_plain_name(owner) || !is_plain_name(name) || (*file && !is_inner_path(file)))
        return fail(error, TARE_ERROR_ARGUMENT, "hf:%s is not of the form hf:OWNER/NAME[/FILE]",
                    reference);
    if (*file && !has_suffix(file, ".gguf"))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "hf:%s does not name a GGUF file; for other weights, give hf:%s/%s", reference,
                    owner, name);
    *repository = (struct repository){.file = *file ? file : NULL, .voice = voice};
    snprintf(repository->id, sizeof repository->id, "%s/%s", owner, name);
    snprintf(repository->folder, sizeof repository->folder, "models--%s--%s", owner, name);
    find_cache(repository);
    return TARE_OK;
}

struct path repository_path(const struct repository *repository, const char *area,
                            const char *name) {
    return path_format("%s/%s/%s/%s", repository->cache.text, repository->folder, area, name);
}

struct path repository_file(const struct repository *repository, bool whole, const char *name) {
    return repository_path(repository, whole ? "snapshots" : "tare",
                           path_format("%s%s%s", repository->commit, *name ? "/" : "", name).text);
}

struct path repository_listing(const struct repository *repository) {
    return repository_path(repository, "tare", path_format("%s.json", repository->commit).text);
}
