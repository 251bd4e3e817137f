/* Opening tokenizers, encoding and decoding in tests. */
#ifndef TARE_TESTS_MODELS_TOKENIZER_ENCODING_H
#define TARE_TESTS_MODELS_TOKENIZER_ENCODING_H

#include "models/tokenizer/text.h"
#include "tests/models/formats/files.h"

#define FIXTURE(name) TARE_SOURCE_DIR "/tests/models/tokenizer/fixtures/" name

enum { ALL_FLAGS = TARE_ENCODE_ADD_SPECIAL | TARE_ENCODE_PARSE_CONTROL, MAX_IDS = 1024 };

struct ids {
    uint64_t count;
    tare_token tokens[MAX_IDS];
};

#define IDS(...)                                                                                   \
    (struct ids) {                                                                                 \
        sizeof(tare_token[]){__VA_ARGS__} / sizeof(tare_token), {                                  \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static inline tare_tokenizer *opened(const char *path) {
    tare_tokenizer *tokenizer;
    SUCCEEDS(tare_tokenizer_open(test.runtime, path, &tokenizer, &test.error));
    return tokenizer;
}

static inline struct ids encoded(const tare_tokenizer *tokenizer, const char *text, uint64_t bytes,
                                 uint32_t flags) {
    struct ids ids = {0};
    tare_token *tokens;
    SUCCEEDS(
        tare_tokenizer_encode(tokenizer, text, bytes, flags, &tokens, &ids.count, &test.error));
    CHECK(ids.count <= MAX_IDS);
    memcpy(ids.tokens, tokens, ids.count * sizeof *tokens);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    return ids;
}

static inline void expect_decoded(const tare_tokenizer *tokenizer, struct ids ids, uint32_t flags,
                                  struct text wanted) {
    char *text;
    uint64_t bytes;
    SUCCEEDS(
        tare_tokenizer_decode(tokenizer, ids.tokens, ids.count, flags, &text, &bytes, &test.error));
    CHECK(text_equals((struct text){text, bytes}, wanted) && !text[bytes], "'%s' is not '%s'", text,
          wanted.start);
    tare_tokenizer_free_text(tokenizer, text);
}

static inline bool same_ids(struct ids a, struct ids b) {
    return a.count == b.count && memcmp(a.tokens, b.tokens, a.count * sizeof *a.tokens) == 0;
}

/* Opens a tokenizer, and takes a text through all its parts. */
static inline tare_status try_tokenizer(const char *path) {
    static const char text[] = "the <tool> cafe\xCC\x81 12 <both> word<s><|im_end|>\r\n"
                               "thethethethethethethethethethethethe \xE9\xBE\x98";
    tare_tokenizer *tokenizer;
    tare_token *tokens = NULL;
    uint64_t count;
    tare_status status = tare_tokenizer_open(test.runtime, path, &tokenizer, &test.error);
    if (!status)
        status = tare_tokenizer_encode(tokenizer, text, TARE_WHOLE_STRING, ALL_FLAGS, &tokens,
                                       &count, &test.error);
    tare_tokenizer_free_tokens(tokenizer, tokens);
    tare_tokenizer_release(tokenizer);
    return status;
}

#endif
