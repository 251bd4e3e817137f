/* UTF-8 text: checking it, and the Unicode that tokenizers need. */
#ifndef TARE_MODELS_TOKENIZER_TEXT_H
#define TARE_MODELS_TOKENIZER_TEXT_H

#include "models/formats/value.h"
#include "support/memory.h"

#include <string.h>

/* U+2581, which SentencePiece writes for a space. */
#define METASPACE "\xE2\x96\x81"
enum { METASPACE_BYTES = 3 };

/* Borrowed bytes, with no zero byte after them. */
struct text {
    const char *start;
    size_t bytes;
};

static inline struct text text_of(const char *string) {
    return (struct text){string, strlen(string)};
}

/* Empty, unless the value is a string. */
static inline struct text text_of_value(const struct value *value) {
    return value_string(value) ? (struct text){value->string, value->count} : text_of("");
}

static inline struct text text_part(struct text text, size_t begin, size_t end) {
    return (struct text){text.start + begin, end - begin};
}

static inline bool text_starts_with(struct text text, struct text prefix) {
    return text.bytes >= prefix.bytes && memcmp(text.start, prefix.start, prefix.bytes) == 0;
}

static inline bool text_equals(struct text a, struct text b) {
    return a.bytes == b.bytes && text_starts_with(a, b);
}

static inline bool is_continuation(char byte) {
    return ((uint8_t)byte & 0xC0) == 0x80;
}

/* The offset of the character after the one at `offset`. */
static inline size_t text_next(struct text text, size_t offset) {
    do
        offset++;
    while (offset < text.bytes && is_continuation(text.start[offset]));
    return offset;
}

/* For "%.*s" in a message: the first characters of a text. */
#define QUOTED(text) quoted_bytes(text), (text).start
static inline int quoted_bytes(struct text text) {
    enum { MAX_QUOTED_BYTES = 100 };
    return (int)(text.bytes > MAX_QUOTED_BYTES ? text_next(text, MAX_QUOTED_BYTES) : text.bytes);
}

/* How many of the first bytes are well-formed UTF-8. The functions below expect all to be. */
size_t text_valid_bytes(struct text text);

/* The character that starts at `offset`, and the one that ends there; -1 if there is none. */
int32_t text_character_at(struct text text, size_t offset);
int32_t text_character_before(struct text text, size_t offset);
bool character_is_space(int32_t character);
bool character_is_word(int32_t character);
/* Where the white space that begins at `begin` ends; and where that which ends at `end` begins, but
 * no earlier than `least`. */
size_t text_space_end(struct text text, size_t begin);
size_t text_space_begin(struct text text, size_t least, size_t end);

/* Growing text. Start from `{.allocator = a}`, and give `start` to memory_free. */
struct text_buffer {
    const tare_allocator *allocator;
    char *start;
    size_t bytes;
};

bool text_append(struct text_buffer *buffer, struct text text);

enum normal_form { FORM_NFC, FORM_NFD, FORM_NFKC, FORM_NFKD };

/* Appends the text in a normal form. False if memory was refused. */
bool text_append_normalized(struct text_buffer *buffer, struct text text, enum normal_form form);

#endif
