#include "tests/models/harness.h"

#include <inttypes.h>
#include <stdio.h>

TestSuite(fit, .fini = end_test);

/* What opening a model under a budget comes to. */
struct outcome {
    bool fits;
    uint32_t context, batch, tile_rows, max_context;
    uint64_t min_budget;
    tare_ledger ledger;
};

static struct outcome plan(const char *path, uint64_t budget, const tare_model_options *options) {
    tare_model *model = open_model(path, budget, options);
    struct outcome outcome = {
        .fits = tare_plan_describe(tare_model_plan(model))->fits,
        .context = tare_model_describe(model)->context_tokens,
        .batch = tare_model_describe(model)->batch_tokens,
        .tile_rows = tare_plan_describe(tare_model_plan(model))->tile_rows,
        .ledger = *tare_plan_ledger(tare_model_plan(model), 0),
    };
    OK(tare_model_max_context(model, &outcome.max_context, &error));
    OK(tare_model_min_budget(model, 0, &outcome.min_budget, &error));
    tare_model_release(model);
    return outcome;
}

/* Its cache takes 8 KiB a token. */
static const char *medium_model(void) {
    return hollow_model((struct hollow){1000, 512, 1536, 4, 8, 16384, .lacks_head = true});
}

Test(fit, the_batch_gives_way_then_the_context_then_the_batch_again) {
    const char *path = medium_model();
    struct outcome last = plan(path, 0, NULL);
    cr_assert(last.fits && last.context == 8192 && last.batch == 512 && last.max_context == 16384);
    cr_expect(!*logged.warning && !*logged.info);
    bool seen[3] = {false};
    uint64_t least = last.min_budget;
    while (last.ledger.total > least) {
        /* Long steps where only the context changes. */
        uint64_t step = last.context < 8192 && last.context > 200 ? (last.context - 128) * 4096 : 1;
        uint64_t budget = last.ledger.total - step;
        if (last.context > 128 && last.context <= 200)
            budget = plan(path, 0, MODEL(.context_tokens = 129)).min_budget - 1;
        struct outcome next = plan(path, budget, NULL);
        cr_assert(next.fits && next.ledger.total <= budget && next.min_budget == least);
        cr_assert(next.context >= 128 && next.context <= last.context);
        if (next.context == 8192) {
            cr_assert(next.batch >= 32 && next.batch <= last.batch && !*logged.warning);
            cr_assert(next.batch == 32 || !next.tile_rows || next.tile_rows >= 32);
            seen[0] |= next.batch < 512 && strstr(logged.info, "the batch is");
        } else {
            cr_assert(next.context == 128 || next.batch >= 32);
            cr_assert(next.context <= next.max_context && next.max_context <= next.context + 84);
            cr_assert(next.context == 128 || !next.tile_rows || next.tile_rows >= 32);
            cr_assert(strstr(logged.warning, "instead of 8192"));
            seen[next.batch >= 32 ? 1 : 2] = true;
        }
        last = next;
    }
    cr_expect(seen[0] && seen[1] && seen[2]);
}

Test(fit, sizes_that_are_set_stay) {
    const char *path = medium_model();
    uint64_t budget = plan(path, 0, MODEL(.context_tokens = 1000)).min_budget;
    struct outcome outcome = plan(path, budget, MODEL(.context_tokens = 2000));
    cr_expect(!outcome.fits && outcome.context == 2000 && outcome.batch == 32);
    outcome = plan(path, budget, MODEL(.batch_tokens = 200));
    cr_expect(outcome.fits && outcome.batch == 200 && outcome.context < 1000);
    outcome = plan(path, budget, MODEL(.context_tokens = 1000, .batch_tokens = 200));
    cr_expect(!outcome.fits && outcome.batch == 200 && outcome.context == 1000);
    outcome = plan(path, 1, MODEL(.logit_rows = 200));
    cr_expect(!outcome.fits && outcome.batch == 200 && outcome.context == 200);
    cr_expect_eq(outcome.max_context, 0);
}

Test(fit, the_longest_context_is_exact) {
    const char *path = medium_model();
    uint64_t least = plan(path, 0, MODEL(.context_tokens = TARE_CONTEXT_MAX)).min_budget;
    const uint32_t batches[] = {0, 1, 64};
    for (uint64_t spare = 1 << 16, turn = 0; spare < 100 << 20; spare *= 2, turn++) {
        uint32_t batch = spare > 1 << 20 ? batches[turn % 3] : 0;
        uint64_t budget = least + spare;
        struct outcome longest =
            plan(path, budget, MODEL(.context_tokens = TARE_CONTEXT_MAX, .batch_tokens = batch));
        uint32_t context = longest.context;
        cr_assert(longest.fits && longest.max_context == context);
        cr_expect(plan(path, budget, MODEL(.context_tokens = context, .batch_tokens = batch)).fits);
        cr_expect_not(
            plan(path, budget, MODEL(.context_tokens = context + 1, .batch_tokens = batch)).fits);
    }
}

static int32_t note_progress(void *context, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    *(bool *)context = true;
    return 0;
}

static void check_minimum(const char *path, const tare_model_options *options) {
    uint64_t least = plan(path, 0, options).min_budget;
    bool has_begun = false;
    const tare_load_options *load =
        OPTIONS(tare_load_options, .progress = note_progress, .progress_context = &has_begun);
    char enough[64];
    snprintf(enough, sizeof enough, "would do is %" PRIu64 " bytes", least);

    tare_model *model = open_model(path, least - 1, options);
    REFUSED(tare_model_load(model, load, &error), TARE_ERROR_BUDGET, enough);
    cr_expect(strstr(error.message, "pool host, 1 byte more"), "%s", error.message);
    cr_expect_not(has_begun);
    tare_model_release(model);

    model = open_model(path, least, options);
    tare_sequence *sequence;
    OK(tare_model_load(model, load, &error));
    cr_expect(has_begun);
    OK(tare_sequence_open(model, &sequence, &error));
    OK(tare_sequence_evaluate(sequence, read_expected("gpt2").tokens,
                              tare_model_describe(model)->context_tokens, 1, &error));
    cr_expect_leq(watched.live_bytes, least);
    tare_sequence_release(sequence);
    tare_model_release(model);
}

Test(fit, exactly_the_minimum_runs_and_one_byte_less_is_refused) {
    check_minimum(fixture("llama.gguf"), NULL);
    check_minimum(fixture("gpt2"), MODEL(.context_tokens = 600));
    check_minimum(fixture("qwen2"), MODEL(.context_tokens = 600, .batch_tokens = 512));
}

Test(fit, a_refusal_names_the_longest_context) {
    const char *path = medium_model();
    uint64_t budget = plan(path, 0, MODEL(.context_tokens = 1000)).min_budget;
    tare_model *model = open_model(path, budget, MODEL(.context_tokens = 4000));
    tare_sequence *sequence;
    REFUSED(tare_sequence_open(model, &sequence, &error), TARE_ERROR_BUDGET,
            "the longest context that fits this one is 1000 tokens");
    tare_model_release(model);
    model = open_model(path, 1000, NULL);
    REFUSED(tare_model_load(model, NULL, &error), TARE_ERROR_BUDGET, "no context fits");
    tare_model_release(model);
}

Test(fit, two_models_share_one_budget) {
    const char *path = medium_model();
    const tare_model_options *options = MODEL(.context_tokens = 4096, .batch_tokens = 32);
    uint64_t budget = plan(path, 0, options).ledger.total * 7 / 4;
    tare_runtime *runtime = open_runtime(budget);
    tare_model *first, *second, *late;
    OK(tare_model_open(runtime, path, options, &first, &error));
    OK(tare_model_open(runtime, path, options, &second, &error));
    uint32_t before, after;
    OK(tare_model_max_context(first, &before, &error));
    OK(tare_model_load(first, NULL, &error));
    OK(tare_model_max_context(first, &after, &error));
    cr_expect_eq(before, after);
    REFUSED(tare_model_load(second, NULL, &error), TARE_ERROR_BUDGET, "other models leave");

    OK(tare_model_open(runtime, path, NULL, &late, &error));
    cr_expect_lt(tare_model_describe(late)->context_tokens, 4096);
    OK(tare_model_load(late, NULL, &error));
    cr_expect_leq(tare_runtime_reserved_bytes(runtime, 0), budget);
    tare_model_release(late);
    tare_model_release(first);
    OK(tare_model_load(second, NULL, &error));
    tare_model_release(second);
    tare_runtime_release(runtime);
}

Test(fit, only_the_logits_asked_for_are_reserved) {
    const tare_model_options *options = MODEL(.context_tokens = 512, .batch_tokens = 512);
    struct hollow shape = {32, 64, 64, 2, 2, 512, .lacks_head = true};
    uint64_t small = plan(hollow_model(shape), 0, options).ledger.activations;
    shape.vocabulary = 151936;
    uint64_t large = plan(hollow_model(shape), 0, options).ledger.activations;
    cr_expect_geq(large, 151936 * sizeof(float));
    cr_expect_leq(large, small + (uint64_t)(0.6 * (1 << 20)));
}

Test(fit, the_ledger_covers_what_sequences_allocate) {
    const char *path =
        hollow_model((struct hollow){1 << 20, 8, 8, 1, 1, 1 << 18, .lacks_head = true});
    tare_model *model = open_model(path, 0, MODEL(.context_tokens = 1 << 18, .session_count = 2));
    tare_sequence *sequences[2];
    OK(tare_sequence_open(model, &sequences[0], &error));
    OK(tare_sequence_open(model, &sequences[1], &error));
    const tare_ledger *ledger = tare_plan_ledger(tare_model_plan(model), 0);
    uint64_t unmapped = ledger->total - ledger->weights;
    cr_expect(watched.live_bytes <= unmapped && unmapped <= watched.live_bytes + (4 << 20),
              "%" PRIu64 " bytes are live, and %" PRIu64 " planned", (uint64_t)watched.live_bytes,
              unmapped);
    tare_sequence_release(sequences[0]);
    tare_sequence_release(sequences[1]);
    tare_model_release(model);
}
