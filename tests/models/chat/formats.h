/* What the tests of chats share. */
#ifndef TARE_TESTS_MODELS_CHAT_FORMATS_H
#define TARE_TESTS_MODELS_CHAT_FORMATS_H

#include "tests/models/harness.h"

#include <tare/chat.h>

#define CHAT_FIXTURES TARE_SOURCE_DIR "/tests/models/chat/fixtures"
#define TOKENIZERS TARE_SOURCE_DIR "/tests/models/tokenizer/fixtures"

#define FORMAT(...) OPTIONS(tare_chat_format_options, __VA_ARGS__)
#define MESSAGE(role, text) (&(tare_message){TARE_ROLE_##role, text, TARE_WHOLE_STRING})

/* The tokens' bytes, with each control token between { and }. */
static inline const char *spell(const tare_tokenizer *tokenizer, const tare_token *tokens,
                                uint64_t count) {
    char *text = test_memory(count * (tare_tokenizer_describe(tokenizer)->max_token_bytes + 2) + 1);
    char *end = text;
    for (uint64_t i = 0; i < count; i++) {
        bool is_control = tare_tokenizer_is_control(tokenizer, tokens[i]);
        end = stpcpy(end, is_control ? "{" : "");
        end = stpcpy(end, tare_tokenizer_bytes(tokenizer, tokens[i], NULL));
        end = stpcpy(end, is_control ? "}" : "");
    }
    return text;
}

static inline const char *repeated(const char *text, size_t times) {
    char *all = test_memory(strlen(text) * times + 1);
    for (char *end = all; times; times--)
        end = stpcpy(end, text);
    return all;
}

#endif
