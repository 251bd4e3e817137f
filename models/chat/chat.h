/* A chat: its messages, and the reply in progress.
 *
 * The messages are what counts. Each prompt formats them all and computes the tokens that the
 * sequence lacks, so a template may rewrite earlier turns as it likes. The sequence only draws
 * tokens: the reply's text is made here, where it outlasts the new prompt that a shift
 * gives the sequence in mid-reply. */
#ifndef TARE_MODELS_CHAT_CHAT_H
#define TARE_MODELS_CHAT_CHAT_H

#include "models/chat/history.h"
#include "models/chat/shift.h"
#include "models/tokenizer/text_stream.h"

struct answer {
    enum { ANSWER_NONE, ANSWER_RUNNING, ANSWER_ENDED } state;
    tare_stop interruption; /* a cancelled prompt or a full context, for the next piece to meet */
    bool may_shift;
    bool drops_space;        /* from the start of the next text */
    uint32_t dropped_tokens; /* since the last piece */
    uint32_t prompt_count;   /* of the chat's tokens; the reply's follow them */
    uint32_t token_count;
    tare_reply_options options; /* for the sequence; `max_tokens` counts down */
    tare_token stop_tokens[TARE_MAX_STOPS];
    tare_piece piece;
};

struct tare_chat {
    struct references references;
    tare_sequence *sequence;
    tare_chat_format *format;
    uint32_t context_tokens;
    uint64_t piece_bytes; /* the most that one piece adds to the history */
    tare_token *tokens;
    struct history history;
    struct answer answer;
    struct text_stream stream;
};

/* What a plan sets aside for a chat: all that it keeps, and room to format a context of prose. */
uint64_t chat_bytes(uint32_t context_tokens, uint32_t max_token_bytes);

/* The most that a prompt may take, so that the history still has room for one piece of a reply. */
struct load chat_room(const tare_chat *chat);
/* Refuses more than that. `what` is such as "the conversation". */
tare_status chat_check_load(const tare_chat *chat, struct load load, const char *what,
                            tare_error *error);

#endif
