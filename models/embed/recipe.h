/* What a model's files say about making a text into a vector: the settings of
 * sentence-transformers in a folder, or those of a GGUF file. */
#ifndef TARE_MODELS_EMBED_RECIPE_H
#define TARE_MODELS_EMBED_RECIPE_H

#include "models/model.h"

#include <tare/embed.h>

struct embedding_recipe {
    tare_pooling pooling;
    tare_scaling scaling;
    bool is_causal;
    bool lowers;         /* the text, before the tokenizer sees it */
    const char *prompt;  /* goes before each text; may be empty */
    uint32_t max_tokens; /* that it was trained to embed; 0 if the files do not say */
};

/* The model's architecture has been read. The prompt is kept in the model's region. */
tare_status embedding_recipe_read(tare_model *model, struct embedding_recipe *recipe,
                                  tare_error *error);

#endif
