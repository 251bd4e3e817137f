/* Each stage against transformers: logits, greedy tokens and the waveform. Run with --verbose to
 * see the differences. */
#include "models/bark/speaker.h"
#include "tests/models/bark/speaking.h"

#include <math.h>
#include <stdlib.h>

TestSuite(reference, .fini = end_test, .timeout = 300);

/* The fixtures keep the logits of every so many steps, and of all that either codebook can take. */
enum { STRIDE = 29, SEMANTIC_LOGITS = 101, CODES = 32, COARSE_LOGITS = 68, BOOKS = 8 };
static const double LOGIT_TOLERANCE = 1e-4, SAMPLE_TOLERANCE = 1e-3;

static const char *const TENSORS[] = {"semantic_logits", "coarse_logits", "fine_logits", "samples"};

struct comparison {
    const float *expected[TARE_SPEECH_STAGES];
    size_t rows[TARE_SPEECH_STAGES];
    size_t steps[TARE_SPEECH_STAGES];
    size_t compared[TARE_SPEECH_STAGES];
    double differences[TARE_SPEECH_STAGES];
};

/* Takes the next `rows` of what is expected, which are `width` apart, from column `first` on. */
static void compare(struct comparison *c, tare_speech_stage stage, const float *got, size_t count,
                    size_t rows, size_t width, size_t first) {
    cr_assert_leq(c->compared[stage] + rows, c->rows[stage]);
    const float *expected = c->expected[stage] + c->compared[stage] * width + first;
    c->differences[stage] = fmax(c->differences[stage], largest_difference(got, expected, count));
    c->compared[stage] += rows;
}

/* The head's last run may have ended in padding, so this runs it again for the wanted frame. */
static const float *fine_logits(tare_speaker *speaker, size_t step) {
    const struct head_ports *head =
        &speaker->ports->fine.heads[COARSE_CODEBOOKS + step % (BOOKS - COARSE_CODEBOOKS)];
    uint32_t frames = speaker->history_frames + speaker->frame_count;
    *(int32_t *)speaker_port(speaker, head->rows) =
        (int32_t)fmin(frames, speaker->recipe->fine.window_frames) - 1;
    speaker->sizes[SYMBOL_HEAD_FRAMES] = 1;
    OK(tare_session_run(speaker->session, head->stage, speaker->sizes, SYMBOL_COUNT, &error));
    return speaker_port(speaker, head->logits);
}

static void compare_step(struct comparison *c, tare_speaker *speaker, const tare_audio *audio) {
    tare_speech_stage stage = audio->stage;
    size_t step = c->steps[stage]++;
    if (stage == TARE_SPEECH_CODEC) {
        compare(c, stage, audio->samples, audio->sample_count, audio->sample_count, 1, 0);
    } else if (stage == TARE_SPEECH_FINE) {
        compare(c, stage, fine_logits(speaker, step), CODES, 1, CODES, 0);
    } else if (step % STRIDE == 0) {
        bool is_coarse = stage == TARE_SPEECH_COARSE;
        const struct head_ports *head =
            is_coarse ? &speaker->ports->coarse.heads[step % 2] : speaker->ports->semantic.heads;
        compare(c, stage, speaker_port(speaker, head->logits), head->logit_count, 1,
                is_coarse ? COARSE_LOGITS : SEMANTIC_LOGITS, is_coarse ? step % 2 * CODES : 0);
    }
}

static void check_tokens(const char *name, const char *tensor, const int32_t *got, size_t count,
                         size_t width) {
    size_t rows, same = 0;
    const uint8_t *expected = read_reference(name, tensor, &rows);
    cr_assert_eq(count, rows, "%s has %zu rows, not %zu", tensor, count, rows);
    while (same < count * width && got[same] == expected[same])
        same++;
    cr_expect_eq(same, count * width, "%s differ in row %zu", tensor, same / width);
}

static struct comparison begin(const char *name, tare_speaker *speaker, const char *voice,
                               float end) {
    struct comparison c = {0};
    for (int stage = 0; stage < TARE_SPEECH_STAGES; stage++)
        c.expected[stage] = read_reference(name, TENSORS[stage], &c.rows[stage]);
    OK(tare_speaker_set_voice(speaker, voice, &error));
    OK(tare_speaker_say(speaker, reference_text(name), TARE_WHOLE_STRING,
                        SPEECH(.flags = TARE_SPEECH_GREEDY, .end_probability = end), &error));
    return c;
}

/* Releases the speaker, and returns the number of frames. */
static uint32_t check(const char *name, tare_speaker *speaker, const char *voice, float end) {
    struct comparison c = begin(name, speaker, voice, end);
    const tare_audio *audio;
    tare_status status;
    while (!(status = tare_speaker_next(speaker, &audio, &error)) && audio)
        compare_step(&c, speaker, audio);
    OK(status);

    uint32_t frames = speaker->frame_count;
    check_tokens(name, "semantic_tokens", speaker->semantic.items, speaker->semantic.count, 1);
    check_tokens(name, "codes", speaker->codes + (size_t)speaker->history_frames * BOOKS, frames,
                 BOOKS);
    for (int stage = 0; stage < TARE_SPEECH_STAGES; stage++) {
        const char *figure = test_text("%s, %s: %.2g", name, TENSORS[stage], c.differences[stage]);
        cr_log_info("%s", figure);
        cr_expect_eq(c.compared[stage], c.rows[stage], "%s", figure);
        cr_expect_leq(c.differences[stage],
                      stage == TARE_SPEECH_CODEC ? SAMPLE_TOLERANCE : LOGIT_TOLERANCE, "%s",
                      figure);
    }
    tare_speaker_release(speaker);
    return frames;
}

static tare_speaker *open_tiny(uint32_t batch_tokens) {
    return open_speaker(bark_fixture("tiny"),
                        MODEL(.cache_type = TARE_TYPE_F32, .batch_tokens = batch_tokens));
}

static tare_speaker *open_with(const char *settings) {
    return open_speaker(tiny_with("generation_config.json", read_file(bark_fixture(settings))),
                        MODEL(.cache_type = TARE_TYPE_F32));
}

Test(reference, without_a_voice) {
    check("plain", open_tiny(0), NULL, 0);
}

Test(reference, with_an_end_that_is_likely_enough) {
    cr_expect_lt(check("likely-end", open_tiny(0), NULL, 0.001F), 60);
}

Test(reference, with_a_preset_and_in_small_batches) {
    check("voiced", open_tiny(100), TINY_VOICE, 0);
}

Test(reference, with_a_voice_shorter_than_the_histories) {
    check("brief", open_tiny(0), bark_fixture("brief.npz"), 0);
}

Test(reference, past_one_window_without_a_voice) {
    cr_expect_gt(check("plain-long", open_with("long.json"), NULL, 0), 1024);
}

Test(reference, past_one_window_with_a_voice) {
    cr_expect_gt(check("voiced-long", open_with("long.json"), TINY_VOICE, 0), 1024);
}

Test(reference, with_other_lengths_of_prompts_and_windows) {
    check("narrow", open_with("narrow.json"), TINY_VOICE, 0);
}

/* Rounding changes the tokens, so each stage is given the reference's, and its first step counts.
 * Logits have a deviation of about 2. */
Test(reference, with_weights_quantised_while_loading) {
    tare_speaker *speaker =
        open_speaker(bark_fixture("tiny"), MODEL(.weight_type = TARE_TYPE_Q8_0));
    struct comparison c = begin("plain", speaker, NULL, 0);
    size_t token_count, frames;
    const uint8_t *tokens = read_reference("plain", "semantic_tokens", &token_count);
    const uint8_t *codes = read_reference("plain", "codes", &frames);
    for (tare_speech_stage stage = 0; stage < TARE_SPEECH_CODEC; stage++) {
        const tare_audio *audio;
        OK(tare_speaker_next(speaker, &audio, &error));
        compare_step(&c, speaker, audio);
        cr_log_info("%s: %.2g", TENSORS[stage], c.differences[stage]);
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

Test(reference, on_vulkan, .disabled = !HAS_VULKAN) {
    setenv("TARE_DEVICES", "vulkan0", 1);
    tare_speaker *speaker = open_with("narrow.json");
    const tare_device_info *device;
    for (uint32_t i = 0; (device = tare_runtime_device(speaker->model->runtime, i)); i++)
        cr_expect_eq(tare_plan_node_count(tare_model_plan(speaker->model), i) > 0,
                     strcmp(device->name, "vulkan0") == 0, "%s", device->name);
    check("narrow", speaker, TINY_VOICE, 0);
}
