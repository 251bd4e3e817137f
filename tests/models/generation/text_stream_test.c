#include "models/tokenizer/text_stream.h"
#include "tests/models/harness.h"

#include <stdlib.h>
#include <utf8proc.h>

TestSuite(text_stream, .fini = end_test);

#define STOPS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BAD "\xEF\xBF\xBD"

/* Streams `bytes` in tokens of `step` bytes, and joins the pieces with `between`. */
static const char *run(const char *bytes, uint32_t step, const char *const *stops,
                       const char *between) {
    struct text_stream stream = {.text = test_memory(text_stream_bytes(step))};
    OK(text_stream_check(stops, &error));
    text_stream_begin(&stream, stops);
    char *joined = test_memory(8 * strlen(bytes) + 1);
    for (char *end = joined; *bytes && !stream.has_stopped;) {
        uint32_t count = (uint32_t)strnlen(bytes, step);
        text_stream_push(&stream, bytes, count, !bytes[count]);
        bytes += count;
        uint8_t *mapped = NULL;
        if (utf8proc_map((uint8_t *)stream.text, 0, &mapped, UTF8PROC_NULLTERM) !=
            (ssize_t)stream.text_bytes)
            cr_assert_fail("a piece is not UTF-8, or not of its stated length");
        free(mapped);
        end = stpcpy(stpcpy(end, stream.text), between);
    }
    return joined;
}

Test(text_stream, a_character_waits_until_it_is_whole) {
    cr_expect_str_eq(run("aé語🙂", 1, NULL, "|"), "a||é|||語||||🙂|");
    cr_expect_str_eq(run("aé語🙂", 4, NULL, "|"), "aé|語|🙂|");
}

/* As Python's bytes.decode(errors="replace") has them. */
Test(text_stream, bytes_that_are_no_character_are_replaced) {
    const char *const cases[][2] = {
        {"x\x80y", "x" BAD "y"},       {"\xE8\xAAx", BAD "x"},
        {"\xF0\x9F\x99", BAD},         {"\xC0\xAF", BAD BAD},
        {"\xE0\x80\x80", BAD BAD BAD}, {"\xED\xA0\x80", BAD BAD BAD},
        {"\xF0\x8F\x80", BAD BAD BAD}, {"\xF4\x90\x80\xFF", BAD BAD BAD BAD},
        {"\xE8\xC3\xA9", BAD "é"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (uint32_t step = 1; step <= 4; step++)
            cr_expect_str_eq(run(cases[i][0], step, NULL, ""), cases[i][1]);
}

Test(text_stream, random_bytes_give_the_same_text_however_they_are_cut) {
    for (int turn = 0; turn < 200; turn++) {
        char bytes[41] = "";
        for (int i = 0; i < 40; i++)
            bytes[i] = (char)(0x78 + random_below(0x88));
        cr_assert_str_eq(run(bytes, 1 + random_below(5), NULL, ""), run(bytes, 40, NULL, ""));
    }
}

Test(text_stream, only_what_may_begin_a_stop_waits) {
    cr_expect_str_eq(run("xaabxaaab!", 1, STOPS("aaab"), "|"), "x|||aab|x|||||");
    cr_expect_str_eq(run("one tw", 3, STOPS("two"), "|"), "one| tw|");
    cr_expect_str_eq(run("abcdef", 6, STOPS("de", "bcd"), "|"), "a|");
    cr_expect_str_eq(run("è é!", 1, STOPS("é"), ""), "è ");
}

Test(text_stream, stops_are_found_as_strstr_finds_them) {
    for (int turn = 0; turn < 500; turn++) {
        char text[41] = "";
        char stop[8] = "";
        for (int i = 0; i < 40; i++)
            text[i] = (char)('a' + random_below(2));
        for (uint32_t i = 1 + random_below(7); i-- > 0;)
            stop[i] = (char)('a' + random_below(2));
        const char *streamed = run(text, 1 + random_below(6), STOPS(stop), "");
        char *found = strstr(text, stop);
        if (found)
            *found = '\0';
        cr_assert_str_eq(streamed, text);
    }
}

Test(text_stream, limits_of_stops) {
    char stop[TARE_MAX_STOP_BYTES + 2] = "";
    memset(stop, 'a', TARE_MAX_STOP_BYTES + 1);
    REFUSED(text_stream_check(STOPS(stop), &error), TARE_ERROR_ARGUMENT, "257 bytes");
    cr_expect_str_eq(run(stop, 5, STOPS(stop + 1), ""), "");
    REFUSED(text_stream_check(STOPS(""), &error), TARE_ERROR_ARGUMENT, "0 bytes");
    REFUSED(text_stream_check(STOPS("\xC3"), &error), TARE_ERROR_ARGUMENT, "not UTF-8");
    const char *many[TARE_MAX_STOPS + 2] = {NULL};
    for (int i = 0; i <= TARE_MAX_STOPS; i++)
        many[i] = "a";
    OK(text_stream_check(many + 1, &error));
    REFUSED(text_stream_check(many, &error), TARE_ERROR_ARGUMENT, "more than 32");
}
