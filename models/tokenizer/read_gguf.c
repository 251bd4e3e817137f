/* A tokenizer from the "tokenizer.ggml" settings of a GGUF file. */
#include "models/formats/gguf.h"
#include "models/tokenizer/parts.h"
#include "models/tokenizer/presets.h"
#include "support/numbers.h"

#define KEY(name) "tokenizer.ggml." name

typedef tare_status (*item_function)(tare_tokenizer *tokenizer, uint32_t index,
                                     const struct value *item, tare_error *error);

static tare_status read_array(tare_tokenizer *tokenizer, const struct value *array,
                              item_function take, tare_error *error) {
    struct reader reader = reader_start(array->stored->file, array->stored->offset,
                                        &tokenizer->meter.allocator, error);
    struct value item;
    for (uint32_t i = 0; i < array->count && gguf_next_item(&reader, array->stored, &item); i++)
        reader.status = take(tokenizer, i, &item, error);
    return reader_finish(&reader);
}

static tare_status take_token(tare_tokenizer *tokenizer, uint32_t index, const struct value *item,
                              tare_error *error) {
    if (item->kind != VALUE_STRING)
        return fail(error, TARE_ERROR_FORMAT, KEY("tokens") " does not hold strings");
    struct text spelled = text_of_value(item);
    /* This is for files that give no types. */
    bool is_byte = tokenizer->bpe.has_scores && piece_named_byte(spelled) >= 0;
    return vocabulary_set(&tokenizer->bpe.vocabulary, index, spelled,
                          is_byte ? PIECE_BYTE : PIECE_NORMAL, error);
}

static tare_status take_type(tare_tokenizer *tokenizer, uint32_t index, const struct value *item,
                             tare_error *error) {
    enum piece_kind kind = PIECE_UNUSED;
    tare_status status = piece_kind_of_type(value_natural(item), &kind, error);
    tokenizer->bpe.vocabulary.pieces[index].kind = (uint8_t)kind;
    return status;
}

static tare_status take_score(tare_tokenizer *tokenizer, uint32_t index, const struct value *item,
                              tare_error *error) {
    if (item->kind != VALUE_REAL && item->kind != VALUE_INTEGER)
        return fail(error, TARE_ERROR_FORMAT, KEY("scores") " does not hold numbers");
    tokenizer->bpe.vocabulary.pieces[index].rank =
        bpe_score_rank(item->kind == VALUE_REAL ? (float)item->real : (float)item->integer);
    return TARE_OK;
}

static tare_status take_merge(tare_tokenizer *tokenizer, uint32_t index, const struct value *item,
                              tare_error *error) {
    (void)index;
    return bpe_add_merge_line(&tokenizer->bpe, text_of_value(item), error);
}

static tare_status find_array(const struct checkpoint *checkpoint, const char *key, uint32_t limit,
                              const struct value **array, tare_error *error) {
    *array = checkpoint_setting(checkpoint, key);
    if (!*array || (*array)->kind != VALUE_STORED)
        return fail(error, TARE_ERROR_FORMAT, "lacks the array %s", key);
    if ((*array)->count > limit)
        return fail(error, TARE_ERROR_FORMAT, "%s has %u items; the limit is %u", key,
                    (*array)->count, limit);
    return TARE_OK;
}

/* Reads an array that has an item for each token. */
static tare_status read_column(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                               const char *key, item_function take, tare_error *error) {
    const struct value *array;
    tare_status status = find_array(checkpoint, key, MAX_TOKENS, &array, error);
    if (!status && array->count != tokenizer->bpe.vocabulary.count)
        return fail(error, TARE_ERROR_FORMAT, "%s has %u items for %u tokens", key, array->count,
                    tokenizer->bpe.vocabulary.count);
    return status ? status : read_array(tokenizer, array, take, error);
}

static tare_status read_pieces(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                               tare_error *error) {
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    const tare_allocator *allocator = &tokenizer->meter.allocator;
    const struct value *tokens;
    tare_status status = find_array(checkpoint, KEY("tokens"), MAX_TOKENS, &tokens, error);
    if (status)
        return status;
    /* In the file each string has 8 bytes of length; here it has a zero byte. */
    uint64_t bytes = tokens->stored->bytes - min_u64(tokens->stored->bytes, 7 * tokens->count) + 1;
    if (!memory_reserve(allocator, &vocabulary->pieces, tokens->count, sizeof(struct piece)) ||
        !memory_reserve(allocator, &vocabulary->text.start, bytes, 1))
        return fail_memory(error, "reading the vocabulary");
    status = read_array(tokenizer, tokens, take_token, error);
    if (!status && checkpoint_setting(checkpoint, KEY("token_type")))
        status = read_column(tokenizer, checkpoint, KEY("token_type"), take_type, error);
    if (!status && tokenizer->bpe.has_scores)
        status = read_column(tokenizer, checkpoint, KEY("scores"), take_score, error);
    return status;
}

static tare_status read_merges(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                               tare_error *error) {
    const struct value *merges;
    tare_status status = find_array(checkpoint, KEY("merges"), MAX_MERGES, &merges, error);
    if (status)
        return status;
    if (!memory_reserve(&tokenizer->meter.allocator, &tokenizer->bpe.merges, merges->count + 1,
                        sizeof(struct merge)))
        return fail_memory(error, "reading the merges");
    return read_array(tokenizer, merges, take_merge, error);
}

/* ---- Special tokens ---- */

static tare_token named_token(const tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                              const char *key, tare_token otherwise) {
    const struct value *setting = checkpoint_setting(checkpoint, key);
    return tokenizer_token(tokenizer, setting ? value_natural(setting) : otherwise);
}

/* A file names one or two end tokens, where the model's own settings may have listed more. */
static bool ends_a_turn(struct text spelling) {
    static const char *const spellings[] = {
        "<|endoftext|>", "<|end_of_text|>", "<|im_end|>",    "<|eot_id|>",
        "<|eom_id|>",    "<|end|>",         "<end_of_turn>", "<|EOT|>",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_equals(spelling, text_of(spellings[i])))
            return true;
    return false;
}

static tare_status add_literal_pieces(tare_tokenizer *tokenizer, tare_error *error) {
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    tare_status status = TARE_OK;
    for (tare_token token = 0; !status && token < (tare_token)vocabulary->count; token++) {
        struct piece *piece = &vocabulary->pieces[token];
        if (piece->kind != PIECE_LITERAL && piece->kind != PIECE_CONTROL)
            continue;
        struct text spelling = vocabulary_text(vocabulary, token);
        if (ends_a_turn(spelling)) {
            piece->kind = PIECE_CONTROL;
            status = tokenizer_add_end(tokenizer, token, error);
        }
        if (!status)
            status = added_insert(&tokenizer->added, &tokenizer->meter.allocator, spelling, token,
                                  0, error);
    }
    return status;
}

static tare_status read_special(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                bool adds_start, tare_error *error) {
    static const char *const other_ends[] = {KEY("eot_token_id"), KEY("eom_token_id")};
    /* SentencePiece has numbers for these by default. */
    bool has_defaults = tokenizer->bpe.has_scores;
    tare_token start =
        named_token(tokenizer, checkpoint, KEY("bos_token_id"), has_defaults ? 1 : TARE_NO_TOKEN);
    tare_token end =
        named_token(tokenizer, checkpoint, KEY("eos_token_id"), has_defaults ? 2 : TARE_NO_TOKEN);
    if (has_defaults)
        tokenizer->bpe.unknown = named_token(tokenizer, checkpoint, KEY("unknown_token_id"), 0);
    tokenizer->info.start_token = start;

    tare_status status = tokenizer_add_end(tokenizer, end, error);
    for (size_t i = 0; !status && i < COUNT_OF(other_ends); i++)
        status = tokenizer_add_end(
            tokenizer, named_token(tokenizer, checkpoint, other_ends[i], TARE_NO_TOKEN), error);
    if (!status && value_boolean(checkpoint_setting(checkpoint, KEY("add_bos_token")), adds_start))
        status = token_list_add(&tokenizer->before, start, error);
    if (!status && value_boolean(checkpoint_setting(checkpoint, KEY("add_eos_token")), false))
        status = token_list_add(&tokenizer->after, end, error);
    return status ? status : add_literal_pieces(tokenizer, error);
}

/* ---- The models ---- */

static tare_status read_vocabulary(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                   enum spelling spelling, bool adds_start, tare_error *error) {
    tare_status status = read_pieces(tokenizer, checkpoint, error);
    if (!status)
        status = read_special(tokenizer, checkpoint, adds_start, error);
    return status ? status : vocabulary_seal(&tokenizer->bpe.vocabulary, spelling, error);
}

static tare_status read_sentencepiece(tare_tokenizer *tokenizer,
                                      const struct checkpoint *checkpoint, tare_error *error) {
    if (value_boolean(checkpoint_setting(checkpoint, KEY("remove_extra_whitespaces")), false))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "sets " KEY("remove_extra_whitespaces") ", which tare does not support");
    tokenizer->bpe.has_scores = true;
    tokenizer->bpe.fuses_unknown = true;
    tare_status status = TARE_OK;
    if (value_boolean(checkpoint_setting(checkpoint, KEY("add_space_prefix")), true))
        status = steps_add_prefix(&tokenizer->steps, text_of(" "), PREFIX_ALWAYS, error);
    return status ? status
                  : read_vocabulary(tokenizer, checkpoint, SPELLING_CHARACTERS, true, error);
}

static tare_status read_byte_level(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                   tare_error *error) {
    const char *name = value_string(checkpoint_setting(checkpoint, KEY("pre")));
    if (!name || !*name) {
        name = "default";
        tare_runtime_log(tokenizer->runtime, TARE_LOG_WARNING,
                         "the GGUF file names no pre-tokenizer, so it gets the format's default, "
                         "which may cut text otherwise than the model was trained on");
    }
    const struct preset *preset = preset_find(name);
    if (!preset)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has the pre-tokenizer '%s', which tare does not support", name);
    tokenizer->bpe.takes_whole_words = preset->flags & PRESET_WHOLE_WORDS;
    tare_status status = preset_add_steps(preset, &tokenizer->steps, error);
    if (!status)
        status = read_vocabulary(tokenizer, checkpoint, SPELLING_BYTES,
                                 preset->flags & PRESET_ADDS_START, error);
    return status ? status : read_merges(tokenizer, checkpoint, error);
}

/* Files of different ages name the tokens around a text by different keys, or leave them to be
 * BERT's own. */
static tare_status find_bert_token(const tare_tokenizer *tokenizer,
                                   const struct checkpoint *checkpoint, const char *key,
                                   const char *other_key, const char *spelling, tare_token *token,
                                   tare_error *error) {
    *token = vocabulary_search(&tokenizer->bpe.vocabulary, text_of(spelling));
    *token = named_token(tokenizer, checkpoint, key,
                         named_token(tokenizer, checkpoint, other_key, *token));
    return *token != TARE_NO_TOKEN ? TARE_OK
                                   : fail(error, TARE_ERROR_FORMAT, "%s names no token", key);
}

static tare_status read_wordpiece(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                  tare_error *error) {
    bool lowers = value_boolean(checkpoint_setting(checkpoint, KEY("normalizer.lowercase")), true);
    struct bert_normalizer normalizer = {
        .cleans = true,
        .spaces_chinese = true,
        .strips_accents =
            value_boolean(checkpoint_setting(checkpoint, KEY("normalizer.strip_accents")), lowers),
        .lowers = lowers,
    };
    tokenizer->max_word_characters = WORDPIECE_WORD_CHARACTERS;
    tare_token *start = &tokenizer->info.start_token;
    tare_token end;
    tare_status status;
    /* The format itself misspells "separator". */
    if ((status = wordpiece_add_steps(&tokenizer->steps, normalizer, error)) ||
        (status = read_pieces(tokenizer, checkpoint, error)) ||
        (status = find_bert_token(tokenizer, checkpoint, KEY("cls_token_id"), KEY("bos_token_id"),
                                  "[CLS]", start, error)) ||
        (status = find_bert_token(tokenizer, checkpoint, KEY("seperator_token_id"),
                                  KEY("eos_token_id"), "[SEP]", &end, error)) ||
        (status =
             find_bert_token(tokenizer, checkpoint, KEY("unknown_token_id"),
                             KEY("unknown_token_id"), "[UNK]", &tokenizer->bpe.unknown, error)) ||
        (status = token_list_add(&tokenizer->before, *start, error)) ||
        (status = token_list_add(&tokenizer->after, end, error)) ||
        (status = add_literal_pieces(tokenizer, error)))
        return status;
    return vocabulary_seal(&tokenizer->bpe.vocabulary, SPELLING_BEGUN, error);
}

bool gguf_has_tokenizer(const struct checkpoint *checkpoint) {
    const struct value *model = checkpoint_setting(checkpoint, KEY("model"));
    return value_string(model) && !value_equals(model, "none") && !value_equals(model, "no_vocab");
}

tare_status tokenizer_read_gguf(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                tare_error *error) {
    const struct value *model = checkpoint_setting(checkpoint, KEY("model"));
    tare_status status;
    if (!gguf_has_tokenizer(checkpoint))
        status = fail(error, TARE_ERROR_FORMAT, "holds no tokenizer");
    else if (value_equals(model, "gpt2"))
        status = read_byte_level(tokenizer, checkpoint, error);
    else if (value_equals(model, "llama"))
        status = read_sentencepiece(tokenizer, checkpoint, error);
    else if (value_equals(model, "bert"))
        status = read_wordpiece(tokenizer, checkpoint, error);
    else
        status = fail(error, TARE_ERROR_UNSUPPORTED,
                      "has the tokenizer '%s', which tare does not support", model->string);
    if (status)
        error_prefix(error, "%s", checkpoint_path(checkpoint));
    return status ? status : template_read_gguf(tokenizer, checkpoint, error);
}
