#include "cli/hub/listing.h"

#include "support/error.h"

#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILES = 1 << 17 };

void listing_add(json_t *names, const char *name) {
    json_object_set_new(names, name, json_true());
}

tare_status listing_parse(const char *text, size_t bytes, struct repository *repository,
                          json_t **names, tare_error *error) {
    *names = NULL;
    if (bytes > MAX_HUB_JSON_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "sent a list of files over the limit of %s",
                    size_text(MAX_HUB_JSON_BYTES).text);
    json_t *listing = json_loadb(text, bytes, 0, NULL);
    const char *commit = json_string_value(json_object_get(listing, "sha"));
    const json_t *files = json_object_get(listing, "siblings");
    tare_status status = TARE_OK;
    *names = json_object();
    if (!commit || !is_plain_name(commit) || !json_is_array(files))
        status = fail(error, TARE_ERROR_FORMAT, "did not answer with a list of files");
    else if (json_array_size(files) > MAX_FILES)
        status = fail(error, TARE_ERROR_FORMAT, "lists more files than the limit of %d", MAX_FILES);
    else
        snprintf(repository->commit, sizeof repository->commit, "%s", commit);
    for (size_t i = 0; status == TARE_OK && i < json_array_size(files); i++)
        listing_add(*names,
                    json_string_value(json_object_get(json_array_get(files, i), "rfilename")));
    json_decref(listing);
    return status;
}

/* The names in a snapshot, which are all that is known of one that another program downloaded. */
static json_t *list_snapshot(const struct repository *repository) {
    json_t *names = json_object();
    struct path root = repository_file(repository, true, "");
    FTS *walk =
        fts_open((char *[]){root.text, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return names;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_level > 0 && (entry->fts_info == FTS_F || entry->fts_info == FTS_SL))
            listing_add(names, entry->fts_path + strlen(root.text) + 1);
    fts_close(walk);
    listing_add(names, repository->file);
    return names;
}

/* huggingface_hub leaves a mark where it has found a file absent. */
static void expect(const struct repository *repository, json_t *names, const char *name) {
    struct path mark = path_format("%s/%s", repository->commit, name);
    if (access(repository_path(repository, ".no_exist", mark.text).text, F_OK) != 0)
        listing_add(names, name);
}

/* transformers caches a model without files that only other classes read. An encoder would then
 * give other vectors, with the wrong pooling, and Bark would have no voices. */
static void expect_companions(const struct repository *repository, json_t *names) {
    json_t *config = json_load_file(repository_file(repository, true, "config.json").text, 0, NULL);
    const char *family = json_string_value(json_object_get(config, "model_type"));
    if (family && has_suffix(family, "bert"))
        expect(repository, names, "modules.json");
    if (family && strcmp(family, "bark") == 0 && repository->voice)
        expect(repository, names, VOICE_INDEX);
    json_decref(config);
}

json_t *listing_recall(struct repository *repository, enum need need) {
    read_word(repository_path(repository, "refs", "main").text, repository->commit,
              sizeof repository->commit);
    if (!is_plain_name(repository->commit))
        return NULL;
    json_t *names = json_load_file(repository_listing(repository).text, 0, NULL);
    if (json_is_object(names))
        return names;
    json_decref(names);
    names = list_snapshot(repository);
    if (need != NEED_TOKENIZER)
        expect_companions(repository, names);
    return names;
}
