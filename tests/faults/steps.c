#include "tests/faults/steps.h"

#include "support/cache.h"
#include "support/numbers.h"
#include "tests/faults/injector.h"

void release_objects(struct objects *objects) {
    tare_runtime_release(objects->runtime);
    tare_model_release(objects->model);
    tare_sequence_release(objects->sequence);
    tare_chat_release(objects->chat);
    tare_embedder_release(objects->embedder);
    tare_speaker_release(objects->speaker);
    *objects = (struct objects){0};
}

static void note(struct objects *objects, const void *data, size_t bytes) {
    objects->result = cache_hash(objects->result, data, bytes);
}

static void note_text(struct objects *objects, const char *text) {
    note(objects, text, text ? strlen(text) : 0);
}

/* ---- Runtimes ---- */

static void *allocate(void *context, uint64_t bytes, uint64_t alignment) {
    if (injector_strikes(INJECT_ALLOCATOR, "allocate"))
        return NULL;
    return watched_allocator.allocate(context, bytes, alignment);
}

tare_status start_runtime(const struct life *life, struct objects *objects) {
    const tare_allocator allocator = {NULL, allocate, watched_allocator.release};
    tare_runtime_options options = life->runtime;
    options.struct_size = sizeof options;
    options.flags |= TARE_RUNTIME_IGNORE_ENVIRONMENT;
    options.plugins = options.plugins ? options.plugins : "cpu";
    options.devices = options.devices ? options.devices : "cpu";
    if (!life->has_default_allocator) {
        options.allocator = options.allocator ? options.allocator : &allocator;
        options.thread_count = options.thread_count ? options.thread_count : 2;
    }
    tare_status status = tare_runtime_create(&options, &objects->runtime, &error);
    if (!status)
        note_text(objects, tare_runtime_pool(objects->runtime, 0)->budget_source);
    return status;
}

tare_status calibrate(const struct life *life, struct objects *objects) {
    (void)life;
    /* At this pace, time runs out after one probe of each kind. */
    fake_clock(100000000);
    tare_status status = tare_runtime_calibrate(objects->runtime, TARE_CALIBRATE_AGAIN, &error);
    const tare_device_info *device = tare_runtime_device(objects->runtime, 0);
    note_text(objects, device->costs_source);
    note(objects, &device->costs->launch_seconds,
         sizeof(tare_costs) - offsetof(tare_costs, launch_seconds));
    return status;
}

/* ---- Models ---- */

tare_status read_model(const struct life *life, struct objects *objects) {
    tare_status status =
        tare_model_open(objects->runtime, life->path, life->options, &objects->model, &error);
    /* These come from files that a model may lack, so one that was overlooked shows only here. */
    const tare_tokenizer *tokenizer = tare_model_tokenizer(objects->model);
    const tare_tokenizer_info *info = tare_tokenizer_describe(tokenizer);
    if (info)
        note(objects, info->end_tokens, info->end_token_count * sizeof(tare_token));
    note_text(objects, tare_tokenizer_chat_template(tokenizer));
    note_text(objects, tare_speech_voice(objects->model, 0));
    return status;
}

tare_status plan_again(const struct life *life, struct objects *objects) {
    (void)life;
    uint32_t context_tokens = 0;
    tare_status status = tare_model_max_context(objects->model, &context_tokens, &error);
    if (!status)
        status = tare_model_min_budget(objects->model, 0, &objects->result, &error);
    note(objects, &context_tokens, sizeof context_tokens);
    return status;
}

tare_status load_model(const struct life *life, struct objects *objects) {
    (void)life;
    return tare_model_load(objects->model, NULL, &error);
}

/* ---- Text ---- */

tare_status add_sequence(const struct life *life, struct objects *objects) {
    (void)life;
    return tare_sequence_open(objects->model, &objects->sequence, &error);
}

#define BRIEF_REPLY REPLY(.flags = TARE_REPLY_IGNORE_END, .max_tokens = 2, .choice_count = 1)

static void note_piece(struct objects *objects, const tare_piece *piece) {
    note(objects, &piece->token, sizeof piece->token);
    note(objects, &piece->log_probability, sizeof piece->log_probability);
    note_text(objects, piece->text);
}

tare_status reply(const struct life *life, struct objects *objects) {
    (void)life;
    tare_sequence *sequence = objects->sequence;
    tare_sequence_rewind(sequence, 0, NULL);
    tare_status status = tare_sequence_prompt(sequence, "the cat", 7, BRIEF_REPLY, &error);
    const tare_piece *piece;
    while (!status && !(status = tare_sequence_next(sequence, &piece, &error)) && piece)
        note_piece(objects, piece);
    return status;
}

/* What it gives depends on the cache that the sequence holds. */
tare_status score(const struct life *life, struct objects *objects) {
    (void)life;
    const tare_token tokens[] = {5, 6, 7};
    float scores[COUNT_OF(tokens) - 1] = {0};
    uint32_t length = tare_sequence_length(objects->sequence);
    tare_status status =
        tare_sequence_score(objects->sequence, tokens, COUNT_OF(tokens), scores, &error);
    tare_sequence_rewind(objects->sequence, length, NULL);
    note(objects, scores, sizeof scores);
    return status;
}

tare_status save(const struct life *life, struct objects *objects) {
    return tare_sequence_save(objects->sequence, life->file, &error);
}

/* Other tokens come first, so that a restoration which did nothing would show. */
tare_status restore(const struct life *life, struct objects *objects) {
    tare_sequence_rewind(objects->sequence, 0, NULL);
    tare_status status = score(life, objects);
    return status ? status : tare_sequence_restore(objects->sequence, life->file, &error);
}

tare_status add_chat(const struct life *life, struct objects *objects) {
    (void)life;
    return tare_chat_open(objects->sequence, NULL, &objects->chat, &error);
}

tare_status converse(const struct life *life, struct objects *objects) {
    (void)life;
    const tare_message message = {TARE_ROLE_USER, "the cat", TARE_WHOLE_STRING};
    tare_chat_rewind(objects->chat, 0, NULL);
    tare_sequence_rewind(objects->sequence, 0, NULL);
    tare_status status = tare_chat_prompt(objects->chat, &message, BRIEF_REPLY, &error);
    const tare_piece *piece;
    while (!status && !(status = tare_chat_next(objects->chat, &piece, &error)) && piece)
        note_piece(objects, piece);
    return status;
}

/* ---- Embeddings and speech ---- */

tare_status add_embedder(const struct life *life, struct objects *objects) {
    (void)life;
    return tare_embedder_open(objects->model, NULL, &objects->embedder, &error);
}

tare_status embed(const struct life *life, struct objects *objects) {
    (void)life;
    const char *texts[] = {"Caf\xC3\xA9", "the cat"};
    float vectors[COUNT_OF(texts) * 256] = {0};
    tare_status status =
        tare_embedder_embed(objects->embedder, texts, NULL, COUNT_OF(texts), vectors, &error);
    note(objects, vectors, sizeof vectors);
    return status;
}

tare_status add_speaker(const struct life *life, struct objects *objects) {
    (void)life;
    return tare_speaker_open(objects->model, &objects->speaker, &error);
}

tare_status set_voice(const struct life *life, struct objects *objects) {
    return tare_speaker_set_voice(objects->speaker, life->file, &error);
}

static int32_t note_audio(void *objects, const tare_audio *audio) {
    note(objects, audio->samples, audio->sample_count * sizeof(float));
    return 0;
}

tare_status say(const struct life *life, struct objects *objects) {
    (void)life;
    tare_status status = tare_speaker_say(objects->speaker, "Hello.", 6, NULL, &error);
    return status ? status : tare_speaker_stream(objects->speaker, note_audio, objects, &error);
}
