#include "models/tokenizer/folder.h"
#include "support/error.h"

#include <tare/chat.h>

static const char TEMPLATE_FILE[] = "chat_template.jinja";

static const struct {
    const char *name;
    const char *gguf_key;
} NAMED_TOKENS[TEMPLATE_TOKEN_COUNT] = {
    {"bos_token", "tokenizer.ggml.bos_token_id"},
    {"eos_token", "tokenizer.ggml.eos_token_id"},
    {"unk_token", "tokenizer.ggml.unknown_token_id"},
    {"pad_token", "tokenizer.ggml.padding_token_id"},
};

/* Where the files do not say, the start and end tokens are the tokenizer's. */
static void name_token(tare_tokenizer *tokenizer, size_t index, bool is_stated, tare_token token) {
    if (!is_stated && index == 0)
        token = tokenizer->info.start_token;
    if (!is_stated && index == 1 && tokenizer->ends.count)
        token = tokenizer->ends.tokens[0];
    tokenizer->chat.tokens[index] = (struct named_token){NAMED_TOKENS[index].name, token};
}

static tare_status make_room(tare_tokenizer *tokenizer, uint64_t bytes, tare_error *error) {
    if (bytes > MAX_TEMPLATE_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "the chat template is longer than the limit of %s",
                    size_text(MAX_TEMPLATE_BYTES).text);
    tokenizer->chat.text = memory_allocate(&tokenizer->meter.allocator, bytes + 1, 1);
    return tokenizer->chat.text ? TARE_OK : fail_memory(error, "reading the chat template");
}

static tare_status check_text(struct text text, tare_error *error) {
    if (text_valid_bytes(text) < text.bytes || memchr(text.start, 0, text.bytes))
        return fail(error, TARE_ERROR_FORMAT, "the chat template is not UTF-8 text");
    return TARE_OK;
}

/* A setting is a template, or a list of named ones. */
static tare_status read_setting(tare_tokenizer *tokenizer, const struct value *setting,
                                tare_error *error) {
    if (!setting || value_equals(setting, ""))
        return fail(error, TARE_ERROR_UNSUPPORTED, "has no chat template, and tare guesses none");
    if (setting->kind == VALUE_STORED)
        return make_room(tokenizer, UINT64_MAX, error);
    const struct value *chosen = setting;
    for (uint32_t i = 0; value_item(setting, i); i++)
        if (value_equals(value_member(&setting->items[i], "name"), "default"))
            chosen = value_member(&setting->items[i], "template");
    if (!value_string(chosen))
        return fail(error, TARE_ERROR_UNSUPPORTED, "has no chat template named 'default'");
    tare_status status = check_text(text_of_value(chosen), error);
    if (!status)
        status = make_room(tokenizer, chosen->count, error);
    if (!status)
        memcpy(tokenizer->chat.text, chosen->string, chosen->count);
    return status;
}

static tare_status read_file(tare_tokenizer *tokenizer, struct place place, tare_error *error) {
    struct file file;
    tare_status status = file_open(place, TEMPLATE_FILE, &file, error);
    if (status)
        return status;
    uint64_t bytes = file.bytes - file_mark_bytes(&file);
    status = make_room(tokenizer, bytes, error);
    if (!status)
        status =
            tare_source_read(file.source, file.bytes - bytes, tokenizer->chat.text, bytes, error);
    if (!status)
        status = check_text((struct text){tokenizer->chat.text, bytes}, error);
    return file_finish(&file, status, error);
}

/* `setting` is for where there is no file. */
static tare_status read_template(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                 const struct value *setting, tare_error *error) {
    struct chat_template *chat = &tokenizer->chat;
    struct place place = checkpoint_place(checkpoint);
    tare_status status;
    if (checkpoint_format(checkpoint) != CHECKPOINT_GGUF && file_exists(place, TEMPLATE_FILE))
        status = read_file(tokenizer, place, &chat->refusal);
    else if ((status = read_setting(tokenizer, setting, &chat->refusal)))
        error_prefix(&chat->refusal, "%s", checkpoint_path(checkpoint));
    if (status) {
        memory_free(chat->text);
        chat->text = NULL;
    }
    /* These two say nothing of the template, and may pass. */
    if (status == TARE_ERROR_MEMORY || status == TARE_ERROR_FILE)
        return fail(error, status, "%s", chat->refusal.message);
    return TARE_OK;
}

tare_status template_read_gguf(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                               tare_error *error) {
    for (size_t i = 0; i < TEMPLATE_TOKEN_COUNT; i++) {
        const struct value *setting = checkpoint_setting(checkpoint, NAMED_TOKENS[i].gguf_key);
        name_token(tokenizer, i, setting, tokenizer_token(tokenizer, value_natural(setting)));
    }
    return read_template(tokenizer, checkpoint,
                         checkpoint_setting(checkpoint, "tokenizer.chat_template"), error);
}

tare_status template_read_folder(const struct folder *folder, tare_error *error) {
    for (size_t i = 0; i < TEMPLATE_TOKEN_COUNT; i++) {
        const char *name = NAMED_TOKENS[i].name;
        tare_token token = folder_named_token(folder, name);
        name_token(folder->tokenizer, i,
                   token != TARE_NO_TOKEN || value_has_member(&folder->config, name), token);
    }
    return read_template(folder->tokenizer, folder->checkpoint,
                         value_member(&folder->config, "chat_template"), error);
}

const struct chat_template *tokenizer_template(const tare_tokenizer *tokenizer) {
    return &tokenizer->chat;
}

const char *tare_tokenizer_chat_template(const tare_tokenizer *tokenizer) {
    return tokenizer ? tokenizer->chat.text : NULL;
}
