/* What one encoding may still spend on the searches whose cost a tokenizer's files decide: for its
 * patterns, its added tokens and the pieces of WordPiece and Unigram. This keeps the time of all
 * linear in the text. A unit is about one byte compared. A search gives up, with any result, once
 * it has run out. */
#ifndef TARE_MODELS_TOKENIZER_EFFORT_H
#define TARE_MODELS_TOKENIZER_EFFORT_H

#include "support/numbers.h"

#include <stdbool.h>
#include <stdint.h>

enum { BASE_EFFORT = 1 << 22, EFFORT_PER_BYTE = 256 };

/* Some published patterns are quadratic in a run of spaces or digits. So patterns have an allowance
 * besides, which covers such a run of up to LONG_RUN_BYTES. */
enum { LONG_RUN_BYTES = 1 << 14, EFFORT_PER_SQUARE = 2 };

struct effort {
    int64_t left;
    uint64_t allowance;
};

static inline struct effort effort_for(uint64_t text_bytes) {
    uint64_t run = min_u64(text_bytes, LONG_RUN_BYTES);
    return (struct effort){BASE_EFFORT + EFFORT_PER_BYTE * (int64_t)text_bytes,
                           EFFORT_PER_SQUARE * run * run};
}

static inline bool effort_is_spent(const struct effort *effort) {
    return effort->left < 0;
}

/* False once it has run out. */
static inline bool effort_spend(struct effort *effort, uint64_t units) {
    effort->left -= (int64_t)units;
    return !effort_is_spent(effort);
}

/* The same for a pattern. */
static inline bool effort_spend_matching(struct effort *effort, uint64_t units) {
    if (units > effort->allowance)
        return effort_spend(effort, units);
    effort->allowance -= units;
    return !effort_is_spent(effort);
}

/* The same for one search of the vocabulary. */
static inline bool effort_spend_hashing(struct effort *effort, uint64_t bytes) {
    return effort_spend(effort, 1 + bytes / sizeof(uint64_t));
}

#endif
