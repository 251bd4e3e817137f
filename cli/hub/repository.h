/* A Hugging Face repository, and its folder in the standard cache:
 *
 *     models--OWNER--NAME/refs/main               the commit
 *                         blobs/ETAG              a file's bytes
 *                         snapshots/COMMIT/FILE   a link to a blob
 *                         tare/COMMIT.json        the names of the commit's files
 *                         tare/COMMIT/FILE        a link, or a sparse file with only a header
 *
 * Other programs never look in tare/, so they cannot take a header for a whole file. */
#ifndef TARE_CLI_HUB_REPOSITORY_H
#define TARE_CLI_HUB_REPOSITORY_H

#include <limits.h>
#include <stdbool.h>
#include <tare/base.h>

/* How much of a model a command reads. Each includes the one before. */
enum need { NEED_TOKENIZER, NEED_HEADERS, NEED_WEIGHTS };

/* One that was cut short is still too long for the system, so it names no other file. */
struct path {
    char text[PATH_MAX + 1];
};

struct path path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct repository {
    char id[NAME_MAX];     /* OWNER/NAME */
    const char *file;      /* or null */
    const char *voice;     /* of a speech model; empty for only their list, or null */
    char folder[NAME_MAX]; /* its name within the cache */
    struct path home;      /* HF_HOME */
    struct path cache;
    char commit[NAME_MAX]; /* empty until it is known */
};

/* `reference` is what follows "hf:". It and `voice` must outlive the repository. */
tare_status repository_parse(const char *reference, const char *voice,
                             struct repository *repository, tare_error *error);

/* Paths in the repository's folder: any, then a file or for "" the folder of the commit. */
struct path repository_path(const struct repository *repository, const char *area,
                            const char *name);
struct path repository_file(const struct repository *repository, bool whole, const char *name);
struct path repository_listing(const struct repository *repository);

/* Whether a name from outside is safe as one component of a path. */
bool is_plain_name(const char *name);
/* Whether a name from outside stays below the folder that it is appended to. */
bool is_inner_path(const char *name);
bool has_suffix(const char *name, const char *suffix);

/* An environment variable; null if it is unset or empty. */
const char *setting(const char *name);
/* Reads the first word of a small file, or gives an empty one. */
void read_word(const char *path, char *word, int capacity);

#endif
