#include "cli/hub/gather.h"

#include "support/error.h"
#include "support/numbers.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Shards, parts, or folders for pooling. */
enum { MAX_FILES_OF_A_KIND = 1024 };
enum { MAX_PATH_BYTES = 1024 };

static const char CONFIG[] = "config.json";
/* Patterns of the small files that are read if they are there. */
static const char *const SETTINGS[] = {CONFIG,
                                       "generation_config.json",
                                       "tokenizer_config.json",
                                       "special_tokens_map.json",
                                       "added_tokens.json",
                                       "chat_template.jinja",
                                       "modules.json",
                                       "sentence_bert_config.json",
                                       "config_sentence_transformers.json",
                                       "*_Pooling/config.json",
                                       VOICE_INDEX};
/* The forms of a tokenizer and of the weights, in the order that the model reader prefers. */
static const char *const TOKENIZERS[][2] = {
    {"tokenizer.json"}, {"tokenizer.model"}, {"vocab.json", "merges.txt"}, {"vocab.txt"}};
static const char *const WEIGHTS[] = {"model.safetensors", "model.safetensors.index.json",
                                      "pytorch_model.bin", "pytorch_model.bin.index.json"};

static bool is_listed(const struct gathering *gathering, const char *name) {
    return json_object_get(gathering->names, name) != NULL;
}

static tare_status check_count(size_t count, tare_error *error) {
    if (count > MAX_FILES_OF_A_KIND)
        return fail(error, TARE_ERROR_FORMAT, "the model has more files than the limit of %d",
                    MAX_FILES_OF_A_KIND);
    return TARE_OK;
}

static tare_status obtain(const struct gathering *gathering, const char *name, bool has_weights,
                          tare_error *error) {
    if (strlen(name) > MAX_PATH_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "a file's name is longer than the limit of %d bytes",
                    MAX_PATH_BYTES);
    if (!is_inner_path(name))
        return fail(error, TARE_ERROR_FORMAT, "the file name '%s' would leave the cache", name);
    if (!is_listed(gathering, name))
        return fail(error, TARE_ERROR_FILE, "the repository has no %s", name);
    return gathering->obtain(gathering, name, has_weights, error);
}

/* Obtains a JSON file and gives its value, or null if it has none. */
static tare_status obtain_json(const struct gathering *gathering, const char *name, json_t **value,
                               tare_error *error) {
    *value = NULL;
    tare_status status = obtain(gathering, name, false, error);
    struct path path = repository_file(gathering->repository, gathering->whole, name);
    FILE *stream = status == TARE_OK ? fopen(path.text, "re") : NULL;
    if (!stream)
        return status;
    struct stat facts;
    char mark[3];
    if (fread(mark, sizeof mark, 1, stream) != 1 || memcmp(mark, "\xEF\xBB\xBF", sizeof mark) != 0)
        fseek(stream, 0, SEEK_SET);
    if (fstat(fileno(stream), &facts) == 0 && facts.st_size > MAX_HUB_JSON_BYTES)
        status = fail(error, TARE_ERROR_FORMAT, "%s is larger than the limit of %s", name,
                      size_text(MAX_HUB_JSON_BYTES).text);
    else
        *value = json_loadf(stream, 0, NULL);
    fclose(stream);
    return status;
}

/* Obtains each file of a listing, and releases that. */
static tare_status obtain_all(const struct gathering *gathering, json_t *names, bool has_weights,
                              tare_error *error) {
    tare_status status = check_count(json_object_size(names), error);
    const char *name;
    json_t *value;
    json_object_foreach(names, name, value) {
        if (status == TARE_OK)
            status = obtain(gathering, name, has_weights, error);
    }
    json_decref(names);
    return status;
}

/* Obtains, once each, the files that the members of an object name. */
static tare_status obtain_members(const struct gathering *gathering, json_t *object,
                                  bool has_weights, tare_error *error) {
    json_t *names = json_object(), *member;
    const char *key;
    json_object_foreach(object, key, member) {
        listing_add(names, json_string_value(member));
    }
    return obtain_all(gathering, names, has_weights, error);
}

/* Null if the repository has no weights that belong to a folder. */
static const char *find_weights(const struct gathering *gathering) {
    for (size_t i = 0; i < COUNT_OF(WEIGHTS); i++)
        if (is_listed(gathering, WEIGHTS[i]))
            return WEIGHTS[i];
    return NULL;
}

static tare_status gather_weights(const struct gathering *gathering, const char *name,
                                  tare_error *error) {
    if (!has_suffix(name, ".json"))
        return obtain(gathering, name, true, error);
    json_t *index;
    tare_status status = obtain_json(gathering, name, &index, error);
    json_t *shards = json_object_get(index, "weight_map");
    if (status == TARE_OK)
        status = json_object_size(shards)
                     ? obtain_members(gathering, shards, true, error)
                     : fail(error, TARE_ERROR_FORMAT, "%s is not an index of shards", name);
    json_decref(index);
    return status;
}

static tare_status gather_voice(const struct gathering *gathering, tare_error *error) {
    json_t *voices;
    tare_status status = obtain_json(gathering, VOICE_INDEX, &voices, error);
    json_t *files = json_object_get(voices, gathering->repository->voice);
    if (status == TARE_OK)
        status = obtain_members(gathering, files, false, error);
    json_decref(voices);
    return status;
}

static tare_status gather_settings(const struct gathering *gathering, tare_error *error) {
    json_t *names = json_object(), *value;
    const char *name;
    json_object_foreach(gathering->names, name, value) {
        for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
            if (fnmatch(SETTINGS[i], name, FNM_PATHNAME) == 0)
                listing_add(names, name);
    }
    return obtain_all(gathering, names, false, error);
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
    tare_status status = gather_settings(gathering, error);
    if (status == TARE_OK)
        status = gather_tokenizer(gathering, error);
    if (status == TARE_OK && gathering->repository->voice && is_listed(gathering, VOICE_INDEX))
        status = gather_voice(gathering, error);
    if (status != TARE_OK || gathering->need == NEED_TOKENIZER)
        return status;
    return gather_weights(gathering, find_weights(gathering), error);
}

/* What the name of a GGUF file says. One that is not split is the only part of one. */
struct part {
    int stem_bytes;
    long number, count;
};

static struct part part_of(const char *name) {
    static const char SUFFIX[] = "-00001-of-00003.gguf";
    int stem_bytes = (int)strlen(name) - (int)strlen(SUFFIX);
    if (fnmatch("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf", name, 0) != 0)
        return (struct part){0, 1, 1};
    return (struct part){stem_bytes, strtol(name + stem_bytes + 1, NULL, 10),
                         strtol(strrchr(name, '-') + 1, NULL, 10)};
}

static struct path name_part(const char *name, long number) {
    struct part part = part_of(name);
    return part.count <= 1
               ? path_format("%s", name)
               : path_format("%.*s-%05ld-of-%05ld.gguf", part.stem_bytes, name, number, part.count);
}

/* The first part holds the tokenizer. */
static tare_status gather_parts(const struct gathering *gathering, const char *name,
                                tare_error *error) {
    long count = gathering->need == NEED_TOKENIZER ? 1 : max_i64(part_of(name).count, 1);
    tare_status status = check_count(count, error);
    for (long number = 1; number <= count && status == TARE_OK; number++)
        status = obtain(gathering, name_part(name, number).text, true, error);
    return status;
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
    const char *name;
    json_t *value;
    json_object_foreach(gathering->names, name, value) {
        if (!has_suffix(name, ".gguf") || part_of(name).number > 1)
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
    if (*file || (find_weights(gathering) && is_listed(gathering, CONFIG)))
        return TARE_OK;
    if (choices.count > 1)
        return fail(error, TARE_ERROR_ARGUMENT, "name one of its %zu files, as hf:%s/FILE: %s",
                    choices.count, gathering->repository->id, choices.text);
    *file = choices.last;
    if (*file || gathering->need == NEED_TOKENIZER)
        return TARE_OK;
    return fail(error, TARE_ERROR_UNSUPPORTED,
                "the repository has neither a GGUF file nor %s with %s or %s", CONFIG, WEIGHTS[0],
                WEIGHTS[2]);
}

tare_status gather(const struct gathering *gathering, struct path *model, tare_error *error) {
    const char *file;
    tare_status status = choose(gathering, &file, error);
    if (status != TARE_OK)
        return status;
    *model = repository_file(gathering->repository, gathering->whole,
                             file ? name_part(file, 1).text : "");
    return file ? gather_parts(gathering, file, error) : gather_folder(gathering, error);
}
