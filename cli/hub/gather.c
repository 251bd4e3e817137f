#include "cli/hub/gather.h"

#include "support/error.h"
#include "support/numbers.h"

#include <stdio.h>
#include <string.h>

static const char CONFIG[] = "config.json", WEIGHTS[] = "model.safetensors",
                  INDEX[] = "model.safetensors.index.json";
static const char *const SETTINGS[] = {CONFIG, "generation_config.json", "tokenizer_config.json",
                                       "special_tokens_map.json", "added_tokens.json"};
/* The forms of a tokenizer, in the order that the model reader prefers. */
static const char *const TOKENIZERS[][2] = {
    {"tokenizer.json"}, {"tokenizer.model"}, {"vocab.json", "merges.txt"}};

static bool is_listed(const struct gathering *gathering, const char *name) {
    for (size_t i = 0; i < json_array_size(gathering->names); i++) {
        const char *listed = json_string_value(json_array_get(gathering->names, i));
        if (listed && strcmp(listed, name) == 0)
            return true;
    }
    return false;
}

static tare_status obtain(const struct gathering *gathering, const char *name, bool has_weights,
                          tare_error *error) {
    if (!is_inner_path(name))
        return fail(error, TARE_ERROR_FORMAT, "the file name '%s' would leave the cache", name);
    if (!is_listed(gathering, name))
        return fail(error, TARE_ERROR_FILE, "the repository has no %s", name);
    return gathering->obtain(gathering, name, has_weights, error);
}

static tare_status gather_shards(const struct gathering *gathering, tare_error *error) {
    tare_status status = obtain(gathering, INDEX, false, error);
    if (status != TARE_OK)
        return status;
    struct path path = repository_file(gathering->repository, gathering->whole, INDEX);
    json_t *index = json_load_file(path.text, 0, NULL), *obtained = json_object();
    json_t *shards = json_object_get(index, "weight_map"), *shard;
    if (!json_object_size(shards))
        status = fail(error, TARE_ERROR_FORMAT, "%s is not an index of shards", INDEX);
    const char *tensor;
    json_object_foreach(shards, tensor, shard) {
        const char *name = json_string_value(shard);
        if (status != TARE_OK || !name || json_object_get(obtained, name))
            continue;
        status = obtain(gathering, name, true, error);
        json_object_set_new(obtained, name, json_true());
    }
    json_decref(obtained);
    json_decref(index);
    return status;
}

static tare_status gather_tokenizer(const struct gathering *gathering, tare_error *error) {
    size_t form = 0;
    while (form < COUNT_OF(TOKENIZERS) && !is_listed(gathering, TOKENIZERS[form][0]))
        form++;
    const char *const *names = TOKENIZERS[form < COUNT_OF(TOKENIZERS) ? form : 0];
    tare_status status = obtain(gathering, names[0], false, error);
    return status == TARE_OK && names[1] ? obtain(gathering, names[1], false, error) : status;
}

/* Optional files come first, so that an interrupted download never looks complete. */
static tare_status gather_folder(const struct gathering *gathering, tare_error *error) {
    tare_status status = TARE_OK;
    for (size_t i = 0; i < COUNT_OF(SETTINGS) && status == TARE_OK; i++)
        if (is_listed(gathering, SETTINGS[i]))
            status = obtain(gathering, SETTINGS[i], false, error);
    if (status == TARE_OK)
        status = gather_tokenizer(gathering, error);
    if (status != TARE_OK || gathering->need == NEED_TOKENIZER)
        return status;
    return is_listed(gathering, WEIGHTS) ? obtain(gathering, WEIGHTS, true, error)
                                         : gather_shards(gathering, error);
}

struct choices {
    size_t count;
    const char *last;
    char text[800];
};

static struct choices find_gguf_files(const struct gathering *gathering) {
    static const char MORE[] = ", and more";
    struct choices choices = {0};
    char *end = choices.text;
    bool is_cut = false;
    for (size_t i = 0; i < json_array_size(gathering->names); i++) {
        const char *name = json_string_value(json_array_get(gathering->names, i));
        if (!name || !has_suffix(name, ".gguf"))
            continue;
        is_cut |= (end - choices.text) + 2 + strlen(name) + sizeof MORE > sizeof choices.text;
        if (!is_cut)
            end = stpcpy(stpcpy(end, choices.count ? ", " : ""), name);
        choices.count++;
        choices.last = name;
    }
    stpcpy(end, is_cut ? MORE : "");
    return choices;
}

/* Gives the GGUF file to use, or null for the folder. */
static tare_status choose(const struct gathering *gathering, const char **file, tare_error *error) {
    struct choices choices = find_gguf_files(gathering);
    *file = gathering->repository->file;
    if (*file && choices.count && !is_listed(gathering, *file))
        return fail(error, TARE_ERROR_FILE, "there is no such file; the repository has %s",
                    choices.text);
    bool has_weights = is_listed(gathering, WEIGHTS) || is_listed(gathering, INDEX);
    if (*file || (has_weights && is_listed(gathering, CONFIG)))
        return TARE_OK;
    if (choices.count > 1)
        return fail(error, TARE_ERROR_ARGUMENT, "name one of its %zu files, as hf:%s/FILE: %s",
                    choices.count, gathering->repository->id, choices.text);
    *file = choices.last;
    if (*file || gathering->need == NEED_TOKENIZER)
        return TARE_OK;
    return fail(error, TARE_ERROR_UNSUPPORTED,
                "the repository has neither a GGUF file nor %s with %s", WEIGHTS, CONFIG);
}

tare_status gather(const struct gathering *gathering, struct path *model, tare_error *error) {
    const char *file;
    tare_status status = choose(gathering, &file, error);
    if (status != TARE_OK)
        return status;
    *model = repository_file(gathering->repository, gathering->whole, file ? file : "");
    return file ? obtain(gathering, file, true, error) : gather_folder(gathering, error);
}
