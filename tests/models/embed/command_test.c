/* tare embed. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"
#include "tests/models/embed/reference.h"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void leave(void) {
    end_test();
    sandbox_leave();
}

TestSuite(embed_command, .init = sandbox_enter, .fini = leave);

static const char BERT[] = ENCODERS "bert", TEXTS[] = ENCODERS "texts.txt";

/* Checks what was printed without --json against the first `count` texts. */
static void expect_vectors(const char *output, size_t count, const float *wanted) {
    float got[TEXT_COUNT * BERT_WIDTH];
    for (size_t i = 0; i < count * BERT_WIDTH; i++) {
        char *end;
        got[i] = strtof(output, &end);
        cr_assert(end > output && *end == ((i + 1) % BERT_WIDTH ? ' ' : '\n'));
        output = end + 1;
    }
    cr_expect_str_empty(output);
    cr_expect_leq(largest_difference(got, wanted, count * BERT_WIDTH), EMBEDDING_TOLERANCE);
}

static const float *usual_vectors(void) {
    struct reference expected = read_reference("bert");
    return reference_vectors(&expected, TARE_POOLING_MEAN, TARE_SCALING_UNIT);
}

static size_t line_count(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* `text` so many times, and then `end`. */
static const char *write_repeated(const char *text, size_t count, const char *end) {
    FILE *file = fopen("lines.txt", "w");
    while (count--)
        fputs(text, file);
    fputs(end, file);
    fclose(file);
    return "lines.txt";
}

Test(embed_command, prints_a_vector_for_each_line) {
    struct reference expected = read_reference("bert");
    expect_vectors(TARE("embed", BERT, "-f", TEXTS, "--batch", "50").output, TEXT_COUNT,
                   usual_vectors());
    expect_vectors(
        TARE("embed", BERT, "-p", read_file(TEXTS), "--pooling", "last", "--scaling", "none")
            .output,
        TEXT_COUNT, reference_vectors(&expected, TARE_POOLING_LAST, TARE_SCALING_NONE));
    const json_t *result =
        result_of(SPAWN(WORDS("embed", BERT, "-f", "-", "--json"), .input = TEXTS));
    const json_t *rows = member(result, "embeddings");
    cr_assert_eq(json_array_size(rows), TEXT_COUNT);
    float got[BERT_WIDTH];
    for (size_t i = 0; i < BERT_WIDTH; i++)
        got[i] = (float)json_real_value(json_array_get(json_array_get(rows, 1), i));
    cr_expect_leq(largest_difference(got, usual_vectors() + BERT_WIDTH, BERT_WIDTH),
                  EMBEDDING_TOLERANCE);

    cr_expect_eq(line_count(TARE("embed", BERT, "-p", "a\n\n\nb").output), 4);
    cr_expect_eq(line_count(TARE("embed", BERT, "-p", "a\rb\nc").output), 2);
    rows = member(TARE_JSON("embed", BERT, "-f", file_write("empty", "", 0)), "embeddings");
    cr_expect(json_is_array(rows) && !json_array_size(rows));
    check_failure(TARE("embed", BERT, "-p", "a", "--pooling", "max"), 2, "mean|first|last");
    check_failure(TARE("embed", BERT, "-f", "absent"), 1, "cannot read absent");
    check_failure(TARE("embed", BERT, "-f", "."), 1, "cannot read .");
    check_failure(TARE("run", BERT, "-p", "a"), 1, "for embedding");
}

/* GPT-2's tokenizer drops nothing, so a mark or a CR that was left in would show. */
Test(embed_command, reads_files_as_people_save_them) {
    static const char *const forms[][3] = {
        {"UTF-8", "\xEF\xBB\xBF", "\r\n"},    {"UTF-8", "", "\r"},
        {"UTF-16LE", "\xEF\xBB\xBF", "\r\n"}, {"UTF-16BE", "\xEF\xBB\xBF", "\n"},
        {"UTF-32LE", "\xEF\xBB\xBF", "\n"},
    };
    struct reference expected = read_reference("gpt2");
    const float *wanted = reference_vectors(&expected, TARE_POOLING_LAST, TARE_SCALING_UNIT);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char *text = test_text("%s%s", forms[i][1], expected.texts[0]), saved[1024], *end = saved;
        for (int line = 1; line < TEXT_COUNT; line++)
            text = test_text("%s%s%s", text, forms[i][2], expected.texts[line]);
        size_t left = strlen(text), room = sizeof saved;
        iconv_t converter = iconv_open(forms[i][0], "UTF-8");
        cr_assert_eq(iconv(converter, &text, &left, &end, &room), 0);
        iconv_close(converter);
        file_write("saved.txt", saved, end - saved);
        expect_vectors(TARE("embed", FIXTURE("gpt2"), "-f", "saved.txt").output, TEXT_COUNT,
                       wanted);
    }
    check_failure(TARE("embed", BERT, "-f", file_write("cut", "\xFF\xFE\n\0a", 5)), 1,
                  "marked as UTF-16, but is damaged in line 2");
    check_failure(TARE("embed", BERT, "-f", write_repeated("a\n", 2, "caf\xE9")), 1,
                  "line 3 is not UTF-8");
}

Test(embed_command, never_cuts_a_line_silently) {
    struct outcome outcome = TARE("embed", BERT, "-p", "a\na a a a\na", "--ctx", "5", "--json");
    check_failure(outcome, 4, "line 2: the text has 6 tokens, but the context holds 5; --truncate");
    cr_expect_eq(json_array_size(member(outcome.json, "embeddings")), 1);

    outcome = TARE("embed", BERT, "-p", "a a a\na a a 1", "--ctx", "5", "--truncate", "--json");
    const json_t *rows = member(result_of(outcome), "embeddings");
    cr_expect_float_eq(json_real_value(json_array_get(json_array_get(rows, 0), 0)),
                       json_real_value(json_array_get(json_array_get(rows, 1), 0)), 1e-6);
    cr_expect_eq(integer_at(outcome.json, "truncated"), 1);
    cr_expect(strstr(outcome.messages, "truncated 1 of 2 lines to 5 tokens, first line 2"));

    /* White space, so that the line is too long in bytes alone. */
    write_repeated("\xE3\x80\x80", 800000, "a\r\na\n");
    check_failure(TARE("embed", BERT, "-f", "lines.txt"), 4, "line 1: the text is longer than");
    outcome = TARE("embed", BERT, "-f", "lines.txt", "--truncate");
    cr_assert(outcome.status == 0 && strstr(outcome.messages, "truncated 1 of 2"));
    expect_vectors(strchr(outcome.output, '\n') + 1, 1, usual_vectors() + BERT_WIDTH);
}

Test(embed_command, answers_a_line_before_the_next_is_written) {
    int answers[2];
    cr_assert(mkfifo("lines", 0600) == 0 && pipe2(answers, O_CLOEXEC) == 0);
    struct child child =
        child_start((struct launch){WORDS("embed", BERT, "-f", "lines"), .output = answers[1]});
    int lines = open("lines", O_WRONLY | O_CLOEXEC);
    for (int turn = 0; turn < 2; turn++) {
        char answer[1024] = "";
        cr_assert_eq(write(lines, "a\n", 2), 2);
        cr_assert_eq(poll(&(struct pollfd){.fd = answers[0], .events = POLLIN}, 1, 300000), 1);
        cr_assert_gt(read(answers[0], answer, sizeof answer - 1), 0);
        expect_vectors(answer, 1, usual_vectors() + BERT_WIDTH);
    }
    close(lines);
    cr_expect_eq(child_finish(child).status, 0);
}

#ifndef IS_SANITIZED
Test(embed_command, memory_does_not_grow_with_the_lines) {
    const char *line = text_of("a%1000s\n", "");
    uint64_t total =
        host_bytes(TARE_JSON("embed", BERT, "-f", write_repeated(line, 1, "")), "total");
    write_repeated(line, total / 1000, "");
    struct outcome outcome = TARE("embed", BERT, "-f", "lines.txt");
    cr_expect_eq(line_count(outcome.output), total / 1000);
    cr_expect_leq(outcome.peak_bytes, total);
}
#endif
