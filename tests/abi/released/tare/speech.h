/* api/tare/speech.h as released, without its comments. scripts/abi writes this file. */
#ifndef TARE_SPEECH_H
#define TARE_SPEECH_H
#include <tare/models.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef struct tare_speaker tare_speaker;
TARE_API uint32_t tare_speech_sample_rate(const tare_model *model);
TARE_API const char *tare_speech_voice(const tare_model *model, uint32_t index);
typedef int32_t tare_speech_stage;
enum {
    TARE_SPEECH_SEMANTIC = 0,
    TARE_SPEECH_COARSE = 1,
    TARE_SPEECH_FINE = 2,
    TARE_SPEECH_CODEC = 3
};
#define TARE_SPEECH_STAGES 4
TARE_API const char *tare_speech_stage_name(tare_speech_stage stage);
TARE_API tare_status tare_speech_plan_stage(const tare_model *model, tare_speech_stage stage,
                                            tare_plan **plan, tare_error *error);
TARE_API tare_status tare_speaker_open(tare_model *model, tare_speaker **speaker,
                                       tare_error *error);
TARE_API void tare_speaker_retain(tare_speaker *speaker);
TARE_API void tare_speaker_release(tare_speaker *speaker);
TARE_API tare_status tare_speaker_set_voice(tare_speaker *speaker, const char *voice,
                                            tare_error *error);
enum { TARE_SPEECH_GREEDY = 1 };
typedef struct tare_speech_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t seed;
    float semantic_temperature;
    float coarse_temperature;
    float fine_temperature;
    float end_probability;
} tare_speech_options;
TARE_API tare_status tare_speaker_say(tare_speaker *speaker, const char *text, uint64_t text_bytes,
                                      const tare_speech_options *options, tare_error *error);
enum { TARE_AUDIO_CUT = 1, TARE_AUDIO_SILENT = 2, TARE_AUDIO_UNKNOWN = 4 };
typedef struct tare_audio {
    uint32_t struct_size;
    tare_speech_stage stage;
    const float *samples;
    uint32_t sample_count;
    uint32_t done;
    uint32_t total;
    uint32_t ends_passage;
    uint32_t warnings;
    uint64_t text_offset;
    uint64_t text_bytes;
} tare_audio;
TARE_API tare_status tare_speaker_next(tare_speaker *speaker, const tare_audio **audio,
                                       tare_error *error);
typedef int32_t (*tare_audio_function)(void *context, const tare_audio *audio);
TARE_API tare_status tare_speaker_stream(tare_speaker *speaker, tare_audio_function function,
                                         void *context, tare_error *error);
TARE_API void tare_speaker_cancel(tare_speaker *speaker);
#ifdef __cplusplus
}
#endif
#endif
