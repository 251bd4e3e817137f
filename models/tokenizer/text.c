#include "models/tokenizer/text.h"

#include <utf8proc.h>

enum {
    MAX_DECOMPOSED = 18, /* characters from one, U+FDFA */
    FEW_MARKS = 32,
    CLASS_COUNT = 256
};

static size_t ascii_end(struct text text, size_t offset) {
    for (uint64_t word; offset + sizeof word <= text.bytes; offset += sizeof word) {
        memcpy(&word, text.start + offset, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (offset < text.bytes && (uint8_t)text.start[offset] < 0x80)
        offset++;
    return offset;
}

/* Gives the character's length, or a negative number if it is malformed. */
static utf8proc_ssize_t decode(struct text text, size_t offset, int32_t *character) {
    return utf8proc_iterate((const uint8_t *)text.start + offset,
                            (utf8proc_ssize_t)(text.bytes - offset), character);
}

size_t text_valid_bytes(struct text text) {
    size_t offset = ascii_end(text, 0);
    while (offset < text.bytes) {
        int32_t character;
        utf8proc_ssize_t bytes = decode(text, offset, &character);
        if (bytes < 0)
            break;
        offset = ascii_end(text, offset + (size_t)bytes);
    }
    return offset;
}

int32_t text_character_at(struct text text, size_t offset) {
    int32_t character;
    return decode(text, offset, &character) > 0 ? character : -1;
}

int32_t text_character_before(struct text text, size_t offset) {
    while (offset-- > 0)
        if (!is_continuation(text.start[offset]))
            return text_character_at(text, offset);
    return -1;
}

bool character_is_space(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return (character >= '\t' && character <= '\r') || character == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool character_is_word(int32_t character) {
    /* The categories run through letters, marks, digits and letter-like numbers. */
    utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || character == 0x200C || character == 0x200D;
}

size_t text_space_end(struct text text, size_t begin) {
    while (character_is_space(text_character_at(text, begin)))
        begin = text_next(text, begin);
    return begin;
}

size_t text_space_begin(struct text text, size_t least, size_t end) {
    while (end > least && character_is_space(text_character_before(text, end)))
        while (is_continuation(text.start[--end]))
            continue;
    return end;
}

bool text_append(struct text_buffer *buffer, struct text text) {
    if (!memory_reserve(buffer->allocator, &buffer->start, buffer->bytes + text.bytes, 1))
        return false;
    memcpy(buffer->start + buffer->bytes, text.start, text.bytes);
    buffer->bytes += text.bytes;
    return true;
}

/* ---- Normal forms ----
 *
 * utf8proc's one-call forms use malloc and order marks in quadratic time, so the middle step of
 * decomposing, ordering and composing is done here. */

static uint8_t combining_class(int32_t character) {
    return (uint8_t)utf8proc_get_property(character)->combining_class;
}

/* Sorts marks by class, and keeps the order of equals. */
static void order_marks(int32_t *marks, size_t count, int32_t *spare) {
    if (count <= FEW_MARKS) {
        for (size_t i = 1; i < count; i++) {
            int32_t mark = marks[i];
            size_t j = i;
            for (; j > 0 && combining_class(marks[j - 1]) > combining_class(mark); j--)
                marks[j] = marks[j - 1];
            marks[j] = mark;
        }
        return;
    }
    size_t starts[CLASS_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[combining_class(marks[i]) + 1]++;
    for (size_t i = 1; i < CLASS_COUNT; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        spare[starts[combining_class(marks[i])]++] = marks[i];
    memcpy(marks, spare, count * sizeof *marks);
}

static bool append_block(struct text_buffer *buffer, struct text text, utf8proc_option_t options,
                         int32_t **scratch) {
    size_t count = 0;
    for (size_t offset = 0; offset < text.bytes;) {
        /* The second half is for order_marks. */
        if (!memory_reserve(buffer->allocator, scratch, 2 * (count + MAX_DECOMPOSED),
                            sizeof **scratch))
            return false;
        int32_t character;
        offset += (size_t)decode(text, offset, &character);
        count += (size_t)utf8proc_decompose_char(character, *scratch + count, MAX_DECOMPOSED,
                                                 options, NULL);
    }
    int32_t *characters = *scratch;
    for (size_t begin = 0, end = 0; begin < count; begin = ++end) {
        while (end < count && combining_class(characters[end]))
            end++;
        order_marks(characters + begin, end - begin, characters + count);
    }
    utf8proc_ssize_t bytes = utf8proc_reencode(characters, (utf8proc_ssize_t)count, options);
    return text_append(buffer, (struct text){(const char *)characters, (size_t)bytes});
}

/* utf8proc 2.8 swallows U+11A7 after a Hangul syllable. It joins nothing, so it starts a block. */
static size_t block_end(struct text text, size_t offset) {
    for (size_t first = offset; offset < text.bytes && (uint8_t)text.start[offset] >= 0x80;
         offset++)
        if (offset > first &&
            text_starts_with(text_part(text, offset, text.bytes), text_of("\xE1\x86\xA7")))
            break;
    return offset;
}

bool text_append_normalized(struct text_buffer *buffer, struct text text, enum normal_form form) {
    utf8proc_option_t options =
        UTF8PROC_STABLE | (form == FORM_NFKC || form == FORM_NFKD ? UTF8PROC_COMPAT : 0) |
        (form == FORM_NFC || form == FORM_NFKC ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
    int32_t *scratch = NULL;
    bool ok = true;
    /* ASCII is in every form, and joins nothing before it; but its last letter may take a mark. */
    for (size_t done = 0; ok && done < text.bytes;) {
        size_t end = ascii_end(text, done);
        size_t begin = end > done && end < text.bytes ? end - 1 : end;
        end = block_end(text, end);
        ok = text_append(buffer, text_part(text, done, begin)) &&
             (begin == end || append_block(buffer, text_part(text, begin, end), options, &scratch));
        done = end;
    }
    memory_free(scratch);
    return ok;
}
