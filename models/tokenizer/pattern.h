/* Regular expressions in the dialect of Hugging Face's tokenizers (Oniguruma's), run by PCRE2. */
#ifndef TARE_MODELS_TOKENIZER_PATTERN_H
#define TARE_MODELS_TOKENIZER_PATTERN_H

#include "models/tokenizer/text.h"

/* Compiled, and safe to share between threads. */
struct pattern;

/* A construct that the two dialects read differently is rewritten, or else refused. */
tare_status pattern_compile(const tare_allocator *allocator, struct text source, bool is_literal,
                            struct pattern **pattern, tare_error *error);
void pattern_free(struct pattern *pattern);

/* What one thread needs to search texts of about `text_bytes`. Null if memory was refused. */
struct matcher;
struct matcher *matcher_create(const tare_allocator *allocator, size_t text_bytes);
void matcher_free(struct matcher *matcher);

/* Finds the first match at or after `from` in well-formed UTF-8. If there is none, `*begin` and
 * `*end` are SIZE_MAX. */
tare_status matcher_find(struct matcher *matcher, const struct pattern *pattern, struct text text,
                         size_t from, size_t *begin, size_t *end, tare_error *error);

#endif
