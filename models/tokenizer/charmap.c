/* A map is the size of a trie in bytes, the trie, and texts that each end in a zero byte. The trie
 * is a double array in the layout of darts-clone, and its values are offsets among the texts. */
#include "models/tokenizer/charmap.h"

#include "support/error.h"
#include "support/numbers.h"

#include <utf8proc.h>

enum { MAX_WHOLE_GRAPHEME_BYTES = 5 };
enum { UNIT_LABEL = 0xFF, UNIT_HAS_VALUE = 1 << 8, UNIT_IS_FAR = 1 << 9, UNIT_OFFSET_SHIFT = 10 };
#define UNIT_IS_VALUE (UINT32_C(1) << 31)

struct charmap {
    struct text texts;
    uint64_t growth;
    /* As decoded: */
    uint32_t trie_bytes;
    uint32_t units[];
};

/* A place outside the trie leads nowhere. */
static uint32_t unit_at(const struct charmap *map, uint32_t place) {
    return place < map->trie_bytes / sizeof *map->units ? map->units[place] : UINT32_MAX;
}

static uint32_t offset_of(uint32_t unit) {
    return unit >> UNIT_OFFSET_SHIFT << (unit & UNIT_IS_FAR ? 8 : 0);
}

/* What the shortest key that begins `text` stands for; null if there is none. */
static const char *look_up(const struct charmap *map, struct text text) {
    uint32_t place = offset_of(unit_at(map, 0));
    for (size_t i = 0; i < text.bytes && text.start[i]; i++) {
        place ^= (uint8_t)text.start[i];
        uint32_t unit = unit_at(map, place);
        if ((unit & (UNIT_IS_VALUE | UNIT_LABEL)) != (uint8_t)text.start[i])
            break;
        place ^= offset_of(unit);
        if (!(unit & UNIT_HAS_VALUE))
            continue;
        uint32_t value = unit_at(map, place) & ~UNIT_IS_VALUE;
        bool is_sound = value < map->texts.bytes && !is_continuation(map->texts.start[value]);
        return is_sound ? map->texts.start + value : NULL;
    }
    return NULL;
}

/* ---- Applying ---- */

static size_t grapheme_end(struct text text, size_t begin) {
    utf8proc_int32_t state = 0;
    int32_t previous = text_character_at(text, begin);
    size_t end = text_next(text, begin);
    for (; end < text.bytes; end = text_next(text, end)) {
        int32_t next = text_character_at(text, end);
        if (utf8proc_grapheme_break_stateful(previous, next, &state))
            break;
        previous = next;
    }
    return end;
}

bool charmap_append(const struct charmap *map, struct text_buffer *buffer, struct text text) {
    size_t done = 0;
    for (size_t begin = 0, end, limit = 0; begin < text.bytes; begin = end) {
        const char *found = NULL;
        if (begin == limit) {
            end = limit = grapheme_end(text, begin);
            if (end - begin <= MAX_WHOLE_GRAPHEME_BYTES)
                found = look_up(map, text_part(text, begin, end));
        }
        if (!found) {
            end = text_next(text, begin);
            found = look_up(map, text_part(text, begin, end));
        }
        if (!found)
            continue;
        if (!text_append(buffer, text_part(text, done, begin)) ||
            !text_append(buffer, text_of(found)))
            return false;
        done = end;
    }
    return text_append(buffer, text_part(text, done, text.bytes));
}

uint64_t charmap_growth(const struct charmap *map) {
    return map->growth;
}

/* ---- Reading ---- */

/* Gives the count of bytes, or 0 if the text is not Base64. */
static size_t decode_base64(struct text text, uint8_t *bytes) {
    static const char digits[64] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t count = 0;
    uint32_t bits = 0, bit_count = 0;
    for (size_t i = 0; i < text.bytes && text.start[i] != '='; i++) {
        const char *digit = memchr(digits, text.start[i], sizeof digits);
        if (!digit)
            return 0;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((bit_count += 6) >= 8)
            bytes[count++] = (uint8_t)(bits >> (bit_count -= 8));
    }
    return count;
}

static uint64_t growth_at(const struct charmap *map, struct text text) {
    const char *found = look_up(map, text);
    return found ? divide_up(strlen(found), text.bytes) : 1;
}

/* Any text may replace three bytes. All that is shorter is tried, unless that is too much already.
 */
static uint64_t find_growth(const struct charmap *map) {
    enum { FIRST_OF_THREE_BYTES = 0x800, MAX_TRIED_BYTES = 1024 };
    size_t longest = 0;
    for (size_t i = 0; i < map->texts.bytes; i += strlen(map->texts.start + i) + 1)
        longest = max_u64(longest, strlen(map->texts.start + i));
    uint64_t growth = max_u64(divide_up(longest, 3), 1);
    if (longest > MAX_TRIED_BYTES)
        return longest;
    for (int32_t character = 0; character < FIRST_OF_THREE_BYTES; character++) {
        char bytes[4];
        size_t count = (size_t)utf8proc_encode_char(character, (uint8_t *)bytes);
        growth = max_u64(growth, growth_at(map, (struct text){bytes, count}));
    }
    return max_u64(growth, growth_at(map, text_of("\r\n")));
}

tare_status charmap_create(const tare_allocator *allocator, struct text base64,
                           struct charmap **map, tare_error *error) {
    /* A zero byte is left after the texts. */
    struct charmap *made = memory_allocate(allocator, sizeof *made + base64.bytes * 3 / 4 + 1, 1);
    if (!made)
        return fail_memory(error, "reading the map of characters");
    uint8_t *data = (uint8_t *)made + offsetof(struct charmap, trie_bytes);
    size_t bytes = decode_base64(base64, data);
    uint64_t texts_offset = sizeof made->trie_bytes + (uint64_t)made->trie_bytes;
    if (texts_offset <= bytes)
        made->texts = (struct text){(char *)data + texts_offset, bytes - texts_offset};
    if (!made->texts.start || text_valid_bytes(made->texts) < made->texts.bytes) {
        memory_free(made);
        return fail(error, TARE_ERROR_FORMAT, "its precompiled_charsmap is damaged");
    }
    made->growth = find_growth(made);
    *map = made;
    return TARE_OK;
}
