/* Byte-pair encoding: of all neighbouring symbols in a word, the pair of lowest rank is joined, the
 * leftmost of equals, until no pair has a rank.
 *
 * Symbols are runs of the word's bytes, so a pair is looked up by the bytes that it would join.
 * With scores, that piece's `rank` is the pair's. With a list of merges, it leads to the merges
 * that give the piece, each known by where it cuts it. Loading thus takes at most one search for
 * each merge. */
#ifndef TARE_MODELS_TOKENIZER_BPE_H
#define TARE_MODELS_TOKENIZER_BPE_H

#include "models/tokenizer/vocabulary.h"

enum { MAX_MERGES = 1 << 22 };

/* Its index is its rank. Index 0 is none. */
struct merge {
    uint32_t next; /* that gives the same piece */
    uint32_t left_bytes;
};

struct bpe {
    struct vocabulary vocabulary;
    struct merge *merges;
    uint32_t merge_count;
    tare_token last_merged;
    bool has_scores;
    bool takes_whole_words; /* a word that is a piece is not merged */
    bool fuses_unknown;     /* a run of unknown characters is one token */
    tare_token unknown;     /* without one, what has no piece is left out */

    /* From bpe_finish: */
    bool drops_text;
    uint8_t (*neighbours)[256 / 8]; /* bit [a][b]: some piece holds byte a and then byte b */
};

void bpe_free(struct bpe *bpe);

/* The rank of a piece with this score: higher scores come first. */
uint32_t bpe_score_rank(float score);
/* Appends a merge to those of a sealed vocabulary. Both parts are as the file spells them. */
tare_status bpe_add_merge(struct bpe *bpe, struct text left, struct text right, tare_error *error);
/* The same for a merge written as "left right". */
tare_status bpe_add_merge_line(struct bpe *bpe, struct text line, tare_error *error);
tare_status bpe_finish(struct bpe *bpe, tare_error *error);

/* Whether a piece may hold these two bytes side by side. */
static inline bool bpe_may_join(const struct bpe *bpe, char left, char right) {
    return !bpe->neighbours ||
           bpe->neighbours[(uint8_t)left][(uint8_t)right / 8] >> (uint8_t)right % 8 & 1;
}

/* Collects the tokens of one text. Its functions give false if memory was refused. */
struct bpe_encoder {
    const struct bpe *bpe;
    const tare_allocator *allocator;
    tare_token *tokens; /* the caller takes these */
    size_t token_count;
    size_t token_room;

    char *word;
    void *workspace;
    struct cached_word *cache;
    uint32_t cache_count;
};

bool bpe_encoder_start(struct bpe_encoder *encoder, const struct bpe *bpe,
                       const tare_allocator *allocator, size_t text_bytes);
void bpe_encoder_finish(struct bpe_encoder *encoder);
bool bpe_append_token(struct bpe_encoder *encoder, tare_token token);
/* Pieces hold a space where their file has METASPACE, so words must too. This moves one to the
 * encoder's memory, until the next. */
bool bpe_restore_spaces(struct bpe_encoder *encoder, struct text *word);
/* The word is not empty, and has at most INT32_MAX bytes. */
bool bpe_append_word(struct bpe_encoder *encoder, struct text word);

#endif
