/* The inside of a tokenizer, and the readers that fill it. Encoding goes:
 *
 *     text -> added tokens -> normalisers -> added tokens -> pre-tokenizers -> pieces -> tokens
 *
 * Once it is made, nothing in it changes but its count of references. */
#ifndef TARE_MODELS_TOKENIZER_PARTS_H
#define TARE_MODELS_TOKENIZER_PARTS_H

#include "models/formats/meter.h"
#include "models/tokenizer/added.h"
#include "models/tokenizer/bpe.h"
#include "models/tokenizer/steps.h"
#include "models/tokenizer/template.h"
#include "models/tokenizer/tokenizer.h"
#include "models/tokenizer/unigram.h"
#include "models/tokenizer/wordpiece.h"
#include "support/handle.h"

enum { MAX_LISTED_TOKENS = 64 };
#define MAX_TEXT_BYTES (UINT64_C(1) << 30)

struct token_list {
    tare_token tokens[MAX_LISTED_TOKENS];
    uint32_t count;
};

struct tare_tokenizer {
    struct references references;
    tare_runtime *runtime;
    struct meter meter; /* for what it holds; encoding uses the runtime's allocator */
    tare_tokenizer_info info;

    struct added_tokens added;
    struct added_tokens added_normalized; /* found after the normalisers */
    struct steps steps;
    struct bpe bpe;               /* WordPiece and Unigram use its vocabulary and unknown token */
    uint64_t max_word_characters; /* for WordPiece */
    struct unigram unigram;
    struct token_list before; /* a whole text */
    struct token_list after;
    struct token_list ends;
    struct chat_template chat;
};

/* The token with this number, or TARE_NO_TOKEN if the vocabulary has none. */
static inline tare_token tokenizer_token(const tare_tokenizer *tokenizer, int64_t number) {
    return number >= 0 && number < tokenizer->bpe.vocabulary.count ? (tare_token)number
                                                                   : TARE_NO_TOKEN;
}

/* Both pass over TARE_NO_TOKEN. */
tare_status token_list_add(struct token_list *list, tare_token token, tare_error *error);
tare_status tokenizer_add_end(tare_tokenizer *tokenizer, tare_token token, tare_error *error);

/* Errors name the file. */
tare_status tokenizer_read_gguf(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                tare_error *error);
tare_status tokenizer_read_folder(tare_tokenizer *tokenizer, const struct checkpoint *checkpoint,
                                  tare_error *error);
bool gguf_has_tokenizer(const struct checkpoint *checkpoint);
bool folder_has_tokenizer(const struct checkpoint *checkpoint);

#endif
