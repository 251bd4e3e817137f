/* Messages to text: gives a template what transformers gives it. */
#ifndef TARE_MODELS_CHAT_CONVERSATION_H
#define TARE_MODELS_CHAT_CONVERSATION_H

#include "models/chat/format.h"
#include "models/chat/jinja/object.h"

/* Checks a caller's message, and gives it with its length counted and its text not null. */
tare_status message_read(const tare_message *given, tare_message *message, tare_error *error);

/* Starts `work`, which has the status. The string lasts until the caller frees the work's region,
 * which it must also after a failure. */
struct object conversation_render(const tare_chat_format *format, const tare_message *messages,
                                  uint32_t count, bool begins_reply, struct work *work,
                                  tare_error *error);

#endif
