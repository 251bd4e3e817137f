/* Models across the host and Vulkan cards, with costs that describe fast ones. */
#include "support/numbers.h"
#include "tests/plugins/vulkan/card_models.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

TestSuite(placement, .fini = end_card_test, .timeout = 400);

/* With no latency, so that even a tiny model gains from each tensor on a card. */
static const tare_costs *costs_of(const char *device, double factor) {
    tare_costs *costs = test_memory(sizeof *costs);
    *costs = (tare_costs){.struct_size = sizeof *costs,
                          .device = device,
                          .launch_seconds = 1e-9,
                          .node_seconds = 1e-9,
                          .bytes_per_second = 30e9 * factor,
                          .attention_bytes_per_second = 30e9 * factor,
                          .attention_operations_per_second = 150e9 * factor,
                          .copy_seconds = 1e-9,
                          .copy_bytes_per_second = 12e9,
                          .product_bytes_per_second = {30e9 * factor},
                          .product_operations_per_second = {400e9 * factor}};
    return costs;
}

#define COSTS(factor)                                                                              \
    .devices = "",                                                                                 \
    .costs = ((const tare_costs *[]){costs_of("cpu", 1), costs_of("vulkan0", factor),              \
                                     costs_of("vulkan1", (factor) / 2), NULL})

static tare_runtime *open_machine(uint32_t card_count, uint64_t card_bytes) {
    const tare_budget budgets[] = {
        {"host", 64 * GIB}, {"vulkan0", card_bytes}, {"vulkan1", card_bytes}};
    return CARD_RUNTIME(COSTS(16.0), .budget_count = 1 + card_count, .budgets = budgets);
}

static tare_ledger ledger_in(const tare_model *model, const char *pool) {
    return *ledger_of(tare_model_plan(model), pool);
}

/* ---- A small model under every budget ---- */

enum { CONTEXT = 24, BATCH = 8, STEPS = 20 };

static tare_model *open_small(tare_runtime *runtime) {
    return open_model_on(runtime, fixture("llama.gguf"),
                         MODEL(.context_tokens = CONTEXT, .batch_tokens = BATCH,
                               .logit_rows = BATCH, .cache_type = TARE_TYPE_F32));
}

static void sweep_budgets(uint32_t card_count) {
    const struct card cards[2] = {{0}, {.has_transfer_queue = true}};
    install_cards(cards, card_count);
    tare_model *model = open_small(open_machine(card_count, GIB));
    tare_ledger whole = ledger_in(model, "vulkan0");
    tare_model_release(model);

    /* Each budget is a little less than the last plan took, and the last is nothing. */
    uint64_t span = whole.weights + whole.state + whole.activations + whole.workspace;
    uint64_t budget = whole.total;
    double previous = 0;
    uint32_t split_count = 0, both_count = 0;
    for (bool is_done = false; !is_done;) {
        install_cards(cards, card_count);
        tare_runtime *runtime = open_machine(card_count, budget);
        model = open_small(runtime);
        const tare_plan_info *info = tare_plan_describe(tare_model_plan(model));
        double seconds = 128 * info->small_run_seconds + 512.0 / BATCH * info->large_run_seconds;
        cr_expect_geq(seconds, previous, "%" PRIu64 " bytes", budget);
        previous = seconds;
        uint64_t taken = ledger_in(model, "vulkan0").total;

        tare_sequence *sequence;
        OK(tare_model_load(model, OPTIONS(tare_load_options, .flags = TARE_LOAD_KEEP_PLAN),
                           &error));
        OK(tare_sequence_open(model, &sequence, &error));
        check_scores(sequence, model, "llama", CONTEXT + 1, F32_TOLERANCE);
        cr_expect_eq(tare_sequence_length(sequence), CONTEXT);
        for (uint32_t card = 0; card < card_count; card++)
            cr_expect_leq(layer_card_counts(card).peak_heap_bytes, budget);
        const tare_plan *plan = tare_model_plan(model);
        split_count += nodes_on(runtime, plan, "vulkan0") && nodes_on(runtime, plan, "cpu");
        both_count += card_count == 2 && nodes_on(runtime, plan, "vulkan0") &&
                      nodes_on(runtime, plan, "vulkan1");
        is_done = !budget;
        budget = taken ? taken - span / STEPS : 0;
        tare_sequence_release(sequence);
        tare_model_release(model);
    }
    cr_log_info("%u plans use the CPU and a card, %u use two cards", split_count, both_count);
    cr_expect_geq(card_count == 1 ? split_count : both_count, 5);
}

Test(placement, every_budget_of_one_card_gives_the_reference) {
    sweep_budgets(1);
}

Test(placement, every_budget_of_two_cards_gives_the_reference) {
    sweep_budgets(2);
}

/* ---- Qwen2.5-Coder-14B on a card of 8 GiB ---- */

static const char *coder_file(int layers) {
    const char *path = test_text("%s/coder-%d.gguf", test_folder(), layers);
    cr_assert_eq(system(test_text("python3 '%s/scripts/shape_gguf.py' --fill hole --layers %d "
                                  "qwen2.5-coder-14b q4_k_m '%s'",
                                  TARE_SOURCE_DIR, layers, path)),
                 0);
    return path;
}

enum { MORE_PIPELINE_BYTES = 12000000 };

/* To the planner, more bytes of pipelines are as many fewer of budget. */
Test(placement, the_14b_coder_fills_its_card_and_gives_way_by_single_tensors) {
    INSTALL_CARDS({0});
    const char *path = coder_file(48);
    uint64_t host_bytes = 0, all_moved = 0;
    for (uint64_t step = 0; step < 7; step++) {
        tare_model *model =
            open_model_on(open_machine(1, 8 * GIB - step * MORE_PIPELINE_BYTES), path, NULL);
        tare_ledger card = ledger_in(model, "vulkan0"), host = ledger_in(model, "host");
        uint64_t moved = step ? host.weights + host.state - host_bytes : 0;
        cr_log_info("unused %.1f MiB, moved %.1f MiB", (double)(card.budget - card.total) / MIB,
                    (double)(int64_t)moved / MIB);
        cr_expect_eq(tare_model_describe(model)->context_tokens, 8192);
        cr_expect(card.total <= card.budget && card.budget - card.total < 64 * MIB);
        cr_expect_lt((int64_t)moved, (int64_t)(100 * MIB));
        host_bytes = host.weights + host.state;
        all_moved += moved;
        tare_model_release(model);
    }
    cr_expect_gt((int64_t)all_moved, 0);
}

/* The card runs no shader here, since lavapipe would take minutes over the head alone. */
Test(placement, the_coder_keeps_its_budget_when_pipelines_measure_larger) {
    const uint64_t budget = 400 * MIB;
    const char *path = coder_file(3);
    uint64_t pipelines[2], weights[2];
    for (int i = 0; i < 2; i++) {
        INSTALL_CARDS(
            {.scratch_bytes = 40 * MIB + i * MORE_PIPELINE_BYTES, .skips_dispatches = true});
        tare_runtime *runtime = open_machine(1, budget);
        tare_model *model =
            open_model_on(runtime, path, MODEL(.context_tokens = 256, .batch_tokens = 32));
        uint64_t estimate = ledger_in(model, "vulkan0").pipelines;
        tare_sequence *sequence;
        OK(tare_sequence_open(model, &sequence, &error));
        OK(tare_sequence_evaluate(sequence, (tare_token[]){1, 2, 3}, 3, 1, &error));
        OK(tare_sequence_evaluate(sequence, (tare_token[]){4}, 1, 1, &error));
        pipelines[i] = ledger_in(model, "vulkan0").pipelines;
        weights[i] = ledger_in(model, "vulkan0").weights;
        cr_expect_gt(pipelines[i], estimate);
        cr_expect(weights[i] > budget / 2 && layer_card_counts(0).peak_heap_bytes <= budget);
        tare_sequence_release(sequence);
        tare_model_release(model);
    }
    cr_expect_geq(pipelines[1], pipelines[0] + MORE_PIPELINE_BYTES - MIB);
    cr_expect_lt(weights[0], weights[1] + 100 * MIB);
}

/* ---- Which device ---- */

static void expect_alone(tare_runtime *runtime, const char *device) {
    tare_model *model = open_model_on(runtime, heavy_model(), NULL);
    check_only_on(runtime, tare_model_plan(model), device);
    tare_model_release(model);
}

Test(placement, a_fast_card_wins_over_an_integrated_gpu_listed_before_it) {
    INSTALL_CARDS({.kind = CARD_INTEGRATED, .name = "slow"}, {.name = "fast"});
    tare_runtime *runtime = CARD_RUNTIME(.devices = "", .flags = TARE_RUNTIME_ALL_DEVICES);
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(runtime, i)); i++)
        if (strstr(device->description, "fast"))
            break;
    cr_assert(device);
    tare_model *model = open_model_on(runtime, heavy_model(), NULL);
    cr_expect_gt(ledger_in(model, device->name).weights, 20 * MIB);
    cr_expect_eq(nodes_on(runtime, tare_model_plan(model),
                          strcmp(device->name, "vulkan0") ? "vulkan0" : "vulkan1"),
                 0);
    tare_model_release(model);
}

Test(placement, a_gpu_slower_than_the_cpu_stays_idle) {
    INSTALL_CARDS({0});
    expect_alone(CARD_RUNTIME(COSTS(0.5)), "cpu");
    INSTALL_CARDS({.kind = CARD_INTEGRATED});
    expect_alone(CARD_RUNTIME(.devices = "", .flags = TARE_RUNTIME_ALL_DEVICES), "cpu");
}

Test(placement, a_software_gpu_is_chosen_only_if_costs_describe_it) {
    INSTALL_CARDS({.kind = CARD_SOFTWARE});
    expect_alone(CARD_RUNTIME(.devices = "", .flags = TARE_RUNTIME_ALL_DEVICES), "cpu");
    tare_runtime *runtime = CARD_RUNTIME(COSTS(16.0));
    tare_model *model = open_model_on(runtime, heavy_model(), NULL);
    cr_expect_gt(nodes_on(runtime, tare_model_plan(model), "vulkan0"), 50);
    tare_model_release(model);
}
