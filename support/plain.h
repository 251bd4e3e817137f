/* Keeping text from a file or a device from acting on whatever shows it. */
#ifndef TARE_SUPPORT_PLAIN_H
#define TARE_SUPPORT_PLAIN_H

#include <stdbool.h>
#include <stdint.h>

/* The marks that ordinary text in Arabic or Hebrew has. Each acts only as a letter would. */
static inline bool is_direction_mark(int32_t character) {
    return character == 0x061C || character == 0x200E || character == 0x200F;
}

/* What begins or ends an embedding or an isolate. Such text has these too, but they reach to the
 * end of the line if left open. */
static inline bool is_direction_bracket(int32_t character) {
    return (character >= 0x202A && character <= 0x202C) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* False for control characters, of which U+009B begins an escape sequence as ESC does; for the
 * separators of lines and paragraphs; and for all that sets the direction of writing. */
static inline bool is_plain_character(int32_t character) {
    return character >= ' ' && !(character >= 0x7F && character < 0xA0) &&
           !is_direction_mark(character) && !(character >= 0x2028 && character <= 0x202E) &&
           !is_direction_bracket(character);
}

/* In place: a character that is not plain becomes a space, and a byte that is not UTF-8 a '?'. */
void make_plain(char *text);

#endif
