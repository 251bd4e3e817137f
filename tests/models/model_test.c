/* Options, and surviving a refused allocation. */
#include "tests/models/harness.h"

TestSuite(model, .fini = end_test);

Test(model, bad_options_are_refused) {
    tare_model *model;
    const char *path = fixture("gpt2");
    REFUSED(try_model(path, 0, MODEL(.context_tokens = 1025), &model), TARE_ERROR_BOUNDS,
            "1025 tokens is longer than the 1024 positions");
    REFUSED(try_model(fixture("llama"), 0, MODEL(.context_tokens = 1 << 30), &model),
            TARE_ERROR_BOUNDS, "over the limit");
    REFUSED(try_model(path, 0, MODEL(.cache_type = TARE_TYPE_Q4_0), &model), TARE_ERROR_ARGUMENT,
            "not q4_0");
    REFUSED(try_model(path, 0, MODEL(.cache_type = TARE_TYPE_Q8_0), &model), TARE_ERROR_UNSUPPORTED,
            "heads have 8");
    REFUSED(try_model(path, 0, &(tare_model_options){0}, &model), TARE_ERROR_ARGUMENT,
            "struct_size");
    REFUSED(try_model(NULL, 0, NULL, &model), TARE_ERROR_ARGUMENT, "null");
    REFUSED(try_model(fixture("nothing"), 0, NULL, &model), TARE_ERROR_FILE, "nothing");
}

Test(model, a_rotary_context_may_pass_the_trained_one_with_a_warning) {
    tare_model_release(open_model(fixture("llama"), 0, MODEL(.context_tokens = 2048)));
    cr_expect_str_empty(logged.warning);
    tare_model *model = open_model(fixture("llama"), 0, MODEL(.context_tokens = 2049));
    cr_expect_eq(tare_model_describe(model)->context_tokens, 2049);
    cr_expect(strstr(logged.warning, "trained on 2048"));
    tare_model_release(model);
}

Test(model, sequences_are_limited_to_the_plan_and_independent) {
    tare_model *model;
    tare_sequence *sequences[3];
    OK(tare_model_open(NULL, fixture("llama"), MODEL(.session_count = 2), &model, &error));
    OK(tare_sequence_open(model, &sequences[0], &error));
    OK(tare_sequence_open(model, &sequences[1], &error));
    cr_expect_neq(tare_sequence_open(model, &sequences[2], &error), TARE_OK);
    cr_expect_null(sequences[2]);
    tare_model_release(model);

    struct expected expected = read_expected("llama");
    OK(tare_sequence_evaluate(sequences[0], expected.tokens, 1, 0, &error));
    OK(tare_sequence_evaluate(sequences[1], expected.tokens + 50, 9, 1, &error));
    OK(tare_sequence_evaluate(sequences[0], expected.tokens + 1, 1, 1, &error));
    cr_expect_lt(largest_difference(tare_sequence_logits(sequences[0], 0),
                                    expected.logits + expected.logit_count, expected.logit_count),
                 0.02);
    tare_sequence_release(sequences[0]);
    tare_sequence_release(sequences[1]);
}
