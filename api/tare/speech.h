/* Text to speech with Bark. Open the model with tare_model_open, as any other.
 *
 *     model --open--> speaker --say, next, next, ...--> audio
 *
 * A text of any length is spoken a passage at a time, in one voice and within the model's plan.
 * Handles follow the rules of tare.h, and a speaker belongs to one thread at a time. A model that
 * does not speak is TARE_ERROR_STATE. */
#ifndef TARE_SPEECH_H
#define TARE_SPEECH_H

#include <tare/models.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tare_speaker tare_speaker;

/* ---- What a speech model has ---- */

/* Samples a second; 0 if the model does not speak. */
TARE_API uint32_t tare_speech_sample_rate(const tare_model *model);
/* The name of a voice that comes with the model, such as "v2/en_speaker_6"; null past the last. */
TARE_API const char *tare_speech_voice(const tare_model *model, uint32_t index);

/* Each passage goes through these in order. */
typedef int32_t tare_speech_stage;
enum {
    TARE_SPEECH_SEMANTIC = 0, /* text to semantic tokens */
    TARE_SPEECH_COARSE = 1,   /* those to the first two codes of each frame */
    TARE_SPEECH_FINE = 2,     /* the other codes */
    TARE_SPEECH_CODEC = 3     /* codes to samples */
};
#define TARE_SPEECH_STAGES 4

/* "semantic", "coarse", "fine" or "codec"; null for any other value. */
TARE_API const char *tare_speech_stage_name(tare_speech_stage stage);
/* Plans one stage alone, with the model's sizes and without its pins, to show its share. In the
 * model's own plan the stages' weights add up, while they have one arena and one cache in common.
 * Release the plan. */
TARE_API tare_status tare_speech_plan_stage(const tare_model *model, tare_speech_stage stage,
                                            tare_plan **plan, tare_error *error);

/* ---- Speakers ----
 *
 * Once a speaker is open, only tare_speaker_set_voice allocates. A call that is refused for its
 * arguments changes nothing. */

/* Loads the model, unless that is done already. It takes one of the model's sessions. */
TARE_API tare_status tare_speaker_open(tare_model *model, tare_speaker **speaker,
                                       tare_error *error);
TARE_API void tare_speaker_retain(tare_speaker *speaker);
TARE_API void tare_speaker_release(tare_speaker *speaker);

/* `voice` is a name from tare_speech_voice, or else the path of an .npz file. With null, as in a
 * new speaker, the model makes a voice up for the next passage, and keeps it for later passages and
 * texts. This ends any text in progress. */
TARE_API tare_status tare_speaker_set_voice(tare_speaker *speaker, const char *voice,
                                            tare_error *error);

enum {
    TARE_SPEECH_GREEDY = 1 /* every stage takes its likeliest token, whatever the temperatures */
};

typedef struct tare_speech_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t seed;
    /* Default for each: as in the model's generation_config.json. */
    float semantic_temperature;
    float coarse_temperature;
    float fine_temperature;
    /* A passage ends as soon as its end is likelier than this. Default: when its end is drawn. */
    float end_probability;
} tare_speech_options;

/* Begins a text, in place of any in progress, and restarts the random numbers. The text is not
 * copied: it must stay unchanged until it has ended. Text that is not UTF-8 is
 * TARE_ERROR_ARGUMENT; one of white space alone gives no audio. */
TARE_API tare_status tare_speaker_say(tare_speaker *speaker, const char *text, uint64_t text_bytes,
                                      const tare_speech_options *options, tare_error *error);

/* Why a passage's audio may lack some of its text. */
enum {
    TARE_AUDIO_CUT = 1,    /* the model ran on to its limit, even with a short passage */
    TARE_AUDIO_SILENT = 2, /* the model ended the passage before its first sound */
    TARE_AUDIO_UNKNOWN = 4 /* the tokenizer lacks some of its characters */
};

/* What one step gave. Only steps of the codec have samples; the others tell of progress. */
typedef struct tare_audio {
    uint32_t struct_size;
    tare_speech_stage stage;
    const float *samples; /* one channel, nominally from -1 to 1 */
    uint32_t sample_count;
    /* Of this stage's work on this passage: tokens, passes of the fine stage, or frames of the
     * codec. The semantic stage lowers its total when it ends early, as it usually does. It starts
     * again with a shorter passage if a long one did not end in time. */
    uint32_t done;
    uint32_t total;
    uint32_t ends_passage;
    uint32_t warnings;    /* TARE_AUDIO_ bits, on the step that ends a passage */
    uint64_t text_offset; /* the passage, in the text's bytes */
    uint64_t text_bytes;
} tare_audio;

/* Takes one step, whose result is valid until the next call on the speaker. After the last,
 * `*audio` is null; so it is on failure, which ends the text. */
TARE_API tare_status tare_speaker_next(tare_speaker *speaker, const tare_audio **audio,
                                       tare_error *error);

typedef int32_t (*tare_audio_function)(void *context, const tare_audio *audio);

/* Takes the remaining steps, and gives each to the function. If that returns nonzero, this returns
 * TARE_ERROR_CANCELLED, and the text can be taken up again. */
TARE_API tare_status tare_speaker_stream(tare_speaker *speaker, tare_audio_function function,
                                         void *context, tare_error *error);

/* Ends the step in progress, or else the next one, with TARE_ERROR_CANCELLED. Safe from any thread
 * and from a signal handler. */
TARE_API void tare_speaker_cancel(tare_speaker *speaker);

#ifdef __cplusplus
}
#endif
#endif
