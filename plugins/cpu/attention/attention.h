/* Attention, between the code that shares out the work and the kernels that do it.
 *
 * The queries that one key head serves are its rows, numbered token by token. A task takes a block
 * of rows through a range of slots, a tile at a time: it scores the tile, raises each row's running
 * maximum if it must, and adds the weighted values to the row's output. Everything is F32. */
#ifndef TARE_CPU_ATTENTION_H
#define TARE_CPU_ATTENTION_H

#include "plugins/cpu/attention/cache.h"

enum { TILE_SLOTS = 192, MAX_TASK_ROWS = 48 };

struct span {
    int64_t first, end;
};

struct attention {
    const struct job *job;
    struct tensor queries, result, spans, bias;
    struct cache keys, values;
    float scale;
    bool is_crosswise;    /* a vector of scores holds several rows, not several slots */
    int64_t group;        /* query heads for each key head */
    int64_t block_rows;   /* the most that go through the slots together */
    int64_t padded_width; /* a multiple of KEY_BLOCK */
};

/* What a row's output has to be weighed by, against its output over other slots. */
struct row_weight {
    float largest; /* score */
    float sum;     /* of e^(score - largest) */
};

struct attention_task {
    int64_t head; /* of the keys */
    int64_t first_row, row_count;
    struct span slots; /* `first` is a multiple of KEY_BLOCK */
    /* Where the worker will go on after this; the head is -1 if that is not known. */
    int64_t next_head, next_slot;
    /* Scratch, on cache lines. Crosswise, the first two are transposed, and have whole vectors of
     * rows. */
    float *queries; /* [row_count, padded_width] */
    float *scores;  /* [row_count, TILE_SLOTS] */
    float *staged;  /* [TILE_SLOTS, padded_width] */
    /* Results. An output is not yet divided by its sum. */
    float *outputs; /* [row_count, padded_width], on a cache line */
    struct row_weight *weights;
};

/* The part of `within` that a token sees; if none, `first` is not below `end`. */
static inline struct span token_span(const struct attention *attention, int64_t token,
                                     struct span within) {
    if (!attention->spans.data)
        return within;
    const int32_t *span = tensor_at(&attention->spans, 0, 0, token);
    return (struct span){span[0] > within.first ? span[0] : within.first,
                         span[1] < within.end ? span[1] : within.end};
}

struct attention_kernels {
    void (*attend)(const struct attention *attention, const struct attention_task *task);
    /* Writes a row's result, given its outputs and weights from `count` tasks, which lie
     * `row_stride` rows apart. */
    void (*finish)(const struct attention *attention, float *result, const float *outputs,
                   const struct row_weight *weights, int64_t count, int64_t row_stride);
};

enum { MAX_SPLITS = 32 }; /* the most tasks that share a row */

ISA_DECLARE(const struct attention_kernels, attention_kernels);

#endif
