/* A speaker's steps, pushed to a function. */
#include "models/model.h"

#include <tare/speech.h>

tare_status tare_speaker_stream(tare_speaker *speaker, tare_audio_function function, void *context,
                                tare_error *error) {
    if (!function)
        return fail_null(error, __func__);
    const tare_audio *audio;
    tare_status status;
    while (!(status = tare_speaker_next(speaker, &audio, error)) && audio)
        if (function(context, audio))
            return fail(error, TARE_ERROR_CANCELLED, "the audio function stopped the speech");
    return status;
}
