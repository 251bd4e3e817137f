/* A file of speech. Audio goes to it as it is made, so a run that is cut short leaves one that
 * plays. An earlier file is replaced only by the whole speech. */
#ifndef TARE_CLI_AUDIO_H
#define TARE_CLI_AUDIO_H

#include "support/replace.h"

#include <sndfile.h>
#include <stdbool.h>
#include <tare/base.h>

/* Set the first two, and zero the rest. */
struct audio_file {
    const char *path;
    uint32_t sample_rate;
    uint64_t sample_count;
    SNDFILE *sound;
    struct replacement replacement;
    bool has_draft; /* the audio is in the replacement's draft */
    bool is_piped;
};

bool audio_is_standard_output(const char *path);
/* The first call opens the file, even with no samples. A closed pipe is TARE_ERROR_CANCELLED. */
tare_status audio_write(struct audio_file *file, const float *samples, uint32_t count,
                        tare_error *error);
/* Takes and gives the outcome of the run, in which a cancellation is no failure. A part of the
 * speech stays in its draft. */
tare_status audio_close(struct audio_file *file, tare_status status, tare_error *error);

#endif
