#include "models/bark/voice.h"

#include "models/formats/json.h"
#include "models/formats/npy.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define INDEX "speaker_embeddings_path.json"

/* With fewer, the coarse stage would have nothing to go on from. */
enum { LEAST_STEPS = 2 };
/* Of an .npz file, so that its directory fits VOICE_READING_BYTES. */
enum { MAX_MEMBERS = 32 };

static const char *const TRACK_NAMES[TRACK_COUNT] = {"semantic_prompt", "coarse_prompt",
                                                     "fine_prompt"};

struct voice voice_shape(const struct recipe *recipe) {
    /* The coarse stage rounds both of its histories down, so it needs a step more than it takes to
     * see that there is enough. */
    uint32_t tokens = max_u64(recipe->semantic.text_tokens, recipe->coarse.semantic_history + 1);
    uint32_t frames = recipe->coarse.history_tokens / COARSE_CODEBOOKS + 1;
    int32_t codes = (int32_t)recipe->codebook_size;
    return (struct voice){{
        [TRACK_SEMANTIC] = {.capacity = tokens, .width = 1, .limit = recipe->semantic.end_token},
        [TRACK_COARSE] = {.capacity = frames, .width = COARSE_CODEBOOKS, .limit = codes},
        [TRACK_FINE] = {.capacity = recipe->fine.history_frames,
                        .width = recipe->fine.codebook_count,
                        .limit = codes},
    }};
}

void track_append(struct track *track, const int32_t *values, uint32_t count, uint32_t stride) {
    size_t width = track->width, step_bytes = width * sizeof *values;
    uint32_t taken = min_u64(count, track->capacity);
    uint32_t kept = min_u64(track->count, track->capacity - taken);
    memmove(track->values, track->values + (track->count - kept) * width, kept * step_bytes);
    track->count = kept;
    for (size_t step = count - taken; step < count; step++)
        memcpy(track->values + track->count++ * width, values + step * stride, step_bytes);
}

/* ---- Presets ---- */

tare_status presets_read(struct presets *presets, const struct checkpoint *checkpoint,
                         struct region *region, tare_error *error) {
    struct value index;
    tare_status status =
        json_read_optional(checkpoint_place(checkpoint), INDEX, region, &index, error);
    if (status)
        return status;
    *presets = (struct presets){region_allocate(region, index.count + 1, sizeof index), 0};
    if (!presets->voices)
        return fail_memory(error, "listing voices");
    for (uint32_t i = 0; i < index.count; i++)
        if (index.items[i].kind == VALUE_OBJECT)
            presets->voices[presets->count++] = index.items[i];
    return TARE_OK;
}

static tare_status read_track(struct track *track, const struct file *file,
                              const struct zip_member *member, tare_runtime *runtime,
                              tare_error *error) {
    struct extraction extraction;
    extraction_start(&extraction, file, member, tare_runtime_allocator(runtime), error);
    struct npy array = npy_read_header(&extraction);
    if (array.rows != track->width || array.columns < LEAST_STEPS)
        reader_fail(&extraction.reader, TARE_ERROR_FORMAT,
                    "has %" PRIu64 " by %" PRIu64 " values, but must have %" PRIu32
                    " by at least %d",
                    array.rows, array.columns, track->width, LEAST_STEPS);
    track->count = min_u64(array.columns, track->capacity);
    npy_read_last(&array, &extraction, track->count, track->limit, track->values);
    return extraction_finish(&extraction);
}

static tare_status read_preset(struct voice *voice, const struct value *preset,
                               const struct checkpoint *checkpoint, tare_error *error) {
    struct place place = checkpoint_place(checkpoint);
    tare_status status = TARE_OK;
    for (int i = 0; i < TRACK_COUNT && !status; i++) {
        const struct value *path = value_member(preset, TRACK_NAMES[i]);
        if (!file_stays_inside(path))
            return fail(error, TARE_ERROR_FORMAT,
                        "%s: " INDEX " names no file inside the folder for the %s of '%s'",
                        checkpoint_path(checkpoint), TRACK_NAMES[i], preset->name);
        struct file file;
        status = file_open(place, path->string, &file, error);
        if (status)
            return status;
        status = read_track(&voice->tracks[i], &file, NULL, place.runtime, error);
        status = file_finish(&file, status, error);
    }
    return status;
}

static tare_status read_archive(struct voice *voice, const struct file *file, tare_runtime *runtime,
                                tare_error *error) {
    if (!zip_has_magic(file))
        return file_fail_foreign(file, "an .npz file", error);
    struct zip zip;
    tare_status status = zip_open(&zip, file, MAX_MEMBERS, tare_runtime_allocator(runtime), error);
    for (int i = 0; i < TRACK_COUNT && !status; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s.npy", TRACK_NAMES[i]);
        struct zip_member member;
        status = zip_find(&zip, name, &member, error);
        if (status)
            break;
        status = read_track(&voice->tracks[i], file, &member, runtime, error);
        if (status)
            error_prefix(error, "%s", name);
    }
    zip_close(&zip);
    return status;
}

tare_status voice_read_archive(struct voice *voice, struct place place, const char *name,
                               tare_error *error) {
    struct file file;
    tare_status status = file_open(place, name, &file, error);
    return status ? status
                  : file_finish(&file, read_archive(voice, &file, place.runtime, error), error);
}

static tare_status fail_unknown(const char *name, const struct presets *presets,
                                tare_error *error) {
    if (!presets->count)
        return fail(error, TARE_ERROR_ARGUMENT,
                    "the voice '%s' is not a file, and the model has no " INDEX " with voices",
                    name);
    return fail(error, TARE_ERROR_ARGUMENT,
                "the voice '%s' is neither a file nor one of the model's %" PRIu32 ", such as '%s'",
                name, presets->count, presets->voices[0].name);
}

tare_status voice_read(struct voice *voice, const char *name, const struct presets *presets,
                       const struct checkpoint *checkpoint, tare_error *error) {
    for (uint32_t i = 0; i < presets->count; i++)
        if (strcmp(presets->voices[i].name, name) == 0)
            return read_preset(voice, &presets->voices[i], checkpoint, error);
    /* Files in memory come before the disk. */
    struct place place = checkpoint_place(checkpoint);
    place.folder = NULL;
    if (!file_exists(place, name))
        place.files = NULL;
    if (!file_exists(place, name))
        return fail_unknown(name, presets, error);
    return voice_read_archive(voice, place, name, error);
}
