/* How Bark generates: the numbers of generation_config.json, and those that follow from them. */
#ifndef TARE_MODELS_BARK_RECIPE_H
#define TARE_MODELS_BARK_RECIPE_H

#include "models/families/settings.h"

enum { COARSE_CODEBOOKS = 2, MAX_CODEBOOKS = 32 };

/* The prompt is `text_tokens` of text, each added to one of the voice, and then `infer_token`. */
struct semantic_recipe {
    tare_sampling_options sampling;
    uint32_t text_tokens;
    uint32_t max_tokens;
    tare_token text_offset;
    tare_token text_padding;
    tare_token infer_token;
    tare_token end_token; /* it follows the semantic tokens, and pads the voice */
};

/* Each `window_tokens` tokens get a new prompt: `semantic_tokens` around their moment,
 * `infer_token`, and the last `history_tokens`. */
struct coarse_recipe {
    tare_sampling_options sampling;
    uint32_t semantic_tokens;
    uint32_t history_tokens;
    uint32_t window_tokens;
    tare_token padding;
    tare_token infer_token;
    double ratio;              /* of its tokens to semantic ones */
    uint32_t semantic_history; /* the semantic tokens that last as long as `history_tokens` */
};

/* Windows of `window_frames` move on by `history_frames`. */
struct fine_recipe {
    tare_sampling_options sampling;
    uint32_t window_frames;
    uint32_t history_frames;
    uint32_t codebook_count;
};

struct recipe {
    struct semantic_recipe semantic;
    struct coarse_recipe coarse;
    struct fine_recipe fine;
    uint32_t codebook_size;
};

void recipe_read(struct recipe *recipe, struct settings *settings);
/* How many frames so many semantic tokens last. */
uint32_t recipe_frames(const struct recipe *recipe, uint32_t semantic_tokens);
/* The most positions that each causal stage takes. */
uint32_t recipe_semantic_context(const struct recipe *recipe);
uint32_t recipe_coarse_context(const struct recipe *recipe);

#endif
