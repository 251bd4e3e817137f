#include "support/plain.h"

#include <string.h>

/* Gives the length of the character that `text` begins with, or 0 if it is malformed. */
static int decode(const unsigned char *text, int32_t *character) {
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int bytes = *text < 0x80 ? 1 : *text < 0xC0 ? 0 : *text < 0xE0 ? 2 : *text < 0xF0 ? 3 : 4;
    *character = bytes == 1 ? *text : *text & 0xFF >> bytes;
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        *character = *character << 6 | (text[i] & 0x3F);
    }
    bool is_surrogate = *character >= 0xD800 && *character < 0xE000;
    return *character < least[bytes] || *character > 0x10FFFF || is_surrogate ? 0 : bytes;
}

void make_plain(char *text) {
    char *end = text;
    while (*text) {
        int32_t character;
        int bytes = decode((const unsigned char *)text, &character);
        if (bytes && is_plain_character(character))
            end = (char *)memmove(end, text, bytes) + bytes;
        else
            *end++ = bytes ? ' ' : '?';
        text += bytes ? bytes : 1;
    }
    *end = '\0';
}
