#include "tests/models/together.h"

static double difference(tare_sequence *a, tare_sequence *b) {
    return largest_difference(tare_sequence_logits(a, 0), tare_sequence_logits(b, 0),
                              tare_model_describe(tare_sequence_model(a))->logit_count);
}

double next_difference(tare_sequence *a, tare_sequence *b) {
    const tare_token token = 7;
    OK(tare_sequence_evaluate(a, &token, 1, 1, &error));
    OK(tare_sequence_evaluate(b, &token, 1, 1, &error));
    double largest = difference(a, b);
    OK(tare_sequence_rewind(a, tare_sequence_length(a) - 1, &error));
    OK(tare_sequence_rewind(b, tare_sequence_length(b) - 1, &error));
    return largest;
}

void check_together(tare_model *model, const char *name, double tolerance) {
    struct expected expected = read_expected(name);
    size_t row_count = expected.logit_count;
    float *rows =
        test_memory(sizeof(float) * TOGETHER_SEQUENCES * (TOGETHER_STEPS + 1) * row_count);
    tare_context *context;
    OK(tare_context_open(model, &context, &error));
    tare_evaluation items[TOGETHER_SEQUENCES];
    for (uint32_t i = 0; i < TOGETHER_SEQUENCES; i++) {
        items[i] = (tare_evaluation){NULL, expected.tokens + 40 * i, 3 * (i + 1), 1};
        OK(tare_context_add_sequence(context, &items[i].sequence, &error));
    }
    uint64_t calls = watched.calls;
    for (uint32_t step = 0; step <= TOGETHER_STEPS; step++) {
        OK(tare_context_evaluate(context, items, TOGETHER_SEQUENCES, &error));
        for (uint32_t i = 0; i < TOGETHER_SEQUENCES; i++) {
            memcpy(rows + (i * (TOGETHER_STEPS + 1) + step) * row_count,
                   tare_sequence_logits(items[i].sequence, 0), row_count * sizeof *rows);
            items[i].tokens += items[i].token_count;
            items[i].token_count = 1;
        }
    }
    cr_expect_eq(watched.calls, calls);
    cr_expect_eq(tare_sequence_room(items[0].sequence), 0);
    /* The fixtures have the logits after the token at position 7. */
    cr_assert_eq(expected.row_positions[3], 7);
    cr_expect_lt(
        largest_difference(rows + 5 * row_count, expected.logits + 3 * row_count, row_count),
        tolerance);

    tare_sequence *solo;
    OK(tare_sequence_open(model, &solo, &error));
    for (uint32_t i = 0; i < TOGETHER_SEQUENCES; i++) {
        const tare_token *tokens = tare_sequence_tokens(items[i].sequence);
        OK(tare_sequence_rewind(solo, 0, &error));
        for (uint32_t step = 0; step <= TOGETHER_STEPS; step++, rows += row_count) {
            OK(tare_sequence_evaluate(solo, tokens + tare_sequence_length(solo),
                                      step ? 1 : 3 * (i + 1), 1, &error));
            cr_assert_lt(largest_difference(rows, tare_sequence_logits(solo, 0), row_count),
                         tolerance, "%s: sequence %u at step %u", name, i, step);
        }
        tare_sequence_release(items[i].sequence);
    }
    tare_sequence_release(solo);
    tare_context_release(context);
}
