/* Embeddings: a vector for each text, or for each of its tokens.
 *
 *     path --open, for embedding--> model --open--> embedder --embed--> vectors
 *
 * Texts are packed side by side into the model's batches, with no padding, and none sees another.
 * So pass many at once, in any order. An embedder belongs to one thread at a time. Once it is open,
 * only tokenising allocates. */
#ifndef TARE_EMBED_H
#define TARE_EMBED_H

#include <tare/models.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tare_embedder tare_embedder;

/* How the hidden states of a text's tokens become one vector. */
typedef int32_t tare_pooling;
enum {
    /* What the model's files say, or else the mean for BERT and the last for causal families. */
    TARE_POOLING_DEFAULT = 0,
    TARE_POOLING_MEAN = 1,
    TARE_POOLING_FIRST = 2,
    TARE_POOLING_LAST = 3
};

/* What is then done to the vector's length. */
typedef int32_t tare_scaling;
enum {
    /* What the model's files say, or else unit length. */
    TARE_SCALING_DEFAULT = 0,
    TARE_SCALING_UNIT = 1, /* so that a dot product is a cosine */
    TARE_SCALING_NONE = 2
};

enum {
    TARE_EMBED_TRUNCATE = 1, /* a text that is too long loses its end, instead of being refused */
    TARE_EMBED_PARSE_CONTROL = 2 /* a text may spell control tokens */
};

typedef struct tare_embedder_options {
    uint32_t struct_size;
    uint32_t flags;
    tare_pooling pooling;
    tare_scaling scaling;
} tare_embedder_options;

typedef struct tare_embedder_info {
    uint32_t struct_size;
    uint32_t width;       /* values in a vector */
    uint32_t max_tokens;  /* in a text, special ones included: the model's context */
    tare_pooling pooling; /* neither of these two is the default */
    tare_scaling scaling;
} tare_embedder_info;

/* The model must have been opened with TARE_TASK_EMBED. This loads it, unless that is done. */
TARE_API tare_status tare_embedder_open(tare_model *model, const tare_embedder_options *options,
                                        tare_embedder **embedder, tare_error *error);
TARE_API void tare_embedder_retain(tare_embedder *embedder);
TARE_API void tare_embedder_release(tare_embedder *embedder);
TARE_API const tare_embedder_info *tare_embedder_describe(const tare_embedder *embedder);
/* Ends the computation in progress, or else the next one, with TARE_ERROR_CANCELLED. Safe from any
 * thread and from a signal handler. */
TARE_API void tare_embedder_cancel(tare_embedder *embedder);

/* Writes `vectors` [text_count, width]. `text_bytes` has the length of each text, or is null if all
 * end at their first zero byte. A text of more than `max_tokens` is TARE_ERROR_CONTEXT, and so is
 * one of more than 32 KiB plus 32 bytes for each of those. An error names the text by its index,
 * and leaves only some of the vectors written. A text that has no token at all gives zeros. */
TARE_API tare_status tare_embedder_embed(tare_embedder *embedder, const char *const *texts,
                                         const uint64_t *text_bytes, uint64_t text_count,
                                         float *vectors, tare_error *error);

/* The tokens that tare_embedder_embed computes for a text, special ones included. `tokens` has room
 * for `max_tokens`. `is_truncated`, which may be null, tells whether TARE_EMBED_TRUNCATE cut it.
 */
TARE_API tare_status tare_embedder_tokenize(const tare_embedder *embedder, const char *text,
                                            uint64_t text_bytes, tare_token *tokens,
                                            uint32_t *token_count, uint32_t *is_truncated,
                                            tare_error *error);

/* As tare_embedder_embed. `tokens` holds those of each text in turn, and `token_counts` how many
 * each has. Nothing is added to them or cut, and all are checked before any is computed. */
TARE_API tare_status tare_embedder_embed_tokens(tare_embedder *embedder, const tare_token *tokens,
                                                const uint32_t *token_counts, uint64_t text_count,
                                                float *vectors, tare_error *error);
/* The same, but neither pooled nor scaled: `states` [sum of token_counts, width] gets the last
 * hidden state of each token. */
TARE_API tare_status tare_embedder_states(tare_embedder *embedder, const tare_token *tokens,
                                          const uint32_t *token_counts, uint64_t text_count,
                                          float *states, tare_error *error);

#ifdef __cplusplus
}
#endif
#endif
