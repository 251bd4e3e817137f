/* Scoring that is stopped on the way. */
#include "tests/models/harness.h"

TestSuite(scoring, .fini = end_test);

enum { ROWS = 4 };

static int32_t stop_after_two_pieces(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)total;
    return done >= 2 * ROWS;
}

Test(scoring, a_progress_function_stops_it_and_keeps_what_was_scored) {
    struct expected expected = read_expected("llama");
    tare_sequence *sequence =
        open_sequence(fixture("llama"), MODEL(.logit_rows = ROWS, .cache_type = TARE_TYPE_F32));
    tare_sequence_set_progress(sequence, stop_after_two_pieces, NULL);
    float scores[3 * ROWS] = {0};
    REFUSED(tare_sequence_score(sequence, expected.tokens, 3 * ROWS, scores, &error),
            TARE_ERROR_CANCELLED, "progress function");
    cr_expect_eq(tare_sequence_length(sequence), 2 * ROWS);
    cr_expect_lt(largest_difference(scores, expected.log_probabilities, 2 * ROWS), 1e-4);

    /* Once all is done, there is nothing left to stop. */
    OK(tare_sequence_rewind(sequence, 0, &error));
    OK(tare_sequence_score(sequence, expected.tokens, 2 * ROWS, scores, &error));
    tare_sequence_release(sequence);
}
