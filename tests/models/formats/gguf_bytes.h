/* Writes the bytes of a GGUF file, right or wrong, into one buffer. */
#ifndef TARE_TESTS_MODELS_FORMATS_GGUF_BYTES_H
#define TARE_TESTS_MODELS_FORMATS_GGUF_BYTES_H

#include <stdint.h>
#include <string.h>

enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64 };

static struct {
    char data[4096];
    size_t bytes;
} gguf;

static inline void put(uint64_t number, size_t bytes) {
    memcpy(gguf.data + gguf.bytes, &number, bytes);
    gguf.bytes += bytes;
}

static inline void put_string(const char *text) {
    put(strlen(text), 8);
    for (; *text; text++)
        put((uint8_t)*text, 1);
}

static inline void put_header(uint32_t version, uint64_t tensors, uint64_t settings) {
    gguf.bytes = 0;
    put(0x46554747, 4);
    put(version, 4);
    put(tensors, 8);
    put(settings, 8);
}

static inline void put_number(const char *key, uint32_t type, uint64_t bits, size_t bytes) {
    put_string(key);
    put(type, 4);
    put(bits, bytes);
}

static inline void put_text(const char *key, const char *text) {
    put_string(key);
    put(STRING, 4);
    put_string(text);
}

/* The items follow. */
static inline void put_array(const char *key, uint32_t item_type, uint64_t count) {
    put_number(key, ARRAY, item_type, 4);
    put(count, 8);
}

#endif
