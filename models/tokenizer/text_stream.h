/* Turns the bytes of tokens into pieces of valid UTF-8, and ends at a stop string. Bytes that can
 * never be a character become U+FFFD, one for each longest start of one, as Unicode recommends. */
#ifndef TARE_MODELS_TOKENIZER_TEXT_STREAM_H
#define TARE_MODELS_TOKENIZER_TEXT_STREAM_H

#include <stdbool.h>
#include <tare/models.h>

struct short_text {
    uint32_t count;
    char bytes[TARE_MAX_STOP_BYTES];
};

struct text_stream {
    char *text; /* the last piece, in a buffer of text_stream_bytes */
    uint64_t text_bytes;
    bool has_stopped;
    uint32_t partial_count; /* of a character that is not yet whole */
    unsigned char partial[4];
    struct short_text held; /* whole characters that may begin a stop string */
    uint32_t stop_count;
    struct short_text stops[TARE_MAX_STOPS];
};

uint64_t text_stream_bytes(uint32_t max_token_bytes);

/* `stops` is null, or ended by null. Only those that pass the check may begin a stream. */
tare_status text_stream_check(const char *const *stops, tare_error *error);
void text_stream_begin(struct text_stream *stream, const char *const *stops);
/* Makes the next piece. The last one also gets whatever was waiting. */
void text_stream_push(struct text_stream *stream, const char *bytes, uint32_t byte_count,
                      bool is_last);

#endif
