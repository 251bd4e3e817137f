/* Conversations, in the format that a model's own chat template describes.
 *
 *     tokenizer --create--> format --encode--> the tokens of some messages
 *     sequence, format --open--> chat --prompt, next, next, ...--> a reply
 *
 * Handles follow the rules of tare.h. A format can be shared; a chat belongs to one thread at a
 * time, with its sequence.
 */
#ifndef TARE_CHAT_H
#define TARE_CHAT_H

#include <tare/models.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tare_chat_format tare_chat_format;
typedef struct tare_chat tare_chat;

/* ---- For prompts that you format yourself ---- */

/* The Jinja text of the default chat template in the tokenizer's files; null if they have none. */
TARE_API const char *tare_tokenizer_chat_template(const tare_tokenizer *tokenizer);

typedef struct tare_text_segment {
    const char *text;
    uint64_t text_bytes;
    uint32_t flags; /* TARE_ENCODE_PARSE_CONTROL, or 0 for text that must stay text */
} tare_text_segment;

/* Encodes the joined text, so a token may span segments; but a control token is found only where
 * all its bytes allow that. `flags` is TARE_ENCODE_ADD_SPECIAL or 0. */
TARE_API tare_status tare_tokenizer_encode_segments(const tare_tokenizer *tokenizer,
                                                    const tare_text_segment *segments,
                                                    uint32_t segment_count, uint32_t flags,
                                                    tare_token **tokens, uint64_t *token_count,
                                                    tare_error *error);

/* ---- Formats: a chat template, ready to turn messages into tokens ---- */

typedef int32_t tare_role;
enum { TARE_ROLE_SYSTEM = 1, TARE_ROLE_USER = 2, TARE_ROLE_ASSISTANT = 3, TARE_ROLE_TOOL = 4 };

typedef struct tare_message {
    tare_role role;
    const char *text;    /* it stays text, whatever control tokens it spells */
    uint64_t text_bytes; /* or TARE_WHOLE_STRING */
} tare_message;

typedef struct tare_chat_format_options {
    uint32_t struct_size;
    const char *template_text; /* Jinja, copied; default: tare_tokenizer_chat_template */
    /* More variables for the template, copied: "enable_thinking=false, date_string='1 May 2025'" */
    const char *variables;
    /* The present, for a template that writes the date, in seconds since 1970. Default: when the
     * format is created. */
    int64_t time_seconds;
} tare_chat_format_options;

/* No format is ever guessed: without a template this is TARE_ERROR_UNSUPPORTED, as it is for a
 * part of Jinja that tare lacks, here or when a conversation first reaches that part. */
TARE_API tare_status tare_chat_format_create(tare_tokenizer *tokenizer,
                                             const tare_chat_format_options *options,
                                             tare_chat_format **format, tare_error *error);
TARE_API void tare_chat_format_retain(tare_chat_format *format);
TARE_API void tare_chat_format_release(tare_chat_format *format);
/* The control token that follows the assistant's text; TARE_NO_TOKEN if none does. */
TARE_API tare_token tare_chat_format_end_token(const tare_chat_format *format);

enum {
    TARE_FORMAT_BEGIN_REPLY = 1 /* end with what begins the assistant's turn */
};

/* The tokens that transformers' apply_chat_template gives. Messages that the template refuses are
 * TARE_ERROR_ARGUMENT, with its reason. Give `*tokens` to tare_tokenizer_free_tokens. */
TARE_API tare_status tare_chat_format_encode(const tare_chat_format *format,
                                             const tare_message *messages, uint32_t message_count,
                                             uint32_t flags, tare_token **tokens,
                                             uint64_t *token_count, tare_error *error);

/* ---- Chats: messages, and a sequence that follows them ----
 *
 * Sampling, cancelling and tracing are set on the sequence. Between replies it may be used for
 * anything else: a chat reuses whatever leading tokens it finds there.
 *
 * Opening takes all the memory that a chat keeps, which has room for 32 bytes of text and half a
 * message for each token of the context. Only formatting allocates after that, for a prompt or a
 * shift, and it frees all before computing. TARE_MODEL_CHAT puts both in the model's plan. A call
 * that is refused leaves the messages as they were. */

/* A null `format` is the model's own. Any other must have been made from the model's tokenizer. */
TARE_API tare_status tare_chat_open(tare_sequence *sequence, tare_chat_format *format,
                                    tare_chat **chat, tare_error *error);
TARE_API void tare_chat_retain(tare_chat *chat);
TARE_API void tare_chat_release(tare_chat *chat);

/* The messages that no shift has dropped, oldest first, a reply in progress included. Each text is
 * followed by a zero byte, and is valid until the chat changes. Null past the last. */
TARE_API uint32_t tare_chat_message_count(const tare_chat *chat);
TARE_API const tare_message *tare_chat_message(const tare_chat *chat, uint32_t index);

/* Each of the next three ends a reply in progress, which keeps the text that it has given. */

/* Appends a copy of a message, such as the system's, and computes nothing. */
TARE_API tare_status tare_chat_add(tare_chat *chat, const tare_message *message, tare_error *error);
/* Keeps the first `message_count` messages. */
TARE_API tare_status tare_chat_rewind(tare_chat *chat, uint32_t message_count, tare_error *error);

/* Appends a copy of `message` unless that is null, computes the tokens that the sequence lacks, and
 * appends the assistant's message, still empty. If it is cancelled, the first piece says so.
 *
 * A conversation that does not fit is TARE_ERROR_CONTEXT. With TARE_REPLY_SHIFT the oldest whole
 * turns are dropped instead, here or during the reply, but never the leading system messages or the
 * last turn; a reply that fills the context even then loses its own older half.
 * `keep_tokens` and TARE_REPLY_PARSE_CONTROL are not for chats, and the format needs the place of
 * one stop token and one stop string. */
TARE_API tare_status tare_chat_prompt(tare_chat *chat, const tare_message *message,
                                      const tare_reply_options *options, tare_error *error);
/* As tare_sequence_next. The reply also ends where the format ends the assistant's turn, and each
 * piece's text joins the last message. */
TARE_API tare_status tare_chat_next(tare_chat *chat, const tare_piece **piece, tare_error *error);

#ifdef __cplusplus
}
#endif
#endif
