/* The forms that a Hugging Face folder's tokenizer takes, and the settings that they share. */
#ifndef TARE_MODELS_TOKENIZER_FOLDER_H
#define TARE_MODELS_TOKENIZER_FOLDER_H

#include "models/formats/reader.h"
#include "models/tokenizer/parts.h"

struct folder {
    tare_tokenizer *tokenizer;
    const struct checkpoint *checkpoint;
    struct region region; /* for the trees, until the tokenizer is made */

    /* Each is an empty object if its file is absent. */
    struct value config;       /* tokenizer_config.json */
    struct value special_map;  /* special_tokens_map.json */
    struct value added_tokens; /* added_tokens.json */

    uint64_t added_bytes; /* of the added tokens so far, as long as normalising may make them */

    /* From the reader, for where the settings say nothing: */
    tare_token start;
    tare_token end;
    bool adds_start;
    bool has_template; /* its file alone says what goes around a text */
};

/* Each reads its open file into the tokenizer, calling folder_seal on the way. */
tare_status folder_read_tokenizer_json(struct folder *folder, const struct file *file,
                                       tare_error *error);
tare_status folder_read_sentencepiece(struct folder *folder, const struct file *file,
                                      tare_error *error);
tare_status folder_read_vocab_json(struct folder *folder, const struct file *file,
                                   tare_error *error);
tare_status folder_read_vocab_txt(struct folder *folder, const struct file *file,
                                  tare_error *error);
/* This follows vocab.json. */
tare_status folder_read_merges_txt(struct folder *folder, const struct file *file,
                                   tare_error *error);

/* Takes a member of a JSON object of pieces and their ids, as a json_stream does. */
tare_status folder_take_piece(void *vocabulary, const struct value *item, uint32_t name_bytes,
                              tare_error *error);
/* Without its end or trailing spaces. A line too long to be a merge comes in parts. */
struct text folder_read_line(struct reader *reader);
/* For a file that means nothing without the class that reads it. `name` may be null. */
tare_status folder_refuse_class(const struct value *name, tare_error *error);
/* What the settings give for a key such as "unk_token"; empty if nothing. */
struct text folder_special_spelling(const struct folder *folder, const char *key);

/* `record` is the BertNormalizer of a tokenizer.json, or null. The settings override it. */
struct bert_normalizer folder_bert_normalizer(const struct folder *folder,
                                              const struct value *record);

/* Once the pieces and steps are in place: adds the tokens that `listed` describes, which may be
 * null, and those that the settings add, and seals the vocabulary. */
tare_status folder_seal(struct folder *folder, const struct value *listed, enum spelling spelling,
                        tare_error *error);

/* The token that a setting such as "bos_token" spells, or TARE_NO_TOKEN. */
tare_token folder_named_token(const struct folder *folder, const char *key);

/* Makes a token a control token. It passes over TARE_NO_TOKEN, and over a single byte, which
 * ordinary text needs. */
tare_status folder_make_control(const struct folder *folder, tare_token token, tare_error *error);

/* The steps of a tokenizer.json, and the spelling that they imply. */
tare_status folder_read_steps(struct folder *folder, const struct value *root,
                              enum spelling *spelling, tare_error *error);
/* Its post-processor, which may be null. */
tare_status folder_read_processor(struct folder *folder, const struct value *processor,
                                  tare_error *error);

#endif
