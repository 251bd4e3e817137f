/* What a caller can see of a generation, and how it can steer it. */
#include "support/numbers.h"
#include "tests/models/harness.h"

#include <math.h>

TestSuite(control, .fini = end_test);

enum { LOGITS = END_OF_TEXT + 1 };

static double log_probability(const float *logits, tare_token token) {
    double sum = 0;
    for (int i = 0; i < LOGITS; i++)
        sum += exp((double)logits[i]);
    return logits[token] - log(sum);
}

static void check_choices(const tare_choice *choices, uint32_t count, const float *logits) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t likelier = 0;
        for (int token = 0; token < LOGITS; token++)
            likelier += logits[token] > logits[choices[i].token];
        cr_assert_eq(likelier, i);
        cr_assert_float_eq(choices[i].log_probability, log_probability(logits, choices[i].token),
                           2e-4);
    }
}

Test(control, the_likeliest_tokens_are_those_of_transformers) {
    struct expected expected = read_expected("llama");
    const float *logits = expected.logits + 3 * LOGITS;
    tare_sequence *sequence = open_sequence(fixture("llama"), MODEL(.cache_type = TARE_TYPE_F32));
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.temperature = 5), &error));
    OK(tare_sequence_prompt_tokens(sequence, expected.tokens, 8, REPLY(.choice_count = 5), &error));
    tare_choice choices[LOGITS];
    OK(tare_sequence_top(sequence, 0, choices, 20, &error));
    check_choices(choices, 20, logits);
    OK(tare_sequence_top(sequence, 0, choices, LOGITS, &error));
    check_choices(choices, LOGITS, tare_sequence_logits(sequence, 0));
    REFUSED(tare_sequence_top(sequence, 0, choices, LOGITS + 1, &error), TARE_ERROR_BOUNDS, "301");

    const tare_piece *piece;
    OK(tare_sequence_next(sequence, &piece, &error));
    cr_assert_eq(piece->choice_count, 5);
    check_choices(piece->choices, 5, logits);
    cr_expect_float_eq(piece->log_probability, log_probability(logits, piece->token), 2e-4);
    REFUSED(tare_sequence_prompt(sequence, "a", 1, REPLY(.choice_count = 33), &error),
            TARE_ERROR_ARGUMENT, "limit of 32");
    tare_sequence_release(sequence);
}

/* Allows the two tokens after the last one, and gives the rest `*others`. */
static int32_t allow_two(void *others, const tare_token *tokens, uint32_t token_count,
                         float *logits, uint32_t logit_count) {
    tare_token last = tokens[token_count - 1];
    for (tare_token i = 0; others && i < (tare_token)logit_count; i++)
        logits[i] = i == last + 1 || i == last + 2 ? logits[i] : *(float *)others;
    return !others;
}

Test(control, a_filter_decides_what_can_be_drawn) {
    tare_sequence *sequence = open_sequence(fixture("llama"), NULL);
    const tare_piece *piece;
    float others = -INFINITY;
    for (uint32_t top_k = 0; top_k < 4; top_k++) {
        tare_token last = 10;
        OK(tare_sequence_set_sampling(sequence,
                                      SAMPLING(.temperature = 50, .top_k = top_k, .top_p = 0.9F,
                                               .filter = allow_two, .filter_context = &others),
                                      &error));
        OK(tare_sequence_prompt_tokens(sequence, &last, 1, NULL, &error));
        for (int i = 0; i < 30; i++, last = piece->token) {
            OK(tare_sequence_next(sequence, &piece, &error));
            cr_assert(piece->token == last + 1 || piece->token == last + 2);
        }
    }
    OK(tare_sequence_prompt_tokens(sequence, &(tare_token){END_OF_TEXT}, 1, NULL, &error));
    REFUSED(tare_sequence_next(sequence, &piece, &error), TARE_ERROR_ARGUMENT, "every token");
    others = NAN;
    REFUSED(tare_sequence_next(sequence, &piece, &error), TARE_ERROR_ARGUMENT, "NaN");
    OK(tare_sequence_set_sampling(sequence, SAMPLING(.filter = allow_two), &error));
    OK(tare_sequence_next(sequence, &piece, &error));
    cr_expect_eq(piece->stop, TARE_STOP_CANCELLED);
    tare_sequence_release(sequence);
}

struct reports {
    uint64_t count, done, total, stop_at;
};

static int32_t record(void *context, uint64_t done, uint64_t total) {
    struct reports *reports = context;
    *reports = (struct reports){reports->count + 1, done, total, reports->stop_at};
    return done == reports->stop_at;
}

Test(control, progress_is_reported_by_the_batch_and_can_cancel) {
    const tare_token *tokens = read_expected("llama").tokens;
    tare_sequence *sequence =
        open_sequence(fixture("llama"), MODEL(.batch_tokens = 10, .logit_rows = 5));
    struct reports reports = {0};
    tare_sequence_set_progress(sequence, record, &reports);
    OK(tare_sequence_evaluate(sequence, tokens, 35, 1, &error));
    cr_expect(reports.count == 4 && reports.done == 35 && reports.total == 35);
    reports = (struct reports){.stop_at = 20};
    REFUSED(tare_sequence_evaluate(sequence, tokens, 35, 1, &error), TARE_ERROR_CANCELLED,
            "progress");
    cr_expect_eq(tare_sequence_length(sequence), 55);
    float scores[12];
    reports = (struct reports){0};
    OK(tare_sequence_score(sequence, tokens, 12, scores, &error));
    cr_expect(reports.count == 3 && reports.done == 12 && reports.total == 12);
    tare_sequence_release(sequence);
}

Test(control, a_model_shows_its_metadata) {
    tare_model *model = open_model(fixture("llama.gguf"), 0, NULL);
    cr_expect_str_eq(tare_value_string(tare_model_metadata(model, "general.architecture"), ""),
                     "llama");
    cr_expect_null(tare_model_metadata(model, "absent"));
    tare_model_release(model);
}

/* ---- Drafts ---- */

/* Pulls towards a cycle of 11 tokens, which the sampling leaves now and then. */
static int32_t favour_cycle(void *context, const tare_token *tokens, uint32_t token_count,
                            float *logits, uint32_t logit_count) {
    (void)context, (void)logit_count;
    float largest = logits[0];
    for (int i = 0; i < LOGITS; i++)
        largest = fmaxf(largest, logits[i]);
    logits[(tokens[token_count - 1] + 1) % 11] = largest + 6;
    return 0;
}

static void count_steps(void *count, const tare_step *step) {
    (void)step;
    ++*(uint32_t *)count;
}

enum { DRAWN = 300 };

/* Returns how many steps it took. */
static uint32_t draw_cycles(uint32_t flags, tare_token *tokens, float *log_probabilities) {
    tare_sequence *sequence = open_sequence(
        fixture("llama"), MODEL(.context_tokens = 120, .logit_rows = 8, .cache_type = TARE_TYPE_F32,
                                .flags = TARE_MODEL_TRACED));
    uint32_t steps = 0;
    OK(tare_context_trace(tare_sequence_context(sequence), count_steps, &steps, &error));
    OK(tare_sequence_set_sampling(
        sequence, SAMPLING(.temperature = 1, .seed = 5, .filter = favour_cycle), &error));
    flags |= TARE_REPLY_SHIFT | TARE_REPLY_IGNORE_END;
    OK(tare_sequence_prompt(sequence, "in", 2, REPLY(.flags = flags, .choice_count = 1), &error));
    for (int i = 0; i < DRAWN; i++) {
        const tare_piece *piece;
        OK(tare_sequence_next(sequence, &piece, &error));
        tokens[i] = piece->token;
        log_probabilities[i] = piece->log_probability;
    }
    tare_sequence_release(sequence);
    return steps;
}

Test(control, a_draft_changes_no_token_and_saves_runs) {
    tare_token plain[DRAWN], drafted[DRAWN];
    float plain_scores[DRAWN], drafted_scores[DRAWN];
    uint32_t plain_steps = draw_cycles(0, plain, plain_scores);
    uint32_t drafted_steps = draw_cycles(TARE_REPLY_DRAFT, drafted, drafted_scores);
    cr_expect_arr_eq(drafted, plain, sizeof plain);
    cr_expect_lt(largest_difference(drafted_scores, plain_scores, DRAWN), 2e-4);
    uint32_t departures = 0;
    for (int i = 1; i < DRAWN; i++)
        departures += plain[i] != (plain[i - 1] + 1) % 11;
    cr_expect_gt(departures, 3);
    cr_expect_lt(drafted_steps, plain_steps * 2 / 3, "%u of %u, with %u departures", drafted_steps,
                 plain_steps, departures);
}
