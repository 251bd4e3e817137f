/* Models beside a device with memory of its own: pins, fitting, settling and tracing. */
#include "tests/models/harness.h"
#include "tests/runtime/mocks.h"

#include <inttypes.h>

TestSuite(cards, .fini = end_test);

enum { HOST, CARD };
#define AMPLE (UINT64_C(1) << 40)
#define PINS(...) ((const tare_pin[]){__VA_ARGS__, {0}})

static tare_model *open_beside_card(const char *path, uint64_t host_bytes, uint64_t card_bytes,
                                    const tare_model_options *options) {
    const tare_costs cpu = mock_cpu_costs(), card = mock_card_costs("card0", 50);
    tare_runtime *runtime;
    tare_model *model;
    OK(tare_runtime_create(
        OPTIONS(tare_runtime_options, .thread_count = 2, .plugins = "cpu", .budget_count = 2,
                .budgets = (tare_budget[]){{"host", host_bytes}, {"card0", card_bytes}},
                .linked_plugins = (tare_plugin_entry[]){card0_open, NULL},
                .costs = (const tare_costs *[]){&cpu, &card, NULL}),
        &runtime, &error));
    OK(tare_model_open(runtime, path, options, &model, &error));
    tare_runtime_release(runtime);
    return model;
}

static bool fits(tare_model *model) {
    bool result = tare_plan_describe(tare_model_plan(model))->fits;
    tare_model_release(model);
    return result;
}

Test(cards, one_pattern_pins_a_layer_with_its_cache_and_folded_weights) {
    const char *cases[][2] = {{"llama.gguf", "blk.1."},
                              {"qwen2", "model.layers.1."},
                              {"gpt2", "transformer.h.1."},
                              {"gpt2-bare", "h.1."}};
    for (int c = 0; c < 4; c++) {
        char *pattern = test_text("%s*", cases[c][1]);
        tare_model *model = open_beside_card(fixture(cases[c][0]), AMPLE, CARD_BYTES,
                                             MODEL(.pins = PINS({pattern, "card0"}, {"*", "cpu"})));
        *pattern = '!';
        uint64_t least;
        OK(tare_model_min_budget(model, CARD, &least, &error));
        cr_expect_gt(least, 0);
        const tare_resident *resident;
        uint32_t cache_count = 0;
        for (uint32_t i = 0; (resident = tare_plan_resident(tare_model_plan(model), i)); i++) {
            bool is_pinned = strncmp(resident->name, cases[c][1], strlen(cases[c][1])) == 0;
            cr_expect_str_not_empty(resident->name);
            cr_expect_str_eq(resident->memory, is_pinned ? "card0" : "host", "%s", resident->name);
            cache_count += is_pinned && resident->is_state;
        }
        cr_expect_eq(cache_count, 2, "%s", cases[c][0]);
        tare_model_release(model);
    }
}

/* Its weights take 27 MiB or more, and its cache 8 KiB a token. */
static const char *medium_model(void) {
    return hollow_model((struct hollow){1000, 512, 1536, 4, 8, 16384, .lacks_head = true});
}

Test(cards, the_longest_context_uses_both_pools_and_is_exact) {
    const char *path = medium_model();
    const uint64_t host_bytes = 96 << 20, card_budgets[] = {1, 24 << 20};
    uint32_t longest[2];
    for (int i = 0; i < 2; i++) {
        tare_model *model = open_beside_card(path, host_bytes, card_budgets[i],
                                             MODEL(.context_tokens = TARE_CONTEXT_MAX));
        uint64_t least;
        OK(tare_model_max_context(model, &longest[i], &error));
        OK(tare_model_min_budget(model, CARD, &least, &error));
        cr_expect_eq(least, 0);
        cr_expect_eq(tare_model_describe(model)->context_tokens, longest[i]);
        cr_expect(fits(model));
        cr_expect_not(fits(open_beside_card(path, host_bytes, card_budgets[i],
                                            MODEL(.context_tokens = longest[i] + 1))));
    }
    cr_expect_gt(longest[1], longest[0] + 1000);
}

Test(cards, a_pinned_cache_that_is_too_large_is_refused_with_a_budget_that_would_do) {
    const char *path = medium_model();
    tare_model_options *options = MODEL(.context_tokens = 4096, .pins = PINS({"*_cache", "card0"}));
    tare_model *model = open_beside_card(path, AMPLE, 16 << 20, options);
    uint64_t least;
    uint32_t longest;
    OK(tare_model_min_budget(model, CARD, &least, &error));
    OK(tare_model_max_context(model, &longest, &error));
    cr_expect(least > 32 << 20 && least < 36 << 20);
    cr_expect(longest > 1700 && longest < 2048);
    REFUSED(tare_model_load(model, NULL, &error), TARE_ERROR_BUDGET, "of pool card0");
    cr_expect(strstr(error.message, test_text("%" PRIu64 " bytes", least)), "%s", error.message);
    cr_expect(strstr(error.message, test_text("is %u tokens", longest)), "%s", error.message);
    tare_model_release(model);
    cr_expect(fits(open_beside_card(path, AMPLE, least, options)));
    options->context_tokens = longest;
    cr_expect(fits(open_beside_card(path, AMPLE, 16 << 20, options)));
}

Test(cards, a_loaded_model_shows_its_settled_plan) {
    mock_record.priced_bytes = 1000;
    mock_record.true_bytes = 3000;
    tare_model *model =
        open_beside_card(fixture("llama"), AMPLE, CARD_BYTES, MODEL(.pins = PINS({"*", "card0"})));
    const tare_ledger *before = tare_plan_ledger(tare_model_plan(model), CARD);
    OK(tare_model_load(model, NULL, &error));
    const tare_ledger *after = tare_plan_ledger(tare_model_plan(model), CARD);
    cr_expect_str_eq(before->pipeline_method, "estimate");
    cr_expect_str_eq(after->pipeline_method, "counted");
    cr_expect_eq(after->pipelines, 3 * before->pipelines);
    tare_model_release(model);
}

static void count_step(void *context, const tare_step *step) {
    *(uint32_t *)context += step->node_count;
}

Test(cards, a_traced_sequence_reports_every_node) {
    uint32_t node_count = 0;
    tare_sequence *sequence = open_sequence(fixture("llama"), NULL);
    REFUSED(tare_context_trace(tare_sequence_context(sequence), count_step, &node_count, &error),
            TARE_ERROR_ARGUMENT, "TARE_MODEL_TRACED");
    tare_sequence_release(sequence);

    tare_model *model = open_beside_card(fixture("llama"), AMPLE, CARD_BYTES,
                                         MODEL(.flags = TARE_MODEL_TRACED, .batch_tokens = 1));
    OK(tare_sequence_open(model, &sequence, &error));
    OK(tare_context_trace(tare_sequence_context(sequence), count_step, &node_count, &error));
    OK(tare_sequence_evaluate(sequence, &(tare_token){5}, 1, 1, &error));
    const tare_plan *plan = tare_model_plan(model);
    cr_expect_eq(node_count, tare_plan_node_count(plan, 0) + tare_plan_node_count(plan, 1));
    tare_sequence_release(sequence);
    tare_model_release(model);
}
