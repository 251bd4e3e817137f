/* A chat format: a parsed template, with what it may ask for. It never changes once it is made. */
#ifndef TARE_MODELS_CHAT_FORMAT_H
#define TARE_MODELS_CHAT_FORMAT_H

#include "models/chat/jinja/parse.h"
#include "support/handle.h"

#include <tare/chat.h>
#include <time.h>

enum { MAX_TURN_TOKENS = 16 };

struct tare_chat_format {
    struct references references;
    tare_tokenizer *tokenizer;
    struct region region; /* of the two trees */
    const struct node *variables;
    const struct node *template;
    struct tm now;

    /* What ends the assistant's turn: a control token, or else plain text, or neither. */
    tare_token end_token;
    char end_text[TARE_MAX_STOP_BYTES + 1];

    /* Those that separate turns without being control tokens. No message can spell one. */
    tare_token turn_tokens[MAX_TURN_TOKENS];
    uint32_t turn_token_count;
};

/* Checks a caller's message, and gives it with its length counted and its text not null. */
tare_status message_read(const tare_message *given, tare_message *message, tare_error *error);

#endif
