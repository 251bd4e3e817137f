/* tare run, score and bench. The library, called directly, says what they should print. */
#include "support/numbers.h"
#include "tests/cli/spawn.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <tare/models.h>
#include <termios.h>
#include <unistd.h>

TestSuite(run, .init = sandbox_enter, .fini = sandbox_leave);

#define MODEL FIXTURE("llama.gguf")
#define PROMPT "Once upon a time"
#define ENDLESS "run", MODEL, "--ctx", "64", "--shift", "--ignore-eos", "--seed", "1", "-t", "1"
/* Draws every token about equally, control characters among them. */
#define NOISE "run", MODEL, "--temp", "100", "--top-k", "0", "--seed", "1", "--ignore-eos"

static tare_sequence *open_sequence(uint32_t logit_rows) {
    tare_model_options options = {sizeof options, .logit_rows = logit_rows,
                                  .cache_type = TARE_TYPE_F32};
    tare_model *model;
    tare_sequence *sequence;
    cr_assert_eq(tare_model_open(NULL, MODEL, &options, &model, NULL), TARE_OK);
    cr_assert_eq(tare_sequence_open(model, &sequence, NULL), TARE_OK);
    tare_model_release(model);
    return sequence;
}

static void check_reply(const json_t *result, tare_sampling_options sampling) {
    tare_sequence *sequence = open_sequence(1);
    const json_t *tokens = member(result, "tokens"), *text = member(result, "text");
    tare_reply_options options = {sizeof options, TARE_REPLY_IGNORE_END, .max_tokens = 40};
    sampling.struct_size = sizeof sampling;
    cr_assert_eq(tare_sequence_set_sampling(sequence, &sampling, NULL), TARE_OK);
    cr_assert_eq(tare_sequence_prompt(sequence, PROMPT, TARE_WHOLE_STRING, &options, NULL),
                 TARE_OK);
    cr_expect_eq(integer_at(result, "prompt_tokens"), tare_sequence_length(sequence));
    size_t count = 0, at = 0;
    const tare_piece *piece;
    for (; !tare_sequence_next(sequence, &piece, NULL) && piece; at += piece->text_bytes) {
        cr_assert_eq(json_integer_value(json_array_get(tokens, count++)), piece->token);
        cr_assert_leq(at + piece->text_bytes, json_string_length(text));
        cr_assert_eq(memcmp(json_string_value(text) + at, piece->text, piece->text_bytes), 0);
    }
    cr_expect(count == 40 && json_array_size(tokens) == 40 && at == json_string_length(text));
    cr_expect_str_eq(string_at(result, "stop"), "length");
    tare_sequence_release(sequence);
}

#define REPLY "run", MODEL, "-p", PROMPT, "-n", "40", "--ignore-eos", "--cache", "f32"

Test(run, options_reach_the_sampler) {
    check_reply(TARE_JSON(REPLY, "--temp", "0"), (tare_sampling_options){0});
    check_reply(TARE_JSON(REPLY, "--top-p", "0"), (tare_sampling_options){0});
    check_reply(TARE_JSON(REPLY, "--temp", "3", "--top-k", "50", "--top-p", "0.7", "--min-p", "0.2",
                          "--repeat-penalty", "1.5", "--seed", "9"),
                (tare_sampling_options){0, 3, 50, 0.7F, 0.2F, 1.5F, .seed = 9});
}

Test(run, the_default_seed_is_new_and_reported) {
    struct outcome outcome = TARE(REPLY, "--json");
    int64_t seed = integer_at(result_of(outcome), "seed");
    check_reply(outcome.json, (tare_sampling_options){0, 0.8F, 40, 0.95F, 0.05F, .seed = seed});
    cr_expect(strstr(outcome.messages, text_of("--seed %lld", (long long)seed)));
    cr_expect_neq(integer_at(TARE_JSON(REPLY), "seed"), seed);
}

Test(run, a_pipe_gets_the_text_exactly) {
    const json_t *text = member(TARE_JSON(NOISE, "-n", "1500"), "text");
    struct outcome plain = TARE(NOISE, "-n", "1500");
    cr_assert_eq(plain.output_bytes, json_string_length(text));
    cr_expect_eq(memcmp(plain.output, json_string_value(text), plain.output_bytes), 0);
    cr_expect(memchr(plain.output, '\033', plain.output_bytes));
    cr_expect_str_empty(plain.messages);
}

Test(run, a_terminal_gets_no_control_character) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(terminal >= 0 && unlockpt(terminal) == 0);
    int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    struct child child = child_start((struct launch){WORDS(NOISE, "-n", "1500"), .output = screen});
    close(screen);
    static char shown[1 << 16];
    size_t bytes = 0;
    for (ssize_t got; (got = read(terminal, shown + bytes, sizeof shown - 1 - bytes)) > 0;)
        bytes += got;
    cr_expect_eq(child_finish(child).status, 0);
    cr_expect(strstr(shown, "\\x1b"));
    for (size_t i = 0; i < bytes; i++)
        cr_assert((unsigned char)shown[i] >= ' ' || (shown[i] && strchr("\r\n\t", shown[i])));
}

Test(run, needs_no_text) {
    const char *models[] = {MODEL, FIXTURE("gpt2"), FIXTURE("qwen2")};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const json_t *result =
            TARE_JSON("run", models[i], "--temp", "0", "-n", "3", "--ignore-eos");
        cr_expect_eq(integer_at(result, "prompt_tokens"), 1);
        cr_expect_eq(json_array_size(member(result, "tokens")), 3);
    }
    cr_expect_eq(json_array_size(member(TARE_JSON("run", MODEL, "-n", "0"), "tokens")), 0);
}

Test(run, says_why_it_stopped) {
    const json_t *ended = TARE_JSON("run", MODEL, "--temp", "100", "--top-k", "0", "--seed", "1");
    cr_expect_str_eq(string_at(ended, "stop"), "end");

    const json_t *stopped = TARE_JSON(NOISE, "--stop", "never written", "--stop", "e");
    cr_expect_str_eq(string_at(stopped, "stop"), "string");
    const json_t *text = member(stopped, "text");
    cr_expect_null(memchr(json_string_value(text), 'e', json_string_length(text)));

    struct outcome full = TARE(NOISE, "--ctx", "16", "--json");
    cr_expect_str_eq(string_at(result_of(full), "stop"), "context");
    cr_expect_eq(json_array_size(member(full.json, "tokens")), 15);
    cr_expect(strstr(full.messages, "context of 16 tokens is full"));
}

Test(run, a_shift_says_what_it_dropped) {
    struct outcome outcome =
        TARE(NOISE, "--ctx", "16", "--shift", "--keep", "4", "-n", "20", "--json");
    cr_expect_eq(json_array_size(member(result_of(outcome), "tokens")), 20);
    cr_expect_eq(integer_at(outcome.json, "dropped_tokens"), 6);
    cr_expect(strstr(outcome.messages, "dropped 6 "), "%s", outcome.messages);
}

Test(run, an_interrupt_ends_the_reply_cleanly) {
    struct child child = child_start((struct launch){.words = WORDS(ENDLESS, "--json")});
    while (!strstr(file_read(child.messages_path, NULL), "dropped"))
        usleep(5000);
    kill(child.id, SIGINT);
    const json_t *result = result_of(child_finish(child));
    cr_expect_str_eq(string_at(result, "stop"), "cancelled");
    cr_expect_geq(json_array_size(member(result, "tokens")), 63);
}

Test(run, output_that_cannot_be_written_ends_it) {
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0 && close(ends[0]) == 0);
    struct outcome closed = SPAWN(WORDS(ENDLESS), .output = ends[1]);
    cr_expect_eq(closed.status, 0);
    cr_expect_str_empty(closed.messages);

    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    check_failure(SPAWN(WORDS(ENDLESS), .output = full), 1, "No space left");
    check_failure(SPAWN(WORDS("plan", MODEL, "--json"), .output = full), 1, "No space left");
}

Test(run, scores_are_the_log_softmax_of_the_logits) {
    enum { VOCABULARY = 300, MAX_TOKENS = 256 };
    const char *text = text_of("%0150d", 12345);
    const json_t *result = TARE_JSON("score", MODEL, "-p", text, "--cache", "f32");
    const json_t *ids = member(result, "tokens"), *scores = member(result, "logprobs");
    size_t count = json_array_size(ids);
    cr_assert(count > 64 && count <= MAX_TOKENS && json_array_size(scores) == count - 1);
    tare_token tokens[MAX_TOKENS] = {0};
    for (size_t i = 0; i < count; i++)
        tokens[i] = json_integer_value(json_array_get(ids, i));
    cr_expect_eq(tokens[0], 297, "the start token comes first");

    tare_sequence *sequence = open_sequence(count);
    cr_assert_eq(tare_sequence_evaluate(sequence, tokens, count, count, NULL), TARE_OK);
    double total = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const float *logits = tare_sequence_logits(sequence, i);
        double sum = 0;
        for (int j = 0; j < VOCABULARY; j++)
            sum += exp((double)logits[j]);
        double expected = logits[tokens[i + 1]] - log(sum);
        cr_assert_float_eq(json_number_value(json_array_get(scores, i)), expected, 1e-3);
        total += expected;
    }
    tare_sequence_release(sequence);
    double perplexity = json_number_value(member(result, "perplexity"));
    cr_expect_float_eq(log(perplexity), -total / (double)(count - 1), 1e-3);
    cr_expect(strstr(TARE("score", MODEL, "-p", text).output, "\nperplexity "));
    cr_expect_eq(integer_at(TARE_JSON("score", MODEL, "-p", text, "--batch", "3"), "batch"), 3);
}

Test(run, bench_gives_medians_in_just_the_context_needed) {
    const json_t *result = TARE_JSON("bench", MODEL, "--prefill", "20", "--decode", "4", "--depth",
                                     "10", "--repeat", "3");
    cr_expect_eq(integer_at(result, "context"), 30);
    const char *parts[] = {"prefill", "decode"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        double median = json_real_value(member(result, text_of("%s_tps", parts[i])));
        const json_t *samples = member(result, text_of("%s_samples", parts[i]));
        cr_assert(median > 0 && json_array_size(samples) == 3);
        cr_expect_leq(json_real_value(json_array_get(samples, 0)), median);
        cr_expect_eq(json_real_value(json_array_get(samples, 1)), median);
        cr_expect_geq(json_real_value(json_array_get(samples, 2)), median);
    }
    const json_t *skipped =
        TARE_JSON("bench", MODEL, "--prefill", "0", "--decode", "2", "--ctx", "99");
    cr_expect(json_is_null(member(skipped, "prefill_tps")));
    cr_expect_eq(integer_at(skipped, "context"), 99);
}

Test(run, a_saved_run_goes_on_as_one_long_run_does_with_drafts) {
    const json_t *whole = member(TARE_JSON(REPLY, "--temp", "0", "--draft"), "tokens");
    TARE_JSON(REPLY, "--temp", "0", "-n", "15", "--save", "état.seq");
    const json_t *rest = member(TARE_JSON("run", MODEL, "--cache", "f32", "--temp", "0",
                                          "--ignore-eos", "-n", "25", "--restore", "état.seq"),
                                "tokens");
    cr_assert(json_array_size(whole) == 40 && json_array_size(rest) == 25);
    for (size_t i = 0; i < 25; i++)
        cr_assert(json_equal(json_array_get(rest, i), json_array_get(whole, 15 + i)));
    check_failure(TARE("run", FIXTURE("qwen2"), "--restore", "état.seq", "--seed", "1"), 1,
                  "other weights");
}

Test(run, bench_times_several_sequences_in_one_context) {
    const json_t *result = TARE_JSON("bench", MODEL, "--sequences", "3", "--depth", "5",
                                     "--prefill", "4", "--decode", "2", "--repeat", "1");
    cr_expect_eq(integer_at(result, "context"), 3 * (5 + 4));
    cr_expect_gt(json_real_value(member(result, "decode_tps")), 0);
}
