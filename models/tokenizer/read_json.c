/* A tokenizer from tokenizer.json. */
#include "models/formats/json.h"
#include "models/tokenizer/folder.h"
#include "support/numbers.h"

/* Merges wait here until the vocabulary is sealed, which takes the rest of the file. Each is two
 * lengths of 16 bits and then its two parts. */
struct merge_block {
    struct merge_block *next;
    size_t bytes;
    char data[64 << 10]; /* large enough for an allocator to give it back to the system */
};

struct reading {
    struct folder *folder;
    struct merge_block *first;
    struct merge_block *last;
    uint32_t merge_count;
};

/* Unigram lists its pieces in order, each as a text and a score. */
static tare_status take_scored(tare_tokenizer *tokenizer, const struct value *item,
                               tare_error *error) {
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    struct unigram *unigram = &tokenizer->unigram;
    const struct value *text = value_item(item, 0), *number = value_item(item, 1);
    uint32_t token = vocabulary->count;
    if (!value_string(text) || !number ||
        (number->kind != VALUE_REAL && number->kind != VALUE_INTEGER))
        return fail(error, TARE_ERROR_FORMAT, "piece %u is not a text and a score", token);
    tare_status status =
        vocabulary_set(vocabulary, token, text_of_value(text), PIECE_NORMAL, error);
    if (status)
        return status;
    if (!memory_reserve(vocabulary->text.allocator, &unigram->scores, token + 1,
                        sizeof *unigram->scores))
        return fail_memory(error, "reading the vocabulary");
    double score = number->kind == VALUE_REAL ? number->real : (double)number->integer;
    unigram->scores[token] = score;
    if (token == 0 || score < unigram->lowest_score)
        unigram->lowest_score = score;
    return TARE_OK;
}

static tare_status take_piece(void *context, const struct value *item, uint32_t name_bytes,
                              tare_error *error) {
    const struct reading *reading = context;
    tare_tokenizer *tokenizer = reading->folder->tokenizer;
    if (!item->name)
        return take_scored(tokenizer, item, error);
    if (tokenizer->unigram.scores)
        return fail(error, TARE_ERROR_FORMAT, "has two vocabularies");
    return folder_take_piece(&tokenizer->bpe.vocabulary, item, name_bytes, error);
}

static tare_status take_merge(void *context, const struct value *item, uint32_t name_bytes,
                              tare_error *error) {
    (void)name_bytes;
    struct reading *reading = context;
    struct text left = text_of_value(item->kind == VALUE_STRING ? item : value_item(item, 0));
    struct text right = text_of_value(value_item(item, 1));
    if (reading->merge_count++ == MAX_MERGES)
        return fail(error, TARE_ERROR_FORMAT, "has more merges than the limit of %d", MAX_MERGES);
    if (left.bytes == 0 || left.bytes + right.bytes > MAX_TOKEN_BYTES + 1)
        return fail(error, TARE_ERROR_FORMAT, "merge %u is not a pair of tokens",
                    reading->merge_count);

    uint16_t lengths[2] = {(uint16_t)left.bytes, (uint16_t)right.bytes};
    size_t bytes = sizeof lengths + left.bytes + right.bytes;
    struct merge_block *block = reading->last;
    if (!block || block->bytes + bytes > sizeof block->data) {
        block = region_allocate(&reading->folder->region, 1, sizeof *block);
        if (!block)
            return fail_memory(error, "reading the merges");
        *(reading->last ? &reading->last->next : &reading->first) = block;
        reading->last = block;
    }
    char *next = mempcpy(block->data + block->bytes, lengths, sizeof lengths);
    memcpy(mempcpy(next, left.start, left.bytes), right.start, right.bytes);
    block->bytes += bytes;
    return TARE_OK;
}

static tare_status add_merges(const struct reading *reading, struct bpe *bpe, tare_error *error) {
    if (!memory_reserve(reading->folder->region.allocator, &bpe->merges, reading->merge_count + 1,
                        sizeof *bpe->merges))
        return fail_memory(error, "reading the merges");
    tare_status status = TARE_OK;
    for (const struct merge_block *block = reading->first; block; block = block->next) {
        for (const char *next = block->data; !status && next < block->data + block->bytes;) {
            uint16_t lengths[2];
            memcpy(lengths, next, sizeof lengths);
            struct text left = {next + sizeof lengths, lengths[0]};
            struct text right = {left.start + left.bytes, lengths[1]};
            next = right.start + right.bytes;
            status = right.bytes ? bpe_add_merge(bpe, left, right, error)
                                 : bpe_add_merge_line(bpe, left, error);
        }
    }
    return status;
}

/* ---- The models ---- */

static bool is_wordpiece(const struct value *model) {
    const struct value *type = value_member(model, "type");
    return type ? value_equals(type, "WordPiece")
                : !!value_member(model, "max_input_chars_per_word");
}

/* Before the vocabulary is sealed. */
static tare_status read_wordpiece(struct folder *folder, const struct value *model,
                                  tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    const struct value *prefix = value_member(model, "continuing_subword_prefix");
    const struct value *limit = value_member(model, "max_input_chars_per_word");
    struct text unknown = text_of_value(value_member(model, "unk_token"));
    if (!value_equals(prefix, "##"))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has the continuing_subword_prefix '%s', where tare supports '##'",
                    text_of_value(prefix).start);
    if (value_natural(limit) < 0)
        return fail(error, TARE_ERROR_FORMAT, "model.max_input_chars_per_word is not a count");
    tokenizer->max_word_characters = (uint64_t)value_natural(limit);
    tokenizer->bpe.unknown = vocabulary_search(&tokenizer->bpe.vocabulary, unknown);
    if (tokenizer->bpe.unknown == TARE_NO_TOKEN)
        return fail(error, TARE_ERROR_FORMAT, "lacks its unk_token, '%s'", unknown.start);
    return TARE_OK;
}

static tare_status read_unigram(tare_tokenizer *tokenizer, const struct value *model,
                                tare_error *error) {
    const struct value *type = value_member(model, "type");
    if (type && !value_equals(type, "Unigram"))
        return fail(error, TARE_ERROR_FORMAT, "gives scores to the pieces of the model '%s'",
                    text_of_value(type).start);
    if (value_boolean(value_member(model, "byte_fallback"), false))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "sets model.byte_fallback, which tare does not support in Unigram");
    tokenizer->bpe.unknown =
        tokenizer_token(tokenizer, value_natural(value_member(model, "unk_id")));
    if (tokenizer->bpe.unknown == TARE_NO_TOKEN)
        return fail(error, TARE_ERROR_FORMAT, "model.unk_id names no token");
    return TARE_OK;
}

static tare_status check_bpe(const struct value *model, tare_error *error) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    /* The oldest files give no type. */
    const struct value *type = value_member(model, "type");
    if (type && !value_equals(type, "BPE"))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has the tokenizer model '%s', which tare does not support",
                    text_of_value(type).start);
    if (!value_member(model, "merges"))
        return fail(error, TARE_ERROR_UNSUPPORTED, "has no model.merges, so it is not BPE");
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (text_of_value(value_member(model, affixes[i])).bytes > 0)
            return fail(error, TARE_ERROR_UNSUPPORTED, "sets model.%s, which tare does not support",
                        affixes[i]);
    const struct value *dropout = value_member(model, "dropout");
    if (dropout && (dropout->kind == VALUE_REAL ? dropout->real != 0 : value_natural(dropout) != 0))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "sets model.dropout, which tare does not support");
    return TARE_OK;
}

static void mark_byte_pieces(struct vocabulary *vocabulary) {
    for (uint32_t token = 0; token < vocabulary->count; token++)
        if (piece_named_byte(vocabulary_text(vocabulary, (tare_token)token)) >= 0)
            vocabulary->pieces[token].kind = PIECE_BYTE;
}

tare_status folder_read_tokenizer_json(struct folder *folder, const struct file *file,
                                       tare_error *error) {
    static const struct json_stream streams[] = {{{"model", "vocab"}, take_piece},
                                                 {{"model", "merges"}, take_merge}};
    tare_tokenizer *tokenizer = folder->tokenizer;
    struct bpe *bpe = &tokenizer->bpe;
    struct reading reading = {.folder = folder};
    struct json_options options = {streams, COUNT_OF(streams), .context = &reading};
    struct value root;
    tare_status status = json_read(file, &options, &folder->region, &root, error);
    if (status)
        return status;

    const struct value *model = value_member(&root, "model");
    enum spelling spelling;
    bool has_scores = tokenizer->unigram.scores, has_words = !has_scores && is_wordpiece(model);
    bool has_merges = !has_scores && !has_words;
    if ((status = has_merges  ? check_bpe(model, error)
                  : has_words ? read_wordpiece(folder, model, error)
                              : read_unigram(tokenizer, model, error)) ||
        (status = folder_read_steps(folder, &root, &spelling, error)))
        return status;
    if (has_words != (spelling == SPELLING_CONTINUED))
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has only one of WordPiece and BertPreTokenizer, which tare supports together");
    if (has_scores && spelling != SPELLING_CHARACTERS)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "has Unigram with ByteLevel, which tare does not support");
    if (spelling == SPELLING_CHARACTERS &&
        value_boolean(value_member(model, "byte_fallback"), false))
        mark_byte_pieces(&bpe->vocabulary);
    if ((status = folder_seal(folder, value_member(&root, "added_tokens"), spelling, error)) ||
        (status = has_merges ? add_merges(&reading, bpe, error) : TARE_OK) ||
        (status = folder_read_processor(folder, value_member(&root, "post_processor"), error)))
        return status;
    bpe->takes_whole_words = value_boolean(value_member(model, "ignore_merges"), false);
    bpe->fuses_unknown = value_boolean(value_member(model, "fuse_unk"), false);
    if (has_merges)
        bpe->unknown =
            vocabulary_find(&bpe->vocabulary, text_of_value(value_member(model, "unk_token")));
    folder->has_template = true;
    if (tokenizer->before.count > 0)
        folder->start = tokenizer->before.tokens[0];
    return TARE_OK;
}
