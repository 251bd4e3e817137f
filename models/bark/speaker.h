/* A speaker takes each passage through the stages in steps, each of which runs the graph a few
 * times at most. A stage counts its progress in `audio`, and has ended when `done` is `total`.
 * The stages generate exactly as the Bark of transformers does. */
#ifndef TARE_MODELS_BARK_SPEAKER_H
#define TARE_MODELS_BARK_SPEAKER_H

#include "models/bark/bark.h"
#include "models/bark/passage.h"
#include "models/generation/sampler.h"
#include "models/model.h"

struct tokens {
    tare_token *items;
    uint32_t count;
};

struct tare_speaker {
    struct references references;
    tare_model *model;
    const struct recipe *recipe;
    const struct stage_ports *ports;
    tare_session *session;
    int64_t sizes[SYMBOL_COUNT];
    tare_speech_options options;
    struct sampler sampler;

    struct voice voice;
    struct voice spare_voice; /* to read one into */
    bool is_voice_settled;

    struct text text; /* its start is null once it has ended */
    struct passage passage;
    uint32_t warnings;
    char *scratch; /* for the tokenizer */
    tare_audio audio;

    /* What a causal stage goes on from. The cache holds the first `computed`. */
    struct tokens prompt;
    uint32_t computed;
    struct tokens semantic;
    struct tokens coarse; /* the voice's, and then the passage's */
    uint32_t semantic_history;
    /* [frames, codebooks]: the voice's, the passage's, and padding if that is less than a window */
    int32_t *codes;
    uint32_t history_frames;
    uint32_t frame_count; /* of the passage */
    struct codec_stream stream;
};

/* All that a speaker allocates beside its session. */
uint64_t speaker_bytes(const tare_model *model, const struct candidate *candidate);

static inline void *speaker_port(const tare_speaker *speaker, tare_tensor tensor) {
    return tare_session_view(speaker->session, tensor)->data;
}

/* Sets the sampler up for a head of a stage, without restarting its random numbers. */
void speaker_aim(tare_speaker *speaker, const struct head_ports *head,
                 tare_sampling_options sampling, float temperature);

/* The semantic stage begins from the passage's words, and the others from the stage before. */
void semantic_begin(tare_speaker *speaker, const tare_token *words, uint32_t word_count);
tare_status semantic_step(tare_speaker *speaker, tare_error *error);
void coarse_begin(tare_speaker *speaker);
tare_status coarse_step(tare_speaker *speaker, tare_error *error);
void fine_begin(tare_speaker *speaker);
tare_status fine_step(tare_speaker *speaker, tare_error *error);

#endif
