/* BERT's tokenizer from vocab.txt, which has a piece on each line, and tokenizer_config.json. */
#include "models/tokenizer/folder.h"
#include "support/numbers.h"

enum { UNKNOWN, START, END, PADDING, MASK, SPECIAL_COUNT };

static const struct {
    const char *key;
    const char *spelling;
} SPECIAL[SPECIAL_COUNT] = {
    [UNKNOWN] = {"unk_token", "[UNK]"}, [START] = {"cls_token", "[CLS]"},
    [END] = {"sep_token", "[SEP]"},     [PADDING] = {"pad_token", "[PAD]"},
    [MASK] = {"mask_token", "[MASK]"},
};

/* Whether the settings name BERT's tokenizer, or none. */
static bool is_bert(const struct folder *folder) {
    static const char *const classes[] = {"BertTokenizer", "DistilBertTokenizer",
                                          "ElectraTokenizer", "MobileBertTokenizer"};
    const struct value *name = value_member(&folder->config, "tokenizer_class");
    for (size_t i = 0; name && i < COUNT_OF(classes); i++)
        if (text_starts_with(text_of_value(name), text_of(classes[i])))
            return true;
    return !name;
}

struct bert_normalizer folder_bert_normalizer(const struct folder *folder,
                                              const struct value *record) {
    const struct value *config = is_bert(folder) ? &folder->config : NULL;
    const struct value *strips =
        value_member(value_has_member(config, "strip_accents") ? config : record, "strip_accents");
    bool lowers = value_boolean(value_member(config, "do_lower_case"),
                                value_boolean(value_member(record, "lowercase"), true));
    return (struct bert_normalizer){
        .cleans = value_boolean(value_member(record, "clean_text"), true),
        .spaces_chinese =
            value_boolean(value_member(config, "tokenize_chinese_chars"),
                          value_boolean(value_member(record, "handle_chinese_chars"), true)),
        .strips_accents = value_boolean(strips, lowers),
        .lowers = lowers,
    };
}

static tare_status read_pieces(struct folder *folder, const struct file *file, tare_error *error) {
    struct reader reader =
        reader_start(file, file_mark_bytes(file), folder->region.allocator, error);
    for (uint32_t token = 0; !reader.status && reader.offset < file->bytes; token++) {
        struct text line = folder_read_line(&reader);
        if (text_valid_bytes(line) < line.bytes)
            reader_fail(&reader, TARE_ERROR_FORMAT, "line %u is not UTF-8", token + 1);
        if (!reader.status)
            reader.status = vocabulary_set(&folder->tokenizer->bpe.vocabulary, token, line,
                                           line.bytes ? PIECE_NORMAL : PIECE_UNUSED, error);
    }
    return reader_finish(&reader);
}

static tare_status find_special(struct folder *folder, tare_token tokens[SPECIAL_COUNT],
                                tare_error *error) {
    tare_status status = TARE_OK;
    for (size_t i = 0; !status && i < SPECIAL_COUNT; i++) {
        struct text spelling = folder_special_spelling(folder, SPECIAL[i].key);
        if (spelling.bytes == 0)
            spelling = text_of(SPECIAL[i].spelling);
        tokens[i] = vocabulary_search(&folder->tokenizer->bpe.vocabulary, spelling);
        if (tokens[i] == TARE_NO_TOKEN && i < PADDING)
            return fail(error, TARE_ERROR_FORMAT, "lacks its %s, '%s'", SPECIAL[i].key,
                        spelling.start);
        status = folder_make_control(folder, tokens[i], error);
    }
    return status;
}

tare_status folder_read_vocab_txt(struct folder *folder, const struct file *file,
                                  tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    if (!is_bert(folder))
        return folder_refuse_class(value_member(&folder->config, "tokenizer_class"), error);
    tare_token special[SPECIAL_COUNT];
    tare_status status;
    if ((status =
             wordpiece_add_steps(&tokenizer->steps, folder_bert_normalizer(folder, NULL), error)) ||
        (status = read_pieces(folder, file, error)) ||
        (status = find_special(folder, special, error)) ||
        (status = folder_seal(folder, NULL, SPELLING_CONTINUED, error)) ||
        (status = token_list_add(&tokenizer->before, special[START], error)))
        return status;
    tokenizer->bpe.unknown = special[UNKNOWN];
    tokenizer->max_word_characters = WORDPIECE_WORD_CHARACTERS;
    folder->start = special[START];
    folder->has_template = true;
    return token_list_add(&tokenizer->after, special[END], error);
}
