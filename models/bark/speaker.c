#include "models/bark/speaker.h"

#include "models/tokenizer/tokenizer.h"
#include "support/numbers.h"

#include <float.h>
#include <math.h>

enum {
    SCRATCH_BYTES = 256 << 10,
    /* No voice needs all of the model's 15 seconds for a passage this short. */
    SHORT_LETTERS = PASSAGE_LETTERS / 3
};

/* ---- One allocation ---- */

/* Hands out a block's bytes in order. Without a block it only counts them. */
struct carver {
    char *block;
    uint64_t used_bytes;
};

static void *carve(struct carver *carver, uint64_t count, uint64_t item_bytes) {
    void *part = carver->block ? carver->block + carver->used_bytes : NULL;
    carver->used_bytes += round_up(count * item_bytes, 16);
    return part;
}

static void carve_voice(struct carver *carver, struct voice *voice, const struct recipe *recipe) {
    *voice = voice_shape(recipe);
    for (struct track *track = voice->tracks; track < voice->tracks + TRACK_COUNT; track++)
        track->values = carve(carver, track->capacity, track->width * sizeof *track->values);
}

/* The block begins with the speaker itself. Returns its size. */
static uint64_t lay_out(tare_speaker *speaker, void *block, const tare_model *model,
                        const struct stage_ports *ports) {
    const struct recipe *recipe = &((const struct bark *)model->own)->recipe;
    struct carver carver = {block, round_up(sizeof *speaker, 16)};
    uint64_t frames = recipe_frames(recipe, recipe->semantic.max_tokens);
    uint32_t logits =
        max_u64(max_u64(ports->semantic.heads[0].logit_count, ports->coarse.heads[1].logit_count),
                recipe->codebook_size);
    speaker->recipe = recipe;
    speaker->ports = ports;
    speaker->sampler.scores.values = carve(&carver, scores_bytes(logits), 1);
    carve_voice(&carver, &speaker->voice, recipe);
    carve_voice(&carver, &speaker->spare_voice, recipe);
    speaker->scratch = carve(&carver, SCRATCH_BYTES, 1);
    speaker->prompt.items = carve(&carver, model->options.context_tokens + 1, sizeof(tare_token));
    speaker->semantic.items = carve(&carver, recipe->semantic.max_tokens, sizeof(tare_token));
    speaker->coarse.items = carve(
        &carver, recipe->coarse.history_tokens + frames * COARSE_CODEBOOKS, sizeof(tare_token));
    speaker->codes =
        carve(&carver, max_u64(recipe->fine.history_frames + frames, recipe->fine.window_frames),
              recipe->fine.codebook_count * sizeof *speaker->codes);
    return carver.used_bytes;
}

uint64_t speaker_bytes(const tare_model *model, const struct candidate *candidate) {
    enum { ALLOCATION_HEADER_BYTES = 16 };
    return lay_out(&(tare_speaker){0}, NULL, model, &candidate->stages) + ALLOCATION_HEADER_BYTES +
           VOICE_READING_BYTES;
}

tare_status tare_speaker_open(tare_model *model, tare_speaker **speaker, tare_error *error) {
    if (speaker)
        *speaker = NULL;
    if (!model || !speaker)
        return fail_null(error, __func__);
    if (model->kind == &speaking_kind && !model->tokenizer)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s has no tokenizer, so it cannot read text",
                    checkpoint_path(model->checkpoint));
    tare_session *session = NULL;
    tare_status status = model_open_session(model, TARE_TASK_SPEAK, &session, error);
    if (status)
        return status;
    const struct stage_ports *ports = &model->chosen.stages;
    tare_speaker *made = memory_allocate(tare_runtime_allocator(model->runtime),
                                         lay_out(&(tare_speaker){0}, NULL, model, ports), 1);
    if (!made) {
        tare_session_release(session);
        return fail_memory(error, "opening a speaker");
    }
    lay_out(made, made, model, ports);
    tare_model_retain(model);
    made->model = model;
    made->session = session;
    for (int i = 0; i < SYMBOL_COUNT; i++)
        made->sizes[i] = i == SYMBOL_WINDOW ? made->recipe->fine.window_frames : 1;
    *speaker = made;
    return TARE_OK;
}

void tare_speaker_retain(tare_speaker *speaker) {
    if (speaker)
        references_add(&speaker->references);
}

void tare_speaker_release(tare_speaker *speaker) {
    if (!speaker || !references_drop(&speaker->references))
        return;
    tare_model *model = speaker->model;
    tare_session *session = speaker->session;
    memory_free(speaker);
    tare_session_release(session);
    tare_model_release(model);
}

void tare_speaker_cancel(tare_speaker *speaker) {
    if (speaker)
        tare_session_cancel(speaker->session);
}

/* ---- Voices ---- */

tare_status tare_speaker_set_voice(tare_speaker *speaker, const char *voice, tare_error *error) {
    if (!speaker)
        return fail_null(error, __func__);
    const tare_model *model = speaker->model;
    const struct bark *bark = model->own;
    struct voice read = speaker->spare_voice;
    for (int i = 0; i < TRACK_COUNT; i++)
        read.tracks[i].count = 0;
    tare_status status =
        voice ? voice_read(&read, voice, &bark->presets, model->checkpoint, error) : TARE_OK;
    if (status)
        return status;
    speaker->spare_voice = speaker->voice;
    speaker->voice = read;
    speaker->is_voice_settled = voice != NULL;
    speaker->text.start = NULL;
    return TARE_OK;
}

static const int32_t *passage_codes(const tare_speaker *speaker, size_t frame) {
    return speaker->codes +
           (speaker->history_frames + frame) * speaker->recipe->fine.codebook_count;
}

/* The first passages make the voice, until it is as long as the stages look back. It then stays,
 * since following each passage from the last would let it drift. */
static void learn_voice(tare_speaker *speaker) {
    struct track *tracks = speaker->voice.tracks;
    track_append(&tracks[TRACK_SEMANTIC], speaker->semantic.items, speaker->semantic.count, 1);
    for (int i = TRACK_COARSE; i <= TRACK_FINE; i++)
        track_append(&tracks[i], passage_codes(speaker, 0), speaker->frame_count,
                     speaker->recipe->fine.codebook_count);
    speaker->is_voice_settled =
        tracks[TRACK_SEMANTIC].count >= speaker->recipe->coarse.semantic_history;
}

/* ---- Passages ---- */

static void *scratch_allocate(void *context, uint64_t bytes, uint64_t alignment) {
    struct carver *carver = context;
    carver->used_bytes += -(uintptr_t)(carver->block + carver->used_bytes) % alignment;
    return saturating_add(carver->used_bytes, bytes) <= SCRATCH_BYTES ? carve(carver, bytes, 1)
                                                                      : NULL;
}

static void scratch_release(void *context, void *memory, uint64_t bytes) {
    (void)context, (void)memory, (void)bytes;
}

static void enter_stage(tare_speaker *speaker, tare_speech_stage stage) {
    const struct passage *passage = &speaker->passage;
    speaker->audio = (tare_audio){.struct_size = sizeof speaker->audio,
                                  .stage = stage,
                                  .text_offset = passage->begin,
                                  .text_bytes = passage->end - passage->begin};
}

/* Begins the passage after `from`, or else ends the text. One that has no token is passed over,
 * and one that has too many is shortened. */
static tare_status begin_passage(tare_speaker *speaker, size_t from, uint32_t letters,
                                 tare_error *error) {
    const tare_tokenizer *tokenizer = speaker->model->tokenizer;
    struct passage *passage = &speaker->passage;
    while (passage_find(passage, speaker->text, from, letters)) {
        struct carver carver = {speaker->scratch, 0};
        const tare_allocator scratch = {&carver, scratch_allocate, scratch_release};
        tare_token *words;
        uint64_t count;
        tare_status status = tokenizer_encode(tokenizer, &scratch, passage->words, passage->bytes,
                                              NULL, 0, &words, &count, error);
        if (status)
            return status;
        if (!count) {
            from = passage->end;
        } else if (count <= speaker->recipe->semantic.text_tokens) {
            speaker->warnings = 0;
            for (uint64_t i = 0; i < count; i++)
                if (words[i] == tokenizer_unknown_token(tokenizer))
                    speaker->warnings = TARE_AUDIO_UNKNOWN;
            enter_stage(speaker, TARE_SPEECH_SEMANTIC);
            semantic_begin(speaker, words, count);
            return TARE_OK;
        } else if (letters) {
            letters = min_u64(letters, passage->letters) / 2;
        } else {
            return fail(error, TARE_ERROR_CONTEXT,
                        "the character at offset %zu has more tokens than the model reads at once",
                        passage->begin);
        }
    }
    speaker->text.start = NULL;
    return TARE_OK;
}

/* Goes on from a stage that has ended. */
static tare_status advance(tare_speaker *speaker, tare_error *error) {
    const struct passage *passage = &speaker->passage;
    tare_speech_stage stage = speaker->audio.stage;
    if (speaker->audio.ends_passage)
        return begin_passage(speaker, passage->end, PASSAGE_LETTERS, error);
    if (stage == TARE_SPEECH_SEMANTIC &&
        speaker->semantic.count == speaker->recipe->semantic.max_tokens) {
        if (passage->letters > SHORT_LETTERS)
            return begin_passage(speaker, passage->begin, passage->letters / 2, error);
        speaker->warnings |= TARE_AUDIO_CUT;
    }
    enter_stage(speaker, stage + 1);
    if (stage == TARE_SPEECH_SEMANTIC) {
        coarse_begin(speaker);
    } else if (stage == TARE_SPEECH_COARSE) {
        fine_begin(speaker);
    } else {
        if (!speaker->is_voice_settled)
            learn_voice(speaker);
        speaker->stream = (struct codec_stream){0};
        speaker->audio.total = speaker->frame_count;
    }
    return TARE_OK;
}

/* ---- Steps ---- */

void speaker_aim(tare_speaker *speaker, const struct head_ports *head,
                 tare_sampling_options sampling, float temperature) {
    if (speaker->options.flags & TARE_SPEECH_GREEDY)
        sampling.temperature = 0;
    else if (temperature > 0)
        sampling.temperature = temperature;
    speaker->sampler.options = sampling;
    speaker->sampler.scores.count = head->logit_count;
}

static tare_status codec_step(tare_speaker *speaker, tare_error *error) {
    const struct bark *bark = speaker->model->own;
    tare_audio *audio = &speaker->audio;
    const struct codec_chunk chunk = {
        .codes = passage_codes(speaker, audio->done),
        .codebook_stride = 1,
        .frame_stride = speaker->recipe->fine.codebook_count,
        .frame_count = min_u64(audio->total - audio->done, CODEC_CHUNK_FRAMES),
        .sizes = speaker->sizes,
        .size_count = SYMBOL_COUNT,
    };
    speaker->sizes[SYMBOL_CODEC_FRAMES] = chunk.frame_count;
    audio->done += chunk.frame_count;
    audio->sample_count = chunk.frame_count * bark->codec.frame_samples;
    tare_status status = codec_decode(&speaker->ports->codec, speaker->session, &speaker->stream,
                                      &chunk, &audio->samples, error);
    for (uint32_t i = 0; !status && i < audio->sample_count; i++)
        if (!isfinite(audio->samples[i]))
            status = fail(error, TARE_ERROR_NUMERIC,
                          "the codec gave a sample that is not finite: its weights may be damaged");
    return status;
}

static tare_status take_step(tare_speaker *speaker, tare_error *error) {
    static tare_status (*const steps[])(tare_speaker *, tare_error *) = {semantic_step, coarse_step,
                                                                         fine_step, codec_step};
    tare_audio *audio = &speaker->audio;
    tare_status status = steps[audio->stage](speaker, error);
    if (!audio->total)
        speaker->warnings |= TARE_AUDIO_SILENT;
    audio->ends_passage =
        !audio->total || (audio->stage == TARE_SPEECH_CODEC && audio->done == audio->total);
    audio->warnings = audio->ends_passage ? speaker->warnings : 0;
    return status;
}

tare_status tare_speaker_next(tare_speaker *speaker, const tare_audio **audio, tare_error *error) {
    if (audio)
        *audio = NULL;
    if (!speaker || !audio)
        return fail_null(error, __func__);
    tare_status status = TARE_OK;
    if (speaker->text.start && speaker->audio.done == speaker->audio.total)
        status = advance(speaker, error);
    if (!status && speaker->text.start)
        status = take_step(speaker, error);
    if (status)
        speaker->text.start = NULL;
    if (speaker->text.start)
        *audio = &speaker->audio;
    return status;
}

static tare_status read_options(tare_speech_options *options, const tare_speech_options *given,
                                tare_error *error) {
    tare_status status =
        options_read(options, sizeof *options, given, "tare_speech_options", error);
    if (status)
        return status;
    if (options->flags & ~TARE_SPEECH_GREEDY)
        return fail(error, TARE_ERROR_UNSUPPORTED, "unknown speech flags %#x", options->flags);
    const float temperatures[] = {options->semantic_temperature, options->coarse_temperature,
                                  options->fine_temperature};
    for (int stage = 0; stage < TRANSFORMER_COUNT; stage++)
        if (!(temperatures[stage] >= 0 && temperatures[stage] <= FLT_MAX))
            return fail(error, TARE_ERROR_ARGUMENT,
                        "the %s temperature must be finite and at least 0",
                        tare_speech_stage_name(stage));
    if (!(options->end_probability >= 0 && options->end_probability <= 1))
        return fail(error, TARE_ERROR_ARGUMENT, "the probability of an end must be from 0 to 1");
    return TARE_OK;
}

tare_status tare_speaker_say(tare_speaker *speaker, const char *text, uint64_t text_bytes,
                             const tare_speech_options *options, tare_error *error) {
    if (!speaker || (!text && text_bytes))
        return fail_null(error, __func__);
    struct text whole = {text, text_bytes == TARE_WHOLE_STRING ? strlen(text) : text_bytes};
    tare_speech_options read;
    tare_status status = read_options(&read, options, error);
    if (status)
        return status;
    size_t valid = text_valid_bytes(whole);
    if (valid < whole.bytes)
        return fail(error, TARE_ERROR_ARGUMENT, "the text is not UTF-8, from offset %zu on", valid);
    speaker->options = read;
    speaker->sampler.random_state = read.seed;
    speaker->text = whole;
    /* As if an empty passage had just ended. */
    speaker->passage.end = 0;
    speaker->audio = (tare_audio){.ends_passage = 1};
    return TARE_OK;
}
