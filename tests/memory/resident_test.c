/* The command's peak resident memory against its plan. Every line of the ledger that a test is
 * about is well over the tolerance of 8 MiB, so that counting it wrongly would show. */
#include "tests/memory/observe.h"

#include <stdlib.h>

MEMORY_SUITE(resident);

enum { CONTEXT = 1024 };

/* About 100 MiB of weights, and 16 MiB of cache. The embedding is the head, so all of it is read.
 */
static const struct hollow shape = {32000, 512, 2048, 8, 8, CONTEXT, .lacks_head = true};

/* Fills the context to its last token. */
static const json_t *fill(const char *model, const char *device, const char *option) {
    const json_t *result =
        check_peak(TARE("run", with_tokenizer(model), "-p", text_of_tokens(CONTEXT - 8, 1),
                        "--ignore-eos", ON(device), option),
                   0);
    cr_expect_str_eq(string_at(result, "stop"), "context");
    cr_expect_eq(json_array_size(member(result, "tokens")), 8);
    check_has_nodes(result, device);
    return result;
}

Test(resident, with_mapped_weights) {
    fill(hollow_model(shape), "cpu", NULL);
}

Test(resident, with_weights_that_are_read) {
    fill(hollow_model(shape), "cpu", "--no-mmap");
}

Test(resident, with_blas) {
    fill(hollow_model(shape), "blas", NULL);
}

Test(resident, with_many_threads) {
    fill(hollow_model(shape), "cpu", "--threads=16");
}

/* GPT-2's matrices are transposed while loading. The peak covers the loading too. */
static void fold(const char *option) {
    const json_t *result = fill(hollow_gpt2(shape), "cpu", option);
    int64_t matrix_bytes =
        2 * shape.layers * shape.width * (4 * shape.width + 2 * shape.feed_forward);
    int64_t table_bytes = 2 * (shape.vocabulary + CONTEXT) * shape.width;
    cr_expect_lt(host_bytes(result, "weights") + host_bytes(result, "staging"),
                 table_bytes + matrix_bytes + MIB);
}

Test(resident, folded_weights_are_never_there_twice) {
    fold(NULL);
}

Test(resident, folded_weights_are_never_there_twice_when_read) {
    fold("--no-mmap");
}

/* The driver's own memory is only estimated, so this compares two depths of one model. A software
 * device keeps its weights in the process, and a card keeps none there. */
Test(resident, uploaded_weights_are_never_there_twice) {
    int64_t peaks[2], weights[2];
    for (int i = 0; i < 2; i++) {
        struct hollow deep = {300, 512, 2048, i ? 10 : 2, 8, .context = 4};
        struct outcome outcome = TARE("run", with_tokenizer(hollow_model(deep)), "-n", "1", "-t",
                                      "2", "--device", "vulkan0", "--json");
        if (strstr(outcome.messages, "has a device") && !getenv("TARE_REQUIRE_VULKAN"))
            cr_skip_test("there is no Vulkan device");
        check_has_nodes(result_of(outcome), "vulkan0");
        peaks[i] = (int64_t)outcome.peak_bytes;
        weights[i] = 2 * deep.layers * deep.width * (4 * deep.width + 3 * deep.feed_forward);
        cr_expect_leq(peaks[i], host_bytes(outcome.json, "total"), "a peak of %.1f MiB: %s",
                      (double)peaks[i] / MIB, outcome.output);
    }
    cr_expect_lt(peaks[1] - peaks[0], (weights[1] - weights[0]) * 5 / 4);
}

/* With a short context no session is large enough to hide what loading takes. */
Test(resident, loading_stays_within_the_total) {
    const char *model =
        with_tokenizer(hollow_gpt2((struct hollow){300, 1024, 8192, 2, 8, .context = 8}));
    check_peak(TARE("run", model, "-n", "1", ON("cpu")), 0);
}

Test(resident, an_embedding_is_charged_whole_but_read_by_row) {
    struct hollow untied = {65536, 256, 256, 1, 4, 64, .lacks_head = false};
    int64_t table_bytes = 2 * untied.vocabulary * untied.width;
    const char *model = with_tokenizer(hollow_model(untied));
    const json_t *result = check_peak(TARE("run", model, "--ignore-eos", ON("cpu")), table_bytes);
    cr_expect_geq(host_bytes(result, "weights"), 2 * table_bytes);
}

/* The scores of one head and one batch would be 32 MiB here. */
Test(resident, the_last_token_of_a_long_prompt_needs_nothing_beyond_the_plan) {
    const char *model =
        with_tokenizer(hollow_model((struct hollow){300, 64, 64, 2, 1, .context = 16384}));
    preload_counter();
    struct outcome outcome = TARE("run", model, "-p", text_of_tokens(16383, 1), "--ctx", "16384",
                                  "--batch", "512", "--ignore-eos", ON("cpu"));
    check_no_allocation(outcome, 1);
    const json_t *result = check_peak(outcome, 0);
    cr_expect_eq(integer_at(result, "prompt_tokens"), 16383);
    cr_expect_str_eq(string_at(result, "stop"), "context");
}

Test(resident, scoring_does_not_hold_every_row) {
    struct hollow wide = {151936, 32, 32, 1, 1, CONTEXT, .lacks_head = true};
    struct outcome outcome = TARE("score", with_tokenizer(hollow_model(wide)), "-p",
                                  text_of_tokens(CONTEXT, 1), ON("cpu"));
    cr_expect_eq(json_array_size(member(check_peak(outcome, 0), "logprobs")), CONTEXT - 1);
    cr_expect_lt(outcome.peak_bytes, CONTEXT * wide.vocabulary * sizeof(float) / 8);
}

Test(resident, under_the_smallest_budget) {
    const char *model = with_tokenizer(hollow_model(shape));
    int64_t least = host_bytes(result_of(TARE("plan", model, ON("cpu"))), "min_budget");
    struct outcome outcome = TARE("run", model, "--budget", text_of("host=%lld", (long long)least),
                                  "--ignore-eos", ON("cpu"));
    cr_expect_str_eq(string_at(check_peak(outcome, 0), "stop"), "context");
    cr_expect_leq((int64_t)outcome.peak_bytes, least);
}
