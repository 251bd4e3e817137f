/* A card's limits on sizes, and the range of F16. */
#include "tests/plugins/vulkan/card_models.h"
#include "tests/plugins/vulkan/products.h"

#include "support/numbers.h"

TestSuite(limits, .fini = end_card_test, .timeout = 300);

/* Small integers, so that every sum is exact. The weight is a table and a matrix, as a tied
 * embedding is. */
static void check_large_weight(void) {
    enum { ROWS = 8500, COLUMNS = 1024, TOKENS = 2 };
    float *weights = test_memory(sizeof(float[ROWS][COLUMNS]));
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
        weights[i] = (float)random_below(9) - 4;
    struct product product = {TOKENS, ROWS, COLUMNS, TARE_TYPE_F32, weights, .gathers = true};
    tare_runtime *runtime = CARD_RUNTIME();
    OK(product_open(&product, runtime, "vulkan0"));
    const int32_t chosen[TOKENS] = {ROWS - 1, 5};
    memcpy(product_data(&product, product.input), chosen, sizeof chosen);
    OK(product_run(&product, TOKENS));
    float *expected = test_memory(sizeof(float[TOKENS][ROWS]));
    for (int i = 0; i < TOKENS * ROWS; i++)
        for (int k = 0; k < COLUMNS; k++)
            expected[i] +=
                weights[chosen[i / ROWS] * COLUMNS + k] * weights[i % ROWS * COLUMNS + k];
    cr_expect_eq(
        largest_difference(product_data(&product, product.output), expected, TOKENS * ROWS), 0);
    tare_session_release(product.session);
    tare_runtime_release(runtime);
}

Test(limits, a_weight_above_an_allocation_limit_of_32_mib) {
    INSTALL_CARDS({.max_allocation_bytes = 32 * MIB});
    check_large_weight();
    cr_expect_gt(layer_card_counts(0).peak_heap_bytes, 32 * MIB);
}

Test(limits, a_weight_above_the_binding_limit) {
    INSTALL_CARDS({.max_binding_bytes = 8 * MIB, .has_transfer_queue = true});
    check_large_weight();
}

/* The embedding and the head have 37.5 KiB each. */
Test(limits, a_model_in_many_small_buffers_gives_the_same_logits) {
    INSTALL_CARDS({.max_allocation_bytes = 32 * KIB, .max_binding_bytes = 32 * KIB});
    check_llama(CARD_RUNTIME(), "vulkan0");
}

/* LLaMA 8B's widths, at which the activations of a default batch are above the limit too. */
Test(limits, a_large_model_stays_on_a_card_with_a_limit_of_32_mib) {
    INSTALL_CARDS({.heap_bytes = 24 * GIB, .max_allocation_bytes = 32 * MIB});
    const char *path = hollow_model((struct hollow){.vocabulary = 128256,
                                                    .width = 4096,
                                                    .feed_forward = 14336,
                                                    .layers = 2,
                                                    .heads = 32,
                                                    .context = 2048});
    tare_model *model = open_model_on(CARD_RUNTIME(), path, NULL);
    cr_expect(tare_plan_describe(tare_model_plan(model))->fits);
    check_only_on(tare_model_runtime(model), tare_model_plan(model), "vulkan0");
    tare_model_release(model);
}

/* The batch is left to the planner. */
Test(limits, a_cache_and_an_arena_above_the_allocation_limit) {
    INSTALL_CARDS({.max_allocation_bytes = 2 * MIB, .skips_dispatches = true});
    tare_model *model = open_model_on(CARD_RUNTIME(), heavy_model(), MODEL(.context_tokens = 1024));
    tare_sequence *sequence = open_sequence_only_on(model, "vulkan0");
    cr_expect_gt(ledger_of(tare_model_plan(model), "vulkan0")->state, 2 * MIB);
    fill_context(sequence, model);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

/* ---- Values that F16 cannot hold ---- */

enum { WIDE_TOKENS = 40, WIDE_ROWS = 64, WIDE_COLUMNS = 256 };

/* Every weight is `weight`, which `block` encodes, and every input is `x`. */
static void check_product(tare_type type, const void *block, float weight, float x) {
    const tare_type_info *info = tare_type_describe(type);
    size_t count = WIDE_ROWS * WIDE_COLUMNS / info->block_values;
    char *weights = test_memory(count * info->block_bytes);
    for (size_t i = 0; i < count; i++)
        memcpy(weights + i * info->block_bytes, block, info->block_bytes);
    struct product product = {WIDE_TOKENS, WIDE_ROWS, WIDE_COLUMNS, type, .weights = weights};
    tare_runtime *runtime = CARD_RUNTIME();
    OK(product_open(&product, runtime, "vulkan0"));
    float *input = product_data(&product, product.input);
    for (int i = 0; i < WIDE_TOKENS * WIDE_COLUMNS; i++)
        input[i] = x;
    float expected[WIDE_TOKENS * WIDE_ROWS];
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        expected[i] = WIDE_COLUMNS * weight * x;
    const int64_t batches[] = {1, 4, WIDE_TOKENS};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        OK(product_run(&product, batches[i]));
        double off = largest_difference(product_data(&product, product.output), expected,
                                        batches[i] * WIDE_ROWS);
        cr_expect_leq(off, 1e-3 * expected[0], "%s, %d tokens: %g is off by %g", info->name,
                      (int)batches[i], expected[0], off);
    }
    tare_session_release(product.session);
    tare_runtime_release(runtime);
}

Test(limits, a_dot_product_above_65504) {
    INSTALL_CARDS({0});
    const uint16_t f16_64 = 0x5400;
    check_product(TARE_TYPE_F16, &f16_64, 64, 64);
    uint8_t q8_0_64[34] = {0x00, 0x3C};
    memset(q8_0_64 + 2, 64, 32);
    check_product(TARE_TYPE_Q8_0, q8_0_64, 64, 64);
}

Test(limits, an_activation_above_65504) {
    INSTALL_CARDS({0});
    const uint16_t f16_1 = 0x3C00;
    check_product(TARE_TYPE_F16, &f16_1, 1, 0x1p20F);
}

Test(limits, bf16_weights_outside_the_range_of_f16) {
    INSTALL_CARDS({0});
    const uint16_t large = 0x4980, small = 0x3080;
    check_product(TARE_TYPE_BF16, &large, 0x1p20F, 1);
    check_product(TARE_TYPE_BF16, &small, 0x1p-30F, 1);
}
