/* The semantic and coarse stages, which draw one token a step. */
#include "models/bark/speaker.h"
#include "support/numbers.h"

#include <math.h>

static void append(struct tokens *tokens, tare_token token) {
    tokens->items[tokens->count++] = token;
}

/* The voice's last semantic tokens lie under the text's, from the start. */
static void fill_voice(tare_speaker *speaker, uint32_t first, uint32_t count) {
    const struct semantic_recipe *recipe = &speaker->recipe->semantic;
    const struct track *voice = &speaker->voice.tracks[TRACK_SEMANTIC];
    uint32_t skipped = voice->count - min_u64(voice->count, recipe->text_tokens);
    tare_token *tokens = speaker_port(speaker, speaker->ports->semantic.added_tokens);
    float *gates = speaker_port(speaker, speaker->ports->semantic.gates);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = skipped + first + i;
        tokens[i] = index < voice->count ? voice->values[index] : recipe->end_token;
        gates[i] = first + i < recipe->text_tokens;
    }
}

/* Computes what the cache lacks of the prompt, and the logits of one head after it. */
static tare_status compute(tare_speaker *speaker, const struct causal_ports *ports, uint32_t head,
                           tare_error *error) {
    if (ports->heads[head].rows)
        *(int32_t *)speaker_port(speaker, ports->heads[head].rows) = 0;
    while (speaker->computed < speaker->prompt.count) {
        uint32_t first = speaker->computed, left = speaker->prompt.count - first;
        uint32_t count = min_u64(left, speaker->model->info.batch_tokens), outputs = count == left;
        struct network_batch batch = {.ports = &ports->network, .session = speaker->session};
        network_add(&batch, (struct network_tokens){.tokens = speaker->prompt.items,
                                                    .first = first,
                                                    .count = count,
                                                    .output_count = outputs});
        if (ports->gates)
            fill_voice(speaker, first, count);
        speaker->sizes[SYMBOL_TOKENS] = count;
        speaker->sizes[SYMBOL_OUTPUTS] = outputs;
        speaker->sizes[SYMBOL_FIRST_CODE] = outputs && head == 0;
        speaker->sizes[SYMBOL_SECOND_CODE] = outputs && head == 1;
        tare_status status = tare_session_run(speaker->session, ports->heads[head].stage,
                                              speaker->sizes, SYMBOL_COUNT, error);
        if (status)
            return status;
        speaker->computed += count;
    }
    return TARE_OK;
}

/* ---- Semantic ---- */

void semantic_begin(tare_speaker *speaker, const tare_token *words, uint32_t word_count) {
    const struct semantic_recipe *recipe = &speaker->recipe->semantic;
    speaker->prompt.count = speaker->computed = speaker->semantic.count = 0;
    for (uint32_t i = 0; i < recipe->text_tokens; i++)
        append(&speaker->prompt,
               i < word_count ? recipe->text_offset + words[i] : recipe->text_padding);
    append(&speaker->prompt, recipe->infer_token);
    speaker->audio.total = recipe->max_tokens;
}

static tare_status draw_semantic(tare_speaker *speaker, tare_token *token, tare_error *error) {
    const struct semantic_recipe *recipe = &speaker->recipe->semantic;
    const struct head_ports *head = speaker->ports->semantic.heads;
    const float *logits = speaker_port(speaker, head->logits);
    speaker_aim(speaker, head, recipe->sampling, speaker->options.semantic_temperature);
    if (speaker->options.end_probability > 0) {
        float log_probability;
        *token = recipe->end_token;
        tare_status status =
            sampler_log_probability(&speaker->sampler, logits, *token, &log_probability, error);
        if (status || expf(log_probability) > speaker->options.end_probability)
            return status;
    }
    return sampler_draw(&speaker->sampler, logits, NULL, 0, token, error);
}

tare_status semantic_step(tare_speaker *speaker, tare_error *error) {
    tare_token token;
    tare_status status = compute(speaker, &speaker->ports->semantic, 0, error);
    if (!status)
        status = draw_semantic(speaker, &token, error);
    if (status)
        return status;
    if (token == speaker->recipe->semantic.end_token) {
        speaker->audio.total = speaker->audio.done;
        return TARE_OK;
    }
    append(&speaker->prompt, token);
    append(&speaker->semantic, token);
    speaker->audio.done++;
    return TARE_OK;
}

/* ---- Coarse ---- */

/* Takes as much of the voice as its semantic and coarse tokens both cover. */
void coarse_begin(tare_speaker *speaker) {
    const struct recipe *recipe = speaker->recipe;
    const struct track *codes = &speaker->voice.tracks[TRACK_COARSE];
    uint32_t tokens = speaker->voice.tracks[TRACK_SEMANTIC].count;
    uint32_t end = codes->count * COARSE_CODEBOOKS;
    uint32_t history = min_u64(min_u64(recipe->coarse.semantic_history, tokens - tokens % 2),
                               (uint64_t)(end / recipe->coarse.ratio));
    speaker->semantic_history = history;
    speaker->prompt.count = speaker->computed = speaker->coarse.count = 0;
    /* Bark leaves out the last frame, which aligns the two better. */
    for (uint32_t i = end - lrint(history * recipe->coarse.ratio); i + COARSE_CODEBOOKS < end; i++)
        append(&speaker->coarse, recipe->semantic.end_token + codes->values[i] +
                                     (tare_token)(i % COARSE_CODEBOOKS * recipe->codebook_size));
    speaker->frame_count = recipe_frames(recipe, speaker->semantic.count);
    speaker->audio.total = speaker->frame_count * COARSE_CODEBOOKS;
}

/* Of the voice's history and the passage, end to end. */
static tare_token semantic_at(const tare_speaker *speaker, uint32_t index) {
    const struct track *voice = &speaker->voice.tracks[TRACK_SEMANTIC];
    if (index < speaker->semantic_history)
        return voice->values[voice->count - speaker->semantic_history + index];
    index -= speaker->semantic_history;
    return index < speaker->semantic.count ? speaker->semantic.items[index]
                                           : speaker->recipe->coarse.padding;
}

/* Appends over the last prompt. The cache stays good for as long as the two are the same. */
static void rewrite(tare_speaker *speaker, tare_token token) {
    uint32_t position = speaker->prompt.count;
    if (position < speaker->computed && speaker->prompt.items[position] != token)
        speaker->computed = position;
    append(&speaker->prompt, token);
}

static void move_window(tare_speaker *speaker) {
    const struct coarse_recipe *recipe = &speaker->recipe->coarse;
    const struct tokens *coarse = &speaker->coarse;
    uint32_t now = speaker->semantic_history + lrint(speaker->audio.done / recipe->ratio);
    uint32_t first = now - min_u64(now, recipe->semantic_history);
    speaker->prompt.count = 0;
    for (uint32_t i = 0; i < recipe->semantic_tokens; i++)
        rewrite(speaker, semantic_at(speaker, first + i));
    rewrite(speaker, recipe->infer_token);
    for (uint32_t back = min_u64(coarse->count, recipe->history_tokens); back > 0; back--)
        rewrite(speaker, coarse->items[coarse->count - back]);
    speaker->computed = min_u64(speaker->computed, speaker->prompt.count - 1);
}

tare_status coarse_step(tare_speaker *speaker, tare_error *error) {
    const struct recipe *recipe = speaker->recipe;
    uint32_t in_window = speaker->audio.done % recipe->coarse.window_tokens;
    uint32_t codebook = in_window % COARSE_CODEBOOKS;
    const struct head_ports *head = &speaker->ports->coarse.heads[codebook];
    if (!in_window)
        move_window(speaker);
    speaker_aim(speaker, head, recipe->coarse.sampling, speaker->options.coarse_temperature);
    tare_token token;
    tare_status status = compute(speaker, &speaker->ports->coarse, codebook, error);
    if (!status)
        status = sampler_draw(&speaker->sampler, speaker_port(speaker, head->logits), NULL, 0,
                              &token, error);
    if (status)
        return status;
    token += recipe->semantic.end_token + (tare_token)(codebook * recipe->codebook_size);
    append(&speaker->prompt, token);
    append(&speaker->coarse, token);
    speaker->audio.done++;
    return TARE_OK;
}
