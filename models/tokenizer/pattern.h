/* Regular expressions in the dialect of Hugging Face's tokenizers (Oniguruma's), run by PCRE2. */
#ifndef TARE_MODELS_TOKENIZER_PATTERN_H
#define TARE_MODELS_TOKENIZER_PATTERN_H

#include "models/tokenizer/effort.h"
#include "models/tokenizer/text.h"

/* Compiled, and safe to share between threads. */
struct pattern;

enum {
    PATTERN_LITERAL = 1,
    PATTERN_METERED = 2 /* not known to take linear time, so it spends effort, and is slower */
};

/* A construct that the two dialects read differently is rewritten, or else refused. */
tare_status pattern_compile(const tare_allocator *allocator, struct text source, uint32_t flags,
                            struct pattern **pattern, tare_error *error);
void pattern_free(struct pattern *pattern);

/* What one thread needs to search. Null if memory was refused. */
struct matcher;
struct matcher *matcher_create(const tare_allocator *allocator, struct effort *effort);
void matcher_free(struct matcher *matcher);

/* Finds the first match at or after `from` in well-formed UTF-8. If there is none, or the effort
 * has run out, `*begin` and `*end` are SIZE_MAX. */
tare_status matcher_find(struct matcher *matcher, const struct pattern *pattern, struct text text,
                         size_t from, size_t *begin, size_t *end, tare_error *error);

#endif
