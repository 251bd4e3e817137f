/* The fine stage. A step predicts one codebook, for the frames of one window that follow its
 * history. The next window predicts the later half of them again. */
#include "models/bark/speaker.h"
#include "support/numbers.h"

/* In frames of `codes`. */
struct window {
    uint32_t first;
    uint32_t first_wanted;
    uint32_t end_wanted;
};

static uint32_t padded_frames(const tare_speaker *speaker) {
    return max_u64(speaker->history_frames + speaker->frame_count,
                   speaker->recipe->fine.window_frames);
}

void fine_begin(tare_speaker *speaker) {
    const struct recipe *recipe = speaker->recipe;
    const struct track *voice = &speaker->voice.tracks[TRACK_FINE];
    size_t books = recipe->fine.codebook_count;
    speaker->history_frames = voice->count;
    uint32_t frames = padded_frames(speaker);
    int32_t *codes = speaker->codes, blank = (int32_t)recipe->codebook_size;
    for (size_t i = 0; i < frames * books; i++)
        codes[i] = i < voice->count * books ? voice->values[i] : blank;

    size_t count = (size_t)speaker->frame_count * COARSE_CODEBOOKS;
    const tare_token *coarse = speaker->coarse.items + speaker->coarse.count - count;
    for (size_t i = 0; i < count; i++)
        codes[(voice->count + i / COARSE_CODEBOOKS) * books + i % COARSE_CODEBOOKS] =
            (coarse[i] - recipe->semantic.end_token) % blank;
    uint64_t moves = divide_up(frames - recipe->fine.window_frames, recipe->fine.history_frames);
    speaker->audio.total = (1 + moves) * (books - COARSE_CODEBOOKS);
}

static struct window find_window(const tare_speaker *speaker, uint32_t number, bool is_last_book) {
    const struct fine_recipe *recipe = &speaker->recipe->fine;
    uint32_t frames = padded_frames(speaker), moved = number * recipe->history_frames;
    struct window window;
    window.first = min_u64(moved, frames - recipe->window_frames);
    window.first_wanted = min_u64(speaker->history_frames + moved, frames - recipe->history_frames);
    window.end_wanted = window.first + recipe->window_frames;
    /* What is predicted for the padding matters to later codebooks alone. */
    if (is_last_book)
        window.end_wanted =
            min_u64(window.end_wanted, speaker->history_frames + speaker->frame_count);
    return window;
}

static void fill_rows(const tare_speaker *speaker, tare_tensor port, uint32_t first,
                      uint32_t count) {
    int32_t *rows = speaker_port(speaker, port);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = (int32_t)(first + i);
}

static tare_status run_layers(tare_speaker *speaker, struct window window, uint32_t codebook,
                              tare_error *error) {
    const struct fine_recipe *recipe = &speaker->recipe->fine;
    const struct fine_ports *ports = &speaker->ports->fine;
    float *gates = speaker_port(speaker, ports->gates);
    for (uint32_t book = 0; book < recipe->codebook_count; book++) {
        int32_t *codes = speaker_port(speaker, ports->codes[book]);
        for (size_t i = 0; i < recipe->window_frames; i++)
            codes[i] = speaker->codes[(window.first + i) * recipe->codebook_count + book];
        gates[book] = book <= codebook;
    }
    uint32_t wanted = window.end_wanted - window.first_wanted;
    fill_rows(speaker, ports->positions, 0, recipe->window_frames);
    fill_rows(speaker, ports->wanted_rows, window.first_wanted - window.first, wanted);
    speaker->sizes[SYMBOL_WANTED_FRAMES] = wanted;
    return tare_session_run(speaker->session, ports->stage, speaker->sizes, SYMBOL_COUNT, error);
}

static tare_status draw_codes(tare_speaker *speaker, struct window window, uint32_t codebook,
                              tare_error *error) {
    const struct fine_recipe *recipe = &speaker->recipe->fine;
    const struct head_ports *head = &speaker->ports->fine.heads[codebook];
    const float *logits = speaker_port(speaker, head->logits);
    speaker_aim(speaker, head, recipe->sampling, speaker->options.fine_temperature);
    tare_status status = TARE_OK;
    for (uint32_t at = window.first_wanted; !status && at < window.end_wanted; at += HEAD_FRAMES) {
        uint32_t count = min_u64(window.end_wanted - at, HEAD_FRAMES);
        fill_rows(speaker, head->rows, at - window.first, count);
        speaker->sizes[SYMBOL_HEAD_FRAMES] = count;
        status =
            tare_session_run(speaker->session, head->stage, speaker->sizes, SYMBOL_COUNT, error);
        for (size_t i = 0; !status && i < count; i++)
            status =
                sampler_draw(&speaker->sampler, logits + i * head->logit_count, NULL, 0,
                             &speaker->codes[(at + i) * recipe->codebook_count + codebook], error);
    }
    return status;
}

tare_status fine_step(tare_speaker *speaker, tare_error *error) {
    uint32_t books = speaker->recipe->fine.codebook_count, passes = books - COARSE_CODEBOOKS;
    uint32_t step = speaker->audio.done++, codebook = COARSE_CODEBOOKS + step % passes;
    struct window window = find_window(speaker, step / passes, codebook + 1 == books);
    tare_status status = run_layers(speaker, window, codebook, error);
    return status ? status : draw_codes(speaker, window, codebook, error);
}
