#include "tests/models/bark/comparison.h"

#include <math.h>

static const char *const TENSORS[] = {"semantic_logits", "coarse_logits", "fine_logits", "samples"};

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

void compare_step(struct comparison *c, tare_speaker *speaker, const tare_audio *audio) {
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

struct comparison begin_comparison(const char *name, tare_speaker *speaker, const char *voice,
                                   float end) {
    struct comparison c = {0};
    for (int stage = 0; stage < TARE_SPEECH_STAGES; stage++)
        c.expected[stage] = read_reference(name, TENSORS[stage], &c.rows[stage]);
    OK(tare_speaker_set_voice(speaker, voice, &error));
    OK(tare_speaker_say(speaker, reference_text(name), TARE_WHOLE_STRING,
                        SPEECH(.flags = TARE_SPEECH_GREEDY, .end_probability = end), &error));
    return c;
}

uint32_t check_case(const char *name, tare_speaker *speaker, const char *voice, float end) {
    struct comparison c = begin_comparison(name, speaker, voice, end);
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
