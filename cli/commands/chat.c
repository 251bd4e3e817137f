/* tare chat. It keeps nothing of earlier turns itself: they are in the library's chat. */
#include "cli/commands/commands.h"
#include "cli/listener.h"
#include "cli/output/console.h"
#include "cli/reply.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tare/chat.h>

/* As much as a chat holds. */
enum { MESSAGE_BYTES_PER_TOKEN = 32 };

struct conversation {
    struct job *job;
    tare_chat_format *format;
    tare_chat *chat;
    tare_reply_options options;
    struct listener listener;
    double interrupted_at; /* in seconds */
    bool is_over;
};

/* ---- Before the weights are loaded ---- */

static tare_status create_format(struct conversation *conversation, tare_error *error) {
    const struct job *job = conversation->job;
    const struct arguments *arguments = &job->arguments;
    if (!job->tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s has no tokenizer, so it cannot chat",
                    arguments->model);
    struct input file = {0};
    char *template = NULL;
    tare_status status = TARE_OK;
    if (arguments->template) {
        status = input_read(&(struct arguments){.file = arguments->template}, &file, error);
        if (status == TARE_OK && !(template = strndup(file.text, file.bytes)))
            status = fail_memory(error, "reading the template");
        free(file.text);
    }
    tare_chat_format_options options = {.struct_size = sizeof options,
                                        .template_text = template,
                                        .variables = arguments->variables};
    if (status == TARE_OK)
        status = tare_chat_format_create(job->tokenizer, &options, &conversation->format, error);
    free(template);
    if (status != TARE_OK && !arguments->template &&
        !tare_tokenizer_chat_template(job->tokenizer)) {
        tare_error cause = *error;
        error_set(error, status, "%s; --template FILE supplies one", cause.message);
    }
    return status;
}

/* A template may refuse a system message, which is best known before anything has been typed. */
static tare_status measure_opening(const struct conversation *conversation, uint64_t *token_count,
                                   tare_error *error) {
    const struct job *job = conversation->job;
    if (!job->arguments.system)
        return TARE_OK;
    const tare_message messages[] = {{TARE_ROLE_SYSTEM, job->arguments.system, TARE_WHOLE_STRING},
                                     {TARE_ROLE_USER, "?", 1}};
    tare_token *tokens;
    tare_status status = tare_chat_format_encode(
        conversation->format, messages, 2, TARE_FORMAT_BEGIN_REPLY, &tokens, token_count, error);
    if (status == TARE_OK)
        tare_tokenizer_free_tokens(job->tokenizer, tokens);
    else
        error_prefix(error, "--system");
    return status;
}

/* ---- One turn ---- */

/* Ctrl-C alone never ends a chat. Where nobody can type its end, a second within a second does. */
static void take_interrupt(struct conversation *conversation) {
    if (!conversation->job->interrupted)
        return;
    conversation->job->interrupted = false;
    double now = console_seconds();
    if (!conversation->listener.is_terminal && now - conversation->interrupted_at < 1)
        conversation->is_over = true;
    conversation->interrupted_at = now;
}

static tare_status write_pieces(struct conversation *conversation, tare_piece *last,
                                tare_error *error) {
    const tare_piece *piece;
    tare_status status;
    while ((status = tare_chat_next(conversation->chat, &piece, error)) == TARE_OK && piece) {
        /* What is piped through `tee` or `cat` reaches a terminal all the same. */
        reply_print(conversation->job, piece, true);
        last->stop = piece->stop;
        last->dropped_tokens += piece->dropped_tokens;
        if (!job_flush(conversation->job))
            break;
    }
    return status;
}

static void end_reply(struct conversation *conversation, const tare_piece *last) {
    struct job *job = conversation->job;
    if (job->arguments.json) {
        report_members(&job->report,
                       json_pack("{ss sI sI}", "stop", reply_stop_name(last->stop),
                                 "context_tokens", (json_int_t)tare_sequence_length(job->sequence),
                                 "dropped_tokens", (json_int_t)last->dropped_tokens));
        report_finish(&job->report);
        job->report.started = false;
    } else {
        console_set_line_open(true);
        console_end_line();
    }
    if (job_flush(job) && last->stop == TARE_STOP_CONTEXT)
        console_say("stopped because the context of %u tokens is full%s",
                    tare_model_describe(job->model)->context_tokens,
                    job->arguments.shift ? "" : "; --shift goes on");
}

static tare_status answer(struct conversation *conversation, tare_error *error) {
    struct job *job = conversation->job;
    tare_chat *chat = conversation->chat;
    const tare_message message = {TARE_ROLE_USER, conversation->listener.text,
                                  conversation->listener.bytes};
    tare_status status = tare_chat_prompt(chat, &message, &conversation->options, error);
    if (status != TARE_OK)
        return status;
    if (job->arguments.json)
        report_begin_text(&job->report, "text");
    tare_piece last = {0};
    status = write_pieces(conversation, &last, error);
    /* A Ctrl-C between replies leaves the sequence to cancel this one, which it was not meant for.
     */
    if (status == TARE_OK && last.stop == TARE_STOP_CANCELLED && !job->interrupted) {
        status = tare_chat_rewind(chat, tare_chat_message_count(chat) - 1, error);
        if (status == TARE_OK)
            status = tare_chat_prompt(chat, NULL, &conversation->options, error);
        if (status == TARE_OK)
            status = write_pieces(conversation, &last, error);
    }
    if (status == TARE_OK && job_flush(job))
        end_reply(conversation, &last);
    return status;
}

/* Over a pipe, every line is a message. */
static bool is_command(const struct listener *listener, const char *name) {
    return listener->is_terminal && strcmp(listener->text, name) == 0;
}

static void explain_refusal(const struct conversation *conversation, tare_status status,
                            tare_error *error) {
    const struct listener *listener = &conversation->listener;
    if (status == TARE_ERROR_CONTEXT && !conversation->job->arguments.shift &&
        tare_chat_message_count(conversation->chat) > 1) {
        tare_error cause = *error;
        error_set(error, status, "%s; %s--shift drops the oldest turns", cause.message,
                  listener->is_terminal ? "/clear starts again, and " : "");
    }
    if (!listener->is_terminal)
        error_prefix(error, "line %" PRIu64, listener->line_number);
}

static tare_status take_turn(struct conversation *conversation, tare_error *error) {
    struct job *job = conversation->job;
    struct listener *listener = &conversation->listener;
    tare_status status = listener_read(listener, &job->interrupted, error);
    if (status == TARE_ERROR_CANCELLED && listener->is_terminal)
        console_say("Ctrl-D or /exit ends the chat");
    if (status != TARE_OK)
        return status == TARE_ERROR_CANCELLED ? TARE_OK : status;
    if (!listener->bytes || is_command(listener, "/exit"))
        conversation->is_over = true;
    else if (is_command(listener, "/clear"))
        status = tare_chat_rewind(conversation->chat, job->arguments.system != NULL, error);
    else if ((status = answer(conversation, error)) != TARE_OK)
        explain_refusal(conversation, status, error);
    return status;
}

/* ---- The whole ---- */

/* Someone at a terminal can try another message, and loses nothing. */
static bool can_go_on(const struct conversation *conversation, tare_status status) {
    return conversation->listener.is_terminal && !conversation->job->report.started &&
           (status == TARE_ERROR_CONTEXT || status == TARE_ERROR_ARGUMENT ||
            status == TARE_ERROR_FORMAT);
}

static tare_status converse(struct conversation *conversation, uint64_t seed, tare_error *error) {
    struct job *job = conversation->job;
    const tare_message system = {TARE_ROLE_SYSTEM, job->arguments.system, TARE_WHOLE_STRING};
    uint64_t context = tare_model_describe(job->model)->context_tokens;
    tare_status status = reply_load(job, seed, error);
    if (status == TARE_ERROR_CANCELLED)
        return TARE_OK;
    if (status == TARE_OK)
        status = tare_chat_open(job->sequence, conversation->format, &conversation->chat, error);
    if (status == TARE_OK && system.text)
        status = tare_chat_add(conversation->chat, &system, error);
    if (status == TARE_OK)
        status = listener_open(&conversation->listener, context * MESSAGE_BYTES_PER_TOKEN, error);
    if (status == TARE_OK && conversation->listener.is_terminal)
        console_say("Ctrl-C stops a reply, /clear starts again, and Ctrl-D or /exit ends the chat");
    while (status == TARE_OK && !conversation->is_over && job_flush(job)) {
        status = take_turn(conversation, error);
        if (can_go_on(conversation, status)) {
            console_say("%s", error->message);
            status = TARE_OK;
        }
        take_interrupt(conversation);
    }
    if (status == TARE_OK && job_flush(job))
        reply_explain_seed(&job->arguments, seed);
    return status;
}

tare_status command_chat(struct job *job, tare_error *error) {
    const struct arguments *arguments = &job->arguments;
    if (!arguments->max_tokens)
        return fail(error, TARE_ERROR_ARGUMENT, "a chat needs a --max-tokens of at least 1");
    if (arguments->template && strcmp(arguments->template, "-") == 0)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "--template needs a file: the messages are on standard input");
    struct conversation conversation = {.job = job,
                                        .options = reply_options(arguments, arguments->max_tokens),
                                        .interrupted_at = -1};
    uint64_t token_count = 0;
    tare_status status = job_start(job, NEED_WEIGHTS, error);
    if (status == TARE_OK)
        status = job_plan(job, arguments->context, 1, error);
    if (status == TARE_OK)
        status = create_format(&conversation, error);
    if (status == TARE_OK)
        status = measure_opening(&conversation, &token_count, error);
    if (status == TARE_OK)
        status = job_accept_plan(job, token_count, error);
    if (status == TARE_OK)
        status = converse(&conversation, reply_seed(arguments), error);
    reply_finish();
    listener_close(&conversation.listener);
    tare_chat_release(conversation.chat);
    tare_chat_format_release(conversation.format);
    return status;
}
