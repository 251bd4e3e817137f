/* The handle, its memory and its messages. */
#include "models/chat/chat.h"

#include "models/chat/conversation.h"
#include "models/model.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

#include <inttypes.h>

enum {
    /* Prose has about 4. The rest is for text that a template leaves out, such as old reasoning. */
    TEXT_BYTES_PER_TOKEN = 32,
    FORMATTING_BYTES_PER_TOKEN = 128,
    FORMAT_BYTES = 256 << 10
};

/* Offsets in a chat's one allocation. */
struct layout {
    uint64_t messages;
    uint64_t tokens;
    uint64_t piece;
    uint64_t text;
    uint64_t end;
};

static struct layout lay_out(uint64_t context_tokens, uint32_t max_token_bytes) {
    uint64_t piece_bytes = text_stream_bytes(max_token_bytes);
    struct layout layout = {.messages = sizeof(tare_chat)};
    layout.tokens = layout.messages + (divide_up(context_tokens, 2) + 1) * sizeof(tare_message);
    layout.piece = layout.tokens + context_tokens * sizeof(tare_token);
    layout.text = layout.piece + piece_bytes;
    layout.end = layout.text + context_tokens * TEXT_BYTES_PER_TOKEN + piece_bytes;
    return layout;
}

uint64_t chat_bytes(uint32_t context_tokens, uint32_t max_token_bytes) {
    return lay_out(context_tokens, max_token_bytes).end + FORMAT_BYTES +
           (uint64_t)context_tokens * FORMATTING_BYTES_PER_TOKEN;
}

static tare_chat *allocate(const tare_model *model) {
    const tare_tokenizer *tokenizer = tare_model_tokenizer(model);
    uint32_t context_tokens = tare_model_describe(model)->context_tokens;
    struct layout layout =
        lay_out(context_tokens, tare_tokenizer_describe(tokenizer)->max_token_bytes);
    char *bytes = memory_allocate(tokenizer_allocator(tokenizer), layout.end, 1);
    if (!bytes)
        return NULL;
    tare_chat *chat = (tare_chat *)bytes;
    chat->context_tokens = context_tokens;
    chat->piece_bytes = layout.text - layout.piece;
    chat->tokens = (tare_token *)(bytes + layout.tokens);
    chat->stream.text = bytes + layout.piece;
    chat->history = (struct history){
        .messages = (tare_message *)(bytes + layout.messages),
        .max_count = (layout.tokens - layout.messages) / sizeof(tare_message),
        .text = bytes + layout.text,
        .max_bytes = layout.end - layout.text,
    };
    return chat;
}

tare_status tare_chat_open(tare_sequence *sequence, tare_chat_format *format, tare_chat **chat,
                           tare_error *error) {
    if (chat)
        *chat = NULL;
    if (!sequence || !chat)
        return fail_null(error, __func__);
    const tare_model *model = tare_sequence_model(sequence);
    tare_tokenizer *tokenizer = tare_model_tokenizer(model);
    if (!tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "the model has no tokenizer, so it cannot chat");
    if (format && format->tokenizer != tokenizer)
        return fail(error, TARE_ERROR_ARGUMENT, "the chat format is not of the model's tokenizer");
    tare_chat_format_retain(format);
    tare_status status =
        format ? TARE_OK : tare_chat_format_create(tokenizer, NULL, &format, error);
    if (status)
        return status;
    tare_chat *made = allocate(model);
    if (!made) {
        tare_chat_format_release(format);
        return fail_memory(error, "opening a chat");
    }
    tare_sequence_retain(sequence);
    made->sequence = sequence;
    made->format = format;
    *chat = made;
    return TARE_OK;
}

void tare_chat_retain(tare_chat *chat) {
    if (chat)
        references_add(&chat->references);
}

void tare_chat_release(tare_chat *chat) {
    if (!chat || !references_drop(&chat->references))
        return;
    tare_sequence *sequence = chat->sequence;
    tare_chat_format_release(chat->format);
    memory_free(chat);
    tare_sequence_release(sequence);
}

/* ---- Messages ---- */

uint32_t tare_chat_message_count(const tare_chat *chat) {
    return chat ? chat->history.count : 0;
}

const tare_message *tare_chat_message(const tare_chat *chat, uint32_t index) {
    return index < tare_chat_message_count(chat) ? &chat->history.messages[index] : NULL;
}

struct load chat_room(const tare_chat *chat) {
    /* Other sequences may hold a part of the context. */
    uint64_t tokens = tare_sequence_length(chat->sequence) + tare_sequence_room(chat->sequence);
    return (struct load){tokens, chat->history.max_bytes - chat->piece_bytes - 1,
                         chat->history.max_count - 1};
}

tare_status chat_check_load(const tare_chat *chat, struct load load, const char *what,
                            tare_error *error) {
    struct load room = chat_room(chat);
    if (load.tokens > room.tokens)
        return fail(error, TARE_ERROR_CONTEXT,
                    "%s has %" PRIu64 " tokens, but the context holds %" PRIu64 "%s", what,
                    load.tokens, room.tokens,
                    room.tokens < chat->context_tokens ? " beside its other sequences" : "");
    if (load_fits(load, room))
        return TARE_OK;
    bool is_long = load.bytes > room.bytes;
    return fail(error, TARE_ERROR_CONTEXT,
                "%s has %" PRIu64 " %s, but a context of %u tokens holds %" PRIu64, what,
                is_long ? load.bytes : load.messages, is_long ? "bytes" : "messages",
                chat->context_tokens, is_long ? room.bytes : room.messages);
}

tare_status tare_chat_add(tare_chat *chat, const tare_message *message, tare_error *error) {
    if (!chat || !message)
        return fail_null(error, __func__);
    struct history *history = &chat->history;
    tare_message read;
    tare_status status = message_read(message, &read, error);
    struct load load = {0, history->bytes + read.text_bytes + 1, history->count + 1};
    if (!status)
        status = chat_check_load(chat, load, "the conversation", error);
    if (status)
        return status;
    chat->answer.state = ANSWER_NONE;
    history_add(history, read);
    return TARE_OK;
}

tare_status tare_chat_rewind(tare_chat *chat, uint32_t message_count, tare_error *error) {
    if (!chat)
        return fail_null(error, __func__);
    if (message_count > chat->history.count)
        return fail(error, TARE_ERROR_BOUNDS, "cannot rewind to %u messages: the chat has %u",
                    message_count, chat->history.count);
    chat->answer.state = ANSWER_NONE;
    history_remove(&chat->history, message_count, chat->history.count);
    return TARE_OK;
}
