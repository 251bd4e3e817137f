#include "models/bark/passage.h"

#include "support/numbers.h"

#include <uchar.h>
#include <utf8proc.h>

/* Places to cut, from the worst to the best. */
enum cut { CUT_ANYWHERE, CUT_CHARACTER, CUT_IN_TAG, CUT_WORD, CUT_CLAUSE, CUT_SENTENCE, CUT_END };

/* The wide marks need no space after them. */
static const char32_t SENTENCE_MARKS[] = U".!?…।॥؟۔", WIDE_SENTENCE_MARKS[] = U"。！？｡";
static const char32_t CLAUSE_MARKS[] = U",;:–—،؛", WIDE_CLAUSE_MARKS[] = U"，、；：—";

static const struct {
    int32_t first, last;
    uint32_t letters;
} SLOW_CHARACTERS[] = {
    {'0', '9', 5},         /* "1984" is "nineteen eighty-four" */
    {0x3040, 0x30FF, 2},   /* kana */
    {0x3400, 0x9FFF, 4},   /* ideographs */
    {0xAC00, 0xD7A3, 3},   /* Hangul syllables */
    {0x20000, 0x3FFFF, 4}, /* more ideographs */
};

/* What came before the place that is being judged. */
struct scan {
    int32_t previous;
    int32_t mark; /* the last character that is not a closing quote or bracket */
    uint32_t word_letters;
    bool is_capitalised;
    bool is_in_tag; /* such as "[clears throat]" */
};

static bool is_among(int32_t character, const char32_t *set) {
    while (*set && *set != (char32_t)character)
        set++;
    return *set != 0;
}

static uint32_t letters_of(int32_t character) {
    for (size_t i = 0; i < COUNT_OF(SLOW_CHARACTERS); i++)
        if (character >= SLOW_CHARACTERS[i].first && character <= SLOW_CHARACTERS[i].last)
            return SLOW_CHARACTERS[i].letters;
    return 1;
}

static bool is_closing(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_PE || category == UTF8PROC_CATEGORY_PF ||
           character == '"' || character == '\'';
}

/* As in "Dr. Watson", "J. Smith" and "e.g. this". */
static bool is_abbreviation(const struct scan *scan, int32_t next) {
    return (scan->previous == '.' && scan->is_capitalised && scan->word_letters <= 3) ||
           utf8proc_category(next) == UTF8PROC_CATEGORY_LL;
}

static enum cut cut_at_space(const struct scan *scan, int32_t next) {
    if (is_among(scan->mark, SENTENCE_MARKS) && !is_abbreviation(scan, next))
        return CUT_SENTENCE;
    if (is_among(scan->mark, CLAUSE_MARKS))
        return CUT_CLAUSE;
    return scan->is_in_tag ? CUT_IN_TAG : CUT_WORD;
}

static enum cut cut_before(const struct scan *scan, int32_t next, bool has_space) {
    if (has_space || !(is_closing(next) || is_among(next, WIDE_SENTENCE_MARKS))) {
        if (is_among(scan->mark, WIDE_SENTENCE_MARKS))
            return CUT_SENTENCE;
        if (is_among(scan->mark, WIDE_CLAUSE_MARKS))
            return CUT_CLAUSE;
    }
    if (has_space)
        return cut_at_space(scan, next);
    return utf8proc_grapheme_break(scan->previous, next) ? CUT_CHARACTER : CUT_ANYWHERE;
}

static void scan_take(struct scan *scan, int32_t character, bool begins_word) {
    if (begins_word)
        scan->word_letters = 0;
    if (character_is_word(character) && !scan->word_letters++)
        scan->is_capitalised = utf8proc_category(character) == UTF8PROC_CATEGORY_LU;
    if (character == '[' || character == ']')
        scan->is_in_tag = character == '[';
    if (begins_word || !is_closing(character))
        scan->mark = character;
    scan->previous = character;
}

/* Returns the number of line ends in it. */
static size_t skip_space(struct text text, size_t *offset) {
    size_t lines = 0;
    for (; character_is_space(text_character_at(text, *offset)); *offset = text_next(text, *offset))
        lines += text.start[*offset] == '\n';
    return lines;
}

bool passage_find(struct passage *passage, struct text text, size_t from, uint32_t letters) {
    skip_space(text, &from);
    passage->begin = from;
    struct scan scan = {0};
    enum cut best = CUT_ANYWHERE;
    uint32_t used = 0, bytes = 0;
    bool has_space = false;
    for (size_t at = from; at < text.bytes;) {
        int32_t character = text_character_at(text, at);
        used += has_space + letters_of(character);
        if (used > letters && at > from)
            break;
        size_t end = text_next(text, at);
        if (has_space)
            passage->words[bytes++] = ' ';
        memcpy(passage->words + bytes, text.start + at, end - at);
        bytes += end - at;
        scan_take(&scan, character, has_space);

        at = end;
        bool ends_paragraph = skip_space(text, &at) > 1;
        has_space = at > end;
        enum cut cut = at == text.bytes ? CUT_END
                       : ends_paragraph ? CUT_SENTENCE
                                        : cut_before(&scan, text_character_at(text, at), has_space);
        /* A scrap such as "Well," is not worth a passage of its own. */
        if (cut == CUT_CLAUSE && used < letters / 3)
            cut = CUT_WORD;
        if (cut >= best) {
            best = cut;
            passage->end = end;
            passage->letters = used;
            passage->bytes = bytes;
        }
    }
    return from < text.bytes;
}
