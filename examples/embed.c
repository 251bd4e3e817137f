/* Prints how alike the first text is to each of the others:  example-embed MODEL TEXT TEXT... */
#include <stdio.h>
#include <stdlib.h>
#include <tare/embed.h>

static int compare(tare_embedder *embedder, const char *const *texts, size_t count,
                   tare_error *error) {
    size_t width = tare_embedder_describe(embedder)->width;
    float *vectors = calloc(count, width * sizeof *vectors);
    *error = (tare_error){TARE_ERROR_MEMORY, "out of memory"};
    int failed = !vectors || tare_embedder_embed(embedder, texts, NULL, count, vectors, error);
    for (size_t text = 1; !failed && text < count; text++) {
        float cosine = 0;
        for (size_t i = 0; i < width; i++)
            cosine += vectors[i] * vectors[text * width + i];
        printf("%6.3f  %s\n", cosine, texts[text]);
    }
    free(vectors);
    return failed;
}

int main(int argc, char **argv) {
    tare_error error = {TARE_ERROR_ARGUMENT, "usage: example-embed MODEL TEXT TEXT..."};
    tare_model *model = NULL;
    tare_embedder *embedder = NULL;
    const tare_model_options task = {.struct_size = sizeof task, .task = TARE_TASK_EMBED};
    const tare_embedder_options unit = {.struct_size = sizeof unit, .scaling = TARE_SCALING_UNIT};

    int failed = argc < 4 || tare_model_open(NULL, argv[1], &task, &model, &error) ||
                 tare_embedder_open(model, &unit, &embedder, &error) ||
                 compare(embedder, (const char *const *)argv + 2, (size_t)argc - 2, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tare_embedder_release(embedder);
    tare_model_release(model);
    return failed;
}
