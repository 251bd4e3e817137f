/* Fallbacks are those of transformers. It cannot run a folder that lacks a stage's settings
 * altogether; such a stage samples as the published models do. */
#include "models/bark/recipe.h"

#include "support/numbers.h"

#include <math.h>

enum { MAX_POSITIONS = 1 << 14, MAX_TOKEN = 1 << 24, MAX_RATIO = 64 };

static uint32_t read_count(struct settings *settings, const char *key, uint32_t fallback) {
    return settings_size(settings, NULL, key, 1, MAX_POSITIONS, fallback);
}

static tare_token read_token(struct settings *settings, const char *key, uint32_t fallback) {
    return (tare_token)settings_size(settings, NULL, key, 0, MAX_TOKEN, fallback);
}

/* Returns whether the folder has the section. */
static bool enter(struct settings *settings, const char *section) {
    settings->json_prefix = section;
    return checkpoint_setting(settings->checkpoint, section) != NULL;
}

static tare_sampling_options read_sampling(struct settings *settings, bool has_section) {
    tare_sampling_options sampling = {.struct_size = sizeof sampling};
    sampling.top_k = settings_size(settings, NULL, "top_k", 0, MAX_TOKEN, 50);
    sampling.top_p = (float)fmin(settings_real(settings, NULL, "top_p", 1), 1);
    sampling.min_p = (float)fmin(settings_real(settings, NULL, "min_p", 0), 1);
    if (settings_flag(settings, NULL, "do_sample", !has_section))
        sampling.temperature =
            (float)settings_real(settings, NULL, "temperature", has_section ? 1 : 0.7);
    settings_expect(settings, NULL, "repetition_penalty", 1);
    settings_expect(settings, NULL, "typical_p", 1);
    settings_expect(settings, NULL, "num_beams", 1);
    return sampling;
}

/* Returns its tokens a second. */
static double read_semantic(struct semantic_recipe *semantic, struct settings *settings) {
    semantic->sampling = read_sampling(settings, enter(settings, GENERATION_KEY "semantic_config"));
    semantic->text_tokens = read_count(settings, "max_input_semantic_length", 256);
    semantic->max_tokens = read_count(settings, "max_new_tokens", 768);
    semantic->text_offset = read_token(settings, "text_encoding_offset", 10048);
    semantic->text_padding = read_token(settings, "text_pad_token", 129595);
    semantic->infer_token = read_token(settings, "semantic_infer_token", 129599);
    semantic->end_token = read_token(settings, "semantic_vocab_size", 10000);
    if (read_token(settings, "eos_token_id", 10000) != semantic->end_token)
        settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                      "the semantic stage's eos_token_id must equal its semantic_vocab_size");
    return settings_real(settings, NULL, "semantic_rate_hz", 49.9);
}

static void read_coarse(struct coarse_recipe *coarse, struct settings *settings,
                        double semantic_rate) {
    coarse->sampling =
        read_sampling(settings, enter(settings, GENERATION_KEY "coarse_acoustics_config"));
    coarse->semantic_tokens = read_count(settings, "max_coarse_input_length", 256);
    coarse->history_tokens = read_count(settings, "max_coarse_history", 630);
    coarse->window_tokens = read_count(settings, "sliding_window_len", 60);
    coarse->padding = read_token(settings, "coarse_semantic_pad_token", 12048);
    coarse->infer_token = read_token(settings, "coarse_infer_token", 12050);
    settings_expect(settings, NULL, "n_coarse_codebooks", COARSE_CODEBOOKS);
    double rate = settings_real(settings, NULL, "coarse_rate_hz", 75);
    coarse->ratio = rate / semantic_rate * COARSE_CODEBOOKS;
    if (coarse->ratio >= COARSE_CODEBOOKS && coarse->ratio <= MAX_RATIO)
        coarse->semantic_history = (uint32_t)(coarse->history_tokens / coarse->ratio);
    else
        settings_fail(settings, TARE_ERROR_FORMAT,
                      "coarse_rate_hz must be from 1 to %d times semantic_rate_hz",
                      MAX_RATIO / COARSE_CODEBOOKS);
}

static void read_fine(struct fine_recipe *fine, struct settings *settings) {
    bool has_section = enter(settings, GENERATION_KEY "fine_acoustics_config");
    /* This stage has no other setting for sampling, and takes a temperature of 1 for none. */
    double temperature = settings_real(settings, NULL, "temperature", has_section ? 1 : 0.5);
    fine->sampling = (tare_sampling_options){
        .struct_size = sizeof fine->sampling,
        .temperature = temperature == 1 ? 0 : (float)temperature,
    };
    fine->window_frames = read_count(settings, "max_fine_input_length", 1024);
    fine->history_frames = read_count(settings, "max_fine_history_length", 512);
    fine->codebook_count =
        settings_size(settings, NULL, "n_fine_codebooks", COARSE_CODEBOOKS + 1, MAX_CODEBOOKS, 8);
    if (2 * fine->history_frames > fine->window_frames)
        settings_fail(settings, TARE_ERROR_UNSUPPORTED,
                      "max_fine_history_length must be at most half of max_fine_input_length");
}

void recipe_read(struct recipe *recipe, struct settings *settings) {
    double semantic_rate = read_semantic(&recipe->semantic, settings);
    read_coarse(&recipe->coarse, settings, semantic_rate);
    read_fine(&recipe->fine, settings);
    settings->json_prefix = NULL;
    recipe->codebook_size = read_count(settings, GENERATION_KEY "codebook_size", 1024);
}

/* In F32, so that it rounds as transformers does. */
uint32_t recipe_frames(const struct recipe *recipe, uint32_t semantic_tokens) {
    return (uint32_t)((float)semantic_tokens * (float)recipe->coarse.ratio / COARSE_CODEBOOKS);
}

/* The last token that is drawn is never computed. */
uint32_t recipe_semantic_context(const struct recipe *recipe) {
    return recipe->semantic.text_tokens + recipe->semantic.max_tokens;
}

uint32_t recipe_coarse_context(const struct recipe *recipe) {
    const struct coarse_recipe *coarse = &recipe->coarse;
    return coarse->semantic_tokens + coarse->history_tokens + coarse->window_tokens;
}
