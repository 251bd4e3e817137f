#include "cli/audio.h"

#include "cli/output/console.h"
#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A WAV file counts its bytes in 32 bits. */
enum { MAX_WAV_SAMPLES = INT32_MAX - 64 };

bool audio_is_standard_output(const char *path) {
    return strcmp(path, "-") == 0;
}

static tare_status fail_writing(const struct audio_file *file, const char *cause,
                                tare_error *error) {
    return fail(error, TARE_ERROR_FILE, "cannot write %s: %s",
                audio_is_standard_output(file->path) ? "to standard output" : file->path, cause);
}

/* Gives a descriptor, or else sets errno. A file that holds something gets a draft beside it. */
static int open_named(struct audio_file *file) {
    int descriptor = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    struct stat earlier;
    if (descriptor < 0 || fstat(descriptor, &earlier) != 0 || !S_ISREG(earlier.st_mode) ||
        !earlier.st_size)
        return descriptor;
    close(descriptor);
    replacement_begin(&file->replacement, file->path, 0);
    errno = file->replacement.cause;
    if (file->replacement.cause)
        return -1;
    file->has_draft = true;
    fchmod(file->replacement.descriptor, earlier.st_mode & ACCESSPERMS);
    return dup(file->replacement.descriptor);
}

/* A WAV file begins with its length, so a pipe gets the AU format, which need not. */
static tare_status open_sound(struct audio_file *file, tare_error *error) {
    int descriptor = audio_is_standard_output(file->path) ? dup(STDOUT_FILENO) : open_named(file);
    if (descriptor < 0)
        return fail_writing(file, strerror(errno), error);
    file->is_piped = lseek(descriptor, 0, SEEK_CUR) < 0;
    if (!file->is_piped && fcntl(descriptor, F_GETFL) & O_APPEND) {
        close(descriptor);
        return fail_writing(file, "a WAV file cannot be appended to", error);
    }
    SF_INFO format = {
        .samplerate = (int)file->sample_rate,
        .channels = 1,
        .format = (file->is_piped ? SF_FORMAT_AU : SF_FORMAT_WAV) | SF_FORMAT_PCM_16,
    };
    file->sound = sf_open_fd(descriptor, SFM_WRITE, &format, SF_TRUE);
    if (!file->sound)
        return fail_writing(file, sf_strerror(NULL), error);
    sf_command(file->sound, SFC_SET_CLIPPING, NULL, SF_TRUE);
    sf_command(file->sound, SFC_SET_UPDATE_HEADER_AUTO, NULL, !file->is_piped);
    return TARE_OK;
}

tare_status audio_write(struct audio_file *file, const float *samples, uint32_t count,
                        tare_error *error) {
    tare_status status = file->sound ? TARE_OK : open_sound(file, error);
    if (status != TARE_OK || !count)
        return status;
    if (!file->is_piped && file->sample_count + count > MAX_WAV_SAMPLES)
        return fail_writing(file, "a WAV file holds at most 4 GiB", error);
    sf_count_t written = sf_write_float(file->sound, samples, count);
    file->sample_count += written;
    if (written == count)
        return TARE_OK;
    /* A reader that has closed its pipe wants no more, which is no failure. */
    return errno == EPIPE ? TARE_ERROR_CANCELLED : fail_writing(file, strerror(errno), error);
}

tare_status audio_close(struct audio_file *file, tare_status status, tare_error *error) {
    struct replacement *replacement = &file->replacement;
    bool is_cancelled = status == TARE_ERROR_CANCELLED;
    if (is_cancelled)
        status = TARE_OK;
    int closing = file->sound ? sf_close(file->sound) : 0;
    if (status == TARE_OK && closing)
        status = fail_writing(file, sf_error_number(closing), error);
    if (!file->has_draft)
        return status;
    if (status == TARE_OK && !is_cancelled) {
        file->has_draft = false;
        if (!replacement_finish(replacement, REPLACE_DURABLY))
            status = fail_writing(file, strerror(replacement->cause), error);
    } else if (file->sample_count) {
        close(replacement->descriptor);
        console_say("%s is unchanged; the speech so far is in %s", file->path, replacement->draft);
    } else {
        file->has_draft = false;
        replacement_abandon(replacement);
    }
    return status;
}
