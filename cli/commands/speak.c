/* tare speak. */
#include "cli/audio.h"
#include "cli/commands/commands.h"
#include "cli/hub/locate.h"
#include "cli/output/console.h"
#include "cli/output/escape.h"
#include "cli/reply.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUOTED_BYTES = 60 };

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
    struct audio_file file;
    bool is_cancelled;
    struct progress progress;
    uint64_t passage_count, warning_count;
    double stage_seconds[TARE_SPEECH_STAGES];
};

static tare_status check_arguments(const struct arguments *arguments, tare_error *error) {
    if (!arguments->prompt && !arguments->file)
        return fail(error, TARE_ERROR_ARGUMENT, "speak needs -p TEXT or -f FILE");
    if (!arguments->output)
        return fail(error, TARE_ERROR_ARGUMENT, "speak needs -o FILE, for the audio");
    if (audio_is_standard_output(arguments->output) && (arguments->json || isatty(STDOUT_FILENO)))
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

/* ---- Speaking ---- */

static void show_progress(struct speech *speech, const tare_audio *audio) {
    double stages = audio->stage + (audio->total ? (double)audio->done / audio->total : 1);
    double bytes =
        (double)audio->text_offset + (double)audio->text_bytes * stages / TARE_SPEECH_STAGES;
    char detail[80];
    snprintf(detail, sizeof detail, "%.1f s spoken, %s %" PRIu32 " of %" PRIu32,
             (double)speech->file.sample_count / speech->file.sample_rate,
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
            return status != TARE_OK || speech->file.sample_count ? status
                                                                  : fail_silent(speech, error);
        speech->stage_seconds[audio->stage] += console_seconds() - started;
        status = audio_write(&speech->file, audio->samples, audio->sample_count, error);
        if (status != TARE_OK)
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
    return audio_close(&speech->file, status, error);
}

static void explain(const struct speech *speech) {
    struct job *job = speech->job;
    uint32_t rate = speech->file.sample_rate;
    double seconds = (double)speech->file.sample_count / rate;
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
                             (json_int_t)speech->file.sample_count, "sample_rate", (json_int_t)rate,
                             "passages", (json_int_t)speech->passage_count, "warnings",
                             (json_int_t)speech->warning_count, "stop",
                             speech->is_cancelled ? "cancelled" : "end", "seed",
                             (json_int_t)speech->seed, "stage_seconds", stages));
    if (speech->file.has_draft)
        report_members(&job->report,
                       json_pack("{so}", "draft", report_name(speech->file.replacement.draft)));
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
    struct speech speech = {
        .job = job,
        .input = job->input,
        .seed = reply_seed(arguments),
        .file = {.path = arguments->output, .sample_rate = tare_speech_sample_rate(job->model)}};
    job->input = (struct input){0};
    status = speak(&speech, error);
    if (status == TARE_OK)
        explain(&speech);
    free(speech.input.text);
    return status;
}
