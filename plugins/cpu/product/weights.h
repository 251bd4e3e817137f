/* What each instruction set can do with each type of weight.
 *
 * Here a row is a row of weights, which yields one column of the result, and a token is a row of
 * the input. Kernels put one row in each lane of a vector and broadcast the input, so they need no
 * shuffle and no sum across lanes, and every scale of the weights is a plain vector.
 *
 * Inputs are prepared once, in the form that the weights call for, and cut into chunks of CHUNK
 * values. The same chunk of consecutive tokens is consecutive in memory, so a kernel that holds one
 * chunk of weights reads its tokens as one stream, at constant offsets. */
#ifndef TARE_CPU_PRODUCT_WEIGHTS_H
#define TARE_CPU_PRODUCT_WEIGHTS_H

#include "plugins/cpu/isa.h"
#include "plugins/cpu/lines.h"

#include <stdbool.h>

enum {
    CHUNK = 256,
    SLICE = 32, /* the values that one scale of a small block covers */
    SLICES = CHUNK / SLICE,
    MAX_LANES = 16,
    /* The rows that a worker takes at once. */
    PANEL_ROWS = 64,
    /* Or, with so few tokens that memory is the limit, this many. The processor's own prefetcher
     * keeps more lines on their way than instructions can, if it sees several long streams. */
    STREAM_ROWS = 1024,
    MAX_STREAM_TOKENS = 23,
    PACK_STEP = 8 /* `pack` takes a multiple of this many values */
};

enum input_form {
    INPUT_FLOATS,
    /* 8 bits, with a scale for each slice: for weights that have a float scale there anyway. */
    INPUT_SLICE_SCALED,
    /* 8 bits, with a scale for each chunk: weights with integer sub-scales then stay in integers
     * for the whole chunk. */
    INPUT_CHUNK_SCALED
};

enum { SUM_FACTOR = -8 };

struct quantized_chunk {
    int8_t values[CHUNK]; /* from -127 to 127 */
    /* A scale is NaN if a value that shares it was not finite. The sums are for weights that have
     * an offset. */
    union {
        struct {
            float scales[SLICES];
            float sums[SLICES]; /* of the scaled values, times SUM_FACTOR */
        };
        struct {
            float scale; /* for INPUT_CHUNK_SCALED */
            int16_t slice_sums[SLICES];
            int16_t half_sums[SLICES][2];
        };
    };
    /* What a dot product over each half of a slice, or in [0] over all of it, starts from, so that
     * the weights' zero point cancels at no cost. */
    uint32_t starts[2][SLICES];
};

static inline int64_t chunk_bytes(enum input_form form) {
    return form == INPUT_FLOATS ? CHUNK * sizeof(float) : sizeof(struct quantized_chunk);
}

/* Prepares `count` values of one token, as chunks that lie `chunk_stride` bytes apart. */
typedef void prepare_input_function(enum input_form form, char *to, int64_t chunk_stride,
                                    const float *from, int64_t count);
ISA_DECLARE(prepare_input_function, prepare_input);

/* Some rows times some tokens. */
struct panel {
    bool is_streamed; /* only for up to `stream_tokens`; then STREAM_ROWS takes PANEL_ROWS' place */
    const char *weights;
    int64_t row_stride; /* in bytes */
    int64_t rows;       /* at most PANEL_ROWS */
    int64_t depth;
    const char *input; /* the first chunk of the first token */
    int64_t chunk_stride;
    int64_t tokens;
    float *sums; /* [tokens][PANEL_ROWS] */
};

/* Weights that are needed soon. A tile asks for at most one piece of them before each slice: in a
 * burst, the requests would queue, and the arithmetic would wait behind them. */
struct lookahead {
    uintptr_t next; /* an address, which may lie outside the weights */
    int64_t stride;
    int pieces;
    int pause; /* the slices that pass between two pieces */
    int wait;  /* those that are left of it */
    /* Each tile also asks for the next one's tokens, which may be as far away as another core. */
    bool fetches_tokens;
};

struct weight_kernels {
    enum input_form form;
    int block_values;
    int block_bytes;
    int lanes;
    int packed_bytes; /* what `pack` writes */
    int tile_tokens;
    int streams[2]; /* for one token, and for several */
    int stream_tokens;
    void (*decode)(const struct weight_kernels *kernels, float *to, const char *from,
                   int64_t count);
    /* Unpacks `count` values, at most a chunk, from each of `lanes` rows. */
    void (*pack)(void *packed, const char *weights, int64_t row_stride, int count);
    /* Adds the products of two consecutive packs and the tokens to their sums. */
    void (*tile)(float *sums, const void *packed, const void *input, int tokens, int count,
                 const struct lookahead *ahead);
    /* Sets the sums of a row of each stream, `spacing` rows apart, straight from the file's layout.
     */
    void (*stream)(const struct panel *panel, int64_t row, int64_t spacing);
};

static inline int stream_count(const struct weight_kernels *kernels, int64_t tokens) {
    return kernels->streams[tokens > 1];
}

/* Both return null for a type that is not theirs. */
typedef const struct weight_kernels *weight_kernels_function(tare_type type);
ISA_DECLARE(weight_kernels_function, float_kernels);
ISA_DECLARE(weight_kernels_function, quantized_kernels);

/* `type` is a weight type. */
const struct weight_kernels *weight_kernels(enum isa isa, tare_type type);

/* Packs too few rows, or any count of values, through a copy padded with zeros. */
void pack_edge(const struct weight_kernels *kernels, void *packed, const char *weights,
               int64_t row_stride, int64_t rows, int count);

/* The scratch that panel_multiply needs, aligned to a cache line. */
int64_t panel_scratch_bytes(const struct weight_kernels *kernels);
/* Sets the panel's sums. Those of the rows that it lacks are left undefined. */
void panel_multiply(const struct weight_kernels *kernels, const struct panel *panel, char *scratch);

#endif
