/* Chooses which turns of a conversation a prompt leaves out. A turn begins with a user's message,
 * and the system messages that lead the conversation belong to none. */
#ifndef TARE_MODELS_CHAT_SHIFT_H
#define TARE_MODELS_CHAT_SHIFT_H

#include "models/chat/format.h"

/* What a prompt takes, or may take: tokens in the sequence, and the rest in the history. */
struct load {
    uint64_t tokens;
    uint64_t bytes;
    uint64_t messages;
};

struct prompt {
    uint32_t dropped_begin; /* the messages that it leaves out */
    uint32_t dropped_end;
    tare_token *tokens; /* for memory_free */
    struct load load;
};

bool load_fits(struct load load, struct load limit);

/* With all the messages. */
tare_status prompt_whole(const tare_chat_format *format, const tare_message *messages,
                         uint32_t count, struct prompt *prompt, tare_error *error);
/* With the last turn, which may itself be over the limit, and with the turns before it that fit
 * half of the room that it leaves. Whatever stays must be computed again, and the half that is
 * freed keeps that from happening at every turn. */
tare_status prompt_shifted(const tare_chat_format *format, const tare_message *messages,
                           uint32_t count, struct load limit, struct prompt *prompt,
                           tare_error *error);

#endif
