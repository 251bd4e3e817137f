/* Cutting a text into passages that Bark can speak in one go.
 *
 * Length is an estimate of speaking time, in Latin letters: a digit or an ideograph counts as
 * several, and a run of white space as one. */
#ifndef TARE_MODELS_BARK_PASSAGE_H
#define TARE_MODELS_BARK_PASSAGE_H

#include "models/tokenizer/text.h"

enum {
    /* Bark stops after 15 seconds, so this allows for a voice as slow as 11 letters a second. */
    PASSAGE_LETTERS = 160,
    PASSAGE_BYTES = 4 * PASSAGE_LETTERS
};

struct passage {
    size_t begin; /* in the text, without the white space around it */
    size_t end;
    uint32_t letters;
    uint32_t bytes;
    char words[PASSAGE_BYTES]; /* with one space for each run of white space */
};

/* The passage that follows offset `from` of well-formed text; false if only white space does. It
 * has at most `letters`, up to PASSAGE_LETTERS, or else one character. It ends at the last sentence
 * that fits or, failing that, at a clause, a word or a character. */
bool passage_find(struct passage *passage, struct text text, size_t from, uint32_t letters);

#endif
