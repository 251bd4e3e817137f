#include "models/tokenizer/vocabulary.h"

#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>

void vocabulary_free(struct vocabulary *vocabulary) {
    memory_free(vocabulary->text.start);
    memory_free(vocabulary->pieces);
    memory_free(vocabulary->lookup.slots);
}

tare_status vocabulary_set(struct vocabulary *vocabulary, int64_t token, struct text spelled,
                           enum piece_kind kind, tare_error *error) {
    struct text_buffer *text = &vocabulary->text;
    if (token < 0 || token >= MAX_TOKENS)
        return fail(error, TARE_ERROR_FORMAT,
                    "the id of token '%.*s' is not an integer from 0 to %d", QUOTED(spelled),
                    MAX_TOKENS - 1);
    if (spelled.bytes > MAX_TOKEN_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "token %" PRId64 " has %zu bytes; the limit is %d",
                    token, spelled.bytes, MAX_TOKEN_BYTES);
    if (text->bytes > MAX_VOCABULARY_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "the vocabulary is larger than the limit of %s",
                    size_text(MAX_VOCABULARY_BYTES).text);
    /* The text begins with a zero byte, for the unused pieces. */
    size_t offset = max_u64(text->bytes, 1);
    if (!memory_reserve(text->allocator, &vocabulary->pieces, (uint64_t)token + 1,
                        sizeof(struct piece)) ||
        !memory_reserve(text->allocator, &text->start, offset + spelled.bytes + 1, 1))
        return fail_memory(error, "reading the vocabulary");
    memcpy(text->start + offset, spelled.start, spelled.bytes);
    text->bytes = offset + spelled.bytes + 1;
    vocabulary->pieces[token] =
        (struct piece){.offset = (uint32_t)offset, .bytes = (uint16_t)spelled.bytes, .kind = kind};
    vocabulary->count = (uint32_t)max_u64(vocabulary->count, (uint64_t)token + 1);
    return TARE_OK;
}

tare_token vocabulary_search(const struct vocabulary *vocabulary, struct text spelled) {
    tare_token token = (tare_token)vocabulary->count - 1;
    while (token >= 0 && (vocabulary->pieces[token].kind == PIECE_UNUSED ||
                          !text_equals(vocabulary_text(vocabulary, token), spelled)))
        token--;
    return token;
}

tare_status piece_kind_of_type(int64_t type, enum piece_kind *kind, tare_error *error) {
    /* Undefined, normal, unknown, control, user-defined, unused, byte. */
    static const enum piece_kind kinds[] = {PIECE_UNUSED,  PIECE_NORMAL,  PIECE_CONTROL,
                                            PIECE_CONTROL, PIECE_LITERAL, PIECE_UNUSED,
                                            PIECE_BYTE};
    if (type < 0 || type >= (int64_t)COUNT_OF(kinds))
        return fail(error, TARE_ERROR_UNSUPPORTED, "a token has the unknown type %" PRId64, type);
    *kind = kinds[type];
    return TARE_OK;
}

static int hex_digit(char c) {
    return c >= '0' && c <= '9' ? c - '0' : c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int piece_named_byte(struct text spelled) {
    if (spelled.bytes != 6 || !text_starts_with(spelled, text_of("<0x")) || spelled.start[5] != '>')
        return -1;
    int high = hex_digit(spelled.start[3]);
    int low = hex_digit(spelled.start[4]);
    return high < 0 || low < 0 ? -1 : 16 * high + low;
}

/* Printable bytes of Latin-1 spell themselves. The other 68 take the characters from U+0100 on. */
static void list_spelled_bytes(int16_t bytes[SPELLING_CHARACTER_COUNT + 1]) {
    int next = 0x100;
    for (int16_t byte = 0; byte < 0x100; byte++) {
        bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        bytes[byte] = -1;
        bytes[is_printable ? byte : next++] = byte;
    }
    bytes[SPELLING_CHARACTER_COUNT] = -1;
}

/* Characters of one and two bytes alternate unpredictably, so this has no branch. A byte that leads
 * a character writes something that the byte after it overwrites. */
static int32_t decode_bytes(const int16_t *spelled_bytes, struct text spelled, char *bytes) {
    int32_t count = 0;
    int faults = 0;
    uint32_t lead = 0; /* the last byte's bits, if it led a character */
    for (size_t i = 0; i < spelled.bytes; i++) {
        uint32_t byte = (uint8_t)spelled.start[i];
        uint32_t leads = byte >= 0xC2;
        uint32_t character = lead | (byte & 0x7F);
        int decoded = spelled_bytes[min_u64(character, SPELLING_CHARACTER_COUNT)];
        faults |= ((decoded < 0) & !leads) | ((lead != 0) ^ is_continuation((char)byte));
        bytes[count] = (char)decoded;
        count += !leads;
        lead = -leads & (byte - 0xC0) << 6;
    }
    return faults || lead ? -1 : count;
}

size_t metaspace_decode(struct text text, char *bytes) {
    size_t count = 0;
    for (size_t i = 0; i < text.bytes; count++) {
        bool is_space = text_starts_with(text_part(text, i, text.bytes), text_of(METASPACE));
        bytes[count] = (char)(is_space ? ' ' : text.start[i]);
        i += is_space ? METASPACE_BYTES : 1;
    }
    return count;
}

int32_t vocabulary_decode(const struct vocabulary *vocabulary, struct text spelled, char *bytes) {
    if (vocabulary->spelling == SPELLING_BYTES)
        return decode_bytes(vocabulary->spelled_bytes, spelled, bytes);
    return memchr(spelled.start, ' ', spelled.bytes) ? -1
                                                     : (int32_t)metaspace_decode(spelled, bytes);
}

/* Leaves a spare byte before each piece, for the space that it may get. */
static bool spread_pieces(struct vocabulary *vocabulary) {
    struct text_buffer *text = &vocabulary->text;
    char *spread = memory_allocate(text->allocator, text->bytes + 2 * (size_t)vocabulary->count, 1);
    if (!spread)
        return false;
    size_t offset = 0;
    for (struct piece *piece = vocabulary->pieces; piece < vocabulary->pieces + vocabulary->count;
         piece++) {
        memcpy(spread + offset + 1, text->start + piece->offset, piece->bytes);
        piece->offset = (uint32_t)offset + 1;
        offset += piece->bytes + 2;
    }
    memory_free(text->start);
    text->start = spread;
    text->bytes = offset;
    return true;
}

static void decode_word_piece(struct vocabulary *vocabulary, tare_token token) {
    struct piece *piece = &vocabulary->pieces[token];
    bool marks_beginning = vocabulary->spelling == SPELLING_BEGUN;
    struct text mark = text_of(marks_beginning ? METASPACE : "##");
    bool is_marked =
        piece->bytes > mark.bytes && text_starts_with(vocabulary_text(vocabulary, token), mark);
    if (is_marked) {
        piece->offset += (uint32_t)mark.bytes;
        piece->bytes -= (uint16_t)mark.bytes;
    }
    if (is_marked == marks_beginning) {
        vocabulary->text.start[--piece->offset] = ' ';
        piece->bytes++;
    }
}

static tare_status decode_piece(struct vocabulary *vocabulary, tare_token token,
                                tare_error *error) {
    struct piece *piece = &vocabulary->pieces[token];
    struct text spelled = vocabulary_text(vocabulary, token);
    char *start = vocabulary->text.start + piece->offset;
    bool has_characters = vocabulary->spelling == SPELLING_CHARACTERS;
    if (piece->kind == PIECE_NORMAL && vocabulary_has_words(vocabulary)) {
        decode_word_piece(vocabulary, token);
        return TARE_OK;
    }
    if (piece->kind == PIECE_UNUSED) {
        piece->bytes = 0;
    } else if (piece->kind == PIECE_BYTE) {
        int byte = piece_named_byte(spelled);
        if (byte < 0)
            return fail(error, TARE_ERROR_FORMAT, "byte token %d is spelled '%s'", token, start);
        *start = (char)byte;
        piece->bytes = 1;
        vocabulary->byte_tokens[byte] = token;
    } else if (piece->kind == PIECE_NORMAL || (piece->kind == PIECE_LITERAL && has_characters)) {
        char bytes[MAX_TOKEN_BYTES];
        int32_t count = vocabulary_decode(vocabulary, spelled, bytes);
        if (count < 0) {
            piece->kind = PIECE_LITERAL;
            return TARE_OK;
        }
        memcpy(start, bytes, (size_t)count);
        piece->bytes = (uint16_t)count;
        if (count == 1 && !has_characters)
            vocabulary->byte_tokens[(uint8_t)*start] = token;
    }
    start[piece->bytes] = '\0';
    return TARE_OK;
}

/* Of pieces with the same bytes, only the first to be indexed stays normal. */
static void index_piece(struct vocabulary *vocabulary, uint32_t token) {
    struct text text = vocabulary_text(vocabulary, (tare_token)token);
    uint8_t *kind = &vocabulary->pieces[token].kind;
    if (text.bytes > 0 &&
        !lookup_insert(&vocabulary->lookup, vocabulary_matches, vocabulary, text.start, text.bytes,
                       token) &&
        *kind == PIECE_NORMAL)
        *kind = PIECE_LITERAL;
}

tare_status vocabulary_seal(struct vocabulary *vocabulary, enum spelling spelling,
                            tare_error *error) {
    if (vocabulary->count == 0)
        return fail(error, TARE_ERROR_FORMAT, "the vocabulary is empty");
    if ((spelling == SPELLING_CONTINUED && !spread_pieces(vocabulary)) ||
        !lookup_create(&vocabulary->lookup, vocabulary->text.allocator, vocabulary->count))
        return fail_memory(error, "reading the vocabulary");
    vocabulary->spelling = spelling;
    list_spelled_bytes(vocabulary->spelled_bytes);
    for (size_t byte = 0; byte < COUNT_OF(vocabulary->byte_tokens); byte++)
        vocabulary->byte_tokens[byte] = TARE_NO_TOKEN;
    for (uint32_t token = 0; token < vocabulary->count; token++) {
        tare_status status = decode_piece(vocabulary, (tare_token)token, error);
        if (status)
            return status;
        struct text text = vocabulary_text(vocabulary, (tare_token)token);
        uint16_t *longest = &vocabulary->max_bytes_from[(uint8_t)*text.start];
        *longest = (uint16_t)max_u64(*longest, text.bytes);
        vocabulary->max_bytes = (uint32_t)max_u64(vocabulary->max_bytes, text.bytes);
    }
    for (uint32_t i = 0; i < vocabulary->count; i++) {
        /* A word that vocab.txt lists twice takes its later number. */
        uint32_t token = vocabulary_has_words(vocabulary) ? vocabulary->count - 1 - i : i;
        if (vocabulary->pieces[token].kind == PIECE_NORMAL)
            index_piece(vocabulary, token);
    }
    for (uint32_t token = 0; token < vocabulary->count; token++)
        if (vocabulary->pieces[token].kind >= PIECE_LITERAL)
            index_piece(vocabulary, token);
    return TARE_OK;
}
