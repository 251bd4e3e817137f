/* Every family, format and setting against transformers in F32, on logits that spread by about 2.
 */
#include "tests/models/harness.h"

#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

TestSuite(accuracy, .fini = end_test);

/* F32 differs from the reference by the order of sums alone. The others round keys and values, or
 * activations, to 11 or 8 bits. */
static const double F32_TOLERANCE = 2e-4;
static const double F16_CACHE_TOLERANCE = 0.02;
static const double EIGHT_BIT_TOLERANCE = 0.25;

static void check_rows(tare_sequence *sequence, const struct expected *expected, double tolerance,
                       const char *path) {
    for (uint32_t row = 0; row < expected->row_count; row++) {
        uint32_t length = tare_sequence_length(sequence);
        OK(tare_sequence_evaluate(sequence, expected->tokens + length,
                                  expected->row_positions[row] + 1 - length, 1, &error));
        double off = largest_difference(tare_sequence_logits(sequence, 0),
                                        expected->logits + row * expected->logit_count,
                                        expected->logit_count);
        cr_expect_leq(off, tolerance, "%s: logits at %d are off by %g", path,
                      expected->row_positions[row], off);
    }
}

static void check_with(const char *path, const char *name, const tare_model_options *options,
                       double tolerance) {
    struct expected expected = read_expected(name);
    tare_sequence *sequence = open_sequence(path, options);
    check_rows(sequence, &expected, tolerance, path);

    float *scores = test_memory(expected.token_count * sizeof *scores);
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_score(sequence, expected.tokens, expected.token_count, scores, &error));
    double off = largest_difference(scores, expected.log_probabilities, expected.token_count - 1);
    cr_expect_leq(off, tolerance, "%s as %s: log-probabilities are off by %g", path, name, off);
    tare_sequence_release(sequence);
}

static void check(const char *path, const char *name) {
    check_with(path, name,
               MODEL(.context_tokens = 600, .logit_rows = 48, .cache_type = TARE_TYPE_F32),
               F32_TOLERANCE);
}

Test(accuracy, gpt2) {
    check(fixture("gpt2"), "gpt2");
    check(fixture("gpt2-bare"), "gpt2");
    check(fixture("gpt2.gguf"), "gpt2");
}

Test(accuracy, gpt2_settings) {
    check(with_config("gpt2", "gpt2-gelu"), "gpt2-gelu");
    check(with_config("gpt2", "gpt2-relu"), "gpt2-relu");
    check(with_config("gpt2", "gpt2-layer-scale"), "gpt2-layer-scale");
}

Test(accuracy, llama) {
    check(fixture("llama"), "llama");
    check(fixture("llama.gguf"), "llama");
    check(with_config("llama", "llama-gelu"), "llama-gelu");
    check(fixture("biased"), "biased");
}

Test(accuracy, qwen2) {
    check(fixture("qwen2"), "qwen2");
    check(fixture("qwen2.gguf"), "qwen2");
}

Test(accuracy, qwen3) {
    check(fixture("qwen3"), "qwen3");
    check(fixture("qwen3.gguf"), "qwen3");
}

Test(accuracy, mistral) {
    check(fixture("mistral"), "mistral");
    check(fixture("mistral.gguf"), "mistral");
    check(with_config("mistral", "mistral-no-window"), "mistral-no-window");
}

Test(accuracy, gptj) {
    check(fixture("gptj"), "gptj");
}

Test(accuracy, gpt_neox) {
    check(fixture("neox"), "neox");
    check(fixture("neox.gguf"), "neox");
    check(with_config("neox", "neox-newer"), "neox-newer");
}

Test(accuracy, gpt_neox_with_a_sequential_residual) {
    check(with_config("neox", "neox-sequential"), "neox-sequential");
    check(fixture("neox-sequential.gguf"), "neox-sequential");
}

Test(accuracy, gpt_bigcode) {
    check(fixture("starcoder"), "starcoder");
    check(fixture("starcoder.gguf"), "starcoder");
    check(fixture("starcoder-heads"), "starcoder-heads");
}

Test(accuracy, sliding_windows) {
    check(with_config("qwen3", "qwen3-window"), "qwen3-window");
    check(with_config("qwen2", "qwen2-window"), "qwen2-window");
    check(with_config("qwen2", "qwen2-layer-types"), "qwen2-layer-types");
}

/* The original context is 64 tokens, and the text has 600. */
Test(accuracy, linear_scaling) {
    check(with_config("biased", "biased-linear"), "biased-linear");
    check(with_config("biased", "biased-linear-newer"), "biased-linear");
    check(fixture("biased-linear.gguf"), "biased-linear");
}

Test(accuracy, llama3_scaling) {
    check(with_config("biased", "biased-llama3"), "biased-llama3");
    check(with_config("biased", "biased-llama3-newer"), "biased-llama3");
    check(fixture("biased-llama3.gguf"), "biased-llama3");
    check(with_config("llama", "llama-3.2"), "llama-3.2");
}

Test(accuracy, yarn_scaling) {
    check(with_config("biased", "biased-yarn"), "biased-yarn");
    check(with_config("biased", "biased-yarn-newer"), "biased-yarn");
    check(fixture("biased-yarn.gguf"), "biased-yarn");
    check(with_config("biased", "biased-yarn-tuned"), "biased-yarn-tuned");
    check(with_config("biased", "biased-yarn-mscale"), "biased-yarn-mscale");
}

static const char *const FAMILIES[] = {"gpt2", "gptj",  "llama", "mistral",
                                       "neox", "qwen2", "qwen3", "starcoder"};

Test(accuracy, batches_of_1_7_and_512) {
    const uint32_t batches[] = {1, 7, 512};
    for (size_t i = 0; i < 3 * COUNT_OF(FAMILIES); i++)
        check_with(fixture(FAMILIES[i / 3]), FAMILIES[i / 3],
                   MODEL(.context_tokens = 600, .batch_tokens = batches[i % 3],
                         .logit_rows = batches[i % 3], .cache_type = TARE_TYPE_F32),
                   F32_TOLERANCE);
}

static uint32_t nodes_on_blas(const char *path) {
    tare_model *model = open_model(path, 0, NULL);
    const tare_device_info *device;
    uint32_t count = 0;
    for (uint32_t i = 0; (device = tare_runtime_device(tare_model_runtime(model), i)); i++)
        if (strcmp(device->name, "blas") == 0)
            count = tare_plan_node_count(tare_model_plan(model), i);
    tare_model_release(model);
    return count;
}

Test(accuracy, every_family_on_blas) {
    if (!HAS_BLAS)
        cr_skip_test("the blas plugin was not built");
    setenv("TARE_DEVICES", "blas", 1);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        cr_expect_gt(nodes_on_blas(fixture(FAMILIES[i])), 0, "%s", FAMILIES[i]);
        check(fixture(FAMILIES[i]), FAMILIES[i]);
        if (strcmp(FAMILIES[i], "gptj") != 0)
            check(fixture(test_text("%s.gguf", FAMILIES[i])), FAMILIES[i]);
    }
    /* BLAS does not round the inputs of a product, so quantised weights are held to F32's bound. */
    check(fixture("quantised-small.gguf"), "quantised-small");
}

Test(accuracy, f16_cache) {
    check_with(fixture("gpt2.gguf"), "gpt2", MODEL(.logit_rows = 32), F16_CACHE_TOLERANCE);
    check_with(fixture("llama.gguf"), "llama", MODEL(.logit_rows = 32), F16_CACHE_TOLERANCE);
    check_with(fixture("qwen2.gguf"), "qwen2", MODEL(.logit_rows = 32), F16_CACHE_TOLERANCE);
}

Test(accuracy, q8_0_cache) {
    check_with(fixture("llama"), "llama", MODEL(.logit_rows = 32, .cache_type = TARE_TYPE_Q8_0),
               EIGHT_BIT_TOLERANCE);
}

/* One tensor of each quantised type. */
Test(accuracy, quantised_weights) {
    const char *const names[] = {"quantised", "quantised-small"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (uint32_t batch = 1; batch <= 512; batch *= 8)
            check_with(
                fixture(test_text("%s.gguf", names[i])), names[i],
                MODEL(.batch_tokens = batch, .logit_rows = batch, .cache_type = TARE_TYPE_F32),
                EIGHT_BIT_TOLERANCE);
}
