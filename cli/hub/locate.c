#include "cli/hub/locate.h"

#include "cli/helper.h"
#include "cli/hub/gather.h"
#include "support/error.h"
#include "support/numbers.h"

#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char PREFIX[] = "hf:";

static tare_status require_cached(const struct gathering *gathering, const char *name,
                                  bool has_weights, tare_error *error) {
    (void)has_weights;
    if (access(repository_file(gathering->repository, gathering->whole, name).text, F_OK) != 0)
        return fail(error, TARE_ERROR_FILE, "%s is not in the cache", name);
    return TARE_OK;
}

/* The names in a snapshot, which are all that is known of one that another program downloaded. */
static json_t *list_snapshot(const struct repository *repository) {
    json_t *names = json_array();
    struct path root = repository_file(repository, true, "");
    FTS *walk =
        fts_open((char *[]){root.text, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return names;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_level > 0 && (entry->fts_info == FTS_F || entry->fts_info == FTS_SL))
            json_array_append_new(names, json_string(entry->fts_path + strlen(root.text) + 1));
    fts_close(walk);
    if (repository->file)
        json_array_append_new(names, json_string(repository->file));
    return names;
}

/* transformers caches an encoder without the file that says how to pool, and with the wrong pooling
 * it would give other vectors. huggingface_hub leaves a mark where it has found a file absent. */
static void expect_pooling(const struct repository *repository, json_t *names) {
    json_t *config = json_load_file(repository_file(repository, true, "config.json").text, 0, NULL);
    const char *family = json_string_value(json_object_get(config, "model_type"));
    struct path mark = path_format("%s/modules.json", repository->commit);
    if (family && has_suffix(family, "bert") &&
        access(repository_path(repository, ".no_exist", mark.text).text, F_OK) != 0)
        json_array_append_new(names, json_string("modules.json"));
    json_decref(config);
}

static tare_status find_cached(struct repository *repository, enum need need, struct path *path,
                               tare_error *error) {
    read_word(repository_path(repository, "refs", "main").text, repository->commit,
              sizeof repository->commit);
    if (!is_plain_name(repository->commit))
        return fail(error, TARE_ERROR_FILE, "it is not in %s", repository->cache.text);
    json_t *names = json_load_file(repository_listing(repository).text, 0, NULL);
    if (!names) {
        names = list_snapshot(repository);
        if (need != NEED_TOKENIZER)
            expect_pooling(repository, names);
    }
    struct gathering gathering = {repository, names, need, true, .obtain = require_cached};
    tare_status status = gather(&gathering, path, error);
    gathering.whole = false;
    if (status != TARE_OK && need != NEED_WEIGHTS)
        status = gather(&gathering, path, NULL);
    json_decref(names);
    return status;
}

static bool is_offline(void) {
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = setting("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < COUNT_OF(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

/* See fetch/main.c for the other side. */
static tare_status fetch(const char *reference, const char *voice, enum need need,
                         struct path *path, tare_error *error) {
    struct path program = helper_path("tare-fetch");
    char need_digit[] = {(char)('0' + need), '\0'};
    struct helper helper;
    const char *words[] = {program.text, need_digit, reference, voice, NULL};
    if (helper_start(words, &helper, error))
        return TARE_ERROR_FILE;
    path->text[fread(path->text, 1, PATH_MAX, helper.output)] = '\0';
    int outcome = helper_finish(&helper);
    if (outcome < 0 || !WIFEXITED(outcome) || !path->text[0])
        return fail(error, TARE_ERROR_FILE, "%s ended without an answer", program.text);
    tare_status status = WEXITSTATUS(outcome);
    return status == TARE_OK ? TARE_OK : fail(error, status, "%s", path->text);
}

static tare_status locate(const char *model, const char *voice, enum need need, struct path *path,
                          tare_error *error) {
    if (strncmp(model, PREFIX, strlen(PREFIX)) != 0) {
        *path = path_format("%s", model);
        return TARE_OK;
    }
    const char *reference = model + strlen(PREFIX);
    struct repository repository;
    tare_status status = repository_parse(reference, voice, &repository, error);
    if (status != TARE_OK)
        return status;
    status = find_cached(&repository, need, path, error);
    if (status != TARE_OK && !is_offline())
        status = fetch(reference, voice, need, path, error);
    if (status != TARE_OK)
        error_prefix(error, "cannot get %s%s", model,
                     is_offline() ? " while HF_HUB_OFFLINE is set" : "");
    return status;
}

tare_status locate_model(const char *model, enum need need, struct path *path, tare_error *error) {
    return locate(model, NULL, need, path, error);
}

tare_status locate_voice(const char *model, const char *voice, struct path *path,
                         tare_error *error) {
    bool is_name = voice && !has_suffix(voice, ".npz");
    return locate(model, is_name ? voice : NULL, NEED_WEIGHTS, path, error);
}
