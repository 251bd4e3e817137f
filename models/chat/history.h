/* A chat's messages, in memory of a fixed size. Their texts lie in order, each with a zero after
 * it. Callers check that there is room. */
#ifndef TARE_MODELS_CHAT_HISTORY_H
#define TARE_MODELS_CHAT_HISTORY_H

#include <tare/chat.h>

struct history {
    tare_message *messages;
    uint32_t count;
    uint32_t max_count;
    char *text;
    uint64_t bytes;
    uint64_t max_bytes;
};

/* The text may be the history's own. */
void history_add(struct history *history, tare_message message);
/* Removes the messages from `begin` up to `end`. */
void history_remove(struct history *history, uint32_t begin, uint32_t end);

/* These two work on the last message: one appends whole characters, and one keeps those in its
 * last `bytes`. */
void history_extend(struct history *history, const char *text, uint64_t bytes);
void history_keep_tail(struct history *history, uint64_t bytes);

#endif
