/* What the rest of the library needs of a tokenizer, beside the public tare_tokenizer_ functions.
 * Of those, _bytes and _is_control allocate nothing. */
#ifndef TARE_MODELS_TOKENIZER_TOKENIZER_H
#define TARE_MODELS_TOKENIZER_TOKENIZER_H

#include "models/formats/checkpoint.h"
#include "models/tokenizer/text.h"

#include <tare/models.h>

/* Reads the checkpoint's tokenizer, which holds the runtime but not the checkpoint. */
tare_status tokenizer_create(const struct checkpoint *checkpoint, tare_tokenizer **tokenizer,
                             tare_error *error);
/* False if the checkpoint has no tokenizer at all, as opposed to a damaged or unknown one. */
bool tokenizer_is_present(const struct checkpoint *checkpoint);

/* SentencePiece puts a space before each text between control tokens. Llama 2's chat template
 * counts on that, and Mistral's write the space themselves, for a tokenizer.json that adds none. A
 * GGUF file or a tokenizer.model cannot tell which it is, so with this flag those add the space
 * only where it is missing, which is right for both. */
enum { ENCODE_AS_CHAT = 1 << 16 };

/* Which bytes of a text must stay text. A marked byte is never part of a control token, nor of one
 * of `tokens`, which are added tokens that the files do not call special. `tags` are markup in
 * ASCII that is ordinary text to the vocabulary, such as Llama 2's "[INST]". Where one has a marked
 * byte it is spelled out, with no token that joins two of its characters. */
struct marks {
    const uint8_t *bytes; /* a 0 or 1 for each; null if none is marked */
    const tare_token *tokens;
    uint32_t token_count;
    const struct text *tags;
    uint32_t tag_count;
};

/* As tare_tokenizer_encode, with arguments that are not null, and all memory from `allocator`: give
 * `*tokens` to memory_free. `marks` may be null. */
tare_status tokenizer_encode(const tare_tokenizer *tokenizer, const tare_allocator *allocator,
                             const char *text, uint64_t text_bytes, const struct marks *marks,
                             uint32_t flags, tare_token **tokens, uint64_t *token_count,
                             tare_error *error);
/* The runtime's. */
const tare_allocator *tokenizer_allocator(const tare_tokenizer *tokenizer);

/* What it holds of the allocator's memory, and the most that it held while it was being made. The
 * same files always give the same figures. */
uint64_t tokenizer_held_bytes(const tare_tokenizer *tokenizer);
uint64_t tokenizer_peak_bytes(const tare_tokenizer *tokenizer);

/* Whether encoding puts a space before a text, as SentencePiece and WordPiece do. If so, the first
 * token that adds anything to a text loses one leading space when it is decoded. */
bool tokenizer_drops_leading_space(const tare_tokenizer *tokenizer);
/* What a token adds to a text, with the flags of tare_tokenizer_decode; nothing if there is no such
 * token. The first that adds anything clears `*drops_space`. It allocates nothing. */
struct text tokenizer_text(const tare_tokenizer *tokenizer, tare_token token, uint32_t flags,
                           bool *drops_space);

/* Whether the text is an added or a control token, as opposed to what merging gives. */
bool tokenizer_has_whole(const tare_tokenizer *tokenizer, struct text text);

/* TARE_NO_TOKEN if it has none. */
tare_token tokenizer_unknown_token(const tare_tokenizer *tokenizer);
/* How many tokens TARE_ENCODE_ADD_SPECIAL puts after a text. */
uint32_t tokenizer_closing_count(const tare_tokenizer *tokenizer);

#endif
