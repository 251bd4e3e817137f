/* Unigram, the tokenizer of XLM-RoBERTa. A word is cut into the pieces whose scores have the
 * highest sum. A character that is no piece may be the unknown token, and a run of those is one. */
#ifndef TARE_MODELS_TOKENIZER_UNIGRAM_H
#define TARE_MODELS_TOKENIZER_UNIGRAM_H

#include "models/tokenizer/bpe.h"
#include "models/tokenizer/effort.h"

struct unigram {
    double *scores; /* one for each token; null in any other model */
    double lowest_score;
};

/* The word is not empty, and the encoder's model has an unknown token. False if memory was refused.
 */
bool unigram_append_word(const struct unigram *unigram, struct bpe_encoder *encoder,
                         struct text word, struct effort *effort);

#endif
