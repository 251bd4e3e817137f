#include "tests/models/embed/reference.h"

struct reference read_reference(const char *name) {
    const uint32_t *header = (uint32_t *)read_file(test_text(ENCODERS "expected/%s.bin", name));
    cr_assert_eq(header[0], TEXT_COUNT);
    struct reference reference = {.width = header[1], .token_counts = header + 2};
    char *lines = read_file(ENCODERS "texts.txt");
    for (int i = 0; i < TEXT_COUNT; i++) {
        reference.texts[i] = strsep(&lines, "\n");
        reference.token_count += reference.token_counts[i];
    }
    reference.tokens = (const tare_token *)(reference.token_counts + TEXT_COUNT);
    reference.states = (const float *)(reference.tokens + reference.token_count);
    reference.vectors = reference.states + (size_t)reference.token_count * reference.width;
    return reference;
}

const float *reference_vectors(const struct reference *reference, tare_pooling pooling,
                               tare_scaling scaling) {
    size_t kind = 2 * (pooling - TARE_POOLING_MEAN) + scaling - TARE_SCALING_UNIT;
    return reference->vectors + kind * TEXT_COUNT * reference->width;
}

tare_embedder *open_embedder(const char *path, const tare_model_options *model_options,
                             const tare_embedder_options *options) {
    tare_model *model = open_model(path, 0, model_options);
    tare_embedder *embedder;
    OK(tare_embedder_open(model, options, &embedder, &error));
    tare_model_release(model);
    return embedder;
}

void check_embeddings(tare_model *model, const char *name, double tolerance) {
    struct reference expected = read_reference(name);
    size_t state_values = (size_t)expected.token_count * expected.width;
    float *got = test_memory(state_values * sizeof *got);
    for (int kind = 0; kind < 6; kind++) {
        tare_pooling pooling = TARE_POOLING_MEAN + kind / 2;
        tare_scaling scaling = TARE_SCALING_UNIT + kind % 2;
        tare_embedder *embedder;
        OK(tare_embedder_open(model, EMBEDDER(.pooling = pooling, .scaling = scaling), &embedder,
                              &error));
        cr_assert_eq(tare_embedder_describe(embedder)->width, expected.width);
        if (kind % 2 && tare_model_tokenizer(model))
            OK(tare_embedder_embed(embedder, expected.texts, NULL, TEXT_COUNT, got, &error));
        else
            OK(tare_embedder_embed_tokens(embedder, expected.tokens, expected.token_counts,
                                          TEXT_COUNT, got, &error));
        double off = largest_difference(got, reference_vectors(&expected, pooling, scaling),
                                        (size_t)TEXT_COUNT * expected.width);
        cr_expect_leq(off, tolerance, "%s: vectors of kind %d are off by %g", name, kind, off);
        if (!kind) {
            OK(tare_embedder_states(embedder, expected.tokens, expected.token_counts, TEXT_COUNT,
                                    got, &error));
            off = largest_difference(got, expected.states, state_values);
            cr_expect_leq(off, tolerance, "%s: states are off by %g", name, off);
        }
        tare_embedder_release(embedder);
    }
    tare_model_release(model);
}
