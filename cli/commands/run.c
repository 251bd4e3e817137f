/* tare run. From the first new token to the last, nothing here allocates. */
#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/output/trace.h"
#include "cli/reply.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct reply {
    struct job *job;
    const tare_token *prompt;
    uint64_t prompt_count;
    uint64_t seed;
    uint64_t max_tokens;
    struct trace trace;

    tare_token *tokens; /* collected only for --json */
    uint64_t token_count;
    uint64_t dropped_count;
    tare_stop stop;
    double started, first_piece, last_piece; /* in seconds */
};

static tare_status choose_prompt(struct reply *reply, tare_error *error) {
    const struct job *job = reply->job;
    reply->prompt = job->tokens;
    reply->prompt_count = job->token_count;
    if (job->token_count || job->arguments.restore)
        return TARE_OK;
    /* In a model without a start token, the end of one text is what precedes the next. */
    const tare_tokenizer_info *info = tare_tokenizer_describe(job->tokenizer);
    if (info->start_token == TARE_NO_TOKEN && !info->end_token_count)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "this model has no start token to begin from; give a text with -p or -f");
    reply->prompt = info->start_token != TARE_NO_TOKEN ? &info->start_token : info->end_tokens;
    reply->prompt_count = 1;
    return TARE_OK;
}

static tare_status begin(struct reply *reply, tare_error *error) {
    struct job *job = reply->job;
    const struct arguments *arguments = &job->arguments;
    tare_status status = arguments->trace ? tare_context_trace(tare_sequence_context(job->sequence),
                                                               trace_step, &reply->trace, error)
                                          : TARE_OK;
    if (status == TARE_OK && arguments->restore)
        status = tare_sequence_restore(job->sequence, arguments->restore, error);
    if (status != TARE_OK)
        return status;
    tare_reply_options options = reply_options(arguments, reply->max_tokens);
    reply->started = console_seconds();
    return tare_sequence_prompt_tokens(job->sequence, reply->prompt, reply->prompt_count, &options,
                                       error);
}

static void take_piece(struct reply *reply, const tare_piece *piece) {
    reply->dropped_count += piece->dropped_tokens;
    if (piece->token != TARE_NO_TOKEN) {
        reply->last_piece = console_seconds();
        if (!reply->token_count)
            reply->first_piece = reply->last_piece;
        if (reply->tokens)
            reply->tokens[reply->token_count] = piece->token;
        reply->token_count++;
    }
    reply_print(reply->job, piece, false);
    reply->stop = piece->stop;
}

static tare_status generate(struct reply *reply, tare_error *error) {
    struct job *job = reply->job;
    tare_status status = reply_load(job, reply->seed, error);
    if (status == TARE_OK)
        status = begin(reply, error);
    if (status == TARE_OK && !reply->max_tokens)
        reply->stop = TARE_STOP_LENGTH;
    while (status == TARE_OK && !reply->stop) {
        const tare_piece *piece;
        status = tare_sequence_next(job->sequence, &piece, error);
        trace_end_piece(&reply->trace);
        if (status == TARE_OK)
            take_piece(reply, piece);
        if (!job_flush(job))
            reply->stop = TARE_STOP_CANCELLED;
    }
    return status;
}

static void explain(const struct reply *reply) {
    const struct job *job = reply->job;
    const struct arguments *arguments = &job->arguments;
    console_end_line();
    if (reply->stop == TARE_STOP_CONTEXT)
        console_say("stopped because the context of %" PRIu32 " tokens is full; --shift goes on",
                    tare_model_describe(job->model)->context_tokens);
    if (reply->stop == TARE_STOP_LENGTH && arguments->max_tokens == NOT_GIVEN)
        console_say("stopped at the %d tokens that --json collects; -n allows more",
                    COLLECTED_TOKENS);
    reply_explain_seed(arguments, reply->seed);
    if (reply->token_count > 1 && (arguments->verbose || isatty(STDERR_FILENO)))
        console_say("%" PRIu64
                    " new tokens at %.1f a second, after %.2f s for a prompt of %" PRIu64,
                    reply->token_count,
                    (double)(reply->token_count - 1) / (reply->last_piece - reply->first_piece),
                    reply->first_piece - reply->started, reply->prompt_count);
}

static tare_status write_reply(struct reply *reply, tare_error *error) {
    struct job *job = reply->job;
    if (job->arguments.json)
        report_begin_text(&job->report, "text");
    tare_status status = generate(reply, error);
    reply_finish();
    if (status == TARE_ERROR_CANCELLED)
        reply->stop = TARE_STOP_CANCELLED;
    else if (status != TARE_OK)
        return status;

    if (job->arguments.json) {
        report_tokens(&job->report, "tokens", reply->tokens, reply->token_count);
        report_members(&job->report,
                       json_pack("{sI ss sI sI}", "prompt_tokens", (json_int_t)reply->prompt_count,
                                 "stop", reply_stop_name(reply->stop), "seed",
                                 (json_int_t)reply->seed, "dropped_tokens",
                                 (json_int_t)reply->dropped_count));
    }
    if (job_flush(job))
        explain(reply);
    /* A run that was cancelled before its reply has only a part of its text. */
    return job->arguments.save && status == TARE_OK
               ? tare_sequence_save(job->sequence, job->arguments.save, error)
               : TARE_OK;
}

tare_status command_run(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    struct reply reply = {
        .job = job,
        .seed = reply_seed(arguments),
        .max_tokens = arguments->max_tokens,
    };
    tare_status status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context, 1, error);
    if (status == TARE_OK)
        status = job_encode(job, arguments->restore ? 0 : TARE_ENCODE_ADD_SPECIAL, error);
    if (status == TARE_OK)
        status = choose_prompt(&reply, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, reply.prompt_count, error);
    if (status != TARE_OK)
        return status;

    if (arguments->json) {
        if (reply.max_tokens == NOT_GIVEN)
            reply.max_tokens = COLLECTED_TOKENS;
        uint64_t context = tare_model_describe(job->model)->context_tokens;
        uint64_t room = min_u64(reply.max_tokens, arguments->shift ? UINT64_MAX : context);
        reply.tokens = malloc(max_u64(room, 1) * sizeof *reply.tokens);
        if (!reply.tokens)
            return fail_memory(error, "making room for the new tokens");
    }
    status = trace_open(&reply.trace, arguments->trace, job->runtime, error);
    if (status == TARE_OK)
        status = write_reply(&reply, error);
    free(reply.tokens);
    tare_status closing = trace_close(&reply.trace, status == TARE_OK ? error : NULL);
    return status == TARE_OK ? closing : status;
}
