/* api/tare/models.h as released, without its comments. scripts/abi writes this file. */
#ifndef TARE_MODELS_H
#define TARE_MODELS_H
#include <tare/tare.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef struct tare_checkpoint tare_checkpoint;
typedef struct tare_value tare_value;
typedef struct tare_tokenizer tare_tokenizer;
typedef struct tare_model tare_model;
typedef struct tare_context tare_context;
typedef struct tare_sequence tare_sequence;
typedef int32_t tare_token;
#define TARE_NO_TOKEN (-1)
#define TARE_WHOLE_STRING UINT64_MAX
typedef struct tare_memory_file {
    const char *name;
    const void *data;
    uint64_t bytes;
} tare_memory_file;
TARE_API tare_status tare_checkpoint_open(tare_runtime *runtime, const char *path,
                                          tare_checkpoint **checkpoint, tare_error *error);
TARE_API tare_status tare_checkpoint_open_memory(tare_runtime *runtime,
                                                 const tare_memory_file *files,
                                                 tare_checkpoint **checkpoint, tare_error *error);
TARE_API void tare_checkpoint_retain(tare_checkpoint *checkpoint);
TARE_API void tare_checkpoint_release(tare_checkpoint *checkpoint);
TARE_API tare_runtime *tare_checkpoint_runtime(const tare_checkpoint *checkpoint);
typedef struct tare_tensor_info {
    uint32_t struct_size;
    tare_type type;
    const char *name;
    const char *type_name;
    uint32_t rank;
    tare_dim shape[TARE_MAX_RANK];
    uint64_t value_count;
    tare_source *source;
    uint64_t offset;
    uint64_t bytes;
} tare_tensor_info;
TARE_API const tare_tensor_info *tare_checkpoint_tensor(const tare_checkpoint *checkpoint,
                                                        uint32_t index);
TARE_API const tare_tensor_info *tare_checkpoint_find_tensor(const tare_checkpoint *checkpoint,
                                                             const char *name);
TARE_API tare_status tare_checkpoint_weight(const tare_checkpoint *checkpoint, const char *name,
                                            tare_graph *graph, tare_tensor *weight,
                                            tare_error *error);
TARE_API const tare_value *tare_checkpoint_metadata(const tare_checkpoint *checkpoint,
                                                    const char *key);
typedef int32_t tare_value_kind;
enum {
    TARE_VALUE_NONE = 0,
    TARE_VALUE_BOOLEAN = 1,
    TARE_VALUE_INTEGER = 2,
    TARE_VALUE_REAL = 3,
    TARE_VALUE_STRING = 4,
    TARE_VALUE_ARRAY = 5,
    TARE_VALUE_OBJECT = 6,
    TARE_VALUE_UNREAD = 7
};
TARE_API tare_value_kind tare_value_kind_of(const tare_value *value);
TARE_API const char *tare_value_name(const tare_value *value);
TARE_API uint32_t tare_value_count(const tare_value *value);
TARE_API const tare_value *tare_value_item(const tare_value *value, uint32_t index);
TARE_API int64_t tare_value_integer(const tare_value *value, int64_t otherwise);
TARE_API double tare_value_real(const tare_value *value, double otherwise);
TARE_API const char *tare_value_string(const tare_value *value, const char *otherwise);
enum { TARE_ENCODE_ADD_SPECIAL = 1, TARE_ENCODE_PARSE_CONTROL = 2 };
enum { TARE_DECODE_KEEP_CONTROL = 1 };
typedef struct tare_tokenizer_info {
    uint32_t struct_size;
    uint32_t token_count;
    tare_token start_token;
    uint32_t end_token_count;
    const tare_token *end_tokens;
    uint32_t max_token_bytes;
} tare_tokenizer_info;
TARE_API tare_status tare_tokenizer_open(tare_runtime *runtime, const char *path,
                                         tare_tokenizer **tokenizer, tare_error *error);
TARE_API void tare_tokenizer_retain(tare_tokenizer *tokenizer);
TARE_API void tare_tokenizer_release(tare_tokenizer *tokenizer);
TARE_API const tare_tokenizer_info *tare_tokenizer_describe(const tare_tokenizer *tokenizer);
TARE_API tare_status tare_tokenizer_encode(const tare_tokenizer *tokenizer, const char *text,
                                           uint64_t text_bytes, uint32_t flags, tare_token **tokens,
                                           uint64_t *token_count, tare_error *error);
TARE_API void tare_tokenizer_free_tokens(const tare_tokenizer *tokenizer, tare_token *tokens);
TARE_API tare_status tare_tokenizer_decode(const tare_tokenizer *tokenizer,
                                           const tare_token *tokens, uint64_t token_count,
                                           uint32_t flags, char **text, uint64_t *text_bytes,
                                           tare_error *error);
TARE_API void tare_tokenizer_free_text(const tare_tokenizer *tokenizer, char *text);
TARE_API const char *tare_tokenizer_bytes(const tare_tokenizer *tokenizer, tare_token token,
                                          uint32_t *byte_count);
TARE_API uint32_t tare_tokenizer_is_control(const tare_tokenizer *tokenizer, tare_token token);
#define TARE_CONTEXT_MAX UINT32_MAX
#define TARE_MAX_SEQUENCES 1024
enum { TARE_MODEL_TRACED = 1, TARE_MODEL_CHAT = 2 };
typedef int32_t tare_task;
enum { TARE_TASK_GENERATE = 1, TARE_TASK_EMBED = 2, TARE_TASK_SPEAK = 3 };
typedef struct tare_model_options {
    uint32_t struct_size;
    uint32_t context_tokens;
    uint32_t batch_tokens;
    uint32_t logit_rows;
    tare_type cache_type;
    uint32_t session_count;
    uint32_t flags;
    const tare_pin *pins;
    tare_task task;
    tare_type weight_type;
    uint32_t sequence_count;
} tare_model_options;
typedef struct tare_model_info {
    uint32_t struct_size;
    const char *family;
    uint64_t parameter_count;
    uint32_t layer_count;
    uint32_t width;
    uint32_t logit_count;
    uint32_t trained_context_tokens;
    uint32_t context_tokens;
    uint32_t batch_tokens;
    uint32_t logit_rows;
    tare_type cache_type;
    tare_task task;
    uint32_t sequence_count;
    uint32_t sequence_tokens;
} tare_model_info;
TARE_API tare_status tare_model_open(tare_runtime *runtime, const char *path,
                                     const tare_model_options *options, tare_model **model,
                                     tare_error *error);
TARE_API tare_status tare_model_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                            const tare_model_options *options, tare_model **model,
                                            tare_error *error);
TARE_API void tare_model_retain(tare_model *model);
TARE_API void tare_model_release(tare_model *model);
TARE_API const tare_model_info *tare_model_describe(const tare_model *model);
TARE_API tare_runtime *tare_model_runtime(const tare_model *model);
TARE_API tare_tokenizer *tare_model_tokenizer(const tare_model *model);
TARE_API const tare_value *tare_model_metadata(const tare_model *model, const char *key);
TARE_API tare_plan *tare_model_plan(const tare_model *model);
TARE_API tare_status tare_model_max_context(const tare_model *model, uint32_t *context_tokens,
                                            tare_error *error);
TARE_API tare_status tare_model_min_budget(const tare_model *model, uint32_t pool, uint64_t *bytes,
                                           tare_error *error);
TARE_API tare_status tare_model_load(tare_model *model, const tare_load_options *options,
                                     tare_error *error);
TARE_API tare_status tare_context_open(tare_model *model, tare_context **context,
                                       tare_error *error);
TARE_API void tare_context_retain(tare_context *context);
TARE_API void tare_context_release(tare_context *context);
TARE_API tare_status tare_context_trace(tare_context *context, tare_trace_function function,
                                        void *function_context, tare_error *error);
TARE_API tare_status tare_context_add_sequence(tare_context *context, tare_sequence **sequence,
                                               tare_error *error);
typedef struct tare_evaluation {
    tare_sequence *sequence;
    const tare_token *tokens;
    uint64_t token_count;
    uint32_t logit_rows;
} tare_evaluation;
TARE_API tare_status tare_context_evaluate(tare_context *context,
                                           const tare_evaluation *evaluations, uint32_t count,
                                           tare_error *error);
TARE_API tare_status tare_sequence_open(tare_model *model, tare_sequence **sequence,
                                        tare_error *error);
TARE_API tare_status tare_sequence_copy(tare_sequence *sequence, tare_sequence **copy,
                                        tare_error *error);
TARE_API void tare_sequence_retain(tare_sequence *sequence);
TARE_API void tare_sequence_release(tare_sequence *sequence);
TARE_API tare_context *tare_sequence_context(const tare_sequence *sequence);
TARE_API tare_model *tare_sequence_model(const tare_sequence *sequence);
TARE_API uint32_t tare_sequence_length(const tare_sequence *sequence);
TARE_API uint32_t tare_sequence_room(const tare_sequence *sequence);
TARE_API const tare_token *tare_sequence_tokens(const tare_sequence *sequence);
TARE_API tare_status tare_sequence_rewind(tare_sequence *sequence, uint32_t length,
                                          tare_error *error);
TARE_API void tare_sequence_cancel(tare_sequence *sequence);
TARE_API void tare_sequence_set_progress(tare_sequence *sequence, tare_progress_function function,
                                         void *function_context);
TARE_API tare_status tare_sequence_save(tare_sequence *sequence, const char *path,
                                        tare_error *error);
TARE_API tare_status tare_sequence_restore(tare_sequence *sequence, const char *path,
                                           tare_error *error);
TARE_API tare_status tare_sequence_evaluate(tare_sequence *sequence, const tare_token *tokens,
                                            uint64_t token_count, uint32_t logit_rows,
                                            tare_error *error);
TARE_API const float *tare_sequence_logits(const tare_sequence *sequence, uint32_t row);
typedef struct tare_choice {
    tare_token token;
    float log_probability;
} tare_choice;
TARE_API tare_status tare_sequence_top(tare_sequence *sequence, uint32_t row, tare_choice *choices,
                                       uint32_t count, tare_error *error);
TARE_API tare_status tare_sequence_score(tare_sequence *sequence, const tare_token *tokens,
                                         uint64_t token_count, float *log_probabilities,
                                         tare_error *error);
typedef int32_t (*tare_filter_function)(void *context, const tare_token *tokens,
                                        uint32_t token_count, float *logits, uint32_t logit_count);
typedef struct tare_sampling_options {
    uint32_t struct_size;
    float temperature;
    uint32_t top_k;
    float top_p;
    float min_p;
    float repetition_penalty;
    uint32_t repetition_tokens;
    uint64_t seed;
    tare_filter_function filter;
    void *filter_context;
} tare_sampling_options;
TARE_API tare_status tare_sequence_set_sampling(tare_sequence *sequence,
                                                const tare_sampling_options *options,
                                                tare_error *error);
TARE_API tare_status tare_sequence_sample(tare_sequence *sequence, uint32_t row, tare_token *token,
                                          tare_error *error);
#define TARE_MAX_STOPS 32
#define TARE_MAX_STOP_BYTES 256
#define TARE_MAX_CHOICES 32
enum {
    TARE_REPLY_IGNORE_END = 1,
    TARE_REPLY_SHIFT = 2,
    TARE_REPLY_PARSE_CONTROL = 4,
    TARE_REPLY_DRAFT = 8
};
typedef struct tare_reply_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t max_tokens;
    uint32_t keep_tokens;
    uint32_t stop_token_count;
    const tare_token *stop_tokens;
    const char *const *stop_strings;
    uint32_t choice_count;
} tare_reply_options;
typedef int32_t tare_stop;
enum {
    TARE_STOP_NONE = 0,
    TARE_STOP_END = 1,
    TARE_STOP_LENGTH = 2,
    TARE_STOP_STRING = 3,
    TARE_STOP_CONTEXT = 4,
    TARE_STOP_CANCELLED = 5
};
typedef struct tare_piece {
    uint32_t struct_size;
    tare_stop stop;
    tare_token token;
    uint32_t dropped_tokens;
    const char *text;
    uint64_t text_bytes;
    float log_probability;
    uint32_t choice_count;
    const tare_choice *choices;
} tare_piece;
TARE_API tare_status tare_sequence_prompt_tokens(tare_sequence *sequence, const tare_token *tokens,
                                                 uint64_t token_count,
                                                 const tare_reply_options *options,
                                                 tare_error *error);
TARE_API tare_status tare_sequence_prompt(tare_sequence *sequence, const char *text,
                                          uint64_t text_bytes, const tare_reply_options *options,
                                          tare_error *error);
TARE_API tare_status tare_sequence_next(tare_sequence *sequence, const tare_piece **piece,
                                        tare_error *error);
#ifdef __cplusplus
}
#endif
#endif
