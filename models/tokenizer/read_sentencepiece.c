/* A tokenizer from tokenizer.model, which is SentencePiece's ModelProto in the wire format of
 * Protocol Buffers: its pieces, then how it was trained, then how it normalises. */
#include "models/formats/reader.h"
#include "models/tokenizer/folder.h"

enum { WIRE_INTEGER = 0, WIRE_8_BYTES = 1, WIRE_BYTES = 2, WIRE_4_BYTES = 5 };

/* The numbers of the fields that matter. */
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum {
    TRAINER_TYPE = 3,
    TRAINER_SPACE_AS_SUFFIX = 24,
    TRAINER_UNKNOWN = 40,
    TRAINER_START,
    TRAINER_END
};
enum { NORMALIZER_MAP = 2, NORMALIZER_PREFIX, NORMALIZER_TRIMS, NORMALIZER_ESCAPES };
enum { FIELD_COUNT = TRAINER_END + 1, TYPE_NORMAL = 1, TYPE_UNIGRAM = 1, TYPE_BPE = 2 };

/* For a string or an inner message, the value is its length. */
struct field {
    uint64_t number;
    uint64_t value;
    bool has_bytes;
};

static uint64_t read_integer(struct reader *reader) {
    uint64_t integer = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = reader_unsigned(reader, 1);
        integer |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return integer;
}

/* False at the end of a message. */
static bool next_field(struct reader *reader, uint64_t end, struct field *field) {
    if (reader->status || reader->offset >= end)
        return false;
    uint64_t key = read_integer(reader);
    uint64_t wire = key % 8;
    *field = (struct field){.number = key / 8, .has_bytes = wire == WIRE_BYTES};
    if (wire == WIRE_INTEGER || wire == WIRE_BYTES)
        field->value = read_integer(reader);
    else if (wire == WIRE_4_BYTES || wire == WIRE_8_BYTES)
        field->value = reader_unsigned(reader, wire == WIRE_4_BYTES ? 4 : 8);
    else
        reader_fail(reader, TARE_ERROR_FORMAT, "is not a valid SentencePiece model");
    return reader_expect(reader, field->has_bytes ? field->value : 0);
}

/* Overwrites the defaults in `values` with the fields of a message. */
static void read_values(struct reader *reader, uint64_t bytes, uint64_t values[FIELD_COUNT]) {
    uint64_t end = reader->offset + bytes;
    for (struct field field; next_field(reader, end, &field);) {
        if (field.number < FIELD_COUNT)
            values[field.number] = field.value;
        if (field.has_bytes)
            reader_skip(reader, field.value);
    }
}

static void read_piece(struct reader *reader, uint64_t bytes, tare_tokenizer *tokenizer) {
    struct vocabulary *vocabulary = &tokenizer->bpe.vocabulary;
    uint32_t token = vocabulary->count;
    uint64_t end = reader->offset + bytes;
    struct field field = {0};
    if (!next_field(reader, end, &field) || field.number != PIECE_TEXT || !field.has_bytes)
        reader_fail(reader, TARE_ERROR_FORMAT, "piece %u has no text", token);
    const char *text = reader->status ? NULL : reader_take(reader, field.value);
    if (!text)
        return;
    reader->status = vocabulary_set(vocabulary, token, (struct text){text, field.value},
                                    PIECE_NORMAL, reader->error);
    uint64_t values[FIELD_COUNT] = {[PIECE_TYPE] = TYPE_NORMAL};
    read_values(reader, reader->offset < end ? end - reader->offset : 0, values);
    enum piece_kind kind = PIECE_UNUSED;
    if (!reader->status)
        reader->status = piece_kind_of_type((int64_t)values[PIECE_TYPE], &kind, reader->error);
    if (reader->status)
        return;

    float score;
    memcpy(&score, &values[PIECE_SCORE], sizeof score);
    vocabulary->pieces[token].rank = bpe_score_rank(score);
    vocabulary->pieces[token].kind = (uint8_t)kind;
    /* SentencePiece looks for a user's symbols in the normalised text. */
    if (kind == PIECE_LITERAL || kind == PIECE_CONTROL)
        reader->status =
            added_insert(kind == PIECE_CONTROL ? &tokenizer->added : &tokenizer->added_normalized,
                         reader->allocator, vocabulary_text(vocabulary, (tare_token)token),
                         (tare_token)token, 0, reader->error);
}

static const char *find_unsupported(const uint64_t *trainer, const uint64_t *normalizer) {
    if (trainer[TRAINER_TYPE] != TYPE_BPE)
        return trainer[TRAINER_TYPE] == TYPE_UNIGRAM ? "the unigram model"
                                                     : "a model other than BPE";
    if (trainer[TRAINER_SPACE_AS_SUFFIX])
        return "treat_whitespace_as_suffix";
    if (normalizer[NORMALIZER_MAP])
        return "a precompiled_charsmap";
    if (normalizer[NORMALIZER_TRIMS])
        return "remove_extra_whitespaces";
    return normalizer[NORMALIZER_ESCAPES] ? NULL : "spaces without escape_whitespaces";
}

static tare_status apply(struct folder *folder, const uint64_t *trainer, const uint64_t *normalizer,
                         tare_error *error) {
    tare_tokenizer *tokenizer = folder->tokenizer;
    const char *unsupported = find_unsupported(trainer, normalizer);
    if (unsupported)
        return fail(error, TARE_ERROR_UNSUPPORTED, "uses %s, which tare does not support",
                    unsupported);
    tokenizer->bpe.has_scores = true;
    tokenizer->bpe.fuses_unknown = true;
    tokenizer->bpe.unknown = tokenizer_token(tokenizer, (int64_t)trainer[TRAINER_UNKNOWN]);
    folder->start = tokenizer_token(tokenizer, (int64_t)trainer[TRAINER_START]);
    folder->end = tokenizer_token(tokenizer, (int64_t)trainer[TRAINER_END]);
    folder->adds_start = true;

    struct steps *steps = &tokenizer->steps;
    tare_status status = steps_add_replace(steps, text_of(" "), text_of(METASPACE), error);
    if (!status && value_boolean(value_member(&folder->config, "add_prefix_space"),
                                 normalizer[NORMALIZER_PREFIX]))
        status = steps_add_prefix(steps, text_of(METASPACE), PREFIX_ALWAYS, error);
    steps->normalizer_count = steps->count;
    return status ? status : folder_seal(folder, NULL, SPELLING_CHARACTERS, error);
}

tare_status folder_read_sentencepiece(struct folder *folder, const struct file *file,
                                      tare_error *error) {
    if (file->head[0] != 8 * MODEL_PIECE + WIRE_BYTES)
        return file_fail_foreign(file, "a SentencePiece model", error);
    uint64_t trainer[FIELD_COUNT] = {
        [TRAINER_TYPE] = TYPE_UNIGRAM, [TRAINER_START] = 1, [TRAINER_END] = 2};
    uint64_t normalizer[FIELD_COUNT] = {
        [NORMALIZER_PREFIX] = 1, [NORMALIZER_TRIMS] = 1, [NORMALIZER_ESCAPES] = 1};
    bool is_whole = false;
    struct reader reader = reader_start(file, 0, folder->region.allocator, error);
    for (struct field field; next_field(&reader, file->bytes, &field);) {
        if (!field.has_bytes)
            continue;
        if (field.number == MODEL_PIECE)
            read_piece(&reader, field.value, folder->tokenizer);
        else if (field.number == MODEL_TRAINER || field.number == MODEL_NORMALIZER)
            read_values(&reader, field.value, field.number == MODEL_TRAINER ? trainer : normalizer);
        else
            reader_skip(&reader, field.value);
        is_whole |= field.number == MODEL_NORMALIZER;
    }
    if (!is_whole)
        reader_expect(&reader, 1);
    tare_status status = reader_finish(&reader);
    return status ? status : apply(folder, trainer, normalizer, error);
}
