/* Saves the GGUF file that a test has put together. */
#ifndef TARE_TESTS_MODELS_FORMATS_GGUF_WRITER_H
#define TARE_TESTS_MODELS_FORMATS_GGUF_WRITER_H

#include "tests/models/formats/files.h"
#include "tests/models/formats/gguf_bytes.h"

static inline const char *saved(void) {
    write_bytes("model.gguf", gguf.data, gguf.bytes);
    return "model.gguf";
}

#endif
