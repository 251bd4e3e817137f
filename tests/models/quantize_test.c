/* Which type each matrix gets when a model is quantised while loading, and what it then computes.
 */
#include "tests/models/harness.h"

#include "support/numbers.h"

#include <math.h>

TestSuite(quantize, .fini = end_test);

static void expect_type(const tare_model *model, const char *name, uint64_t values,
                        tare_type type) {
    const tare_type_info *info = tare_type_describe(type);
    const tare_resident *resident;
    for (uint32_t i = 0; (resident = tare_plan_resident(tare_model_plan(model), i)); i++)
        if (strstr(resident->name, name))
            break;
    cr_assert(resident, "there is no %s", name);
    cr_expect_eq(resident->bytes, values / info->block_values * info->block_bytes, "%s is not %s",
                 name, info->name);
}

Test(quantize, keeps_the_head_and_short_rows_finer) {
    struct hollow shape = {300, 256, 96, 1, 4, .context = 8};
    tare_model *model = open_model(hollow_model(shape), 0, MODEL(.weight_type = TARE_TYPE_Q4_K));
    expect_type(model, "embed_tokens", 300 * 256, TARE_TYPE_Q4_K);
    expect_type(model, "up_proj", 96 * 256, TARE_TYPE_Q4_K);
    expect_type(model, "down_proj", 256 * 96, TARE_TYPE_Q5_0);
    expect_type(model, "lm_head", 300 * 256, TARE_TYPE_Q8_0);
    tare_model_release(model);
}

Test(quantize, leaves_positions_and_rows_that_are_no_blocks) {
    struct hollow shape = {300, 64, 72, 1, 4, .context = 8};
    tare_model *model = open_model(hollow_gpt2(shape), 0, MODEL(.weight_type = TARE_TYPE_Q4_0));
    expect_type(model, "wte", 300 * 64, TARE_TYPE_Q8_0);
    expect_type(model, "wpe", 8 * 64, TARE_TYPE_F16);
    expect_type(model, "c_fc.weight", 72 * 64, TARE_TYPE_Q4_0);
    expect_type(model, "mlp.c_proj.weight", 64 * 72, TARE_TYPE_F16);
    tare_model_release(model);
}

static const float *score(const char *path, const struct expected *text, tare_type type) {
    tare_sequence *sequence =
        open_sequence(path, MODEL(.context_tokens = 600, .weight_type = type));
    float *scores = test_memory(text->token_count * sizeof *scores);
    OK(tare_sequence_score(sequence, text->tokens, text->token_count, scores, &error));
    tare_sequence_release(sequence);
    return scores;
}

/* Against transformers in F32. Its own scores move by 0.04 on the LLaMA fixture when the gguf
 * package rounds the weights to Q8_0, and rounding the activations adds at most as much again. */
Test(quantize, at_8_bits_gives_nearly_the_scores_of_the_floats) {
    const char *names[] = {"gpt2", "llama", "neox", "starcoder"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct expected expected = read_expected(names[i]);
        const float *scores = score(fixture(names[i]), &expected, TARE_TYPE_Q8_0);
        double mean = 0;
        for (uint32_t t = 0; t + 1 < expected.token_count; t++)
            mean += fabsf(scores[t] - expected.log_probabilities[t]) / (expected.token_count - 1);
        cr_expect(mean > 0.002 && mean < 0.08, "%s is off by %g on average", names[i], mean);
    }
    cr_expect_str_empty(logged.warning);
}

Test(quantize, leaves_a_quantised_file_as_it_is_and_says_so) {
    struct expected text = read_expected("quantised");
    const char *path = fixture("quantised.gguf");
    cr_expect_arr_eq(score(path, &text, TARE_TYPE_Q4_0), score(path, &text, 0),
                     text.token_count * sizeof(float));
    cr_expect(strstr(logged.warning, "already quantised"));
}

Test(quantize, refuses_types_that_it_cannot_make) {
    tare_model *model;
    const tare_type types[] = {TARE_TYPE_F16, TARE_TYPE_I32, TARE_TYPE_Q2_K, -1, 99};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        REFUSED(try_model(fixture("gpt2"), 0, MODEL(.weight_type = types[i]), &model),
                TARE_ERROR_ARGUMENT, "cannot be quantised");
}
