/* Chooses among a folder's tokenizer files, and applies the settings beside them: added tokens, and
 * the tokens that start and end a text. */
#include "models/formats/json.h"
#include "models/tokenizer/folder.h"
#include "support/error.h"
#include "support/numbers.h"

enum { MAX_ADDED_BYTES = 64 << 20 };

typedef tare_status (*file_reader)(struct folder *folder, const struct file *file,
                                   tare_error *error);

/* In order of preference. */
static const struct form {
    const char *name;
    file_reader read;
    const char *second_name;
    file_reader read_second;
} FORMS[] = {
    {"tokenizer.json", folder_read_tokenizer_json, NULL, NULL},
    {"tokenizer.model", folder_read_sentencepiece, NULL, NULL},
    {"vocab.json", folder_read_vocab_json, "merges.txt", folder_read_merges_txt},
    {"vocab.txt", folder_read_vocab_txt, NULL, NULL},
};

static const struct form *find_form(const struct checkpoint *checkpoint) {
    for (size_t i = 0; i < COUNT_OF(FORMS); i++)
        if (file_exists(checkpoint_place(checkpoint), FORMS[i].name))
            return &FORMS[i];
    return NULL;
}

bool folder_has_tokenizer(const struct checkpoint *checkpoint) {
    return find_form(checkpoint);
}

/* ---- Added tokens ---- */

static uint32_t added_flags(const struct value *record) {
    return (value_boolean(value_member(record, "lstrip"), false) ? ADDED_STRIP_LEFT : 0) |
           (value_boolean(value_member(record, "rstrip"), false) ? ADDED_STRIP_RIGHT : 0) |
           (value_boolean(value_member(record, "single_word"), false) ? ADDED_WHOLE_WORD : 0);
}

static tare_status insert_normalized(struct folder *folder, struct text content, tare_token token,
                                     uint32_t flags, tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    folder->added_bytes += content.bytes * steps_growth(&tokenizer->steps);
    if (folder->added_bytes > MAX_ADDED_BYTES)
        return fail(error, TARE_ERROR_FORMAT,
                    "normalising may lengthen its added tokens beyond the limit of %s",
                    size_text(MAX_ADDED_BYTES).text);
    const tare_allocator *allocator = &tokenizer->meter.allocator;
    struct text_buffer buffers[MAX_STEPS];
    steps_start_buffers(buffers, allocator);
    tare_status status =
        steps_normalize(&tokenizer->steps, ONSET_START, buffers, &content)
            ? added_insert(&tokenizer->added_normalized, allocator, content, token, flags, error)
            : fail_memory(error, "reading the added tokens");
    steps_free_buffers(buffers);
    return status;
}

/* `record` has the token's options, and may be null. */
static tare_status add_token(struct folder *folder, int64_t number, struct text content,
                             const struct value *record, tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    if (content.bytes == 0 || text_valid_bytes(content) < content.bytes)
        return fail(error, TARE_ERROR_FORMAT, "an added token is empty, or is not UTF-8");
    uint32_t flags = added_flags(record);
    tare_token token = tokenizer_token(tokenizer, number);
    if (token == TARE_NO_TOKEN || vocabulary->pieces[token].kind == PIECE_UNUSED ||
        !text_equals(vocabulary_text(vocabulary, token), content)) {
        tare_status status = vocabulary_set(vocabulary, number, content, PIECE_LITERAL, error);
        if (status)
            return status;
        token = (tare_token)number;
    }
    struct piece *piece = &vocabulary->pieces[token];
    if (value_boolean(value_member(record, "special"), false))
        piece->kind = PIECE_CONTROL;
    if (record && value_boolean(value_member(record, "normalized"), piece->kind != PIECE_CONTROL))
        return insert_normalized(folder, content, token, flags, error);
    return added_insert(&tokenizer->added, &tokenizer->meter.allocator, content, token, flags,
                        error);
}

static struct text content_of(const struct value *record) {
    return text_of_value(value_string(record) ? record : value_member(record, "content"));
}

/* -1 unless the text is a small decimal number. */
static int64_t parse_number(const char *text) {
    int64_t number = 0;
    if (!*text || text[strspn(text, "0123456789")] || strlen(text) > 9)
        return -1;
    for (; *text; text++)
        number = 10 * number + (*text - '0');
    return number;
}

static uint32_t member_count(const struct value *object) {
    return object && object->kind == VALUE_OBJECT ? object->count : 0;
}

tare_status folder_seal(struct folder *folder, const struct value *listed, enum spelling spelling,
                        tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    const struct value *configured = value_member(&folder->config, "added_tokens_decoder");
    const struct value *record;
    tare_status status = TARE_OK;
    for (uint32_t i = 0; !status && (record = value_item(listed, i)); i++)
        status = add_token(folder, value_natural(value_member(record, "id")), content_of(record),
                           record, error);
    for (uint32_t i = 0; !status && i < member_count(configured); i++) {
        record = &configured->items[i];
        status = add_token(folder, parse_number(record->name), content_of(record), record, error);
    }
    /* The oldest of the three lists, which the other two have replaced. */
    for (uint32_t i = 0; !status && !listed && !configured && i < folder->added_tokens.count; i++) {
        record = &folder->added_tokens.items[i];
        status = add_token(folder, value_natural(record), text_of(record->name), NULL, error);
    }
    return status ? status : vocabulary_seal(&tokenizer->bpe.vocabulary, spelling, error);
}

/* ---- Start and end tokens ---- */

static const struct value *special_setting(const struct folder *folder, const char *key) {
    const struct value *setting = value_member(&folder->config, key);
    return setting ? setting : value_member(&folder->special_map, key);
}

struct text folder_special_spelling(const struct folder *folder, const char *key) {
    return content_of(special_setting(folder, key));
}

static tare_token named_token(const struct folder *folder, const struct value *record) {
    const struct vocabulary *vocabulary = &folder->tokenizer->bpe.vocabulary;
    tare_token token = vocabulary_find(vocabulary, content_of(record));
    /* In WordPiece, a normal piece with these bytes is the end of some word. */
    return token >= 0 && vocabulary_has_words(vocabulary) &&
                   vocabulary->pieces[token].kind == PIECE_NORMAL
               ? TARE_NO_TOKEN
               : token;
}

tare_token folder_named_token(const struct folder *folder, const char *key) {
    return named_token(folder, special_setting(folder, key));
}

static tare_token numbered_token(const struct folder *folder, const struct value *setting) {
    return tokenizer_token(folder->tokenizer, value_natural(setting));
}

/* The tokenizer's settings come first, then its file, then the model's settings. */
static tare_token choose_token(const struct folder *folder, const char *name_key, tare_token own,
                               const char *number_key) {
    tare_token token = folder_named_token(folder, name_key);
    if (token == TARE_NO_TOKEN)
        token = own;
    if (token == TARE_NO_TOKEN)
        token = numbered_token(folder, checkpoint_setting(folder->checkpoint, number_key));
    return token;
}

/* A setting is one number, or a list of them. */
static tare_status add_ends(const struct folder *folder, const struct value *setting,
                            tare_error *error) {
    tare_status status =
        tokenizer_add_end(folder->tokenizer, numbered_token(folder, setting), error);
    for (uint32_t i = 0; !status && value_item(setting, i); i++)
        status =
            tokenizer_add_end(folder->tokenizer, numbered_token(folder, &setting->items[i]), error);
    return status;
}

tare_status folder_make_control(const struct folder *folder, tare_token token, tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    if (token == TARE_NO_TOKEN || vocabulary->pieces[token].kind == PIECE_CONTROL ||
        vocabulary->pieces[token].bytes < 2)
        return TARE_OK;
    vocabulary->pieces[token].kind = PIECE_CONTROL;
    return added_insert(&tokenizer->added, &tokenizer->meter.allocator,
                        vocabulary_text(vocabulary, token), token, 0, error);
}

static tare_status mark_named_tokens(const struct folder *folder, tare_error *error) {
    static const char *const keys[] = {"bos_token", "eos_token", "unk_token", "pad_token"};
    const struct value *more = special_setting(folder, "additional_special_tokens");
    tare_status status = TARE_OK;
    for (size_t i = 0; !status && i < COUNT_OF(keys); i++)
        status = folder_make_control(folder, folder_named_token(folder, keys[i]), error);
    for (uint32_t i = 0; !status && value_item(more, i); i++)
        status = folder_make_control(folder, named_token(folder, &more->items[i]), error);
    return status;
}

static tare_status read_special(const struct folder *folder, tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    const struct checkpoint *checkpoint = folder->checkpoint;
    tare_token start = choose_token(folder, "bos_token", folder->start, "bos_token_id");
    tare_token end = choose_token(folder, "eos_token", folder->end, "eos_token_id");
    tokenizer->info.start_token = start;

    tare_status status = mark_named_tokens(folder, error);
    if (!status)
        status = tokenizer_add_end(tokenizer, end, error);
    if (!status)
        status = add_ends(folder, checkpoint_setting(checkpoint, "eos_token_id"), error);
    if (!status)
        status = add_ends(folder, checkpoint_generation_setting(checkpoint, "eos_token_id"), error);
    if (status || folder->has_template)
        return status;
    if (value_boolean(value_member(&folder->config, "add_bos_token"), folder->adds_start))
        status = token_list_add(&tokenizer->before, start, error);
    if (!status && value_boolean(value_member(&folder->config, "add_eos_token"), false))
        status = token_list_add(&tokenizer->after, end, error);
    return status;
}

/* ---- The files ---- */

struct text folder_read_line(struct reader *reader) {
    size_t most = min_u64(2 * (size_t)MAX_TOKEN_BYTES, reader->file->bytes - reader->offset);
    if (reader->ready_bytes < most && !reader_fill(reader, most))
        return text_of("");
    struct text line = {reader->next, 0};
    while (line.bytes < most && line.start[line.bytes] != '\n' && line.start[line.bytes] != '\r')
        line.bytes++;
    struct text rest = {line.start + line.bytes, most - line.bytes};
    reader_skip(reader, min_u64(line.bytes + 1 + text_starts_with(rest, text_of("\r\n")), most));
    while (line.bytes > 0 && line.start[line.bytes - 1] == ' ')
        line.bytes--;
    return line;
}

tare_status folder_refuse_class(const struct value *name, tare_error *error) {
    return fail(error, TARE_ERROR_UNSUPPORTED,
                "belongs to the tokenizer '%s', which tare reads only from a tokenizer.json",
                value_string(name) ? name->string : "(not named)");
}

static tare_status read_file(struct folder *folder, const char *name, file_reader read,
                             tare_error *error) {
    struct file file;
    tare_status status = file_open(checkpoint_place(folder->checkpoint), name, &file, error);
    return status ? status : file_finish(&file, read(folder, &file, error), error);
}

static tare_status read_settings(struct folder *folder, const char *name, struct value *root,
                                 tare_error *error) {
    return json_read_optional(checkpoint_place(folder->checkpoint), name, &folder->region, root,
                              error);
}

tare_status tokenizer_read_folder(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                  tare_error *error) {
    const struct form *form = find_form(checkpoint);
    if (!form)
        return fail(
            error, TARE_ERROR_FILE,
            "%s: has no tokenizer: no tokenizer.json, tokenizer.model, vocab.json or vocab.txt",
            checkpoint_path(checkpoint));
    struct folder folder = {
        .tokenizer = tokenizer,
        .checkpoint = checkpoint,
        .region = {.allocator = &tokenizer->meter.allocator},
        .start = TARE_NO_TOKEN,
        .end = TARE_NO_TOKEN,
    };
    tare_status status = read_settings(&folder, "tokenizer_config.json", &folder.config, error);
    if (!status)
        status = read_settings(&folder, "special_tokens_map.json", &folder.special_map, error);
    if (!status)
        status = read_settings(&folder, "added_tokens.json", &folder.added_tokens, error);
    if (!status)
        status = read_file(&folder, form->name, form->read, error);
    if (!status && form->second_name)
        status = read_file(&folder, form->second_name, form->read_second, error);
    if (!status && (status = read_special(&folder, error)))
        error_prefix(error, "%s", checkpoint_path(checkpoint));
    if (!status)
        status = template_read_folder(&folder, error);
    region_free(&folder.region);
    return status;
}
