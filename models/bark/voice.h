/* A voice is the end of some speech, in the tokens of each stage, from which the stages go on. */
#ifndef TARE_MODELS_BARK_VOICE_H
#define TARE_MODELS_BARK_VOICE_H

#include "models/bark/recipe.h"
#include "support/memory.h"

/* The last `count` steps of a signal, each of `width` values below `limit`. */
struct track {
    int32_t *values;
    uint32_t count;
    uint32_t capacity;
    uint32_t width;
    int32_t limit;
};

enum { TRACK_SEMANTIC, TRACK_COARSE, TRACK_FINE, TRACK_COUNT };

struct voice {
    struct track tracks[TRACK_COUNT];
};

/* An empty voice, with room for all that the stages look back on. It has no memory yet. */
struct voice voice_shape(const struct recipe *recipe);
/* Adds `count` steps that lie `stride` values apart, and forgets the oldest if it must. */
void track_append(struct track *track, const int32_t *values, uint32_t count, uint32_t stride);

/* ---- Presets ---- */

/* The voices that come with a model, from its speaker_embeddings_path.json. */
struct presets {
    struct value *voices;
    uint32_t count;
};

tare_status presets_read(struct presets *presets, const struct checkpoint *checkpoint,
                         struct region *region, tare_error *error);
/* The most that reading a voice takes of the allocator. */
enum { VOICE_READING_BYTES = 160 << 10 };
/* Reads an .npz file. On failure the tracks are undefined. */
tare_status voice_read_archive(struct voice *voice, struct place place, const char *name,
                               tare_error *error);
/* Reads a preset, or else such a file. */
tare_status voice_read(struct voice *voice, const char *name, const struct presets *presets,
                       const struct checkpoint *checkpoint, tare_error *error);

#endif
