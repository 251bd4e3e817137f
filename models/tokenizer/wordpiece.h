/* WordPiece, the tokenizer of BERT. A word is the longest piece that begins it, then the longest
 * that goes on from there, and so on. If that gets stuck, the whole word is the unknown token. */
#ifndef TARE_MODELS_TOKENIZER_WORDPIECE_H
#define TARE_MODELS_TOKENIZER_WORDPIECE_H

#include "models/tokenizer/bpe.h"
#include "models/tokenizer/steps.h"

/* By default, a word of more characters is unknown. */
enum { WORDPIECE_WORD_CHARACTERS = 100 };

struct bert_normalizer {
    bool cleans;
    bool spaces_chinese;
    bool strips_accents;
    bool lowers;
};

tare_status wordpiece_add_normalizer(struct steps *steps, struct bert_normalizer normalizer,
                                     tare_error *error);
/* With those steps, the one that cuts words. */
tare_status wordpiece_add_steps(struct steps *steps, struct bert_normalizer normalizer,
                                tare_error *error);

/* The word is not empty. False if memory was refused. */
bool wordpiece_append_word(struct bpe_encoder *encoder, struct text word, uint64_t max_characters,
                           struct effort *effort);

#endif
