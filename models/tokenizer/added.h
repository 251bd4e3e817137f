/* Added tokens: those that are found in a text as they are written, before it is cut into words. */
#ifndef TARE_MODELS_TOKENIZER_ADDED_H
#define TARE_MODELS_TOKENIZER_ADDED_H

#include "models/tokenizer/effort.h"
#include "models/tokenizer/tokenizer.h"
#include "models/tokenizer/vocabulary.h"

enum {
    ADDED_STRIP_LEFT = 1,  /* takes the white space before it */
    ADDED_STRIP_RIGHT = 2, /* and after it */
    ADDED_WHOLE_WORD = 4   /* is not found inside a word */
};

/* A trie of their spellings. Node 0 is none. */
struct added_tokens {
    uint32_t roots[256]; /* by the first byte */
    struct added_node *nodes;
    uint32_t node_count;
};

void added_free(struct added_tokens *added);
/* Replaces a token of the same spelling. One that is empty, or not UTF-8, can never be found and is
 * passed over. */
tare_status added_insert(struct added_tokens *added, const tare_allocator *allocator,
                         struct text spelling, tare_token token, uint32_t flags, tare_error *error);

struct added_match {
    tare_token token;
    size_t begin; /* with the white space that it takes */
    size_t end;
    size_t resume; /* where to search next */
};

/* Moves to the next token in the text: the leftmost, and of those the longest. Start from a zeroed
 * match. When there is no more, it gives false and an empty match at the end. */
bool added_next(const struct added_tokens *added, const struct vocabulary *vocabulary,
                struct text text, const struct marks *marks, bool allow_control,
                struct effort *effort, struct added_match *match);

#endif
