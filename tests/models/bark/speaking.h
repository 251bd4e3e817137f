/* What the tests of speech share. Every helper ends the test if it fails. The fixtures come from
 * scripts/make_bark_fixtures.py. */
#ifndef TARE_TESTS_MODELS_BARK_SPEAKING_H
#define TARE_TESTS_MODELS_BARK_SPEAKING_H

#include "tests/models/harness.h"

#include <tare/speech.h>

#define SPEECH(...) OPTIONS(tare_speech_options, __VA_ARGS__)
#define GREEDY SPEECH(.flags = TARE_SPEECH_GREEDY)
#define TINY_VOICE "v2/tiny_speaker"

enum { FRAME_SAMPLES = 4, MAX_PASSAGES = 64 };

const char *bark_fixture(const char *name);
/* The tiny model's folder, with `text` in place of one of its files; null leaves that out. */
const char *tiny_with(const char *name, const char *text);
/* The tiny model with short windows, which make it quick. It then ends a passage only with
 * `end_probability`, or at the limit of 6 tokens. Members may be added to each stage's settings. */
const char *quick_with(const char *semantic, const char *coarse, const char *fine);
#define QUICK quick_with("", "", "")

/* The speaker holds the only reference to its model. */
tare_speaker *open_speaker(const char *path, const tare_model_options *options);

struct spoken {
    float *samples;
    size_t sample_count;
    uint32_t passage_count;
    tare_audio ends[MAX_PASSAGES]; /* the last step of each passage */
};
struct spoken speak(tare_speaker *speaker, const char *text, const tare_speech_options *options);
bool sound_alike(struct spoken a, struct spoken b);

/* One tensor of what transformers computed for a case, and how many rows it has. */
const void *read_reference(const char *name, const char *tensor, size_t *rows);
const char *reference_text(const char *name);

#endif
