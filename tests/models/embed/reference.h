/* What transformers and sentence-transformers compute, from scripts/make_embedding_fixtures.py. */
#ifndef TARE_TESTS_MODELS_EMBED_REFERENCE_H
#define TARE_TESTS_MODELS_EMBED_REFERENCE_H

#include "tests/models/harness.h"

#include <tare/embed.h>

#define ENCODERS TARE_SOURCE_DIR "/tests/models/embed/fixtures/"
/* The fixtures of encoders, for the harness's functions that take a fixture's name. */
#define ENCODER(name) "../embed/fixtures/" name
#define EMBEDDING(...) MODEL(.task = TARE_TASK_EMBED, __VA_ARGS__)
#define EMBEDDER(...) OPTIONS(tare_embedder_options, __VA_ARGS__)

/* States spread by about 1, and differ from the reference by the order of sums alone. */
#define EMBEDDING_TOLERANCE 2e-5

enum { TEXT_COUNT = 5, BERT_WIDTH = 32 };

struct reference {
    uint32_t width, token_count;
    const char *texts[TEXT_COUNT];
    const uint32_t *token_counts;
    const tare_token *tokens;
    const float *states;
    const float *vectors;
};

struct reference read_reference(const char *name);
/* [TEXT_COUNT, width] */
const float *reference_vectors(const struct reference *reference, tare_pooling pooling,
                               tare_scaling scaling);

/* The embedder holds the only reference to its model. */
tare_embedder *open_embedder(const char *path, const tare_model_options *model_options,
                             const tare_embedder_options *options);
/* Checks the states and every kind of vector, and releases the model. */
void check_embeddings(tare_model *model, const char *name, double tolerance);

#endif
