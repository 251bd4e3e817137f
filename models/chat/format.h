/* A chat format: a parsed template, with what it may ask for. It never changes once it is made. */
#ifndef TARE_MODELS_CHAT_FORMAT_H
#define TARE_MODELS_CHAT_FORMAT_H

#include "models/chat/jinja/parse.h"
#include "support/handle.h"

#include <tare/chat.h>
#include <time.h>

enum { MAX_TURN_MARKERS = 256 };

struct tare_chat_format {
    struct references references;
    tare_tokenizer *tokenizer;
    struct region region; /* of the two trees, and of the tags */
    const struct node *variables;
    const struct node *template;
    struct tm now;

    /* What ends the assistant's turn: a control token, or else plain text, or neither. */
    tare_token end_token;
    char end_text[TARE_MAX_STOP_BYTES + 1];

    /* What separates turns without being a control token: added tokens, and tags that are ordinary
     * text. No message gives the tokens of either. */
    tare_token turn_tokens[MAX_TURN_MARKERS];
    uint32_t turn_token_count;
    struct text turn_tags[MAX_TURN_MARKERS];
    uint32_t turn_tag_count;
};

#endif
