/* GPT-J, GPT-NeoX, StarCoder and SantaCoder: every batch and the whole context within one plan.
 *
 * Their true shapes are planned here. Running them takes minutes, even with two layers, and so only
 * happens under scripts/test-long, which sets TARE_LONG_TESTS. */
#include "tests/memory/observe.h"

#include "support/numbers.h"

#include <stdlib.h>

MEMORY_SUITE(families);

struct published {
    const char *(*write)(struct hollow shape);
    struct hollow shape;
    int64_t peer_mib; /* llama.cpp's compute buffer at batch 512 */
};

/* llama.cpp does not run GPT-J, which is held to the least of the other three. */
static const struct published GPTJ = {
    hollow_gptj, {50400, 4096, 16384, 28, 16, .context = 2048}, 104};
static const struct published NEOX = {
    hollow_neox, {50432, 6144, 24576, 44, 64, .context = 2048}, 122};
static const struct published STARCODER = {
    hollow_starcoder, {49152, 6144, 24576, 40, 48, .context = 8192}, 120};
static const struct published SANTACODER = {
    hollow_starcoder, {49280, 2048, 8192, 24, 16, .context = 2048}, 104};

static const char *with_layers(struct published model, uint64_t layers) {
    model.shape.layers = layers;
    return with_tokenizer(model.write(model.shape));
}

/* Activations plus workspace, at the whole context. */
static int64_t working_bytes(const char *path, const char *device) {
    const json_t *plan = TARE_JSON("plan", path, "--batch", "512", "--threads", "2", "--device",
                                   device_or_skip(device), "--budget", "host=1TiB");
    check_has_nodes(plan, device);
    return host_bytes(plan, "activations") + host_bytes(plan, "workspace");
}

Test(families, working_memory_is_at_most_half_of_the_peers) {
    const struct published models[] = {GPTJ, NEOX, STARCODER, SANTACODER};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        int64_t bytes = working_bytes(with_layers(models[i], models[i].shape.layers), "cpu");
        cr_log_info("model %zu: %.1f MiB", i, (double)bytes / MIB);
        cr_expect_leq(bytes, models[i].peer_mib * MIB / 2, "model %zu: %.1f MiB", i,
                      (double)bytes / MIB);
    }
}

/* So the long tests, which run a few layers, speak for all. */
Test(families, working_memory_on_blas_does_not_depend_on_the_layers) {
    const struct published models[] = {GPTJ, NEOX, STARCODER};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        cr_expect_eq(working_bytes(with_layers(models[i], models[i].shape.layers), "blas"),
                     working_bytes(with_layers(models[i], 3), "blas"), "model %zu", i);
}

/* Each batch from 1 to 512, of which the largest ends at the last token of the context. */
static void run_every_batch(const char *device) {
    const char *const paths[] = {FIXTURE("gptj"), FIXTURE("neox"), FIXTURE("starcoder.gguf")};
    device_or_skip(device);
    preload_counter();
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct outcome outcome =
            SPAWN(.program = EXERCISE_PATH, .words = WORDS(paths[i], device, "f16"));
        check_has_nodes(check_no_allocation(outcome, 1600), device);
    }
}

Test(families, every_batch_runs_within_one_plan) {
    run_every_batch("cpu");
}

Test(families, every_batch_runs_within_one_plan_on_blas) {
    run_every_batch("blas");
}

/* Reads a prompt and writes one token, with a plan for batches of 512 and the whole context. */
static void run_true_width(struct published model, const char *device, uint32_t prompt_tokens) {
    if (!getenv("TARE_LONG_TESTS"))
        cr_skip_test("scripts/test-long runs this");
    const struct hollow *shape = &model.shape;
    uint64_t unread_rows = model.write == hollow_starcoder ? shape->context : shape->vocabulary;
    struct outcome outcome =
        TARE("run", with_layers(model, 2), "-p", text_of_tokens(prompt_tokens, 1), "--batch", "512",
             "-n", "1", "--ignore-eos", ON(device));
    check_no_allocation(outcome, 1);
    const json_t *result = check_peak(outcome, (int64_t)(2 * unread_rows * shape->width));
    check_has_nodes(result, device);
    cr_expect_eq(integer_at(result, "prompt_tokens"), prompt_tokens);
}

static void run_around_batch_32(struct published model) {
    static const uint32_t batches[] = {4, 31, 32, 33, 512};
    preload_counter();
    for (size_t i = 0; i < 2 * COUNT_OF(batches); i++)
        run_true_width(model, i % 2 ? "blas" : "cpu", batches[i / 2]);
}

Test(families, true_width_gptj_around_batch_32) {
    run_around_batch_32(GPTJ);
}

Test(families, true_width_neox_around_batch_32) {
    run_around_batch_32(NEOX);
}

Test(families, true_width_starcoder_around_batch_32) {
    run_around_batch_32(STARCODER);
}

Test(families, true_width_starcoder_to_the_last_token) {
    preload_counter();
    run_true_width(STARCODER, "cpu", STARCODER.shape.context - 1);
}

Test(families, true_width_santacoder_to_the_last_token) {
    preload_counter();
    run_true_width(SANTACODER, "cpu", SANTACODER.shape.context - 1);
    run_true_width(SANTACODER, "blas", SANTACODER.shape.context - 1);
}
