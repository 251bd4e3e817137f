/* A text as the tokens that are embedded for it. */
#ifndef TARE_MODELS_EMBED_TOKENS_H
#define TARE_MODELS_EMBED_TOKENS_H

#include "models/embed/recipe.h"

/* As tare_embedder_tokenize, with the embedder's flags. Only `text` may be null, if it is empty. */
tare_status embedding_tokenize(const tare_model *model, uint32_t flags, const char *text,
                               uint64_t text_bytes, tare_token *tokens, uint32_t *token_count,
                               bool *is_truncated, tare_error *error);

/* What a plan sets aside for that. */
uint64_t embedding_tokenize_bytes(uint32_t context_tokens);

#endif
