/* SentencePiece's precompiled map of characters, applied as Hugging Face's tokenizers does it: a
 * short grapheme is replaced whole if any key begins it, and otherwise character by character. */
#ifndef TARE_MODELS_TOKENIZER_CHARMAP_H
#define TARE_MODELS_TOKENIZER_CHARMAP_H

#include "models/tokenizer/text.h"

/* One allocation, for memory_free. */
struct charmap;

tare_status charmap_create(const tare_allocator *allocator, struct text base64,
                           struct charmap **map, tare_error *error);
/* At most how many times longer it makes a text. */
uint64_t charmap_growth(const struct charmap *map);
/* False if memory was refused. */
bool charmap_append(const struct charmap *map, struct text_buffer *buffer, struct text text);

#endif
