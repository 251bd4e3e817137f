#include "models/bark/passage.h"
#include "support/numbers.h"
#include "tests/common.h"

TestSuite(passage, .fini = end_test);

/* `expected` has a bar after each passage. */
static void check(const char *text, uint32_t letters, const char *expected) {
    const char *got = "";
    struct passage passage = {0};
    while (passage_find(&passage, text_of(text), passage.end, letters))
        got = test_text("%s%.*s|", got, (int)passage.bytes, passage.words);
    cr_expect_str_eq(got, expected);
}

Test(passage, holds_as_many_whole_sentences_as_fit) {
    check("", 20, "");
    check(" \r\n\t\u00A0", 20, "");
    check("  One.\n\n  Two  \n", 20, "One. Two|");
    check("It rains. We stay. They go out anyway.", 24, "It rains. We stay.|They go out anyway.|");
    check("Really? \"It is!\" (So be it.) Well then", 20,
          "Really? \"It is!\"|(So be it.)|Well then|");
    check("A title\r\n\r\nthe first\r\nline of it", 24, "A title|the first line of it|");
    check("你好。「再见！」今天下雨，我们在家。", 38, "你好。「再见！」|今天下雨，我们在家。|");
}

Test(passage, takes_no_abbreviation_or_decimal_for_an_end) {
    check("It ends. Ask Dr. Watson or J. Smith.", 30, "It ends.|Ask Dr. Watson or J. Smith.|");
    check("It ends. Pears, e.g. these two.", 26, "It ends.|Pears, e.g. these two.|");
    check("It ends. Pi is 3.1 or so.", 28, "It ends.|Pi is 3.1 or so.|");
}

Test(passage, cuts_a_long_sentence_at_the_best_place_there_is) {
    check("when it rains, we stay at home all day", 28, "when it rains,|we stay at home all day|");
    check("Well, we stay at home all day long", 28, "Well, we stay at home all|day long|");
    check("and then [clears throat] he spoke", 20, "and then|[clears throat] he|spoke|");
    check("今天下雨，我们在家里", 24, "今天下雨，|我们在家里|");
    check("abcdefg", 3, "abc|def|g|");
    check("abe\u0301cd", 3, "ab|e\u0301c|d|");
    check("好好", 0, "好|好|");
}

Test(passage, counts_digits_as_the_words_that_they_are_read_as) {
    check("1984 2001 abcd efgh", 31, "1984|2001 abcd efgh|");
}

static const char *without_space(const char *text, size_t bytes) {
    char *kept = test_memory(bytes + 1), *next = kept;
    for (size_t i = 0; i < bytes; i++)
        if (!strchr(" \n", text[i]))
            *next++ = text[i];
    return kept;
}

Test(passage, loses_nothing_of_any_text) {
    static const char *const parts[] = {"a", "word", "Dr", " ",  " ",  "\n", ".",      ",", "?",
                                        "[", "]",    "\"", "好", "。", "7",  "\u0301", "😀"};
    random_seed(1);
    for (int trial = 0; trial < 200; trial++) {
        char text[2048] = "", *end = text;
        /* Some texts have one kind of character, which tests the room for the widest. */
        uint32_t kinds = 1 + random_below(COUNT_OF(parts)), letters = 5 + random_below(156);
        for (int i = 0; i < 400; i++)
            end = stpcpy(end, parts[COUNT_OF(parts) - 1 - random_below(kinds)]);
        char words[2048] = "", *next = words;
        struct passage passage = {0};
        bool is_within = true;
        while (passage_find(&passage, text_of(text), passage.end, letters)) {
            is_within &=
                passage.letters <= letters && passage.bytes <= PASSAGE_BYTES &&
                text_valid_bytes((struct text){passage.words, passage.bytes}) == passage.bytes;
            next = mempcpy(next, passage.words, passage.bytes);
        }
        cr_assert(is_within, "%s", text);
        cr_assert_str_eq(without_space(words, next - words), without_space(text, end - text));
    }
}
