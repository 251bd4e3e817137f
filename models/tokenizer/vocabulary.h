/* The bytes that each token stands for, and the token that some bytes are.
 *
 * Pieces are set as their file spells them, in any order. Sealing decodes them, so that encoding
 * and decoding both work on the text's own bytes. */
#ifndef TARE_MODELS_TOKENIZER_VOCABULARY_H
#define TARE_MODELS_TOKENIZER_VOCABULARY_H

#include "models/formats/lookup.h"
#include "models/tokenizer/text.h"

#include <tare/models.h>

enum { MAX_TOKENS = 1 << 21, MAX_TOKEN_BYTES = 4096, MAX_VOCABULARY_BYTES = 256 << 20 };

enum spelling {
    SPELLING_BYTES,      /* each byte as a printable character, as in GPT-2 */
    SPELLING_CHARACTERS, /* as it is, but a space as METASPACE, as in SentencePiece */
    /* Of WordPiece. Decoded, a piece that begins a word has a space in front. */
    SPELLING_CONTINUED, /* one that does not has "##" */
    SPELLING_BEGUN      /* one that does has METASPACE, as in GGUF */
};

enum { SPELLING_CHARACTER_COUNT = 0x144 };

enum piece_kind {
    PIECE_UNUSED,  /* stands for nothing */
    PIECE_NORMAL,  /* the only kind that merging gives */
    PIECE_BYTE,    /* "<0x0A>", for a character that has no piece */
    PIECE_LITERAL, /* found in the text before merging, if at all */
    PIECE_CONTROL
};

struct piece {
    uint32_t offset; /* of its bytes, which a zero byte follows */
    uint32_t rank;   /* see bpe.h */
    uint16_t bytes;
    uint8_t kind;
};

struct vocabulary {
    struct text_buffer text;
    struct piece *pieces;
    uint32_t count;

    /* Once sealed: */
    enum spelling spelling;
    int16_t spelled_bytes[SPELLING_CHARACTER_COUNT + 1]; /* for each character, or -1 */
    struct lookup lookup;
    uint32_t max_bytes;
    uint16_t max_bytes_from[256]; /* of the pieces that begin with each byte */
    tare_token byte_tokens[256];  /* what stands for a byte alone, or TARE_NO_TOKEN */
};

void vocabulary_free(struct vocabulary *vocabulary);

/* Sets a piece, or replaces it. Tokens that are passed over are unused. */
tare_status vocabulary_set(struct vocabulary *vocabulary, int64_t token, struct text spelled,
                           enum piece_kind kind, tare_error *error);
tare_status vocabulary_seal(struct vocabulary *vocabulary, enum spelling spelling,
                            tare_error *error);
/* Before sealing: the last token that is spelled so, or TARE_NO_TOKEN. It reads them all. */
tare_token vocabulary_search(const struct vocabulary *vocabulary, struct text spelled);

/* The kind for a number that SentencePiece and GGUF give a type of piece. */
tare_status piece_kind_of_type(int64_t type, enum piece_kind *kind, tare_error *error);
/* The byte that a piece such as "<0x0A>" names, or -1. */
int piece_named_byte(struct text spelled);

/* Writes the bytes that `spelled` stands for, which are no more than its own, and gives their
 * count; or -1 if no text is spelled so. */
int32_t vocabulary_decode(const struct vocabulary *vocabulary, struct text spelled, char *bytes);
/* Copies text with a space for each METASPACE, and gives its new length. */
size_t metaspace_decode(struct text text, char *bytes);

static inline struct text vocabulary_text(const struct vocabulary *vocabulary, tare_token token) {
    const struct piece *piece = &vocabulary->pieces[token];
    return (struct text){vocabulary->text.start + piece->offset, piece->bytes};
}

static inline bool vocabulary_matches(const void *vocabulary, uint32_t token, const char *start,
                                      size_t bytes) {
    return text_equals(vocabulary_text(vocabulary, (tare_token)token), (struct text){start, bytes});
}

/* The token with these bytes, a normal one if there are several; or TARE_NO_TOKEN. */
static inline tare_token vocabulary_find(const struct vocabulary *vocabulary, struct text text) {
    if (text.bytes > vocabulary->max_bytes)
        return TARE_NO_TOKEN;
    return lookup_find(&vocabulary->lookup, vocabulary_matches, vocabulary, text.start, text.bytes);
}

static inline tare_token vocabulary_find_normal(const struct vocabulary *vocabulary,
                                                struct text text) {
    tare_token token = vocabulary_find(vocabulary, text);
    return token >= 0 && vocabulary->pieces[token].kind == PIECE_NORMAL ? token : TARE_NO_TOKEN;
}

static inline bool vocabulary_has_words(const struct vocabulary *vocabulary) {
    return vocabulary->spelling == SPELLING_CONTINUED || vocabulary->spelling == SPELLING_BEGUN;
}

#endif
