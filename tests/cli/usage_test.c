/* Help, bad usage and bad files. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <stdlib.h>

TestSuite(usage, .init = sandbox_enter, .fini = sandbox_leave);

#define MODEL FIXTURE("llama.gguf")

Test(usage, help_lists_each_command_and_only_its_options) {
    static const char *const rows[][3] = {
        {"run", "--repeat-penalty R", "--prefill"}, {"plan", "--html FILE", "--temp"},
        {"score", "--ctx N|max", "--shift"},        {"tokenize", "--literal", "--budget"},
        {"bench", "(default: 512)", "--prompt"},    {"devices", "--json", "--cache"},
    };
    struct outcome overview = TARE("--help");
    cr_expect_eq(overview.status, 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        cr_expect(strstr(overview.output, text_of("\n  %s ", rows[i][0])));
        struct outcome help = TARE(rows[i][0], "--help");
        cr_expect_eq(help.status, 0);
        cr_expect(strstr(help.output, rows[i][1]) && !strstr(help.output, rows[i][2]), "%s",
                  help.output);
    }
    cr_expect_str_eq(TARE("help", "run").output, TARE("run", "-h").output);
    cr_expect_str_eq(TARE("--version").output, "tare " TARE_VERSION "\n");
    cr_expect_eq(SPAWN(.words = NULL).status, 2);
}

Test(usage, mistakes_are_named) {
    check_failure(TARE("tokenise"), 2, "did you mean 'tokenize'?");
    check_failure(TARE("frobnicate"), 2, "unknown command 'frobnicate' (see");
    check_failure(TARE("--verbose"), 2, "no command was given");
    check_failure(TARE("plan", "--", "--json"), 1, "--json: No such file");
    check_failure(TARE("plan", MODEL, "--quantize", "q3_k"), 2, "q4_1 or q4_0, and got 'q3_k'");
    check_failure(TARE("run"), 2, "needs a model");
    check_failure(TARE("run", MODEL, "Hello"), 2, "after -p");
    check_failure(TARE("run", MODEL, "--top_k", "3"), 2, "did you mean --top-k?");
    check_failure(TARE("run", MODEL, "-x"), 2, "unknown option -x");
    check_failure(TARE("run", MODEL, "-n"), 2, "needs a value");
    check_failure(TARE("run", MODEL, "--shift=1"), 2, "takes no value");
    check_failure(TARE("run", MODEL, "--depth", "3"), 2, "run has no option --depth");
    check_failure(TARE("run", MODEL, "-p", "a", "-f", "b"), 2, "not both");
    check_failure(TARE("run", MODEL, "-p", "a", "-p", "b"), 2, "one value only");
    check_failure(TARE("run", MODEL, "--keep", "4"), 2, "--keep needs --shift");
    check_failure(TARE("score", MODEL), 2, "needs -p TEXT or -f FILE");
    check_failure(TARE("score", FIXTURE("gpt2"), "-p", "a"), 2, "at least 2 tokens");
    check_failure(TARE("bench", MODEL, "--prefill", "0", "--decode", "0"), 2, "both be 0");
    check_failure(TARE("plan", MODEL, "--budget", "attic=1GiB"), 2, "attic");
    check_failure(TARE("plan", "hf:gpt2"), 2, "hf:OWNER/NAME");
}

Test(usage, an_option_is_repeated_32_times_at_most) {
    static const char *const rows[][2] = {{"--stop", "a"}, {"--pin", "=cpu"}, {"--budget", "=1"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *words[2 + 33 + 1] = {"run", MODEL};
        for (int n = 0; n < 33; n++)
            words[2 + n] = text_of("%s=%d%s", rows[i][0], n, rows[i][1]);
        check_failure(SPAWN(.words = words), 2, "at most 32 values, and got '32");
    }
}

Test(usage, bad_values_are_refused) {
    static const char *const rows[][2] = {
        {"--ctx", "0"},
        {"--ctx", "4k"},
        {"--ctx", "-1"},
        {"--batch", ""},
        {"--batch", "99999999999999999999999"},
        {"--temp", "nan"},
        {"--temp", "0,8"},
        {"--top-p", "1.5"},
        {"--cache", "q4_0"},
        {"--stop", ""},
        {"--threads", "0"},
        {"--budget", "2GiB"},
        {"--budget", "host=2XB"},
        {"--budget", "host=1.5"},
        {"--budget", "host=-1"},
        {"--budget", "host=1e9"},
        {"--budget", "host=99999999TiB"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_failure(TARE("run", MODEL, rows[i][0], rows[i][1]), 2,
                      text_of("%s takes", rows[i][0]));
}

Test(usage, json_may_follow_the_mistake) {
    struct outcome outcome = TARE("run", "--nonsense", MODEL, "--json");
    check_failure(outcome, 2, "--nonsense");
    cr_expect(outcome.json);
}

Test(usage, sizes_have_units) {
    static const struct {
        const char *text;
        int64_t bytes;
    } rows[] = {{"123456789", 123456789}, {"7.5GiB", 8053063680}, {"2G", 2147483648},
                {"1.1GB", 1100000000},    {"64 mib", 67108864},   {"3TiB", 3298534883328}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const json_t *plan = TARE_JSON("plan", MODEL, "--budget", text_of("host=%s", rows[i].text));
        cr_expect_eq(host_bytes(plan, "budget"), rows[i].bytes, "%s", rows[i].text);
    }
}

static void check_bad_model(const char *path, const char *words) {
    check_failure(TARE("run", path), 1, words);
    check_failure(TARE("bench", path), 1, words);
    check_failure(TARE("score", path, "-p", "a b c"), 1, words);
    struct outcome outcome = TARE("plan", path, "--json");
    check_failure(outcome, 1, words);
    cr_expect(outcome.json);
}

Test(usage, bad_files_are_named) {
    check_bad_model("absent.gguf", "absent.gguf");
    size_t bytes;
    char *model = file_read(MODEL, &bytes);
    check_bad_model(file_write("half.gguf", model, bytes / 2), "cut");
    static const char page[] = "<!DOCTYPE html><html><body>Not found</body></html>";
    check_bad_model(file_write("page.gguf", page, strlen(page)), "HTML");
    check_failure(TARE("tokenize", "page.gguf", "-p", "a"), 1, "page.gguf");

    char *key = memmem(model, bytes, "general.architecture", 20);
    char *name = memmem(key, 64, "llama", 5);
    name[0] = 'q';
    check_bad_model(file_write("unknown.gguf", model, bytes), "qlama");
}

Test(usage, names_cannot_reach_the_terminal) {
    /* ESC, then the one-character CSI, then a byte that is not UTF-8. */
    const char *name = "a\033[2J\xC2\x9B\xFF.gguf";
    struct outcome missing = TARE("plan", name, "--json");
    check_failure(missing, 1, ".gguf");
    cr_expect(missing.json);
    struct outcome found = TARE("plan", file_copy(MODEL, name));
    cr_expect_eq(found.status, 0);
    const char *texts[] = {missing.output, missing.messages, found.output};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_expect_null(strpbrk(texts[i], "\033\x9B\xFF"), "%s", texts[i]);
}

Test(usage, a_prompt_one_token_too_long_is_refused_with_both_numbers) {
    const char *prompt = "0123456789";
    int count = (int)integer_at(TARE_JSON("run", MODEL, "-p", prompt, "-n", "1"), "prompt_tokens");
    const char *words = text_of("%d tokens, but the context holds %d", count, count - 1);
    const char *less = text_of("%d", count - 1);
    check_failure(TARE("run", MODEL, "-p", prompt, "--ctx", less), 4, words);
    check_failure(TARE("run", MODEL, "-p", prompt, "--ctx", less, "--shift"), 4, words);
    check_failure(TARE("score", MODEL, "-p", prompt, "--ctx", less, "--json"), 4, words);
    TARE_JSON("score", MODEL, "-p", prompt, "--ctx", text_of("%d", count));
    check_failure(TARE("bench", MODEL, "--ctx", "64"), 4, "64");
}
