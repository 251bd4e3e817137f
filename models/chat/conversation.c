#include "models/chat/conversation.h"

#include "models/chat/jinja/render.h"
#include "models/tokenizer/template.h"
#include "models/tokenizer/tokenizer.h"

enum {
    MAX_MESSAGES_BYTES = 64 << 20,

    /* The limits on rendering grow with a conversation's size: its text, and for each message: */
    MARKUP_BYTES = 64,
    BASE_WORK_BYTES = 4 << 20,
    WORK_BYTES_PER_BYTE = 32,
    BASE_OUTPUT_BYTES = 1 << 20,
    OUTPUT_BYTES_PER_BYTE = 4,
    BASE_STEPS = 1 << 21,
    STEPS_PER_BYTE = 16,
    STEPS_PER_MESSAGE = 1 << 14 /* templates search all the messages for each of them */
};

static const char *const ROLE_NAMES[] = {
    [TARE_ROLE_SYSTEM] = "system",
    [TARE_ROLE_USER] = "user",
    [TARE_ROLE_ASSISTANT] = "assistant",
    [TARE_ROLE_TOOL] = "tool",
};

/* ---- Messages ---- */

tare_status message_read(const tare_message *given, tare_message *message, tare_error *error) {
    *message = *given;
    if (message->role < TARE_ROLE_SYSTEM || message->role > TARE_ROLE_TOOL)
        return fail(error, TARE_ERROR_ARGUMENT, "a message has the unknown role %d", message->role);
    if (!message->text && message->text_bytes)
        return fail(error, TARE_ERROR_ARGUMENT, "a message's text is null");
    if (!message->text)
        message->text = "";
    if (message->text_bytes == TARE_WHOLE_STRING)
        message->text_bytes = strlen(message->text);
    if (message->text_bytes > MAX_MESSAGES_BYTES)
        return fail(error, TARE_ERROR_BOUNDS, "a message of %s is over the limit of %s",
                    size_text(message->text_bytes).text, size_text(MAX_MESSAGES_BYTES).text);
    size_t valid = text_valid_bytes((struct text){message->text, message->text_bytes});
    if (valid < message->text_bytes)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "a message is not UTF-8: it has byte 0x%02X at offset %zu",
                    (uint8_t)message->text[valid], valid);
    return TARE_OK;
}

/* The messages as a template sees them. Adds up the bytes of their text. */
static struct object list_messages(struct work *work, const tare_message *messages, uint32_t count,
                                   uint64_t *bytes) {
    struct object list = make_collection(work, OBJECT_LIST, count);
    for (uint32_t i = 0; i < count && !work->status; i++) {
        tare_message message;
        if ((work->status = message_read(&messages[i], &message, work->error)))
            break;
        if ((*bytes += message.text_bytes) > MAX_MESSAGES_BYTES)
            work->status =
                fail(work->error, TARE_ERROR_BOUNDS, "the messages are over the limit of %s",
                     size_text(MAX_MESSAGES_BYTES).text);
        struct object content = make_string((struct text){message.text, message.text_bytes});
        content.mark = 1;
        struct object dict = make_collection(work, OBJECT_DICT, 2);
        dict_put(work, &dict, make_word("role"), make_word(ROLE_NAMES[message.role]));
        dict_put(work, &dict, make_word("content"), content);
        list.items[list.count++] = dict;
    }
    return list;
}

/* ---- Rendering ---- */

static void set_special_tokens(struct renderer *renderer, const tare_tokenizer *tokenizer) {
    for (size_t i = 0; i < TEMPLATE_TOKEN_COUNT; i++) {
        const struct named_token *named = &tokenizer_template(tokenizer)->tokens[i];
        uint32_t bytes;
        const char *start = tare_tokenizer_bytes(tokenizer, named->token, &bytes);
        struct text spelling = {start, bytes};
        if (start && text_valid_bytes(spelling) == bytes)
            render_set(renderer, text_of(named->name), make_string(spelling));
    }
}

struct object conversation_render(const tare_chat_format *format, const tare_message *messages,
                                  uint32_t count, bool begins_reply, struct work *work,
                                  tare_error *error) {
    *work = (struct work){.region = {.allocator = tokenizer_allocator(format->tokenizer)},
                          .max_bytes = UINT64_MAX,
                          .max_steps = BASE_STEPS + (uint64_t)count * STEPS_PER_MESSAGE,
                          .error = error};
    uint64_t size = 0;
    struct object list = list_messages(work, messages, count, &size);
    size += (uint64_t)count * MARKUP_BYTES;
    work->max_bytes = BASE_WORK_BYTES + size * WORK_BYTES_PER_BYTE;
    work->max_steps += size * STEPS_PER_BYTE;

    struct renderer renderer = render_begin(work, &format->now, size + 4 * MARKUP_BYTES);
    render_set(&renderer, text_of("messages"), list);
    render_set(&renderer, text_of("add_generation_prompt"), make_boolean(begins_reply));
    render_set(&renderer, text_of("tools"), (struct object){.kind = OBJECT_NONE});
    render_set(&renderer, text_of("documents"), (struct object){.kind = OBJECT_NONE});
    set_special_tokens(&renderer, format->tokenizer);
    render_block(&renderer, format->variables);
    render_block(&renderer, format->template);
    uint64_t max_output = BASE_OUTPUT_BYTES + size * OUTPUT_BYTES_PER_BYTE;
    if (renderer.output.count > max_output)
        work_fail(work, TARE_ERROR_FORMAT, "writes more than the limit of %s",
                  size_text(max_output).text);
    return renderer.output;
}
