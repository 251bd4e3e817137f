/* Learns what ends and separates a format's turns, by formatting small conversations. */
#ifndef TARE_MODELS_CHAT_TURNS_H
#define TARE_MODELS_CHAT_TURNS_H

#include "models/chat/format.h"

/* Fills in a format whose template is parsed. `source` is its text, for messages. */
tare_status turns_find(tare_chat_format *format, const char *source, tare_error *error);

#endif
