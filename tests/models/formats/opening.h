/* Opening checkpoints in tests. */
#ifndef TARE_TESTS_MODELS_FORMATS_OPENING_H
#define TARE_TESTS_MODELS_FORMATS_OPENING_H

#include "models/formats/checkpoint.h"
#include "tests/models/formats/files.h"

static inline struct checkpoint *opened(const char *path) {
    struct checkpoint *checkpoint;
    SUCCEEDS(checkpoint_open(test.runtime, path, CHECKPOINT_FOR_MODEL, &checkpoint, &test.error));
    return checkpoint;
}

static inline tare_status try_open(const char *path) {
    struct checkpoint *checkpoint;
    tare_status status =
        checkpoint_open(test.runtime, path, CHECKPOINT_FOR_MODEL, &checkpoint, &test.error);
    checkpoint_close(checkpoint);
    return status;
}

/* The tensor, whose data must begin with `start`. */
static inline const tare_tensor_info *tensor_with(const struct checkpoint *checkpoint,
                                                  const char *name, const char *start) {
    const tare_tensor_info *tensor;
    char data[16] = {0};
    SUCCEEDS(checkpoint_use_tensor(checkpoint, name, &tensor, &test.error));
    SUCCEEDS(tare_source_read(tensor->source, tensor->offset, data, strlen(start), &test.error));
    CHECK(strcmp(data, start) == 0, "%s begins with '%s'", name, data);
    return tensor;
}

/* Cuts a file of `bytes` at every length. Its header has `header_bytes`. */
static inline void cut_at_every_length(const char *path, size_t header_bytes, size_t bytes) {
    for (size_t length = bytes - 1; length > 0; length--) {
        char words[128];
        if (length < header_bytes)
            snprintf(words, sizeof words, "%s: is cut short in its header: at least", path);
        else
            snprintf(words, sizeof words, "%s: is cut short in its data: %zu byte", path,
                     bytes - length);
        CHECK(truncate(path, (off_t)length) == 0);
        FAILS(try_open(path), TARE_ERROR_FORMAT, words);
    }
}

#endif
