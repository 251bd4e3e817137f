/* Small batches take streams, tiles of several heights and two orders of walking a panel. */
#include "conformance/reference.h"
#include "tests/plugins/cpu/harness/case.h"

static void check_every_size(struct trial *trial, tare_type type, int most_tokens) {
    enum { ROWS = 19 };
    int64_t depth = round_up(267, tare_type_describe(type)->block_values);
    trial_begin(trial, "%s", tare_type_describe(type)->name);
    struct sample x =
        trial_input(trial, DIMS(trial_symbol(trial, most_tokens, most_tokens), depth));
    round_to_bytes(trial, type, x.values, x.count);
    struct matrix matrix = {type, random_weights(trial, type, ROWS * depth), 0, depth, ROWS, depth};
    tare_tensor weight = trial_weight(trial, type, DIMS(ROWS, depth), matrix.data);
    tare_tensor y = trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, weight));
    do
        check_product(trial, trial_result(trial, y).values, x.values, trial->sizes[0], matrix,
                      true);
    while (--trial->sizes[0] > 0 && trial_run(trial, 0));
}

CASE(product, of_every_small_batch) {
    check_every_size(trial, TARE_TYPE_F16, 36);
    check_every_size(trial, TARE_TYPE_Q8_0, 12);
    check_every_size(trial, TARE_TYPE_Q2_K, 12);
}

CASE(product, of_quantised_weights_has_the_same_bits_in_any_batch) {
    enum { ROWS = 19, DEPTH = 512, MOST_TOKENS = 7 };
    static const int token_counts[] = {3, 2, 1};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        tare_type type = weight_types[t];
        if (tare_type_describe(type)->block_values == 1)
            continue;
        trial_begin(trial, "%s", tare_type_describe(type)->name);
        struct sample x =
            trial_input(trial, DIMS(trial_symbol(trial, MOST_TOKENS, MOST_TOKENS), DEPTH));
        tare_tensor weight = trial_weight(trial, type, DIMS(ROWS, DEPTH),
                                          random_weights(trial, type, (int64_t)ROWS * DEPTH));
        tare_tensor y = trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, weight));
        struct sample all = trial_result(trial, y);
        double expected[MOST_TOKENS * ROWS] = {0};
        for (int64_t i = 0; i < all.count; i++)
            expected[i] = all.values[i];
        for (size_t i = 0; i < COUNT_OF(token_counts); i++) {
            trial->sizes[0] = token_counts[i];
            if (trial_run(trial, 0))
                trial_compare(trial, y, expected, 0, 0);
        }
    }
}
