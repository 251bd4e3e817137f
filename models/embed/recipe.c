#include "models/embed/recipe.h"

#include "models/formats/json.h"
#include "models/tokenizer/text.h"
#include "support/numbers.h"

#include <math.h>
#include <stdio.h>

enum { MAX_PROMPT_BYTES = 4096 };

/* ---- A folder ---- */

struct reading {
    tare_model *model;
    struct embedding_recipe *recipe;
    struct region region; /* for the trees */
    bool pools_prompt;
    tare_error *error;
};

static tare_status read_optional(struct reading *reading, const char *name, struct value *root) {
    return json_read_optional(checkpoint_place(reading->model->checkpoint), name, &reading->region,
                              root, reading->error);
}

static tare_status refuse(const struct reading *reading, const char *file, const char *what,
                          const char *name) {
    return fail(reading->error, TARE_ERROR_UNSUPPORTED,
                "%s: its %s has %s '%s', which tare does not support",
                checkpoint_path(reading->model->checkpoint), file, what, name);
}

static tare_status fail_mistyped(const struct reading *reading, const char *file, const char *key,
                                 const char *expected) {
    return fail(reading->error, TARE_ERROR_FORMAT, "%s: '%s' in %s is not %s",
                checkpoint_path(reading->model->checkpoint), key, file, expected);
}

/* One that is absent leaves `*flag` as it was. */
static tare_status read_flag(const struct reading *reading, const char *file,
                             const struct value *root, const char *key, bool *flag) {
    const struct value *found = value_member(root, key);
    if (found && found->kind != VALUE_BOOLEAN)
        return fail_mistyped(reading, file, key, "true or false");
    *flag = value_boolean(found, *flag);
    return TARE_OK;
}

/* Older files have a flag for each mode, and newer ones a name or a list of names. */
static tare_status choose_pooling(struct reading *reading, const char *file,
                                  const struct value *root) {
    static const struct {
        const char *name;
        const char *flag;
        tare_pooling pooling;
    } modes[] = {
        {"mean", "pooling_mode_mean_tokens", TARE_POOLING_MEAN},
        {"cls", "pooling_mode_cls_token", TARE_POOLING_FIRST},
        {"lasttoken", "pooling_mode_lasttoken", TARE_POOLING_LAST},
        {"max", "pooling_mode_max_tokens", 0},
        {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", 0},
        {"weightedmean", "pooling_mode_weightedmean_tokens", 0},
    };
    const struct value *named = value_member(root, "pooling_mode");
    if (value_item(named, 1))
        return refuse(reading, file, "the second pooling mode",
                      text_of_value(value_item(named, 1)).start);
    if (value_item(named, 0))
        named = value_item(named, 0);
    tare_pooling chosen = 0;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        bool is_set = value_equals(named, modes[i].name);
        if (!named && read_flag(reading, file, root, modes[i].flag, &is_set))
            return TARE_ERROR_FORMAT;
        if (!is_set)
            continue;
        if (chosen || !modes[i].pooling)
            return refuse(reading, file, chosen ? "the second pooling mode" : "the pooling mode",
                          modes[i].name);
        chosen = modes[i].pooling;
    }
    if (named && !chosen)
        return refuse(reading, file, "the pooling mode", text_of_value(named).start);
    reading->recipe->pooling = chosen ? chosen : TARE_POOLING_MEAN;
    return read_flag(reading, file, root, "include_prompt", &reading->pools_prompt);
}

static tare_status read_pooling(struct reading *reading, const struct value *folder) {
    char name[256];
    if (!file_stays_inside(folder) ||
        snprintf(name, sizeof name, "%s/config.json", folder->string) >= (int)sizeof name)
        return refuse(reading, "modules.json", "the pooling module in",
                      text_of_value(folder).start);
    struct value root;
    tare_status status = json_read_file(checkpoint_place(reading->model->checkpoint), name, NULL,
                                        &reading->region, &root, reading->error);
    return status ? status : choose_pooling(reading, name, &root);
}

/* The package has moved its classes between versions, so only the last name counts. */
static bool is_module(const char *type, const char *name) {
    return text_starts_with(text_of(type), text_of("sentence_transformers.")) &&
           strcmp(strrchr(type, '.') + 1, name) == 0;
}

static tare_status read_modules(struct reading *reading) {
    static const char *const order[] = {"Transformer", "Pooling", "Normalize"};
    struct value root;
    tare_status status = json_read_file(checkpoint_place(reading->model->checkpoint),
                                        "modules.json", &(struct json_options){.is_array = true},
                                        &reading->region, &root, reading->error);
    for (uint32_t i = 0; !status && value_item(&root, i); i++) {
        const char *type = text_of_value(value_member(&root.items[i], "type")).start;
        const struct value *path = value_member(&root.items[i], "path");
        if (i >= COUNT_OF(order) || !is_module(type, order[i]))
            return refuse(reading, "modules.json", "the module", type);
        if (i == 0 && text_of_value(path).bytes)
            return refuse(reading, "modules.json", "the transformer in", path->string);
        if (i == 1)
            status = read_pooling(reading, path);
        reading->recipe->scaling = i == 2 ? TARE_SCALING_UNIT : TARE_SCALING_NONE;
    }
    return status;
}

/* Tokenizers write 1e30 for no limit. */
static tare_status read_length(struct reading *reading, const char *file, const struct value *root,
                               const char *key) {
    const struct value *found = value_member(root, key);
    double tokens = tare_value_real((const tare_value *)found, NAN);
    if (found && tokens != floor(tokens))
        return fail_mistyped(reading, file, key, "an integer");
    if (tokens >= 1)
        reading->recipe->max_tokens = (uint32_t)fmin(tokens, MAX_CONTEXT_TOKENS);
    return TARE_OK;
}

static tare_status read_limit(struct reading *reading) {
    static const char own[] = "sentence_bert_config.json", tokenizer[] = "tokenizer_config.json";
    struct value root;
    tare_status status = read_optional(reading, own, &root);
    if (!status)
        status = read_flag(reading, own, &root, "do_lower_case", &reading->recipe->lowers);
    if (!status)
        status = read_length(reading, own, &root, "max_seq_length");
    if (status || reading->recipe->max_tokens)
        return status;
    /* Newer versions of the package leave it to the tokenizer. */
    status = read_optional(reading, tokenizer, &root);
    return status ? status : read_length(reading, tokenizer, &root, "model_max_length");
}

static tare_status read_prompt(struct reading *reading) {
    static const char file[] = "config_sentence_transformers.json";
    struct value root;
    tare_status status = read_optional(reading, file, &root);
    if (status)
        return status;
    if (value_member(&root, "truncate_dim"))
        return refuse(reading, file, "the setting", "truncate_dim");
    const struct value *chosen = value_member(&root, "default_prompt_name");
    const char *name = text_of_value(chosen).start;
    const struct value *found = value_member(value_member(&root, "prompts"), name);
    if (chosen && !value_string(found))
        return fail_mistyped(reading, file, "default_prompt_name",
                             "the name of one of its prompts");
    struct text prompt = text_of_value(found);
    if (prompt.bytes == 0)
        return TARE_OK;
    if (!reading->pools_prompt)
        return refuse(reading, file, "a prompt that pooling leaves out,", name);
    if (prompt.bytes > MAX_PROMPT_BYTES)
        return refuse(reading, file, "a prompt of over 4 KiB,", name);
    reading->recipe->prompt = region_copy(&reading->model->region, prompt.start, prompt.bytes);
    return reading->recipe->prompt ? TARE_OK : fail_memory(reading->error, "opening a model");
}

static tare_status read_folder(tare_model *model, struct embedding_recipe *recipe,
                               tare_error *error) {
    struct reading reading = {model, recipe, {.allocator = model->region.allocator}, true, error};
    tare_status status = read_modules(&reading);
    if (!status)
        status = read_limit(&reading);
    if (!status)
        status = read_prompt(&reading);
    region_free(&reading.region);
    return status;
}

/* ---- Either format ---- */

static void read_gguf_pooling(struct settings *settings, struct embedding_recipe *recipe) {
    static const tare_pooling poolings[] = {0, TARE_POOLING_MEAN, TARE_POOLING_FIRST,
                                            TARE_POOLING_LAST};
    uint32_t type = settings_size(settings, "pooling_type", NULL, 0, INT32_MAX, 0);
    if (type >= COUNT_OF(poolings))
        settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                      "has the pooling_type %u%s, which tare does not support", type,
                      type == COUNT_OF(poolings) ? ", for ranking" : "");
    else if (!settings->status && type)
        recipe->pooling = poolings[type];
}

tare_status embedding_recipe_read(tare_model *model, struct embedding_recipe *recipe,
                                  tare_error *error) {
    struct settings settings = {.checkpoint = model->checkpoint,
                                .gguf_prefix = model->architecture.gguf_name,
                                .error = error};
    bool is_encoder = model->architecture.task == TARE_TASK_EMBED;
    bool is_causal = settings_flag(&settings, "attention.causal",
                                   is_encoder ? "is_decoder" : "is_causal", !is_encoder);
    if (!is_causal && model->architecture.window_tokens)
        settings_fail(&settings, TARE_ERROR_UNSUPPORTED,
                      "tare cannot run a sliding window in attention that is not causal");
    *recipe = (struct embedding_recipe){
        .pooling = is_causal ? TARE_POOLING_LAST : TARE_POOLING_MEAN,
        .scaling = TARE_SCALING_UNIT,
        .is_causal = is_causal,
        .prompt = "",
    };
    read_gguf_pooling(&settings, recipe);
    if (settings.status || settings_are_gguf(&settings) ||
        !file_exists(checkpoint_place(model->checkpoint), "modules.json"))
        return settings.status;
    return read_folder(model, recipe, error);
}
