#include "cli/reply.h"

#include "cli/output/console.h"
#include "cli/output/escape.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

static const float DEFAULT_TEMPERATURE = 0.8F;

/* What the signal handler reaches. */
static struct job *interruptible_job;
static tare_sequence *_Atomic interruptible_sequence;
static tare_speaker *_Atomic interruptible_speaker;

static void interrupt(int number) {
    (void)number;
    interruptible_job->interrupted = true;
    tare_sequence_cancel(interruptible_sequence);
    tare_speaker_cancel(interruptible_speaker);
}

static void handle_interrupts(void (*handler)(int)) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

tare_status reply_load(struct job *job, uint64_t seed, tare_error *error) {
    interruptible_job = job;
    handle_interrupts(interrupt);
    tare_status status = job_load(job, error);
    if (status != TARE_OK)
        return status;
    interruptible_sequence = job->sequence;
    interruptible_speaker = job->speaker;
    if (job->interrupted)
        return TARE_ERROR_CANCELLED;
    if (!job->sequence)
        return TARE_OK;
    const struct arguments *arguments = &job->arguments;
    tare_sampling_options sampling = {
        .struct_size = sizeof sampling,
        .temperature = arguments->temperature < 0 ? DEFAULT_TEMPERATURE : arguments->temperature,
        /* The library reads a top-p of 0 as "off", but the least that it can mean is one token. */
        .top_k = arguments->top_p > 0 ? arguments->top_k : 1,
        .top_p = arguments->top_p,
        .min_p = arguments->min_p,
        .repetition_penalty = arguments->repeat_penalty,
        .seed = seed,
    };
    return tare_sequence_set_sampling(job->sequence, &sampling, error);
}

void reply_finish(void) {
    /* The handler must not outlive the sequence, and a second Ctrl-C must not cut the report. */
    handle_interrupts(SIG_IGN);
}

uint64_t reply_seed(const struct arguments *arguments) {
    if (arguments->seed != NOT_GIVEN)
        return arguments->seed;
    uint32_t seed = 0;
    if (arguments->temperature != 0 && getentropy(&seed, sizeof seed) != 0)
        seed = getpid();
    return seed;
}

void reply_explain_seed(const struct arguments *arguments, uint64_t seed) {
    if (arguments->seed == NOT_GIVEN && arguments->temperature != 0)
        console_say("--seed %" PRIu64 " %s again", seed,
                    arguments->output ? "gives this speech" : "writes this text");
}

tare_reply_options reply_options(const struct arguments *arguments, uint64_t max_tokens) {
    return (tare_reply_options){
        .struct_size = sizeof(tare_reply_options),
        .flags = (arguments->ignore_end ? TARE_REPLY_IGNORE_END : 0) |
                 (arguments->shift ? TARE_REPLY_SHIFT : 0) |
                 (arguments->draft ? TARE_REPLY_DRAFT : 0),
        .max_tokens = max_tokens,
        .keep_tokens = arguments->keep,
        .stop_strings = arguments->stops.items,
    };
}

const char *reply_stop_name(tare_stop stop) {
    static const char *const names[] = {
        [TARE_STOP_END] = "end",
        [TARE_STOP_LENGTH] = "length",
        [TARE_STOP_STRING] = "string",
        [TARE_STOP_CONTEXT] = "context",
        [TARE_STOP_CANCELLED] = "cancelled",
    };
    return names[stop];
}

void reply_print(const struct job *job, const tare_piece *piece, bool always_escapes) {
    if (piece->dropped_tokens)
        console_say("the context was full: dropped %" PRIu32 " old tokens to go on",
                    piece->dropped_tokens);
    if (job->arguments.json) {
        escape_bytes(stdout, ESCAPE_JSON, piece->text, piece->text_bytes);
    } else if (!always_escapes && !isatty(STDOUT_FILENO)) {
        fwrite(piece->text, 1, piece->text_bytes, stdout);
    } else if (piece->text_bytes) {
        escape_bytes(stdout, ESCAPE_PROSE, piece->text, piece->text_bytes);
        console_set_line_open(piece->text[piece->text_bytes - 1] != '\n');
    }
}
