/* What a tokenizer's files say about chats: the template, and the tokens that it may name. */
#ifndef TARE_MODELS_TOKENIZER_TEMPLATE_H
#define TARE_MODELS_TOKENIZER_TEMPLATE_H

#include "models/formats/checkpoint.h"

enum { MAX_TEMPLATE_BYTES = 1 << 20, TEMPLATE_TOKEN_COUNT = 4 };

struct chat_template {
    /* Null if there is none to use. That matters only to a chat, so `refusal` keeps the cause. */
    char *text;
    tare_error refusal;
    struct named_token {
        const char *name; /* "bos_token" */
        tare_token token; /* TARE_NO_TOKEN if the files name none */
    } tokens[TEMPLATE_TOKEN_COUNT];
};

/* These come after the start and end tokens are known, and fail only if memory or reading does. */
tare_status template_read_gguf(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                               tare_error *error);
struct folder;
tare_status template_read_folder(const struct folder *folder, tare_error *error);

const struct chat_template *tokenizer_template(const tare_tokenizer *tokenizer);

#endif
