/* Whole models on a card, against the CPU and against transformers. */
#include "tests/plugins/vulkan/card_models.h"

#include <pthread.h>

TestSuite(accuracy, .fini = end_card_test, .timeout = 300);

enum { TOKENS = 100, BATCH = 64 };

/* Run with --verbose to see the differences. */
static void check(const char *path, const char *name, tare_type cache_type, double tolerance) {
    const tare_model_options *options = MODEL(.context_tokens = 600, .batch_tokens = BATCH,
                                              .logit_rows = BATCH, .cache_type = cache_type);
    struct expected expected = read_expected(name);
    const char *const devices[] = {"cpu", "vulkan0"};
    const float *scores[2];
    for (int i = 0; i < 2; i++) {
        tare_model *model = open_model_on(CARD_RUNTIME(.devices = devices[i]), path, options);
        tare_sequence *sequence = open_sequence_only_on(model, devices[i]);
        scores[i] = score_every_way(sequence, model, expected.tokens, TOKENS);
        tare_sequence_release(sequence);
        tare_model_release(model);
    }
    double from_cpu = largest_difference(scores[1], scores[0], TOKENS - 1);
    double from_reference = largest_difference(scores[1], expected.log_probabilities, TOKENS - 1);
    const char *figures = test_text("%s, %s cache: %.2g from the CPU, %.2g from transformers", name,
                                    tare_type_describe(cache_type)->name, from_cpu, from_reference);
    cr_log_info("%s", figures);
    cr_expect(from_cpu <= tolerance && from_reference <= tolerance, "%s", figures);
    cr_expect_gt(layer_card_counts(0).workgroups, 0);
}

/* Its matrices are transposed at load. */
Test(accuracy, gpt2_with_f32_weights) {
    INSTALL_CARDS({0});
    check(fixture("gpt2"), "gpt2", TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, gpt2_with_f16_weights_and_cache) {
    INSTALL_CARDS({.has_transfer_queue = true});
    check(fixture("gpt2.gguf"), "gpt2", TARE_TYPE_F16, F16_TOLERANCE);
}

Test(accuracy, llama_with_every_type_of_cache) {
    INSTALL_CARDS({.has_transfer_queue = true, .has_mappable_heap = true});
    check(fixture("llama.gguf"), "llama", TARE_TYPE_F32, F32_TOLERANCE);
    check(fixture("llama.gguf"), "llama", TARE_TYPE_F16, F16_TOLERANCE);
    check(fixture("llama.gguf"), "llama", TARE_TYPE_Q8_0, EIGHT_BIT_TOLERANCE);
}

/* Lavapipe has no BF16 of its own. */
Test(accuracy, llama_with_bf16_weights) {
    INSTALL_CARDS({0});
    check(fixture("llama"), "llama", TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, llama_with_biases_and_scaled_rotation) {
    INSTALL_CARDS({.kind = CARD_INTEGRATED});
    check(with_config("biased", "biased-yarn"), "biased-yarn", TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, qwen2_with_and_without_a_sliding_window) {
    INSTALL_CARDS({0});
    check(fixture("qwen2"), "qwen2", TARE_TYPE_F32, F32_TOLERANCE);
    check(with_config("qwen2", "qwen2-window"), "qwen2-window", TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, the_other_families) {
    INSTALL_CARDS({0});
    const char *const names[] = {"gptj", "neox", "starcoder", "mistral", "qwen3"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        check(fixture(names[i]), names[i], TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, the_other_families_from_gguf) {
    INSTALL_CARDS({0});
    const char *const names[] = {"neox", "starcoder", "mistral", "qwen3"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        check(fixture(test_text("%s.gguf", names[i])), names[i], TARE_TYPE_F32, F32_TOLERANCE);
}

Test(accuracy, qwen2_on_a_software_device) {
    INSTALL_CARDS({.kind = CARD_SOFTWARE, .usage = USAGE_NOT_OFFERED});
    check(fixture("qwen2.gguf"), "qwen2", TARE_TYPE_F16, F16_TOLERANCE);
}

/* One tensor of each quantised type. */
Test(accuracy, quantised_weights) {
    INSTALL_CARDS({0});
    check(fixture("quantised.gguf"), "quantised", TARE_TYPE_F32, EIGHT_BIT_TOLERANCE);
    check(fixture("quantised-small.gguf"), "quantised-small", TARE_TYPE_F32, EIGHT_BIT_TOLERANCE);
}

/* Single tokens this deep split their attention along the context. */
Test(accuracy, the_end_of_a_full_context) {
    INSTALL_CARDS({0});
    tare_model *model = open_model_on(CARD_RUNTIME(), fixture("llama.gguf"),
                                      MODEL(.context_tokens = 600, .batch_tokens = BATCH,
                                            .logit_rows = BATCH, .cache_type = TARE_TYPE_F32));
    tare_sequence *sequence = open_sequence_only_on(model, "vulkan0");
    check_scores(sequence, model, "llama", 600, F32_TOLERANCE);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

enum { THREAD_TOKENS = 40 };

struct run {
    tare_sequence *sequence;
    const tare_token *tokens;
    uint32_t step;
    tare_status status;
    float first_logits[THREAD_TOKENS];
};

static void *run_in_steps(void *context) {
    struct run *run = context;
    run->status = tare_sequence_rewind(run->sequence, 0, NULL);
    for (uint32_t done = 0; !run->status && done < THREAD_TOKENS; done += run->step)
        if (!(run->status =
                  tare_sequence_evaluate(run->sequence, run->tokens + done, run->step, 1, NULL)))
            run->first_logits[done] = *tare_sequence_logits(run->sequence, 0);
    return NULL;
}

/* Their batches differ in size, so neither may see the other's sizes. */
Test(accuracy, two_sessions_on_two_threads_equal_their_solo_runs) {
    INSTALL_CARDS({.has_transfer_queue = true});
    tare_model *model = open_model_on(CARD_RUNTIME(), fixture("llama.gguf"),
                                      MODEL(.context_tokens = 600, .batch_tokens = BATCH,
                                            .logit_rows = BATCH, .session_count = 2));
    struct run solo[2], together[2];
    for (int i = 0; i < 2; i++) {
        solo[i] = together[i] = (struct run){open_sequence_only_on(model, "vulkan0"),
                                             read_expected("llama").tokens + 50 * i, .step = 1 + i};
        run_in_steps(&solo[i]);
    }
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, run_in_steps, &together[0]), 0);
    run_in_steps(&together[1]);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++) {
        cr_expect(!solo[i].status && !together[i].status);
        cr_expect_eq(
            largest_difference(solo[i].first_logits, together[i].first_logits, THREAD_TOKENS), 0);
        tare_sequence_release(solo[i].sequence);
    }
    cr_expect_gt(largest_difference(solo[0].first_logits, solo[1].first_logits, THREAD_TOKENS),
                 0.1);
    tare_model_release(model);
}
