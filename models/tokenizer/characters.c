#include "models/tokenizer/characters.h"

#include "support/numbers.h"

#include <utf8proc.h>

enum { MAX_MAPPED_BYTES = 6, DOTTED_CAPITAL_I = 0x130, REPLACEMENT_CHARACTER = 0xFFFD };

/* The character at `*offset`, which moves past it. */
static inline int32_t take_character(struct text text, size_t *offset) {
    uint8_t lead = (uint8_t)text.start[(*offset)++];
    if (lead < 0x80)
        return lead;
    int more = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    int32_t character = lead & 0x3F >> more;
    while (more--)
        character = character << 6 | (text.start[(*offset)++] & 0x3F);
    return character;
}

/* As Hugging Face's tokenizers has them, which leaves out the first 256 of extension E. */
static bool is_chinese(int32_t character) {
    static const int32_t ranges[][2] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < COUNT_OF(ranges) && character >= ranges[i][0]; i++)
        if (character <= ranges[i][1])
            return true;
    return false;
}

static bool is_control(int32_t character, utf8proc_category_t category) {
    if (category == UTF8PROC_CATEGORY_CC)
        return character != '\t' && character != '\n' && character != '\r';
    return category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO ||
           character == REPLACEMENT_CHARACTER;
}

static char *put_character(char *next, int32_t character) {
    return next + utf8proc_encode_char(character, (uint8_t *)next);
}

static char *put_mapped(char *next, int32_t character, uint32_t maps) {
    if (is_chinese(character)) {
        if (!(maps & MAP_SPACE_CHINESE))
            return put_character(next, character);
        *next = ' ';
        next = put_character(next + 1, character);
        *next = ' ';
        return next + 1;
    }
    utf8proc_category_t category = utf8proc_category(character);
    if ((maps & MAP_CLEAN && is_control(character, category)) ||
        (maps & MAP_DROP_MARKS && category == UTF8PROC_CATEGORY_MN))
        return next;
    if (maps & MAP_CLEAN && character_is_space(character))
        return put_character(next, ' ');
    if (!(maps & MAP_LOWER))
        return put_character(next, character);
    /* The only letter whose small form is two characters. */
    if (character == DOTTED_CAPITAL_I)
        return put_character(put_character(next, 'i'), 0x307);
    return put_character(next, utf8proc_tolower(character));
}

bool text_append_mapped(struct text_buffer *buffer, struct text text, uint32_t maps) {
    uint8_t capitals = maps & MAP_LOWER ? 26 : 0;
    for (size_t offset = 0; offset < text.bytes;) {
        if (!memory_reserve(buffer->allocator, &buffer->start,
                            buffer->bytes + text.bytes - offset + MAX_MAPPED_BYTES, 1))
            return false;
        char *next = buffer->start + buffer->bytes;
        for (uint8_t byte;
             offset < text.bytes && (byte = (uint8_t)text.start[offset]) >= ' ' && byte <= '~';
             offset++)
            *next++ = (char)((uint8_t)(byte - 'A') < capitals ? byte - 'A' + 'a' : byte);
        if (offset < text.bytes)
            next = put_mapped(next, take_character(text, &offset), maps);
        buffer->bytes = (size_t)(next - buffer->start);
    }
    return true;
}

enum role { ROLE_LETTER, ROLE_SPACE, ROLE_PUNCTUATION };

static inline enum role role_of(int32_t character) {
    if ((uint32_t)(character | 0x20) - 'a' < 26 || (uint32_t)character - '0' < 10)
        return ROLE_LETTER;
    /* In ASCII, symbols count as punctuation too. */
    if (character >= ' ' && character <= '~')
        return character == ' ' ? ROLE_SPACE : ROLE_PUNCTUATION;
    utf8proc_category_t category = utf8proc_category(character);
    if (category < UTF8PROC_CATEGORY_PC)
        return ROLE_LETTER;
    if (category <= UTF8PROC_CATEGORY_PO)
        return ROLE_PUNCTUATION;
    return character_is_space(character) ? ROLE_SPACE : ROLE_LETTER;
}

struct text text_take_word(struct text *text) {
    size_t begin = 0;
    size_t end = 0;
    enum role role = ROLE_SPACE;
    while (role == ROLE_SPACE && (begin = end) < text->bytes)
        role = role_of(take_character(*text, &end));
    for (size_t next = end; role == ROLE_LETTER && (end = next) < text->bytes;)
        role = role_of(take_character(*text, &next));
    struct text word = text_part(*text, begin, end);
    *text = text_part(*text, end, text->bytes);
    return word;
}
