#include "models/chat/history.h"

#include "models/tokenizer/text.h"
#include "support/numbers.h"

void history_add(struct history *history, tare_message message) {
    char *text = memmove(history->text + history->bytes, message.text, message.text_bytes);
    text[message.text_bytes] = '\0';
    message.text = text;
    history->messages[history->count++] = message;
    history->bytes += message.text_bytes + 1;
}

void history_remove(struct history *history, uint32_t begin, uint32_t end) {
    if (begin == end)
        return;
    uint32_t count = history->count;
    history->count = begin;
    history->bytes = history->messages[begin].text - history->text;
    for (uint32_t i = end; i < count; i++)
        history_add(history, history->messages[i]);
}

void history_extend(struct history *history, const char *text, uint64_t bytes) {
    memcpy(history->text + history->bytes - 1, text, bytes);
    history->bytes += bytes;
    history->text[history->bytes - 1] = '\0';
    history->messages[history->count - 1].text_bytes += bytes;
}

void history_keep_tail(struct history *history, uint64_t bytes) {
    tare_message last = history->messages[history->count - 1];
    uint64_t begin = last.text_bytes - min_u64(bytes, last.text_bytes);
    while (is_continuation(last.text[begin]))
        begin++;
    history_remove(history, history->count - 1, history->count);
    history_add(history, (tare_message){last.role, last.text + begin, last.text_bytes - begin});
}
