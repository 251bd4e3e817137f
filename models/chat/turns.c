#include "models/chat/turns.h"

#include "models/chat/conversation.h"
#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

enum { SYSTEM, ASKING, ANSWER, ASKING_AGAIN, PROBE_COUNT };
enum { MAX_TAG_BYTES = 64 };

static const tare_message PROBE[PROBE_COUNT] = {{TARE_ROLE_SYSTEM, "0", 1},
                                                {TARE_ROLE_USER, "1", 1},
                                                {TARE_ROLE_ASSISTANT, "2", 1},
                                                {TARE_ROLE_USER, "3", 1}};

/* Where a message of the probe stands in the output; the output's end if nowhere. */
static size_t find_probe(struct object output, size_t offset, size_t index) {
    while (offset < output.count &&
           !(string_marks(output)[offset] && output.start[offset] == *PROBE[index].text))
        offset++;
    return offset;
}

/* ---- The end of a reply ---- */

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
    struct object output = conversation_render(format, PROBE + ASKING, count, false, &work, &cause);
    tare_status status = work.status;
    if (status == TARE_ERROR_ARGUMENT) {
        /* It wants another conversation, which a caller may know. */
        status = TARE_OK;
    } else if (status) {
        error_set(error, status, "%s", cause.message);
    } else if (find_probe(output, 0, count == 2 ? ASKING : ASKING_AGAIN) == output.count) {
        status = fail(error, TARE_ERROR_UNSUPPORTED,
                      "'%.*s' is no chat template: it does not write the user's message",
                      QUOTED(text_of(source)));
    } else {
        size_t begin = min_u64(find_probe(output, 0, ANSWER) + 1, output.count);
        status = take_end(
            format, text_part(string_text(output), begin, find_probe(output, begin, ASKING_AGAIN)),
            error);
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

static tare_status refuse_markers(const char *kind, tare_error *error) {
    return fail(error, TARE_ERROR_UNSUPPORTED,
                "the chat template has more %s between turns than the limit of %d", kind,
                MAX_TURN_MARKERS);
}

/* ---- Markers that are added tokens, which tuned models often do not call special ---- */

/* Such as "<|im_start|>" or "[INST]". White space and words are added tokens in some files too. */
static bool is_tag(const tare_tokenizer *tokenizer, tare_token token) {
    uint32_t bytes;
    const char *start = tare_tokenizer_bytes(tokenizer, token, &bytes);
    struct text text = {start, bytes};
    size_t begin = blank_end(text, 0);
    return begin + 2 < bytes && ((start[begin] == '<' && start[bytes - 1] == '>') ||
                                 (start[begin] == '[' && start[bytes - 1] == ']'));
}

static tare_status add_turn_token(tare_chat_format *format, tare_token token, tare_error *error) {
    for (uint32_t i = 0; i < format->turn_token_count; i++)
        if (format->turn_tokens[i] == token)
            return TARE_OK;
    if (format->turn_token_count == MAX_TURN_MARKERS)
        return refuse_markers("added tokens", error);
    format->turn_tokens[format->turn_token_count++] = token;
    return TARE_OK;
}

/* ---- Markers that are ordinary text ---- */

static bool is_among(char c, const char *set) {
    return c && strchr(set, c);
}

/* The length of the tag that `text` begins with, or 0: brackets around ASCII that has a letter and
 * no space, as in "[/INST]", "<<SYS>>" and "<|user|>". */
static size_t tag_bytes(struct text text) {
    size_t most = min_u64(text.bytes, MAX_TAG_BYTES), end = 0;
    while (end < most && is_among(text.start[end], "<["))
        end++;
    size_t brackets = end;
    bool has_letter = false;
    for (char c; end < most && (c = text.start[end]) > ' ' && c <= '~' && !is_among(c, "<[]>");
         end++)
        has_letter |= (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    for (size_t i = 0; i < brackets; i++, end++)
        if (end == most || !is_among(text.start[end], "]>"))
            return 0;
    return brackets && has_letter ? end : 0;
}

/* Some templates give each earlier reply an empty "<think></think>", but replies write it too. */
static bool is_of_reasoning(struct text tag) {
    return memmem(tag.start, tag.bytes, "think", strlen("think"));
}

/* Passes over a tag that is known, or has a token to itself. */
static tare_status add_turn_tag(tare_chat_format *format, struct text tag, tare_error *error) {
    for (uint32_t i = 0; i < format->turn_tag_count; i++)
        if (text_equals(format->turn_tags[i], tag))
            return TARE_OK;
    if (tokenizer_has_whole(format->tokenizer, tag))
        return TARE_OK;
    if (format->turn_tag_count == MAX_TURN_MARKERS)
        return refuse_markers("plain tags", error);
    tag.start = region_copy(&format->region, tag.start, tag.bytes);
    format->turn_tags[format->turn_tag_count++] = tag;
    return tag.start ? TARE_OK : fail_memory(error, "creating a chat format");
}

/* ---- Where markers are looked for ---- */

static tare_status take_markers(tare_chat_format *format, struct text markup, tare_error *error) {
    tare_status status;
    for (size_t i = 0, bytes; i < markup.bytes; i += max_u64(bytes, 1)) {
        bytes = tag_bytes(text_part(markup, i, markup.bytes));
        struct text tag = text_part(markup, i, i + bytes);
        if (bytes && !is_of_reasoning(tag) && (status = add_turn_tag(format, tag, error)))
            return status;
    }
    tare_token *tokens;
    uint64_t count;
    status = tare_tokenizer_encode(format->tokenizer, markup.start, markup.bytes,
                                   TARE_ENCODE_PARSE_CONTROL, &tokens, &count, error);
    for (uint64_t i = 0; !status && i < count; i++)
        if (!tare_tokenizer_is_control(format->tokenizer, tokens[i]) &&
            is_tag(format->tokenizer, tokens[i]))
            status = add_turn_token(format, tokens[i], error);
    tare_tokenizer_free_tokens(format->tokenizer, tokens);
    return status;
}

/* This leaves replies the tags that only the last one has, such as "<think>". */
static struct text between_users(struct object output) {
    size_t begin = find_probe(output, 0, ASKING);
    return text_part(string_text(output), begin, find_probe(output, begin, ASKING_AGAIN));
}

/* With one word on either side, since a template's own instructions may mention any tag. */
static struct text around_system(struct object output) {
    struct text text = string_text(output);
    size_t offset = find_probe(output, 0, SYSTEM);
    if (offset == text.bytes)
        return text_of("");
    size_t begin = blank_tail(text_part(text, 0, offset)), end = blank_end(text, offset + 1);
    while (begin > 0 && !is_among(text.start[begin - 1], " \n"))
        begin--;
    while (end < text.bytes && !is_among(text.start[end], " \n"))
        end++;
    return text_part(text, begin, end);
}

static tare_status find_markers(tare_chat_format *format, uint32_t first,
                                struct text (*find_markup)(struct object), tare_error *error) {
    struct work work;
    struct object output =
        conversation_render(format, PROBE + first, PROBE_COUNT - first, false, &work, NULL);
    /* Any other failure is for the conversation that meets it to report. */
    tare_status status =
        work.status == TARE_ERROR_MEMORY ? fail_memory(error, "creating a chat format") : TARE_OK;
    if (!work.status)
        status = take_markers(format, find_markup(output), error);
    region_free(&work.region);
    return status;
}

tare_status turns_find(tare_chat_format *format, const char *source, tare_error *error) {
    tare_status status = find_end(format, source, error);
    if (!status)
        status = find_markers(format, ASKING, between_users, error);
    return status ? status : find_markers(format, SYSTEM, around_system, error);
}
