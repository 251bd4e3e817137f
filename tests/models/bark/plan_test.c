#include "tests/models/bark/speaking.h"

#include <unistd.h>

TestSuite(plan, .fini = end_test);

#define MIB (UINT64_C(1) << 20)

/* Of the shape of suno/bark, with F32 zeros that take no room on disk. */
static const char *full_model(void) {
    const char *header = bark_fixture("full/model.header");
    const char *config = read_file(bark_fixture("full/config.json"));
    const char *path = test_file("full/model.safetensors", read_file(header), file_bytes(header));
    cr_assert_eq(truncate(path, INT64_C(5) << 30), 0);
    return test_file("full/config.json", config, strlen(config));
}

static uint64_t working_bytes(const tare_plan *plan) {
    return tare_plan_ledger(plan, 0)->activations + tare_plan_ledger(plan, 0)->workspace;
}

Test(plan, at_full_size_has_one_small_arena_and_one_cache) {
    tare_model *model = open_model(full_model(), 0, NULL);
    const tare_model_info *info = tare_model_describe(model);
    cr_expect(info->task == TARE_TASK_SPEAK && info->layer_count == 24 && info->width == 1024);
    const tare_ledger *whole = tare_plan_ledger(tare_model_plan(model), 0);
    cr_expect_lt(working_bytes(tare_model_plan(model)), 64 * MIB);

    uint64_t weights = 0, state = 0, largest_arena = 0;
    for (tare_speech_stage stage = 0; stage < TARE_SPEECH_STAGES; stage++) {
        tare_plan *plan;
        OK(tare_speech_plan_stage(model, stage, &plan, &error));
        weights += tare_plan_ledger(plan, 0)->weights;
        state += tare_plan_ledger(plan, 0)->state;
        if (tare_plan_describe(plan)->arena_bytes > largest_arena)
            largest_arena = tare_plan_describe(plan)->arena_bytes;
        tare_plan_release(plan);
    }
    cr_expect(whole->weights <= weights && weights < whole->weights + MIB);
    cr_expect_eq(tare_plan_describe(tare_model_plan(model))->arena_bytes, largest_arena);
    /* 24 layers of F16 keys and values, for 1,024 tokens of width 1,024. */
    cr_expect_eq(state - whole->state, 96 * MIB);

    tare_plan *plan;
    REFUSED(tare_speech_plan_stage(model, 4, &plan, &error), TARE_ERROR_BOUNDS, "no stage 4");
    REFUSED(tare_speech_plan_stage(NULL, 0, &plan, &error), TARE_ERROR_ARGUMENT, "null");
    tare_model_release(model);
}

Test(plan, holds_at_the_smallest_budget_and_not_below) {
    const char *folder = QUICK;
    tare_model *model = open_model(folder, 0, NULL);
    uint64_t budget;
    OK(tare_model_min_budget(model, 0, &budget, &error));
    tare_model_release(model);

    tare_speaker *speaker;
    model = open_model(folder, budget - 1, NULL);
    REFUSED(tare_speaker_open(model, &speaker, &error), TARE_ERROR_BUDGET, "smallest budget");
    tare_model_release(model);
    model = open_model(folder, budget, NULL);
    watched.peak_bytes = 0;
    OK(tare_speaker_open(model, &speaker, &error));
    OK(tare_speaker_set_voice(speaker, bark_fixture("brief.npz"), &error));
    cr_expect_gt(speak(speaker, "Hello.", NULL).sample_count, 0);
    cr_expect_leq(watched.peak_bytes, budget);
    tare_speaker_release(speaker);
    tare_model_release(model);
}

static void check_refusal(const char *folder, tare_status status, const char *words) {
    tare_model *model;
    REFUSED(try_model(folder, 0, NULL, &model), status, words);
}

Test(plan, refuses_settings_that_the_weights_cannot_serve) {
    check_refusal(quick_with("\"max_new_tokens\": 865", "", ""), TARE_ERROR_FORMAT,
                  "semantic_config.block_size is 1024, but generating needs at least 1025");
    check_refusal(quick_with("\"text_encoding_offset\": 200", "", ""), TARE_ERROR_FORMAT,
                  "semantic_config.input_vocab_size");
    check_refusal(quick_with("", "\"coarse_infer_token\": 168", ""), TARE_ERROR_FORMAT,
                  "coarse_acoustics_config.input_vocab_size is 168");
    check_refusal(quick_with("", "\"sliding_window_len\": 0", ""), TARE_ERROR_FORMAT,
                  "'coarse_acoustics_config.sliding_window_len' in generation_config.json is 0");
    check_refusal(quick_with("", "\"coarse_rate_hz\": 1e30", ""), TARE_ERROR_FORMAT, "rate_hz");
    check_refusal(quick_with("", "", "\"n_fine_codebooks\": 9"), TARE_ERROR_FORMAT,
                  "fine_acoustics.input_embeds_layers.8.weight");
    check_refusal(quick_with("", "", "\"max_fine_history_length\": 17"), TARE_ERROR_UNSUPPORTED,
                  "at most half");
    check_refusal(quick_with("\"num_beams\": 2", "", ""), TARE_ERROR_UNSUPPORTED, "num_beams");
    check_refusal(quick_with("\"eos_token_id\": 101", "", ""), TARE_ERROR_UNSUPPORTED, "eos_token");
    check_refusal(tiny_with("config.json", "{\"model_type\": \"bark\"}"), TARE_ERROR_FORMAT,
                  "lacks 'semantic_config.num_layers'");

    tare_model *model;
    REFUSED(try_model(bark_fixture("tiny"), 0, MODEL(.context_tokens = 512), &model),
            TARE_ERROR_BOUNDS, "a context of 1024 tokens, not 512");
}
