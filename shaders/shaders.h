/* The compiled shaders. */
#ifndef TARE_SHADERS_H
#define TARE_SHADERS_H

#include <stddef.h>
#include <stdint.h>

#include "shaders/parameters.h"

enum shader {
    SHADER_MAP,
    SHADER_COPY,
    SHADER_ROTARY_TABLE,
    SHADER_ROTATE,
    SHADER_ROWS,
    SHADER_FLOAT_VECTOR,
    SHADER_INTEGER_VECTOR,
    SHADER_FLOAT_TILES,
    SHADER_INTEGER_TILES,
    SHADER_MATRIX_TILES,
    SHADER_ATTENTION,
    SHADER_TOKEN_ATTENTION,
    SHADER_MATRIX_ATTENTION,
    SHADER_MERGE,
    SHADER_CONVOLVE,
    SHADER_PICK,
    SHADER_LSTM,
    SHADER_COUNT
};

struct shader_code {
    const char *name;
    const uint32_t *words; /* null if the compiler lacks an extension that it needs */
    size_t bytes;
};

extern const struct shader_code shader_codes[SHADER_COUNT];
extern const char shader_hash[];

#endif
