#include "tests/models/bark/comparison.h"

TestSuite(reference, .fini = end_test, .timeout = 300);

static tare_speaker *open_tiny(uint32_t batch_tokens) {
    return open_speaker(bark_fixture("tiny"),
                        MODEL(.cache_type = TARE_TYPE_F32, .batch_tokens = batch_tokens));
}

static tare_speaker *open_with(const char *settings) {
    return open_speaker(tiny_with("generation_config.json", read_file(bark_fixture(settings))),
                        MODEL(.cache_type = TARE_TYPE_F32));
}

Test(reference, without_a_voice) {
    check_case("plain", open_tiny(0), NULL, 0);
}

Test(reference, with_an_end_that_is_likely_enough) {
    cr_expect_lt(check_case("likely-end", open_tiny(0), NULL, 0.001F), 60);
}

Test(reference, with_a_preset_and_in_small_batches) {
    check_case("voiced", open_tiny(100), TINY_VOICE, 0);
}

Test(reference, with_a_voice_shorter_than_the_histories) {
    check_case("brief", open_tiny(0), bark_fixture("brief.npz"), 0);
}

Test(reference, past_one_window_without_a_voice) {
    cr_expect_gt(check_case("plain-long", open_with("long.json"), NULL, 0), 1024);
}

Test(reference, past_one_window_with_a_voice) {
    cr_expect_gt(check_case("voiced-long", open_with("long.json"), TINY_VOICE, 0), 1024);
}

Test(reference, with_other_lengths_of_prompts_and_windows) {
    check_case("narrow", open_with("narrow.json"), TINY_VOICE, 0);
}

/* Rounding changes the tokens, so each stage is given the reference's, and its first step counts.
 * Logits have a deviation of about 2. */
Test(reference, with_weights_quantised_while_loading) {
    tare_speaker *speaker =
        open_speaker(bark_fixture("tiny"), MODEL(.weight_type = TARE_TYPE_Q8_0));
    struct comparison c = begin_comparison("plain", speaker, NULL, 0);
    size_t token_count, frames;
    const uint8_t *tokens = read_reference("plain", "semantic_tokens", &token_count);
    const uint8_t *codes = read_reference("plain", "codes", &frames);
    for (tare_speech_stage stage = 0; stage < TARE_SPEECH_CODEC; stage++) {
        const tare_audio *audio;
        OK(tare_speaker_next(speaker, &audio, &error));
        compare_step(&c, speaker, audio);
        cr_log_info("%s: %.2g", tare_speech_stage_name(stage), c.differences[stage]);
        cr_expect(c.differences[stage] > 10 * LOGIT_TOLERANCE && c.differences[stage] < 0.2);
        while (audio->done < audio->total)
            OK(tare_speaker_next(speaker, &audio, &error));
        for (size_t i = 0; i < token_count; i++)
            speaker->semantic.items[i] = tokens[i];
        for (size_t i = 0; i < 2 * frames; i++)
            speaker->coarse.items[i] = SEMANTIC_LOGITS - 1 + codes[i / 2 * BOOKS + i % 2];
    }
    tare_speaker_release(speaker);
}
