#include "models/tokenizer/text_stream.h"

#include "models/tokenizer/text.h"
#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

static const char replacement[] = "\xEF\xBF\xBD";

uint64_t text_stream_bytes(uint32_t max_token_bytes) {
    /* What was held, then a replacement for a waiting character and for each new byte, then zero.
     */
    return TARE_MAX_STOP_BYTES + (1 + (uint64_t)max_token_bytes) * strlen(replacement) + 1;
}

tare_status text_stream_check(const char *const *stops, tare_error *error) {
    for (uint32_t i = 0; stops && stops[i]; i++) {
        size_t count = strlen(stops[i]);
        if (i == TARE_MAX_STOPS)
            return fail(error, TARE_ERROR_ARGUMENT, "there are more than %d stop strings",
                        TARE_MAX_STOPS);
        if (count < 1 || count > TARE_MAX_STOP_BYTES)
            return fail(error, TARE_ERROR_ARGUMENT,
                        "a stop string has %zu bytes, but must have from 1 to %d", count,
                        TARE_MAX_STOP_BYTES);
        if (text_valid_bytes(text_of(stops[i])) < count)
            return fail(error, TARE_ERROR_ARGUMENT, "a stop string is not UTF-8");
    }
    return TARE_OK;
}

static void set_text(struct short_text *text, const char *bytes, uint64_t count) {
    memcpy(text->bytes, bytes, count);
    text->count = (uint32_t)count;
}

void text_stream_begin(struct text_stream *stream, const char *const *stops) {
    *stream = (struct text_stream){.text = stream->text};
    for (; stops && *stops; stops++)
        set_text(&stream->stops[stream->stop_count++], *stops, strlen(*stops));
}

static void append(struct text_stream *stream, const void *bytes, uint64_t count) {
    memcpy(stream->text + stream->text_bytes, bytes, count);
    stream->text_bytes += count;
}

/* 0 for a byte that begins no character. */
static uint32_t character_bytes(unsigned char first) {
    if (first < 0xC2)
        return first < 0x80;
    return first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF5 ? 4 : 0;
}

/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
static bool continues(const struct text_stream *stream, unsigned char byte) {
    unsigned char first = stream->partial_count == 1 ? stream->partial[0] : 0;
    unsigned char low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    unsigned char high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    return byte >= low && byte <= high;
}

static void replace_partial(struct text_stream *stream) {
    append(stream, replacement, strlen(replacement));
    stream->partial_count = 0;
}

static void decode(struct text_stream *stream, unsigned char byte) {
    if (stream->partial_count && !continues(stream, byte))
        replace_partial(stream);
    stream->partial[stream->partial_count++] = byte;
    uint32_t whole = character_bytes(stream->partial[0]);
    if (!whole) {
        replace_partial(stream);
    } else if (stream->partial_count == whole) {
        append(stream, stream->partial, whole);
        stream->partial_count = 0;
    }
}

/* The first offset with a whole stop string or, if `in_part`, with one that the text's end cuts
 * short. Both are valid UTF-8, so it is the start of a character. */
static uint64_t find_stop(const struct text_stream *stream, bool in_part) {
    for (uint64_t offset = 0; offset < stream->text_bytes; offset++)
        for (uint32_t i = 0; i < stream->stop_count; i++) {
            const struct short_text *stop = &stream->stops[i];
            uint64_t count = min_u64(stop->count, stream->text_bytes - offset);
            if ((in_part || count == stop->count) &&
                memcmp(stream->text + offset, stop->bytes, count) == 0)
                return offset;
        }
    return stream->text_bytes;
}

void text_stream_push(struct text_stream *stream, const char *bytes, uint32_t byte_count,
                      bool is_last) {
    stream->text_bytes = 0;
    append(stream, stream->held.bytes, stream->held.count);
    for (uint32_t i = 0; i < byte_count; i++)
        decode(stream, (unsigned char)bytes[i]);
    if (is_last && stream->partial_count)
        replace_partial(stream);

    uint64_t end = find_stop(stream, false);
    stream->has_stopped = end < stream->text_bytes;
    if (!stream->has_stopped && !is_last)
        end = find_stop(stream, true);
    set_text(&stream->held, stream->text + end, stream->has_stopped ? 0 : stream->text_bytes - end);
    stream->text_bytes = end;
    stream->text[end] = '\0';
}
