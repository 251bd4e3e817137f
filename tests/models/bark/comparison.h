/* Comparing each stage with transformers: logits, greedy tokens and the waveform. Run a test with
 * --verbose to see the differences. */
#ifndef TARE_TESTS_MODELS_BARK_COMPARISON_H
#define TARE_TESTS_MODELS_BARK_COMPARISON_H

#include "models/bark/speaker.h"
#include "tests/models/bark/speaking.h"

/* The fixtures keep the logits of every so many steps, and of all that either codebook can take. */
enum { STRIDE = 29, SEMANTIC_LOGITS = 101, CODES = 32, COARSE_LOGITS = 68, BOOKS = 8 };
#define LOGIT_TOLERANCE 1e-4
#define SAMPLE_TOLERANCE 1e-3

struct comparison {
    const float *expected[TARE_SPEECH_STAGES];
    size_t rows[TARE_SPEECH_STAGES];
    size_t steps[TARE_SPEECH_STAGES];
    size_t compared[TARE_SPEECH_STAGES];
    double differences[TARE_SPEECH_STAGES];
};

/* Begins the text of a case. `end` is the probability that ends it, or 0. */
struct comparison begin_comparison(const char *name, tare_speaker *speaker, const char *voice,
                                   float end);
void compare_step(struct comparison *c, tare_speaker *speaker, const tare_audio *audio);
/* All of a case. Releases the speaker, and returns the number of frames. */
uint32_t check_case(const char *name, tare_speaker *speaker, const char *voice, float end);

#endif
