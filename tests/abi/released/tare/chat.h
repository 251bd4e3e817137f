/* api/tare/chat.h as released, without its comments. scripts/abi writes this file. */
#ifndef TARE_CHAT_H
#define TARE_CHAT_H
#include <tare/models.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef struct tare_chat_format tare_chat_format;
typedef struct tare_chat tare_chat;
TARE_API const char *tare_tokenizer_chat_template(const tare_tokenizer *tokenizer);
typedef struct tare_text_segment {
    const char *text;
    uint64_t text_bytes;
    uint32_t flags;
} tare_text_segment;
TARE_API tare_status tare_tokenizer_encode_segments(const tare_tokenizer *tokenizer,
                                                    const tare_text_segment *segments,
                                                    uint32_t segment_count, uint32_t flags,
                                                    tare_token **tokens, uint64_t *token_count,
                                                    tare_error *error);
typedef int32_t tare_role;
enum { TARE_ROLE_SYSTEM = 1, TARE_ROLE_USER = 2, TARE_ROLE_ASSISTANT = 3, TARE_ROLE_TOOL = 4 };
typedef struct tare_message {
    tare_role role;
    const char *text;
    uint64_t text_bytes;
} tare_message;
typedef struct tare_chat_format_options {
    uint32_t struct_size;
    const char *template_text;
    const char *variables;
    int64_t time_seconds;
} tare_chat_format_options;
TARE_API tare_status tare_chat_format_create(tare_tokenizer *tokenizer,
                                             const tare_chat_format_options *options,
                                             tare_chat_format **format, tare_error *error);
TARE_API void tare_chat_format_retain(tare_chat_format *format);
TARE_API void tare_chat_format_release(tare_chat_format *format);
TARE_API tare_token tare_chat_format_end_token(const tare_chat_format *format);
enum { TARE_FORMAT_BEGIN_REPLY = 1 };
TARE_API tare_status tare_chat_format_encode(const tare_chat_format *format,
                                             const tare_message *messages, uint32_t message_count,
                                             uint32_t flags, tare_token **tokens,
                                             uint64_t *token_count, tare_error *error);
TARE_API tare_status tare_chat_open(tare_sequence *sequence, tare_chat_format *format,
                                    tare_chat **chat, tare_error *error);
TARE_API void tare_chat_retain(tare_chat *chat);
TARE_API void tare_chat_release(tare_chat *chat);
TARE_API uint32_t tare_chat_message_count(const tare_chat *chat);
TARE_API const tare_message *tare_chat_message(const tare_chat *chat, uint32_t index);
TARE_API tare_status tare_chat_add(tare_chat *chat, const tare_message *message, tare_error *error);
TARE_API tare_status tare_chat_rewind(tare_chat *chat, uint32_t message_count, tare_error *error);
TARE_API tare_status tare_chat_prompt(tare_chat *chat, const tare_message *message,
                                      const tare_reply_options *options, tare_error *error);
TARE_API tare_status tare_chat_next(tare_chat *chat, const tare_piece **piece, tare_error *error);
#ifdef __cplusplus
}
#endif
#endif
