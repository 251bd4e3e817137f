/* When pipelines are built, how many, and their cache on disk. */
#include "tests/plugins/vulkan/card_models.h"

#include "support/numbers.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(pipelines, .fini = end_card_test, .timeout = 300);

/* Every size class, and a different weight type for each matrix: more than any published LLaMA
 * has. */
Test(pipelines, a_llama_needs_at_most_32_and_they_come_before_any_tensor) {
    const char *const paths[] = {heavy_model(), fixture("quantised.gguf")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        INSTALL_CARDS({.skips_dispatches = true});
        tare_model *model = open_model_on(CARD_RUNTIME(), paths[i], NULL);
        tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
        struct card_counts counts = layer_card_counts(0);
        uint32_t count = ledger_of(tare_model_plan(model), "vulkan0")->pipeline_count;
        cr_log_info("%s: %u pipelines", paths[i], count);
        cr_expect_eq(counts.made[OBJECT_PIPELINE], count);
        cr_expect_leq(count, 32, "%s needs %u pipelines", paths[i], count);
        cr_expect_lt(counts.allocated_before_pipelines_bytes, PLUGIN_OWN_BYTES);
        tare_model_release(model);
    }
}

Test(pipelines, nothing_is_made_once_a_session_is_open) {
    enum { CONTEXT = 80 };
    const char *const names[] = {"gpt2.gguf", "llama.gguf", "qwen2.gguf"};
    const tare_token tokens[CONTEXT] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        INSTALL_CARDS({.has_transfer_queue = i % 2, .skips_dispatches = true});
        tare_model *model = open_model_on(CARD_RUNTIME(), fixture(names[i]),
                                          MODEL(.context_tokens = CONTEXT, .batch_tokens = 64));
        tare_sequence *sequence = open_sequence_only_on(model, "vulkan0");
        const struct card_counts before = layer_card_counts(0);
        const uint64_t calls = watched.calls;
        for (uint32_t length = 1; length <= CONTEXT; length++) {
            OK(tare_sequence_rewind(sequence, 0, &error));
            OK(tare_sequence_evaluate(sequence, tokens, length, length % 2, &error));
        }
        const struct card_counts after = layer_card_counts(0);
        cr_expect_geq(after.submits, before.submits + CONTEXT);
        cr_expect_eq(after.made_total, before.made_total);
        cr_expect_eq(after.recordings, before.recordings);
        cr_expect_eq(after.heap_bytes, before.heap_bytes);
        cr_expect_eq(watched.calls, calls);
        tare_sequence_release(sequence);
        tare_model_release(model);
    }
}

Test(pipelines, the_plugin_is_under_6_mb) {
    struct stat status;
    cr_assert_eq(stat(TARE_BUILD_DIR "/lib/tare/libtare-vulkan.so", &status), 0);
    cr_expect_lt(status.st_size, 6000000);
}

/* ---- The cache ---- */

/* Loads on a new card, and returns how many pipelines had to be compiled. */
static uint64_t compiled_with(const char *folder, struct card card) {
    card.skips_dispatches = true;
    INSTALL_CARDS(card);
    tare_model *model =
        open_model_on(CARD_RUNTIME(.cache_folder = folder), fixture("llama.gguf"), SMALL_LLAMA);
    tare_sequence_release(open_sequence_only_on(model, "vulkan0"));
    struct card_counts counts = layer_card_counts(0);
    cr_expect_eq(ledger_of(tare_model_plan(model), "vulkan0")->pipelines,
                 counts.made[OBJECT_PIPELINE] * DEFAULT_PIPELINE_BYTES + DEFAULT_SCRATCH_BYTES);
    tare_model_release(model);
    return counts.made[OBJECT_PIPELINE] - counts.cached_pipelines;
}

static const struct card plain_card = {0};

Test(pipelines, the_cache_serves_the_same_driver_alone) {
    const char *folder = test_text("%s/not yet/made", test_folder());
    uint64_t count = compiled_with(folder, plain_card);
    cr_expect_gt(count, 0);
    cr_expect_eq(compiled_with(folder, plain_card), 0);
    cr_expect_eq(compiled_with(folder, (struct card){.driver = 1}), count);
    cr_expect_eq(compiled_with("", plain_card), count);
}

enum damage { DAMAGE_EMPTY, DAMAGE_CUT, DAMAGE_LAST_BIT, DAMAGE_KINDS };

static void damage_file(const char *path, enum damage damage) {
    FILE *file = fopen(path, "r+b");
    cr_assert(file && fseek(file, -1, SEEK_END) == 0);
    long last = ftell(file);
    int byte = fgetc(file);
    fseek(file, last, SEEK_SET);
    fputc(byte ^ (damage == DAMAGE_LAST_BIT), file);
    cr_assert_eq(fclose(file), 0);
    if (damage != DAMAGE_LAST_BIT)
        cr_assert_eq(truncate(path, damage == DAMAGE_CUT ? last - 3 : 0), 0);
}

/* The layer reports any damaged data that reaches it. */
Test(pipelines, a_damaged_cache_is_harmless_and_is_made_again) {
    const char *folder = test_text("%s/cache", test_folder());
    uint64_t count = compiled_with(folder, plain_card);
    for (enum damage damage = 0; damage < DAMAGE_KINDS; damage++) {
        glob_t files;
        cr_assert_eq(glob(test_text("%s/vulkan/*/*", folder), 0, NULL, &files), 0);
        for (size_t i = 0; i < files.gl_pathc; i++)
            damage_file(files.gl_pathv[i], damage);
        globfree(&files);
        cr_expect_eq(compiled_with(folder, plain_card), count);
    }
    cr_expect_eq(compiled_with(folder, plain_card), 0);
}

Test(pipelines, a_cache_folder_that_cannot_be_made_is_harmless) {
    cr_expect_gt(compiled_with(test_text("%s/cache", test_file("file", "", 0)), plain_card), 0);
}

Test(pipelines, a_remembered_size_is_measured_again) {
    const char *folder = test_folder();
    compiled_with(folder, plain_card);
    INSTALL_CARDS({.scratch_bytes = 20 * MIB, .skips_dispatches = true});
    tare_model *model =
        open_model_on(CARD_RUNTIME(.cache_folder = folder), fixture("llama.gguf"), SMALL_LLAMA);
    const tare_ledger *dry = ledger_of(tare_model_plan(model), "vulkan0");
    cr_expect(strstr(dry->pipeline_method, "measured") && dry->pipelines < 20 * MIB);
    OK(tare_model_load(model, NULL, &error));
    cr_expect_gt(ledger_of(tare_model_plan(model), "vulkan0")->pipelines, 20 * MIB);
    tare_model_release(model);
}
