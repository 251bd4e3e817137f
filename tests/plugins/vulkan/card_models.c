#include "tests/plugins/vulkan/card_models.h"

#include "support/numbers.h"

#include <math.h>

enum { FEW_TOKENS = 3, SINGLE_TOKENS = 3 };

tare_model *open_model_on(tare_runtime *runtime, const char *path,
                          const tare_model_options *options) {
    tare_model *model;
    OK(tare_model_open(runtime, path, options, &model, &error));
    tare_runtime_release(runtime);
    return model;
}

tare_sequence *open_sequence_only_on(tare_model *model, const char *device) {
    tare_sequence *sequence;
    OK(tare_sequence_open(model, &sequence, &error));
    check_only_on(tare_model_runtime(model), tare_model_plan(model), device);
    return sequence;
}

static float log_probability(const float *logits, uint32_t count, tare_token token) {
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += exp((double)logits[i] - logits[token]);
    return (float)-log(sum);
}

const float *score_every_way(tare_sequence *sequence, const tare_model *model,
                             const tare_token *tokens, uint32_t count) {
    const tare_model_info *info = tare_model_describe(model);
    float *scores = test_memory(count * sizeof *scores);
    OK(tare_sequence_rewind(sequence, 0, &error));
    for (uint32_t done = 0, step; done + 1 < count; done += step) {
        uint32_t left = count - 1 - done;
        step = left > FEW_TOKENS + SINGLE_TOKENS ? left - FEW_TOKENS - SINGLE_TOKENS
               : left > SINGLE_TOKENS            ? left - SINGLE_TOKENS
                                                 : 1;
        step = min_u64(step, info->logit_rows);
        OK(tare_sequence_evaluate(sequence, tokens + done, step, step, &error));
        for (uint32_t row = 0; row < step; row++)
            scores[done + row] = log_probability(tare_sequence_logits(sequence, row),
                                                 info->logit_count, tokens[done + row + 1]);
    }
    return scores;
}

void check_scores(tare_sequence *sequence, const tare_model *model, const char *name,
                  uint32_t count, double tolerance) {
    struct expected expected = read_expected(name);
    double off = largest_difference(score_every_way(sequence, model, expected.tokens, count),
                                    expected.log_probabilities, count - 1);
    cr_expect_leq(off, tolerance, "%s: log-probabilities are off by %g", name, off);
}

void check_llama(tare_runtime *runtime, const char *device) {
    tare_model *model = open_model_on(runtime, fixture("llama.gguf"), SMALL_LLAMA);
    tare_sequence *sequence = open_sequence_only_on(model, device);
    check_scores(sequence, model, "llama", SMALL_CONTEXT, F32_TOLERANCE);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

const char *heavy_model(void) {
    return hollow_model((struct hollow){.vocabulary = 16000,
                                        .width = 512,
                                        .feed_forward = 1536,
                                        .layers = 4,
                                        .heads = 8,
                                        .context = 1024});
}

void fill_context(tare_sequence *sequence, const tare_model *model) {
    uint32_t context = tare_model_describe(model)->context_tokens;
    const tare_token *tokens = test_memory(context * sizeof *tokens);
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_evaluate(sequence, tokens, context, 1, &error));
    OK(tare_sequence_rewind(sequence, 0, &error));
    for (uint32_t length = 1, left = context - 1; left; length += 1 + length / 2) {
        length = min_u64(length, left);
        OK(tare_sequence_evaluate(sequence, tokens, length, 1, &error));
        left -= length;
    }
    OK(tare_sequence_evaluate(sequence, tokens, 1, 1, &error));
}
