/* Gives a template what transformers gives it, and encodes what it writes. */
#include "models/chat/format.h"

#include "models/chat/jinja/render.h"
#include "models/model.h"
#include "models/tokenizer/template.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

enum {
    MAX_TREE_BYTES = 8 << 20,
    MAX_MESSAGES = 1 << 16,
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

/* The text lasts until the caller frees the work's region, which it must also after a failure. */
static struct object render(const tare_chat_format *format, const tare_message *messages,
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

tare_status tare_chat_format_encode(const tare_chat_format *format, const tare_message *messages,
                                    uint32_t message_count, uint32_t flags, tare_token **tokens,
                                    uint64_t *token_count, tare_error *error) {
    if (tokens)
        *tokens = NULL;
    if (token_count)
        *token_count = 0;
    if (!format || !tokens || !token_count || (!messages && message_count))
        return fail_null(error, __func__);
    if (flags & ~(uint32_t)TARE_FORMAT_BEGIN_REPLY)
        return fail(error, TARE_ERROR_ARGUMENT, "%s: unknown flags 0x%X", __func__, flags);
    if (!message_count)
        return fail(error, TARE_ERROR_ARGUMENT, "the conversation has no message");
    if (message_count > MAX_MESSAGES)
        return fail(error, TARE_ERROR_BOUNDS, "there are %u messages, over the limit of %d",
                    message_count, MAX_MESSAGES);
    struct work work;
    struct object text = render(format, messages, message_count, flags, &work, error);
    struct marks marks = {string_marks(text), format->turn_tokens, format->turn_token_count};
    /* The tokenizer adds nothing: a start token is the template's to write. */
    if (!work.status)
        work.status = tokenizer_encode(
            format->tokenizer, work.region.allocator, text.start, text.count, &marks,
            TARE_ENCODE_PARSE_CONTROL | ENCODE_AS_CHAT, tokens, token_count, error);
    region_free(&work.region);
    return work.status;
}

/* ---- What separates turns, found by formatting a small conversation ---- */

static const tare_message PROBE[] = {
    {TARE_ROLE_USER, "1", 1}, {TARE_ROLE_ASSISTANT, "2", 1}, {TARE_ROLE_USER, "3", 1}};

/* Where a message of the probe stands in the output; the output's end if nowhere. */
static size_t find_probe(struct object output, size_t offset, size_t index) {
    while (offset < output.count &&
           !(string_marks(output)[offset] && output.start[offset] == *PROBE[index].text))
        offset++;
    return offset;
}

/* `after` is the text that follows the assistant's. */
static tare_status take_end(tare_chat_format *format, struct text after, tare_error *error) {
    size_t begin = blank_end(after, 0);
    if (begin == after.bytes)
        return TARE_OK;
    tare_token *tokens;
    uint64_t count;
    tare_status status =
        tare_tokenizer_encode(format->tokenizer, after.start + begin, after.bytes - begin,
                              TARE_ENCODE_PARSE_CONTROL, &tokens, &count, error);
    if (status)
        return status;
    const char *line_end = memchr(after.start + begin, '\n', after.bytes - begin);
    size_t end =
        blank_tail(text_part(after, 0, line_end ? (size_t)(line_end - after.start) : after.bytes));
    if (count && tare_tokenizer_is_control(format->tokenizer, tokens[0]))
        format->end_token = tokens[0];
    else if (end <= TARE_MAX_STOP_BYTES)
        memcpy(format->end_text, after.start, end);
    tare_tokenizer_free_tokens(format->tokenizer, tokens);
    return TARE_OK;
}

static tare_status probe(tare_chat_format *format, uint32_t count, const char *source,
                         tare_error *error) {
    struct work work;
    tare_error cause;
    struct object output = render(format, PROBE, count, false, &work, &cause);
    tare_status status = work.status;
    if (status == TARE_ERROR_ARGUMENT) {
        /* It wants another conversation, which a caller may know. */
        status = TARE_OK;
    } else if (status) {
        error_set(error, status, "%s", cause.message);
    } else if (find_probe(output, 0, count == 2 ? 0 : 2) == output.count) {
        status = fail(error, TARE_ERROR_UNSUPPORTED,
                      "'%.*s' is no chat template: it does not write the user's message",
                      QUOTED(text_of(source)));
    } else {
        size_t begin = min_u64(find_probe(output, 0, 1) + 1, output.count);
        status = take_end(
            format, text_part(string_text(output), begin, find_probe(output, begin, 2)), error);
    }
    region_free(&work.region);
    return status;
}

/* Some formats end a turn only by beginning the next. */
static tare_status find_end(tare_chat_format *format, const char *source, tare_error *error) {
    tare_status status = probe(format, 2, source, error);
    bool is_found = format->end_token != TARE_NO_TOKEN || *format->end_text;
    return status || is_found ? status : probe(format, 3, source, error);
}

/* Such as "<|im_start|>" or "[INST]". White space and words are added tokens in some files too. */
static bool is_tag(const tare_tokenizer *tokenizer, tare_token token) {
    uint32_t bytes;
    const char *start = tare_tokenizer_bytes(tokenizer, token, &bytes);
    struct text text = {start, bytes};
    size_t begin = blank_end(text, 0);
    return begin + 2 < bytes && ((start[begin] == '<' && start[bytes - 1] == '>') ||
                                 (start[begin] == '[' && start[bytes - 1] == ']'));
}

static void add_turn_token(tare_chat_format *format, tare_token token) {
    for (uint32_t i = 0; i < format->turn_token_count; i++)
        if (format->turn_tokens[i] == token)
            return;
    if (format->turn_token_count < MAX_TURN_TOKENS)
        format->turn_tokens[format->turn_token_count++] = token;
}

/* Tuned models often add their tags to a vocabulary without calling them special. Only those
 * between two users' messages count, which leaves replies their own tags, such as "<think>". */
static tare_status find_turn_tokens(tare_chat_format *format, tare_error *error) {
    struct work work;
    struct object output = render(format, PROBE, COUNT_OF(PROBE), false, &work, NULL);
    /* Any other failure is for the conversation that meets it to report. */
    tare_status status =
        work.status == TARE_ERROR_MEMORY ? fail_memory(error, "creating a chat format") : TARE_OK;
    tare_token *tokens = NULL;
    uint64_t count = 0;
    if (!work.status) {
        size_t begin = find_probe(output, 0, 0);
        status = tare_tokenizer_encode(format->tokenizer, output.start + begin,
                                       find_probe(output, begin, 2) - begin,
                                       TARE_ENCODE_PARSE_CONTROL, &tokens, &count, error);
    }
    for (uint64_t i = 0; i < count; i++)
        if (!tare_tokenizer_is_control(format->tokenizer, tokens[i]) &&
            is_tag(format->tokenizer, tokens[i]))
            add_turn_token(format, tokens[i]);
    tare_tokenizer_free_tokens(format->tokenizer, tokens);
    region_free(&work.region);
    return status;
}

/* ---- The handle ---- */

static tare_status parse(tare_chat_format *format, const char *source, const char *variables,
                         tare_error *error) {
    if (strnlen(source, MAX_TEMPLATE_BYTES + 1) + strnlen(variables, MAX_TEMPLATE_BYTES + 1) >
        MAX_TEMPLATE_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "the chat template is longer than the limit of %s",
                    size_text(MAX_TEMPLATE_BYTES).text);
    struct work work = {.region = {.allocator = tokenizer_allocator(format->tokenizer)},
                        .max_bytes = MAX_TREE_BYTES,
                        .max_steps = UINT64_MAX,
                        .error = error};
    format->variables = parse_variables(&work, variables);
    if (work.status == TARE_ERROR_FORMAT) {
        work.status = TARE_ERROR_ARGUMENT;
        if (error)
            error->status = work.status;
    }
    format->template = parse_template(&work, source);
    format->region = work.region;
    return work.status;
}

static tare_status fill(tare_chat_format *format, const tare_chat_format_options *options,
                        tare_error *error) {
    const struct chat_template *own = tokenizer_template(format->tokenizer);
    const char *source = options->template_text ? options->template_text : own->text;
    if (!source)
        return fail(error, own->refusal.status, "%s", own->refusal.message);
    time_t seconds = options->time_seconds ? options->time_seconds : time(NULL);
    if (!localtime_r(&seconds, &format->now))
        return fail(error, TARE_ERROR_ARGUMENT, "the time for the chat template is out of range");
    tare_status status = parse(format, source, options->variables ? options->variables : "", error);
    if (!status)
        status = find_end(format, source, error);
    return status ? status : find_turn_tokens(format, error);
}

tare_status tare_chat_format_create(tare_tokenizer *tokenizer,
                                    const tare_chat_format_options *options,
                                    tare_chat_format **format, tare_error *error) {
    if (format)
        *format = NULL;
    if (!tokenizer || !format)
        return fail_null(error, __func__);
    tare_chat_format_options read;
    tare_status status =
        options_read(&read, sizeof read, options, "tare_chat_format_options", error);
    if (status)
        return status;
    tare_chat_format *made = memory_allocate(tokenizer_allocator(tokenizer), 1, sizeof *made);
    if (!made)
        return fail_memory(error, "creating a chat format");
    tare_tokenizer_retain(tokenizer);
    made->tokenizer = tokenizer;
    made->end_token = TARE_NO_TOKEN;
    status = fill(made, &read, error);
    if (status)
        tare_chat_format_release(made);
    else
        *format = made;
    return status;
}

void tare_chat_format_retain(tare_chat_format *format) {
    if (format)
        references_add(&format->references);
}

void tare_chat_format_release(tare_chat_format *format) {
    if (!format || !references_drop(&format->references))
        return;
    tare_tokenizer *tokenizer = format->tokenizer;
    region_free(&format->region);
    memory_free(format);
    tare_tokenizer_release(tokenizer);
}

tare_token tare_chat_format_end_token(const tare_chat_format *format) {
    return format ? format->end_token : TARE_NO_TOKEN;
}
