/* tare speak. Audio goes to its file as it is made, so a run that is cut short leaves one that
 * plays. An earlier file is replaced only by the whole speech. */
#include "cli/commands/commands.h"
#include "cli/hub/locate.h"
#include "cli/output/console.h"
#include "cli/output/escape.h"
#include "cli/reply.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A WAV file counts its bytes in 32 bits. */
enum { MAX_WAV_SAMPLES = INT32_MAX - 64, QUOTED_BYTES = 60 };

static const struct {
    uint32_t bit;
    const char *text;
} WARNINGS[] = {
    {TARE_AUDIO_CUT, "the model ran on to its limit, and may have left words out"},
    {TARE_AUDIO_SILENT, "the model said nothing"},
    {TARE_AUDIO_UNKNOWN, "the model cannot read some characters"},
};

struct speech {
    struct job *job;
    struct input input;
    uint64_t seed;
    SNDFILE *file;
    struct replacement replacement;
    bool has_draft; /* the audio is in the replacement's draft */
    bool is_piped;
    bool is_cancelled;
    struct progress progress;
    uint64_t sample_count, passage_count, warning_count;
    double stage_seconds[TARE_SPEECH_STAGES];
};

static bool writes_to_output(const struct arguments *arguments) {
    return strcmp(arguments->output, "-") == 0;
}

static tare_status check_arguments(const struct arguments *arguments, tare_error *error) {
    if (!arguments->prompt && !arguments->file)
        return fail(error, TARE_ERROR_ARGUMENT, "speak needs -p TEXT or -f FILE");
    if (!arguments->output)
        return fail(error, TARE_ERROR_ARGUMENT, "speak needs -o FILE, for the audio");
    if (writes_to_output(arguments) && (arguments->json || isatty(STDOUT_FILENO)))
        return fail(error, TARE_ERROR_ARGUMENT, "-o - would write audio %s; name a file",
                    arguments->json ? "into the JSON" : "to the terminal");
    return TARE_OK;
}

static tare_status list_voices(struct job *job, tare_error *error) {
    tare_status status = job_start(job, NEED_HEADERS, error);
    if (status == TARE_OK)
        status = locate_voice_list(job->arguments.model, &job->model_path, error);
    if (status == TARE_OK)
        status = job_plan(job, 0, 1, error);
    if (status != TARE_OK)
        return status;
    json_t *names = job->arguments.json ? json_array() : NULL;
    const char *name;
    for (uint32_t i = 0; (name = tare_speech_voice(job->model, i)); i++)
        if (job->arguments.json)
            json_array_append_new(names, report_name(name));
        else
            escape_line(stdout, "%s", name);
    if (job->arguments.json)
        report_members(&job->report, json_pack("{so}", "voices", names));
    return TARE_OK;
}

/* ---- The file ---- */

static tare_status fail_writing(const struct speech *speech, const char *cause, tare_error *error) {
    const struct arguments *arguments = &speech->job->arguments;
    return fail(error, TARE_ERROR_FILE, "cannot write %s: %s",
                writes_to_output(arguments) ? "to standard output" : arguments->output, cause);
}

/* Gives a descriptor, or else sets errno. A file that holds something gets a draft beside it. */
static int open_named(struct speech *speech, const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    struct stat earlier;
    if (descriptor < 0 || fstat(descriptor, &earlier) != 0 || !S_ISREG(earlier.st_mode) ||
        !earlier.st_size)
        return descriptor;
    close(descriptor);
    replacement_begin(&speech->replacement, path, 0);
    errno = speech->replacement.cause;
    if (speech->replacement.cause)
        return -1;
    speech->has_draft = true;
    fchmod(speech->replacement.descriptor, earlier.st_mode & ACCESSPERMS);
    return dup(speech->replacement.descriptor);
}

/* A WAV file begins with its length, so a pipe gets the AU format, which need not. */
static tare_status open_file(struct speech *speech, tare_error *error) {
    const struct arguments *arguments = &speech->job->arguments;
    int descriptor =
        writes_to_output(arguments) ? dup(STDOUT_FILENO) : open_named(speech, arguments->output);
    if (descriptor < 0)
        return fail_writing(speech, strerror(errno), error);
    speech->is_piped = lseek(descriptor, 0, SEEK_CUR) < 0;
    if (!speech->is_piped && fcntl(descriptor, F_GETFL) & O_APPEND) {
        close(descriptor);
        return fail_writing(speech, "a WAV file cannot be appended to", error);
    }
    SF_INFO format = {
        .samplerate = (int)tare_speech_sample_rate(speech->job->model),
        .channels = 1,
        .format = (speech->is_piped ? SF_FORMAT_AU : SF_FORMAT_WAV) | SF_FORMAT_PCM_16,
    };
    speech->file = sf_open_fd(descriptor, SFM_WRITE, &format, SF_TRUE);
    if (!speech->file)
        return fail_writing(speech, sf_strerror(NULL), error);
    sf_command(speech->file, SFC_SET_CLIPPING, NULL, SF_TRUE);
    sf_command(speech->file, SFC_SET_UPDATE_HEADER_AUTO, NULL, !speech->is_piped);
    return TARE_OK;
}

static tare_status write_samples(struct speech *speech, const tare_audio *audio,
                                 tare_error *error) {
    if (!speech->is_piped && speech->sample_count + audio->sample_count > MAX_WAV_SAMPLES)
        return fail_writing(speech, "a WAV file holds at most 4 GiB", error);
    sf_count_t written = sf_write_float(speech->file, audio->samples, audio->sample_count);
    speech->sample_count += written;
    if (written == audio->sample_count)
        return TARE_OK;
    /* A reader that has closed its pipe wants no more, which is no failure. */
    return errno == EPIPE ? TARE_ERROR_CANCELLED : fail_writing(speech, strerror(errno), error);
}

/* Takes and gives the outcome of the run. A part of the speech stays in its draft. */
static tare_status close_file(struct speech *speech, tare_status status, tare_error *error) {
    struct replacement *replacement = &speech->replacement;
    int closing = speech->file ? sf_close(speech->file) : 0;
    if (status == TARE_OK && closing)
        status = fail_writing(speech, sf_error_number(closing), error);
    if (!speech->has_draft)
        return status;
    if (status == TARE_OK && !speech->is_cancelled) {
        speech->has_draft = false;
        if (!replacement_finish(replacement, REPLACE_DURABLY))
            status = fail_writing(speech, strerror(replacement->cause), error);
    } else if (speech->sample_count) {
        close(replacement->descriptor);
        console_say("%s is unchanged; the speech so far is in %s", speech->job->arguments.output,
                    replacement->draft);
    } else {
        speech->has_draft = false;
        replacement_abandon(replacement);
    }
    return status;
}

/* ---- Speaking ---- */

static void show_progress(struct speech *speech, const tare_audio *audio) {
    double stages = audio->stage + (audio->total ? (double)audio->done / audio->total : 1);
    double bytes =
        (double)audio->text_offset + (double)audio->text_bytes * stages / TARE_SPEECH_STAGES;
    char detail[80];
    snprintf(detail, sizeof detail, "%.1f s spoken, %s %" PRIu32 " of %" PRIu32,
             (double)speech->sample_count / tare_speech_sample_rate(speech->job->model),
             tare_speech_stage_name(audio->stage), audio->done, audio->total);
    progress_draw(&speech->progress, bytes / (double)speech->input.bytes, detail);
}

static void end_passage(struct speech *speech, const tare_audio *audio) {
    const char *text = speech->input.text + audio->text_offset;
    int bytes = audio->text_bytes > QUOTED_BYTES ? QUOTED_BYTES : (int)audio->text_bytes;
    bool is_cut = (uint64_t)bytes < audio->text_bytes;
    while (is_cut && (text[bytes] & 0xC0) == 0x80)
        bytes--;
    speech->passage_count++;
    for (size_t i = 0; i < COUNT_OF(WARNINGS); i++)
        if (audio->warnings & WARNINGS[i].bit) {
            speech->warning_count++;
            progress_finish(&speech->progress);
            console_say("%s, in \"%.*s%s\"", WARNINGS[i].text, bytes, text, is_cut ? "..." : "");
        }
}

static tare_status begin(struct speech *speech, tare_error *error) {
    const struct arguments *arguments = &speech->job->arguments;
    tare_speaker *speaker = speech->job->speaker;
    float temperature = fmaxf(arguments->temperature, 0);
    const tare_speech_options options = {
        .struct_size = sizeof options,
        .flags = arguments->temperature == 0 ? TARE_SPEECH_GREEDY : 0,
        .seed = speech->seed,
        .semantic_temperature = temperature,
        .coarse_temperature = temperature,
        .end_probability = arguments->end_probability,
    };
    tare_status status = tare_speaker_set_voice(speaker, arguments->voice, error);
    if (status != TARE_OK)
        return status;
    return tare_speaker_say(speaker, speech->input.text, speech->input.bytes, &options, error);
}

static tare_status fail_silent(const struct speech *speech, tare_error *error) {
    return speech->passage_count ? fail(error, TARE_ERROR_STATE, "the model made no sound at all")
                                 : fail(error, TARE_ERROR_ARGUMENT, "the text has nothing to say");
}

static tare_status take_steps(struct speech *speech, tare_error *error) {
    for (;;) {
        const tare_audio *audio;
        double started = console_seconds();
        tare_status status = tare_speaker_next(speech->job->speaker, &audio, error);
        if (!audio)
            return status != TARE_OK || speech->sample_count ? status : fail_silent(speech, error);
        speech->stage_seconds[audio->stage] += console_seconds() - started;
        if (!speech->file && (status = open_file(speech, error)) != TARE_OK)
            return status;
        if (audio->sample_count && (status = write_samples(speech, audio, error)) != TARE_OK)
            return status;
        if (audio->ends_passage)
            end_passage(speech, audio);
        show_progress(speech, audio);
    }
}

static tare_status speak(struct speech *speech, tare_error *error) {
    tare_status status = reply_load(speech->job, speech->seed, error);
    if (status == TARE_OK)
        status = begin(speech, error);
    speech->progress = progress_start("", 0);
    if (status == TARE_OK)
        status = take_steps(speech, error);
    progress_finish(&speech->progress);
    reply_finish();
    speech->is_cancelled = status == TARE_ERROR_CANCELLED;
    return close_file(speech, speech->is_cancelled ? TARE_OK : status, error);
}

static void explain(const struct speech *speech) {
    struct job *job = speech->job;
    uint32_t rate = tare_speech_sample_rate(job->model);
    double seconds = (double)speech->sample_count / rate;
    if (speech->is_cancelled)
        console_say("stopped after %.1f s of speech, before the end of the text", seconds);
    else if (job->arguments.verbose || isatty(STDERR_FILENO))
        console_say("%.1f s of speech in %.1f s", seconds,
                    console_seconds() - speech->progress.started);
    reply_explain_seed(&job->arguments, speech->seed);
    if (!job->arguments.json)
        return;
    json_t *stages = json_object();
    for (int stage = 0; stage < TARE_SPEECH_STAGES; stage++)
        json_object_set_new(stages, tare_speech_stage_name(stage),
                            json_real(speech->stage_seconds[stage]));
    report_members(&job->report,
                   json_pack("{sf sI sI sI sI ss sI so}", "seconds", seconds, "samples",
                             (json_int_t)speech->sample_count, "sample_rate", (json_int_t)rate,
                             "passages", (json_int_t)speech->passage_count, "warnings",
                             (json_int_t)speech->warning_count, "stop",
                             speech->is_cancelled ? "cancelled" : "end", "seed",
                             (json_int_t)speech->seed, "stage_seconds", stages));
    if (speech->has_draft)
        report_members(&job->report,
                       json_pack("{so}", "draft", report_name(speech->replacement.draft)));
}

tare_status command_speak(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    if (arguments->lists_voices)
        return list_voices(job, error);
    tare_status status = check_arguments(arguments, error);
    if (status == TARE_OK)
        status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = locate_voice(arguments->model, arguments->voice, &job->model_path, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context, 1, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, 0, error);
    if (status != TARE_OK)
        return status;

    /* Loading would free the text, which is read for as long as it is spoken. */
    struct speech speech = {.job = job, .input = job->input, .seed = reply_seed(arguments)};
    job->input = (struct input){0};
    status = speak(&speech, error);
    if (status == TARE_OK)
        explain(&speech);
    free(speech.input.text);
    return status;
}
