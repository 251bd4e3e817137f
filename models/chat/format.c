/* The handle, and the encoding of what its template writes. */
#include "models/chat/format.h"

#include "models/chat/conversation.h"
#include "models/chat/turns.h"
#include "models/model.h"
#include "models/tokenizer/template.h"
#include "models/tokenizer/tokenizer.h"

enum { MAX_TREE_BYTES = 8 << 20, MAX_MESSAGES = 1 << 16 };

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
    struct object text = conversation_render(format, messages, message_count, flags, &work, error);
    struct marks marks = {string_marks(text), format->turn_tokens, format->turn_token_count,
                          format->turn_tags, format->turn_tag_count};
    /* The tokenizer adds nothing: a start token is the template's to write. */
    if (!work.status)
        work.status = tokenizer_encode(
            format->tokenizer, work.region.allocator, text.start, text.count, &marks,
            TARE_ENCODE_PARSE_CONTROL | ENCODE_AS_CHAT, tokens, token_count, error);
    region_free(&work.region);
    return work.status;
}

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
    return status ? status : turns_find(format, source, error);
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
