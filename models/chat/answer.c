/* A chat's replies: prompting the sequence, streaming the text, and shifting on the way. */
#include "models/chat/chat.h"
#include "models/chat/conversation.h"
#include "models/model.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

/* Brings the sequence to the chat's tokens. The last is always computed, for its logits. */
static tare_status feed(tare_chat *chat, tare_error *error) {
    struct answer *answer = &chat->answer;
    const tare_token *cached = tare_sequence_tokens(chat->sequence);
    uint32_t most = min_u64(tare_sequence_length(chat->sequence), answer->token_count - 1);
    uint32_t shared = 0;
    while (shared < most && cached[shared] == chat->tokens[shared])
        shared++;
    tare_error cause;
    tare_status status = tare_sequence_rewind(chat->sequence, shared, &cause);
    if (!status)
        status =
            tare_sequence_prompt_tokens(chat->sequence, chat->tokens + shared,
                                        answer->token_count - shared, &answer->options, &cause);
    answer->interruption = status == TARE_ERROR_CANCELLED ? TARE_STOP_CANCELLED : TARE_STOP_NONE;
    if (!status || answer->interruption)
        return TARE_OK;
    answer->state = ANSWER_NONE;
    return fail(error, status, "%s", cause.message);
}

/* Puts a prompt before the last `kept` tokens of the reply. */
static void take_prompt(tare_chat *chat, const struct prompt *prompt, uint32_t kept) {
    struct answer *answer = &chat->answer;
    uint32_t count = (uint32_t)prompt->load.tokens;
    memmove(chat->tokens + count, chat->tokens + answer->token_count - kept,
            kept * sizeof(tare_token));
    memcpy(chat->tokens, prompt->tokens, count * sizeof(tare_token));
    answer->prompt_count = count;
    answer->token_count = count + kept;
}

/* ---- Prompts ---- */

/* Divides the options between the chat and the sequence, and adds the format's end of a turn. */
static tare_status begin_answer(tare_chat *chat, const tare_reply_options *given,
                                tare_error *error) {
    struct answer *answer = &chat->answer;
    *answer =
        (struct answer){.drops_space = tokenizer_drops_leading_space(chat->format->tokenizer)};
    tare_reply_options *options = &answer->options;
    tare_status status = options_read(options, sizeof *options, given, "tare_reply_options", error);
    if (!status)
        status = text_stream_check(options->stop_strings, error);
    if (status)
        return status;
    if (options->keep_tokens || options->flags & TARE_REPLY_PARSE_CONTROL)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a chat takes neither keep_tokens nor TARE_REPLY_PARSE_CONTROL");
    if (options->stop_token_count && !options->stop_tokens)
        return fail(error, TARE_ERROR_ARGUMENT, "the stop tokens are null");

    const char *stops[TARE_MAX_STOPS + 1] = {0};
    uint32_t count = 0;
    for (; options->stop_strings && options->stop_strings[count]; count++)
        stops[count] = options->stop_strings[count];
    if (max_u64(count, options->stop_token_count) >= TARE_MAX_STOPS)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a chat takes at most %d stop tokens and stop strings", TARE_MAX_STOPS - 1);
    for (uint32_t i = 0; i < options->stop_token_count; i++)
        answer->stop_tokens[i] = options->stop_tokens[i];
    if (!(options->flags & TARE_REPLY_IGNORE_END)) {
        answer->stop_tokens[options->stop_token_count] = chat->format->end_token;
        options->stop_token_count += chat->format->end_token != TARE_NO_TOKEN;
        stops[count] = *chat->format->end_text ? chat->format->end_text : NULL;
    }
    text_stream_begin(&chat->stream, stops);

    answer->may_shift = options->flags & TARE_REPLY_SHIFT;
    options->struct_size = sizeof *options;
    options->flags &= ~(uint32_t)TARE_REPLY_SHIFT;
    options->stop_tokens = answer->stop_tokens;
    options->stop_strings = NULL;
    return TARE_OK;
}

/* Free the prompt's tokens, also after a failure. */
static tare_status choose_prompt(tare_chat *chat, const tare_message *messages, uint32_t count,
                                 struct prompt *prompt, tare_error *error) {
    tare_status status = prompt_whole(chat->format, messages, count, prompt, error);
    struct load room = chat_room(chat);
    room.tokens -= room.tokens > 0; /* for the reply's first */
    bool shifts = chat->answer.may_shift && !load_fits(prompt->load, room);
    if (!status && shifts) {
        uint64_t whole = prompt->load.tokens;
        memory_free(prompt->tokens);
        status = prompt_shifted(chat->format, messages, count, room, prompt, error);
        chat->answer.dropped_tokens = whole - min_u64(whole, prompt->load.tokens);
    }
    if (!status && !prompt->load.tokens)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the chat template writes nothing for these messages");
    return status ? status
                  : chat_check_load(chat, prompt->load,
                                    shifts ? "even without its older turns, the conversation"
                                           : "the conversation",
                                    error);
}

/* `added` is null, or has a text that is not the history's. */
static tare_status prompt_with(tare_chat *chat, const tare_message *added, tare_error *error) {
    struct history *history = &chat->history;
    /* The history may be full, and must not change yet. */
    tare_message *messages = memory_allocate(tokenizer_allocator(chat->format->tokenizer),
                                             history->count + 1, sizeof *messages);
    if (!messages)
        return fail_memory(error, "formatting a chat");
    memcpy(messages, history->messages, history->count * sizeof *messages);
    if (added)
        messages[history->count] = *added;
    struct prompt prompt;
    tare_status status =
        choose_prompt(chat, messages, history->count + (added != NULL), &prompt, error);
    if (!status)
        take_prompt(chat, &prompt, 0);
    memory_free(prompt.tokens);
    memory_free(messages);
    if (!status)
        status = feed(chat, error);
    if (status)
        return status;
    history_remove(history, prompt.dropped_begin, prompt.dropped_end);
    if (added)
        history_add(history, *added);
    history_add(history, (tare_message){TARE_ROLE_ASSISTANT, "", 0});
    chat->answer.state = ANSWER_RUNNING;
    return TARE_OK;
}

tare_status tare_chat_prompt(tare_chat *chat, const tare_message *message,
                             const tare_reply_options *options, tare_error *error) {
    if (!chat)
        return fail_null(error, __func__);
    tare_status status = begin_answer(chat, options, error);
    if (status || !message)
        return status ? status : prompt_with(chat, NULL, error);
    tare_message added;
    if ((status = message_read(message, &added, error)) ||
        (status =
             chat_check_load(chat, (struct load){.bytes = added.text_bytes}, "the message", error)))
        return status;
    /* The text may be that of an older message, which a shift would move. */
    char *copy = memory_allocate(tokenizer_allocator(chat->format->tokenizer), added.text_bytes, 1);
    if (!copy)
        return fail_memory(error, "formatting a chat");
    added.text = memcpy(copy, added.text, added.text_bytes);
    status = prompt_with(chat, &added, error);
    memory_free(copy);
    return status;
}

/* ---- Shifting in mid-reply ---- */

/* Cuts the reply's message down to the tokens that are left of it, and to half of `room_bytes`. */
static void trim_reply(tare_chat *chat, uint64_t room_bytes) {
    uint64_t bytes = 0;
    for (uint32_t i = chat->answer.prompt_count; i < chat->answer.token_count; i++)
        bytes += tokenizer_text(chat->format->tokenizer, chat->tokens[i], 0, &(bool){false}).bytes;
    history_keep_tail(&chat->history, min_u64(bytes, room_bytes / 2));
}

/* Makes room for another token, or else leaves the interruption to end the reply. */
static tare_status shift(tare_chat *chat, tare_error *error) {
    struct answer *answer = &chat->answer;
    struct history *history = &chat->history;
    struct load room = chat_room(chat);
    room.tokens -= room.tokens > 0;
    uint32_t kept = answer->token_count - answer->prompt_count;
    struct load beside = {room.tokens - min_u64(kept, room.tokens),
                          room.bytes -
                              min_u64(history->messages[history->count - 1].text_bytes, room.bytes),
                          room.messages};
    struct prompt prompt;
    tare_status status =
        prompt_shifted(chat->format, history->messages, history->count - 1, beside, &prompt, error);
    if (status || !prompt.load.tokens || !load_fits(prompt.load, room)) {
        memory_free(prompt.tokens);
        return status;
    }
    bool is_cut = !load_fits(prompt.load, beside);
    if (is_cut)
        kept = min_u64(kept, room.tokens - prompt.load.tokens + 1) / 2;
    uint32_t before = answer->token_count;
    take_prompt(chat, &prompt, kept);
    memory_free(prompt.tokens);
    answer->dropped_tokens += before - min_u64(before, answer->token_count);
    history_remove(history, prompt.dropped_begin, prompt.dropped_end);
    if (is_cut)
        trim_reply(chat, room.bytes - prompt.load.bytes);
    return feed(chat, error);
}

/* ---- Pieces ---- */

/* Fills in the piece, but for its text. */
static tare_status advance(tare_chat *chat, tare_piece *piece, tare_error *error) {
    struct answer *answer = &chat->answer;
    bool is_history_full = chat->history.max_bytes - chat->history.bytes < chat->piece_bytes;
    if (is_history_full && !answer->interruption)
        answer->interruption = TARE_STOP_CONTEXT;
    tare_status status = answer->interruption == TARE_STOP_CONTEXT && answer->may_shift
                             ? shift(chat, error)
                             : TARE_OK;
    *piece = (tare_piece){sizeof *piece, .stop = answer->interruption, .token = TARE_NO_TOKEN};
    const tare_piece *drawn = NULL;
    if (!status && !piece->stop)
        status = tare_sequence_next(chat->sequence, &drawn, error);
    if (status || piece->stop)
        return status;
    if (!drawn || (drawn->token != TARE_NO_TOKEN && answer->token_count == chat->context_tokens))
        return fail(error, TARE_ERROR_STATE, "the chat's sequence was used during its reply");
    *piece = *drawn;
    if (piece->token != TARE_NO_TOKEN) {
        chat->tokens[answer->token_count++] = piece->token;
        answer->options.max_tokens -= answer->options.max_tokens > 0;
    }
    if (piece->stop == TARE_STOP_CONTEXT && answer->may_shift) {
        answer->interruption = piece->stop;
        piece->stop = TARE_STOP_NONE;
    }
    return TARE_OK;
}

static void write_text(tare_chat *chat, tare_piece *piece) {
    struct text text =
        tokenizer_text(chat->format->tokenizer, piece->token, 0, &chat->answer.drops_space);
    struct text_stream *stream = &chat->stream;
    text_stream_push(stream, text.start, (uint32_t)text.bytes, piece->stop != TARE_STOP_NONE);
    piece->text = stream->text;
    piece->text_bytes = stream->text_bytes;
    if (stream->has_stopped)
        piece->stop = TARE_STOP_STRING;
    history_extend(&chat->history, piece->text, piece->text_bytes);
}

tare_status tare_chat_next(tare_chat *chat, const tare_piece **piece, tare_error *error) {
    if (piece)
        *piece = NULL;
    if (!chat || !piece)
        return fail_null(error, __func__);
    struct answer *answer = &chat->answer;
    if (answer->state == ANSWER_NONE)
        return fail(error, TARE_ERROR_STATE, "there is no reply to continue: give a prompt first");
    if (answer->state == ANSWER_ENDED)
        return TARE_OK;
    tare_status status = advance(chat, &answer->piece, error);
    if (status)
        return status;
    write_text(chat, &answer->piece);
    answer->piece.dropped_tokens = answer->dropped_tokens;
    answer->dropped_tokens = 0;
    if (answer->piece.stop)
        answer->state = ANSWER_ENDED;
    *piece = &answer->piece;
    return TARE_OK;
}
