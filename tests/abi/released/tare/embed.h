/* api/tare/embed.h as released, without its comments. scripts/abi writes this file. */
#ifndef TARE_EMBED_H
#define TARE_EMBED_H
#include <tare/models.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef struct tare_embedder tare_embedder;
typedef int32_t tare_pooling;
enum {
    TARE_POOLING_DEFAULT = 0,
    TARE_POOLING_MEAN = 1,
    TARE_POOLING_FIRST = 2,
    TARE_POOLING_LAST = 3
};
typedef int32_t tare_scaling;
enum { TARE_SCALING_DEFAULT = 0, TARE_SCALING_UNIT = 1, TARE_SCALING_NONE = 2 };
enum { TARE_EMBED_TRUNCATE = 1, TARE_EMBED_PARSE_CONTROL = 2 };
typedef struct tare_embedder_options {
    uint32_t struct_size;
    uint32_t flags;
    tare_pooling pooling;
    tare_scaling scaling;
} tare_embedder_options;
typedef struct tare_embedder_info {
    uint32_t struct_size;
    uint32_t width;
    uint32_t max_tokens;
    tare_pooling pooling;
    tare_scaling scaling;
} tare_embedder_info;
TARE_API tare_status tare_embedder_open(tare_model *model, const tare_embedder_options *options,
                                        tare_embedder **embedder, tare_error *error);
TARE_API void tare_embedder_retain(tare_embedder *embedder);
TARE_API void tare_embedder_release(tare_embedder *embedder);
TARE_API const tare_embedder_info *tare_embedder_describe(const tare_embedder *embedder);
TARE_API void tare_embedder_cancel(tare_embedder *embedder);
TARE_API tare_status tare_embedder_embed(tare_embedder *embedder, const char *const *texts,
                                         const uint64_t *text_bytes, uint64_t text_count,
                                         float *vectors, tare_error *error);
TARE_API tare_status tare_embedder_tokenize(const tare_embedder *embedder, const char *text,
                                            uint64_t text_bytes, tare_token *tokens,
                                            uint32_t *token_count, uint32_t *is_truncated,
                                            tare_error *error);
TARE_API tare_status tare_embedder_embed_tokens(tare_embedder *embedder, const tare_token *tokens,
                                                const uint32_t *token_counts, uint64_t text_count,
                                                float *vectors, tare_error *error);
TARE_API tare_status tare_embedder_states(tare_embedder *embedder, const tare_token *tokens,
                                          const uint32_t *token_counts, uint64_t text_count,
                                          float *states, tare_error *error);
#ifdef __cplusplus
}
#endif
#endif
