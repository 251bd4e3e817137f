/* A card's memory, by the layer's count rather than by tare's. */
#include "tests/plugins/vulkan/card_models.h"

#include "support/numbers.h"

#include <inttypes.h>

TestSuite(budget, .fini = end_card_test, .timeout = 300);

#define HEAVY MODEL(.context_tokens = 1024, .batch_tokens = 128)

static tare_model *open_heavy(tare_runtime *runtime) {
    return open_model_on(runtime, heavy_model(), HEAVY);
}

static const tare_ledger *card_ledger(const tare_model *model) {
    return ledger_of(tare_model_plan(model), "vulkan0");
}

static uint64_t planned_total(tare_runtime *runtime) {
    tare_model *model = open_heavy(runtime);
    uint64_t total = card_ledger(model)->total;
    tare_model_release(model);
    return total;
}

struct outcome {
    uint64_t total, weights, pipelines, peak;
    uint32_t pipeline_count, cpu_nodes;
    const char *method;
};

/* Runs a full context, and checks what must hold under any budget. */
static struct outcome run_heavy(tare_runtime *runtime) {
    tare_model *model = open_heavy(runtime);
    tare_sequence *sequence;
    OK(tare_sequence_open(model, &sequence, &error));
    fill_context(sequence, model);
    const tare_ledger *ledger = card_ledger(model);
    struct card_counts counts = layer_card_counts(0);
    struct outcome outcome = {ledger->total,
                              ledger->weights,
                              ledger->pipelines,
                              counts.peak_heap_bytes,
                              ledger->pipeline_count,
                              nodes_on(runtime, tare_model_plan(model), "cpu"),
                              test_text("%s", ledger->pipeline_method)};
    const char *figures = test_text("budget %" PRIu64 ", ledger %" PRIu64 ", heap's peak %" PRIu64
                                    "; %u pipelines in %" PRIu64 " (%s)",
                                    ledger->budget, ledger->total, outcome.peak,
                                    ledger->pipeline_count, ledger->pipelines, outcome.method);
    cr_log_info("%s", figures);
    cr_expect(ledger->total <= ledger->budget && outcome.peak <= ledger->budget, "%s", figures);
    cr_expect_leq(counts.heap_bytes, ledger->total, "%s", figures);
    cr_expect(!counts.spilled_bytes && !counts.refusals, "%s", figures);
    tare_sequence_release(sequence);
    tare_model_release(model);
    return outcome;
}

static uint64_t charged_bytes(uint32_t pipeline_count) {
    return pipeline_count * layer_card(0)->pipeline_bytes + layer_card(0)->scratch_bytes;
}

/* ---- Budgets ---- */

Test(budget, planning_creates_nothing) {
    INSTALL_CARDS({0});
    cr_expect_gt(planned_total(CARD_RUNTIME()), 57 * MIB);
    cr_expect_eq(layer_card_counts(0).made_total, 0);
}

Test(budget, exactly_the_plans_total_is_enough) {
    INSTALL_CARDS({.skips_dispatches = true});
    uint64_t total = planned_total(CARD_RUNTIME());
    cr_expect_eq(run_heavy(CARD_RUNTIME(CARD_BUDGET(total))).cpu_nodes, 0);
}

/* With the measurement in the cache, no estimate leaves room to spare. */
Test(budget, exactly_the_settled_total_is_enough) {
    INSTALL_CARDS({.skips_dispatches = true});
    uint64_t total = run_heavy(CARD_RUNTIME(.cache_folder = test_folder())).total;
    cr_expect_eq(planned_total(CARD_RUNTIME(.cache_folder = test_folder())), total);
    INSTALL_CARDS({.heap_bytes = total, .skips_dispatches = true});
    cr_expect_eq(run_heavy(CARD_RUNTIME(.cache_folder = test_folder())).cpu_nodes, 0);
}

Test(budget, a_smaller_budget_moves_tensors_to_the_host) {
    INSTALL_CARDS({0});
    uint64_t total = planned_total(CARD_RUNTIME());
    const uint64_t budgets[] = {total - 1, total * 3 / 4, total / 2};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        INSTALL_CARDS({.skips_dispatches = true, .has_transfer_queue = i % 2});
        struct outcome outcome = run_heavy(CARD_RUNTIME(CARD_BUDGET(budgets[i])));
        cr_expect_gt(outcome.weights, 0);
        cr_expect(i == 0 || outcome.cpu_nodes > 0);
    }
}

Test(budget, pipelines_that_outgrow_their_estimate_displace_tensors) {
    INSTALL_CARDS({.pipeline_bytes = MIB, .scratch_bytes = 12 * MIB, .skips_dispatches = true});
    struct outcome outcome = run_heavy(CARD_RUNTIME(CARD_BUDGET(planned_total(CARD_RUNTIME()))));
    cr_expect_gt(outcome.cpu_nodes, 0);
    cr_expect_geq(outcome.pipelines, charged_bytes(outcome.pipeline_count));
}

Test(budget, a_plan_to_be_kept_is_refused_before_any_tensor) {
    INSTALL_CARDS({.pipeline_bytes = MIB, .scratch_bytes = 12 * MIB, .skips_dispatches = true});
    uint64_t total = planned_total(CARD_RUNTIME());
    tare_model *model = open_heavy(CARD_RUNTIME(CARD_BUDGET(total)));
    REFUSED(
        tare_model_load(model, OPTIONS(tare_load_options, .flags = TARE_LOAD_KEEP_PLAN), &error),
        TARE_ERROR_BUDGET, "vulkan0");
    cr_expect_lt(layer_card_counts(0).largest_allocation_bytes, PLUGIN_OWN_BYTES);
    cr_expect_leq(layer_card_counts(0).peak_heap_bytes, total);
    tare_model_release(model);
}

/* ---- Other programs ---- */

Test(budget, the_default_leaves_another_program_its_share) {
    INSTALL_CARDS({.heap_bytes = GIB,
                   .foreign_bytes = GIB - 50 * MIB,
                   .spills = true,
                   .skips_dispatches = true});
    struct outcome outcome = run_heavy(CARD_RUNTIME());
    cr_expect(outcome.peak > 25 * MIB && outcome.peak <= 50 * MIB);
}

Test(budget, the_default_leaves_room_when_the_driver_gives_no_budget) {
    INSTALL_CARDS({.usage = USAGE_NOT_OFFERED,
                   .heap_bytes = 64 * MIB,
                   .hidden_bytes = 8 * MIB,
                   .spills = true,
                   .skips_dispatches = true});
    cr_expect_gt(run_heavy(CARD_RUNTIME()).weights, 0);
}

static void check_out_of_memory(tare_model *model) {
    tare_sequence *sequence;
    REFUSED(tare_sequence_open(model, &sequence, &error), TARE_ERROR_MEMORY, "vulkan0");
    tare_model_release(model);
}

Test(budget, memory_taken_after_planning_is_an_error_and_nothing_spills) {
    INSTALL_CARDS({.heap_bytes = GIB, .spills = true, .skips_dispatches = true});
    tare_model *model = open_heavy(CARD_RUNTIME());
    layer_card(0)->foreign_bytes = GIB - 30 * MIB;
    check_out_of_memory(model);
    cr_expect_eq(layer_card_counts(0).spilled_bytes, 0);
}

Test(budget, a_refused_allocation_is_not_tried_in_another_heap) {
    INSTALL_CARDS({.heap_bytes = GIB, .hidden_bytes = GIB - 30 * MIB, .skips_dispatches = true});
    check_out_of_memory(open_heavy(CARD_RUNTIME()));
    cr_expect_eq(layer_card_counts(0).refusals, 1);
    cr_expect_lt(layer_card_counts(0).peak_system_bytes, 30 * MIB);
}

Test(budget, a_silent_spill_is_an_error) {
    INSTALL_CARDS({.heap_bytes = GIB,
                   .hidden_bytes = GIB - 30 * MIB,
                   .spills = true,
                   .skips_dispatches = true});
    check_out_of_memory(open_heavy(CARD_RUNTIME()));
    cr_expect_gt(layer_card_counts(0).spilled_bytes, 0);
}

/* ---- The pipelines line ---- */

Test(budget, the_ledger_follows_what_the_driver_reveals) {
    const uint64_t charges[] = {DEFAULT_PIPELINE_BYTES, 3 * MIB};
    for (size_t i = 0; i < COUNT_OF(charges); i++) {
        INSTALL_CARDS({.pipeline_bytes = charges[i], .skips_dispatches = true});
        struct outcome outcome = run_heavy(CARD_RUNTIME());
        cr_expect_geq(outcome.total, outcome.peak);
        cr_expect_leq(outcome.total - outcome.peak, max_u64(outcome.peak / 100, 2 * MIB));
        cr_expect_eq(outcome.pipeline_count, layer_card_counts(0).made[OBJECT_PIPELINE]);
        cr_expect_eq(outcome.pipelines, charged_bytes(outcome.pipeline_count));
        cr_expect(strstr(outcome.method, "measured") && !strstr(outcome.method, "estimate"));
    }
}

Test(budget, what_the_driver_hides_is_an_estimate_that_covers_it) {
    for (enum card_usage usage = USAGE_OMITS_PIPELINES; usage <= USAGE_NOT_OFFERED; usage++) {
        INSTALL_CARDS({.usage = usage, .skips_dispatches = true});
        struct outcome outcome = run_heavy(CARD_RUNTIME());
        cr_expect(strstr(outcome.method, "estimate"), "%s", outcome.method);
        cr_expect_geq(outcome.pipelines, charged_bytes(outcome.pipeline_count));
        cr_expect_geq(outcome.total, outcome.peak);
    }
}

Test(budget, statistics_stand_in_for_usage_that_omits_pipelines) {
    INSTALL_CARDS({.usage = USAGE_OMITS_PIPELINES,
                   .pipeline_bytes = MIB,
                   .scratch_bytes = 16 * MIB,
                   .has_statistics = true,
                   .skips_dispatches = true});
    struct outcome outcome = run_heavy(CARD_RUNTIME());
    cr_expect(strstr(outcome.method, "statistics"), "%s", outcome.method);
    cr_expect_geq(outcome.pipelines, charged_bytes(outcome.pipeline_count));
    cr_expect_geq(outcome.total, outcome.peak);
}

Test(budget, two_models_share_the_cards_budget) {
    INSTALL_CARDS({.skips_dispatches = true});
    uint64_t budget = planned_total(CARD_RUNTIME()) * 3 / 2;
    tare_runtime *runtime = CARD_RUNTIME(CARD_BUDGET(budget));
    tare_runtime_retain(runtime);
    tare_model *first = open_heavy(runtime);
    tare_sequence *sequence = open_sequence_only_on(first, "vulkan0");
    tare_model *second = open_heavy(runtime);
    tare_sequence *other;
    OK(tare_sequence_open(second, &other, &error));
    cr_expect_gt(card_ledger(second)->weights, 0);
    cr_expect_leq(layer_card_counts(0).peak_heap_bytes, budget);
    tare_sequence_release(sequence);
    tare_sequence_release(other);
    tare_model_release(first);
    tare_model_release(second);
}

/* ---- The host's share ---- */

Test(budget, uploads_go_through_staging_that_the_hosts_ledger_counts) {
    INSTALL_CARDS({.has_transfer_queue = true, .skips_dispatches = true});
    tare_model *model = open_heavy(CARD_RUNTIME());
    tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
    const tare_ledger *host = ledger_of(tare_model_plan(model), "host");
    struct card_counts counts = layer_card_counts(0);
    cr_expect_eq(host->weights, 0);
    cr_expect_geq(counts.copied_bytes, card_ledger(model)->weights - MIB);
    cr_expect_gt(counts.transfer_submits, 1);
    cr_expect_leq(counts.peak_system_bytes, host->staging + host->activations + MIB);
    cr_expect_lt(counts.peak_system_bytes, card_ledger(model)->weights / 2);
    tare_model_release(model);
}

Test(budget, an_integrated_gpu_is_one_pool_with_the_host) {
    INSTALL_CARDS({.kind = CARD_INTEGRATED, .skips_dispatches = true});
    tare_model *model = open_heavy(CARD_RUNTIME());
    tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
    cr_expect_null(tare_runtime_pool(tare_model_runtime(model), 1));
    const tare_ledger *host = ledger_of(tare_model_plan(model), "host");
    uint64_t peak = layer_card_counts(0).peak_heap_bytes;
    cr_expect(host->weights >= 57 * MIB && host->weights < 58 * MIB, "weights are there once");
    cr_expect_geq(host->pipelines, charged_bytes(host->pipeline_count));
    cr_expect(peak > host->weights && peak <= host->total);
    tare_model_release(model);
}
