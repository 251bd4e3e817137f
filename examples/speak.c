/* Speaks a text, as 32-bit floats on standard output:
 *
 *     example-speak MODEL TEXT [VOICE] | aplay -f FLOAT_LE -r 24000 */
#include <stdio.h>
#include <tare/speech.h>

int main(int argc, char **argv) {
    tare_error error = {TARE_ERROR_ARGUMENT, "usage: example-speak MODEL TEXT [VOICE]"};
    tare_model *model = NULL;
    tare_speaker *speaker = NULL;
    const tare_audio *audio;

    int failed = argc < 3 || tare_model_open(NULL, argv[1], NULL, &model, &error) ||
                 tare_speaker_open(model, &speaker, &error) ||
                 tare_speaker_set_voice(speaker, argv[3], &error) ||
                 tare_speaker_say(speaker, argv[2], TARE_WHOLE_STRING, NULL, &error);
    while (!failed && !(failed = tare_speaker_next(speaker, &audio, &error)) && audio) {
        if (audio->sample_count)
            fwrite(audio->samples, sizeof *audio->samples, audio->sample_count, stdout);
        if (audio->warnings)
            fprintf(stderr, "words may be missing from: %.*s\n", (int)audio->text_bytes,
                    argv[2] + audio->text_offset);
    }
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tare_speaker_release(speaker);
    tare_model_release(model);
    return failed != 0;
}
