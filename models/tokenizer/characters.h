/* What BERT's tokenizer does to single characters. All text here is well-formed UTF-8. */
#ifndef TARE_MODELS_TOKENIZER_CHARACTERS_H
#define TARE_MODELS_TOKENIZER_CHARACTERS_H

#include "models/tokenizer/text.h"

/* They apply in this order. */
enum {
    MAP_CLEAN = 1,         /* drops control characters, and makes all white space a space */
    MAP_SPACE_CHINESE = 2, /* puts a space on either side of each ideograph */
    MAP_DROP_MARKS = 4,    /* those that take no room */
    MAP_LOWER = 8
};

/* False if memory was refused. */
bool text_append_mapped(struct text_buffer *buffer, struct text text, uint32_t maps);

/* Takes the next word off the front of a text: a sign of punctuation, or what lies between those
 * and white space. It is empty if there is none. */
struct text text_take_word(struct text *text);

#endif
