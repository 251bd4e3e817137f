/* A tokenizer from vocab.json and merges.txt, which came before tokenizer.json. */
#include "models/formats/json.h"
#include "models/tokenizer/folder.h"
#include "models/tokenizer/presets.h"
#include "support/numbers.h"

tare_status folder_take_piece(void *vocabulary, const struct value *item, uint32_t name_bytes,
                              tare_error *error) {
    return vocabulary_set(vocabulary, value_natural(item), (struct text){item->name, name_bytes},
                          PIECE_NORMAL, error);
}

/* These files say nothing of how text is cut; the class that reads them does. */
static tare_status find_preset(const struct folder *folder, const struct preset **preset,
                               tare_error *error) {
    static const struct {
        const char *name;
        const char *preset;
    } known[] = {
        {"GPT2Tokenizer", "gpt-2"},  {"GPT2TokenizerFast", "gpt-2"},  {"gpt2", "gpt-2"},
        {"Qwen2Tokenizer", "qwen2"}, {"Qwen2TokenizerFast", "qwen2"}, {"qwen2", "qwen2"},
    };
    const struct value *name = value_member(&folder->config, "tokenizer_class");
    if (!name)
        name = checkpoint_setting(folder->checkpoint, "model_type");
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (value_equals(name, known[i].name)) {
            *preset = preset_find(known[i].preset);
            return TARE_OK;
        }
    }
    return folder_refuse_class(name, error);
}

tare_status folder_read_vocab_json(struct folder *folder, const struct file *file,
                                   tare_error *error) {
    static const struct json_stream pieces = {.take = folder_take_piece};
    tare_tokenizer *tokenizer = folder->tokenizer;
    struct json_options options = {&pieces, 1, .context = &tokenizer->bpe.vocabulary};
    struct value root;
    const struct preset *preset = NULL;
    tare_status status = find_preset(folder, &preset, error);
    if (!status)
        status = json_read(file, &options, &folder->region, &root, error);
    if (!status && value_boolean(value_member(&folder->config, "add_prefix_space"), false))
        status = fail(error, TARE_ERROR_UNSUPPORTED,
                      "goes with add_prefix_space, which tare reads only from a tokenizer.json");
    if (!status)
        status = preset_add_steps(preset, &tokenizer->steps, error);
    if (!status)
        status = folder_seal(folder, NULL, SPELLING_BYTES, error);
    if (status)
        return status;
    /* Both classes have this token unless the settings name another. */
    folder->end = vocabulary_find(&tokenizer->bpe.vocabulary, text_of("<|endoftext|>"));
    return folder_make_control(folder, folder->end, error);
}

tare_status folder_read_merges_txt(struct folder *folder, const struct file *file,
                                   tare_error *error) {
    struct reader reader =
        reader_start(file, file_mark_bytes(file), folder->region.allocator, error);
    while (!reader.status && reader.offset < file->bytes) {
        struct text line = folder_read_line(&reader);
        if (!reader.status && line.bytes > 0 && !text_starts_with(line, text_of("#version")))
            reader.status = bpe_add_merge_line(&folder->tokenizer->bpe, line, error);
    }
    return reader_finish(&reader);
}
