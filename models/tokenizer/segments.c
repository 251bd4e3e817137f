/* Joins segments into one text, with a mark on each byte that must stay text. */
#include "models/tokenizer/parts.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <tare/chat.h>

static uint64_t segment_bytes(const tare_text_segment *segment) {
    return segment->text_bytes == TARE_WHOLE_STRING ? strlen(segment->text) : segment->text_bytes;
}

static tare_status measure(const tare_text_segment *segments, uint32_t count, uint64_t *bytes,
                           tare_error *error) {
    for (uint32_t i = 0; i < count; i++) {
        if (!segments[i].text && segments[i].text_bytes)
            return fail(error, TARE_ERROR_ARGUMENT, "the text of segment %u is null", i);
        if (segments[i].flags & ~(uint32_t)TARE_ENCODE_PARSE_CONTROL)
            return fail(error, TARE_ERROR_ARGUMENT, "segment %u cannot have the flags 0x%X", i,
                        segments[i].flags);
        *bytes = saturating_add(*bytes, segment_bytes(&segments[i]));
    }
    if (*bytes > MAX_TEXT_BYTES)
        return fail(error, TARE_ERROR_BOUNDS,
                    "the segments have %" PRIu64 " bytes; the limit for one encoding is %" PRIu64,
                    *bytes, MAX_TEXT_BYTES);
    return TARE_OK;
}

tare_status tare_tokenizer_encode_segments(const tare_tokenizer *tokenizer,
                                           const tare_text_segment *segments,
                                           uint32_t segment_count, uint32_t flags,
                                           tare_token **tokens, uint64_t *token_count,
                                           tare_error *error) {
    if (!tokenizer || !tokens || !token_count || (!segments && segment_count))
        return fail(error, TARE_ERROR_ARGUMENT, "%s: an argument is null", __func__);
    *tokens = NULL;
    *token_count = 0;
    if (flags & ~(uint32_t)TARE_ENCODE_ADD_SPECIAL)
        return fail(error, TARE_ERROR_ARGUMENT, "%s: cannot take the flags 0x%X", __func__, flags);
    uint64_t bytes = 0;
    tare_status status = measure(segments, segment_count, &bytes, error);
    if (status)
        return status;
    char *text = memory_allocate(tokenizer_allocator(tokenizer), bytes, 2);
    if (!text)
        return fail_memory(error, "encoding text");
    uint8_t *marks = (uint8_t *)text + bytes;
    for (uint64_t i = 0, done = 0; i < segment_count; i++) {
        uint64_t count = segment_bytes(&segments[i]);
        if (count)
            memcpy(text + done, segments[i].text, count);
        memset(marks + done, !segments[i].flags, count);
        done += count;
    }
    status = tokenizer_encode(tokenizer, tokenizer_allocator(tokenizer), text, bytes,
                              &(struct marks){.bytes = marks}, flags | TARE_ENCODE_PARSE_CONTROL,
                              tokens, token_count, error);
    memory_free(text);
    return status;
}
