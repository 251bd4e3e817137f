#include "cli/hub/locate.h"

#include "cli/helper.h"
#include "cli/hub/gather.h"
#include "support/error.h"
#include "support/numbers.h"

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

static tare_status find_cached(struct repository *repository, enum need need, struct path *path,
                               tare_error *error) {
    json_t *names = listing_recall(repository, need);
    if (!names)
        return fail(error, TARE_ERROR_FILE, "it is not in %s", repository->cache.text);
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

tare_status locate_voice_list(const char *model, struct path *path, tare_error *error) {
    return locate(model, "", NEED_HEADERS, path, error);
}
