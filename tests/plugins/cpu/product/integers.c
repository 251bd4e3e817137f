/* What products in integers promise beyond conformance. */
#include "conformance/cases/products.h"
#include "conformance/reference.h"
#include "tests/plugins/cpu/harness/case.h"

CASE(product, of_a_quantised_token_ignores_its_batch) {
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        const tare_type_info *info = tare_type_describe(weight_types[t]);
        if (info->block_values == 1)
            continue;
        int64_t depth = round_up(300, info->block_values);
        trial_begin(trial, "%s", info->name);
        struct sample x = trial_input(trial, DIMS(trial_symbol(trial, 13, 16), depth));
        tare_tensor weight = trial_weight(trial, info->type, DIMS(41, depth),
                                          random_weights(trial, info->type, 41 * depth));
        tare_tensor y = trial_output(trial, tare_graph_matmul(trial->graph, x.tensor, weight));
        struct sample all = trial_result(trial, y);
        for (trial->sizes[0] = 1; trial->sizes[0] < 8 && trial_run(trial, 0); trial->sizes[0]++) {
            struct sample few = trial_result(trial, y);
            for (int64_t i = 0; i < few.count; i++)
                trial_check(trial, few.values[i] == all.values[i], "element %d differs among %d",
                            (int)i, (int)trial->sizes[0]);
        }
    }
}

CASE(product, of_extreme_blocks_is_exact) {
    check_extreme_blocks(trial, true);
}
