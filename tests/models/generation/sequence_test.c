#include "tests/models/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(sequence, .fini = end_test);

/* Row 4 of a fixture's logits follows the token at position 100. */
static void check_row(const float *logits, const struct expected *expected, uint32_t row) {
    cr_assert_not_null(logits);
    cr_expect_lt(largest_difference(logits, expected->logits + row * expected->logit_count,
                                    expected->logit_count),
                 2e-4);
}

Test(sequence, rows_of_logits_may_straddle_a_batch) {
    struct expected expected = read_expected("llama");
    tare_sequence *sequence = open_sequence(
        fixture("llama"), MODEL(.batch_tokens = 7, .logit_rows = 7, .cache_type = TARE_TYPE_F32));
    OK(tare_sequence_evaluate(sequence, expected.tokens, 8, 7, &error));
    check_row(tare_sequence_logits(sequence, 0), &expected, 1);
    check_row(tare_sequence_logits(sequence, 5), &expected, 2);
    check_row(tare_sequence_logits(sequence, 6), &expected, 3);
    cr_expect_null(tare_sequence_logits(sequence, 7));
    tare_sequence_release(sequence);
}

Test(sequence, rewinding_forgets) {
    struct expected expected = read_expected("gpt2");
    tare_sequence *sequence = open_sequence(fixture("gpt2"), MODEL(.cache_type = TARE_TYPE_F32));
    OK(tare_sequence_evaluate(sequence, expected.tokens, 40, 0, &error));
    OK(tare_sequence_evaluate(sequence, expected.tokens + 300, 200, 1, &error));
    OK(tare_sequence_rewind(sequence, 40, &error));
    cr_expect_null(tare_sequence_logits(sequence, 0));
    OK(tare_sequence_evaluate(sequence, expected.tokens + 40, 61, 1, &error));
    check_row(tare_sequence_logits(sequence, 0), &expected, 4);
    OK(tare_sequence_rewind(sequence, 90, &error));
    OK(tare_sequence_evaluate(sequence, tare_sequence_tokens(sequence) + 90, 11, 1, &error));
    check_row(tare_sequence_logits(sequence, 0), &expected, 4);
    tare_sequence_release(sequence);
}

Test(sequence, a_refused_call_changes_nothing) {
    struct expected expected = read_expected("llama");
    const tare_token *tokens = expected.tokens;
    tare_sequence *sequence =
        open_sequence(fixture("llama"), MODEL(.context_tokens = 101, .cache_type = TARE_TYPE_F32));
    REFUSED(tare_sequence_prompt_tokens(sequence, tokens, 102, NULL, &error), TARE_ERROR_CONTEXT,
            "102 tokens, but the context holds 101");
    OK(tare_sequence_evaluate(sequence, tokens, 8, 1, &error));

    tare_token token;
    float scores[94];
    REFUSED(tare_sequence_evaluate(sequence, tokens, 94, 1, &error), TARE_ERROR_CONTEXT,
            "make 102, but the context holds 101");
    REFUSED(tare_sequence_score(sequence, tokens, 94, scores, &error), TARE_ERROR_CONTEXT, "102");
    REFUSED(tare_sequence_evaluate(sequence, (tare_token[]){1, 300}, 2, 1, &error),
            TARE_ERROR_BOUNDS, "token 300 at index 1");
    REFUSED(tare_sequence_evaluate(sequence, (tare_token[]){-1}, 1, 1, &error), TARE_ERROR_BOUNDS,
            "token -1");
    REFUSED(tare_sequence_evaluate(sequence, tokens, 5, 2, &error), TARE_ERROR_BOUNDS, "2 rows");
    REFUSED(tare_sequence_evaluate(sequence, tokens, 0, 1, &error), TARE_ERROR_BOUNDS, "0 tokens");
    REFUSED(tare_sequence_evaluate(sequence, NULL, 5, 1, &error), TARE_ERROR_ARGUMENT, "null");
    REFUSED(tare_sequence_rewind(sequence, 9, &error), TARE_ERROR_BOUNDS, "has 8");
    REFUSED(tare_sequence_sample(sequence, 1, &token, &error), TARE_ERROR_BOUNDS, "row 1");
    REFUSED(tare_sequence_prompt(sequence, "\xFF", 1, NULL, &error), TARE_ERROR_ARGUMENT, "UTF-8");

    cr_expect_eq(tare_sequence_length(sequence), 8);
    check_row(tare_sequence_logits(sequence, 0), &expected, 3);
    OK(tare_sequence_evaluate(sequence, tokens + 8, 93, 1, &error));
    check_row(tare_sequence_logits(sequence, 0), &expected, 4);
    tare_sequence_release(sequence);
}

static void *cancel_soon(void *sequence) {
    usleep(30000);
    tare_sequence_cancel(sequence);
    return NULL;
}

Test(sequence, another_thread_can_cancel_a_prompt) {
    enum { LONG_TOKENS = 200000, BATCH_TOKENS = 8 };
    struct expected expected = read_expected("qwen2");
    tare_token *tokens = test_memory(LONG_TOKENS * sizeof *tokens);
    memcpy(tokens, expected.tokens, expected.token_count * sizeof *tokens);
    tare_sequence *sequence = open_sequence(fixture("qwen2"), MODEL(.context_tokens = LONG_TOKENS,
                                                                    .batch_tokens = BATCH_TOKENS,
                                                                    .cache_type = TARE_TYPE_F32));
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, cancel_soon, sequence), 0);
    REFUSED(tare_sequence_prompt_tokens(sequence, tokens, LONG_TOKENS, NULL, &error),
            TARE_ERROR_CANCELLED, "cancelled");
    pthread_join(thread, NULL);

    uint32_t kept = tare_sequence_length(sequence);
    cr_expect(kept < LONG_TOKENS && kept % BATCH_TOKENS == 0);
    kept = kept < 100 ? kept : 100;
    OK(tare_sequence_rewind(sequence, kept, &error));
    OK(tare_sequence_evaluate(sequence, tokens + kept, 101 - kept, 1, &error));
    check_row(tare_sequence_logits(sequence, 0), &expected, 4);
    tare_sequence_release(sequence);
}

Test(sequence, a_damaged_weight_is_a_numeric_error) {
    const char *path = hollow_model((struct hollow){50, 32, 32, 1, 1, 16, .lacks_head = true});
    char name[4096];
    snprintf(name, sizeof name, "%s/model.safetensors", path);
    FILE *file = fopen(name, "r+b");
    cr_assert(file && fseek(file, -2, SEEK_END) == 0 && fputs("\xFF\x7F", file) >= 0);
    fclose(file);

    tare_sequence *sequence = open_sequence(path, NULL);
    const tare_token tokens[] = {1, 2};
    const tare_piece *piece;
    float score;
    REFUSED(tare_sequence_score(sequence, tokens, 2, &score, &error), TARE_ERROR_NUMERIC, "finite");
    OK(tare_sequence_prompt_tokens(sequence, tokens, 2, NULL, &error));
    REFUSED(tare_sequence_next(sequence, &piece, &error), TARE_ERROR_NUMERIC, "finite");
    cr_expect_null(piece);
    tare_sequence_release(sequence);
}
