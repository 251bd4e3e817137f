/* tare tokenize, and texts as people save them. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <tare/models.h>

TestSuite(input, .init = sandbox_enter, .fini = sandbox_leave);

#define MODEL FIXTURE("llama")
#define SAVED(literal) file_write("text", literal, sizeof(literal) - 1)

static const char CLEAN[] = "é\n😀 a\n";

/* Checks that the printed tokens spell exactly these bytes. */
static void check_spelling(struct outcome outcome, const char *text, size_t text_bytes) {
    const json_t *tokens = member(result_of(outcome), "tokens");
    tare_tokenizer *tokenizer;
    cr_assert_eq(tare_tokenizer_open(NULL, MODEL, &tokenizer, NULL), TARE_OK);
    size_t at = 0;
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        uint32_t bytes;
        const char *piece =
            tare_tokenizer_bytes(tokenizer, json_integer_value(json_array_get(tokens, i)), &bytes);
        cr_assert(at + bytes <= text_bytes && memcmp(piece, text + at, bytes) == 0, "%s",
                  outcome.output);
        at += bytes;
    }
    cr_expect_eq(at, text_bytes);
    tare_tokenizer_release(tokenizer);
}

static void check_reads_clean(const char *path) {
    check_spelling(TARE("tokenize", MODEL, "-f", path, "--json"), CLEAN, strlen(CLEAN));
}

Test(input, every_way_to_give_a_text_agrees) {
    check_spelling(TARE("tokenize", MODEL, "-p", CLEAN, "--json"), CLEAN, strlen(CLEAN));
    check_reads_clean(file_write("a déjà vu.txt", CLEAN, strlen(CLEAN)));
    check_spelling(SPAWN(WORDS("tokenize", MODEL, "-f", "-", "--json"), .input = "a déjà vu.txt"),
                   CLEAN, strlen(CLEAN));
    check_spelling(TARE("tokenize", MODEL, "-f", SAVED(""), "--json"), "", 0);
}

Test(input, a_long_file_is_read_whole) {
    static char text[200001];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = "abc de\n"[i % 7];
    check_spelling(TARE("tokenize", MODEL, "-f", file_write("text", text, sizeof text), "--json"),
                   text, sizeof text);
}

Test(input, marks_and_line_ends_change_nothing) {
    check_reads_clean(SAVED("\xEF\xBB\xBFé\n😀 a\n"));
    check_reads_clean(SAVED("\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\0\xDE \0a\0\r\0\n\0"));
    check_reads_clean(SAVED("\xFE\xFF\0\xE9\0\n\xD8\x3D\xDE\0\0 \0a\0\n"));
    check_reads_clean(SAVED("\xFF\xFE\0\0\xE9\0\0\0\n\0\0\0\0\xF6\1\0 \0\0\0a\0\0\0\n\0\0\0"));
    check_reads_clean(SAVED("é\r😀 a\r"));
    check_reads_clean(SAVED("é\r\n😀 a\r\n"));
    cr_expect(strstr(TARE("tokenize", MODEL, "-f", "text").messages, "--exact"));
}

Test(input, exact_keeps_every_byte) {
    static const char text[] = "\xEF\xBB\xBFx\r\n\0y";
    check_spelling(TARE("tokenize", MODEL, "-f", SAVED(text), "--exact", "--json"), text,
                   sizeof text - 1);
}

Test(input, other_encodings_are_named) {
    check_failure(TARE("tokenize", MODEL, "-f", SAVED("one\ncaf\xE9\n")), 1, "line 2 is not UTF-8");
    check_failure(TARE("tokenize", MODEL, "-p", "caf\xE9"), 1, "not UTF-8");
    check_failure(TARE("tokenize", MODEL, "-f", SAVED("h\0i\0")), 1, "UTF-16");
    check_failure(TARE("tokenize", MODEL, "-f", SAVED("\xFF\xFEh\0i")), 1, "damaged at byte 4");
    check_failure(TARE("tokenize", MODEL, "-f", "absent.txt"), 1, "absent.txt: No such file");
    check_failure(TARE("tokenize", MODEL, "-f", "."), 1, "directory");
}

Test(input, control_tokens_are_parsed_unless_literal) {
    cr_expect_str_eq(TARE("tokenize", MODEL, "-p", "<|end|><|endoftext|>").output, "298 299\n");
    struct outcome literal = TARE("tokenize", MODEL, "-p", "<|end|>", "--literal", "--json");
    check_spelling(literal, "<|end|>", 7);
    cr_expect_gt(json_array_size(member(literal.json, "tokens")), 1);
    cr_expect_eq(integer_at(TARE_JSON("run", MODEL, "-p", "<|end|>", "-n", "1"), "prompt_tokens"),
                 2);
}
