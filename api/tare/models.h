/* Language models on the tare runtime, read from a GGUF file or a Hugging Face folder.
 *
 *     path --open--> model --open--> sequence --evaluate--> logits --sample--> token
 *                                        `------prompt, next, next, ...------> text
 *
 * Handles follow the rules of tare.h. A context, with its sequences, belongs to one thread at a
 * time; models, checkpoints and tokenizers can be shared. Wherever a runtime is asked for, null
 * makes one with default options.
 */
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
/* As a length: the text ends at its first zero byte. */
#define TARE_WHOLE_STRING UINT64_MAX

/* A file's contents in the caller's memory. They are used in place, so they must stay unchanged
 * until everything that was opened from them is released. */
typedef struct tare_memory_file {
    const char *name; /* as it would be on disk, without its folder: "config.json" */
    const void *data;
    uint64_t bytes;
} tare_memory_file;

/* ---- Checkpoints: the tensors and metadata of any such files, for graphs of your own ---- */

/* Takes what tare_model_open takes, with any architecture and with or without a config.json. It
 * reads only headers. */
TARE_API tare_status tare_checkpoint_open(tare_runtime *runtime, const char *path,
                                          tare_checkpoint **checkpoint, tare_error *error);
/* As tare_model_open_memory. */
TARE_API tare_status tare_checkpoint_open_memory(tare_runtime *runtime,
                                                 const tare_memory_file *files,
                                                 tare_checkpoint **checkpoint, tare_error *error);
TARE_API void tare_checkpoint_retain(tare_checkpoint *checkpoint);
TARE_API void tare_checkpoint_release(tare_checkpoint *checkpoint);
TARE_API tare_runtime *tare_checkpoint_runtime(const tare_checkpoint *checkpoint);

typedef struct tare_tensor_info {
    uint32_t struct_size;
    tare_type type; /* TARE_TYPE_NONE if tare lacks it */
    const char *name;
    const char *type_name; /* as the format calls it: "Q4_K", "IQ2_XS", "BOOL" */
    uint32_t rank; /* 0 for a scalar. Past TARE_MAX_RANK, `shape` has the first axes only. */
    tare_dim shape[TARE_MAX_RANK]; /* outermost first, also for GGUF */
    uint64_t value_count;
    tare_source *source;
    uint64_t offset; /* in the source, with no promise of alignment */
    uint64_t bytes;  /* all within the source; 0 if the type's size is unknown */
} tare_tensor_info;

/* Tensors are numbered in the order of the files. Both give null if there is no such tensor. */
TARE_API const tare_tensor_info *tare_checkpoint_tensor(const tare_checkpoint *checkpoint,
                                                        uint32_t index);
TARE_API const tare_tensor_info *tare_checkpoint_find_tensor(const tare_checkpoint *checkpoint,
                                                             const char *name);
/* Adds a tensor as a weight, of the same name, to a graph of the checkpoint's runtime. The graph
 * may outlive the checkpoint. A tensor that is absent is TARE_ERROR_FORMAT, and one of a type or
 * rank that tare lacks is TARE_ERROR_UNSUPPORTED; neither changes the graph. */
TARE_API tare_status tare_checkpoint_weight(const tare_checkpoint *checkpoint, const char *name,
                                            tare_graph *graph, tare_tensor *weight,
                                            tare_error *error);

/* A key of a GGUF file or of config.json, with dots between the names of nested objects; null if it
 * is absent. Those of a safetensors header are under "__metadata__". A null key gives an object of
 * all the keys of the GGUF file or of config.json. */
TARE_API const tare_value *tare_checkpoint_metadata(const tare_checkpoint *checkpoint,
                                                    const char *key);

typedef int32_t tare_value_kind;
enum {
    TARE_VALUE_NONE = 0, /* absent, or JSON's null */
    TARE_VALUE_BOOLEAN = 1,
    TARE_VALUE_INTEGER = 2,
    TARE_VALUE_REAL = 3, /* also an integer that needs more than int64_t */
    TARE_VALUE_STRING = 4,
    TARE_VALUE_ARRAY = 5,
    TARE_VALUE_OBJECT = 6,
    /* Left in a GGUF file, and only counted: a tokenizer's arrays, arrays of arrays or of more than
     * 4,096 items, and strings of more than 1 MiB. */
    TARE_VALUE_UNREAD = 7
};

/* Each of these takes null, or a value of another kind, and then gives 0, null or `otherwise`. */
TARE_API tare_value_kind tare_value_kind_of(const tare_value *value);
/* Of an object's member. */
TARE_API const char *tare_value_name(const tare_value *value);
/* Of a string's bytes, an array's items or an object's members. */
TARE_API uint32_t tare_value_count(const tare_value *value);
TARE_API const tare_value *tare_value_item(const tare_value *value, uint32_t index);
/* A boolean gives 0 or 1. */
TARE_API int64_t tare_value_integer(const tare_value *value, int64_t otherwise);
/* An integer is converted. */
TARE_API double tare_value_real(const tare_value *value, double otherwise);
TARE_API const char *tare_value_string(const tare_value *value, const char *otherwise);

/* ---- Tokenizers ---- */

enum {
    TARE_ENCODE_ADD_SPECIAL = 1,  /* add the tokens that the model expects around a whole text */
    TARE_ENCODE_PARSE_CONTROL = 2 /* text that spells a control token becomes that token */
};

enum { TARE_DECODE_KEEP_CONTROL = 1 }; /* control tokens give their spelling, and not nothing */

typedef struct tare_tokenizer_info {
    uint32_t struct_size;
    uint32_t token_count;
    tare_token start_token; /* TARE_NO_TOKEN if it has none */
    uint32_t end_token_count;
    const tare_token *end_tokens; /* each of them ends a reply */
    uint32_t max_token_bytes;
} tare_tokenizer_info;

/* Reads the tokenizer alone, so `path` may also be a GGUF file without weights. */
TARE_API tare_status tare_tokenizer_open(tare_runtime *runtime, const char *path,
                                         tare_tokenizer **tokenizer, tare_error *error);
TARE_API void tare_tokenizer_retain(tare_tokenizer *tokenizer);
TARE_API void tare_tokenizer_release(tare_tokenizer *tokenizer);
TARE_API const tare_tokenizer_info *tare_tokenizer_describe(const tare_tokenizer *tokenizer);

/* Text that is not UTF-8 is TARE_ERROR_ARGUMENT. Give `*tokens` to tare_tokenizer_free_tokens. */
TARE_API tare_status tare_tokenizer_encode(const tare_tokenizer *tokenizer, const char *text,
                                           uint64_t text_bytes, uint32_t flags, tare_token **tokens,
                                           uint64_t *token_count, tare_error *error);
TARE_API void tare_tokenizer_free_tokens(const tare_tokenizer *tokenizer, tare_token *tokens);

/* The tokens as a whole text, which loses the space that encoding may put first. Bytes that can be
 * no character become U+FFFD, and a zero follows. Give `*text` to tare_tokenizer_free_text. */
TARE_API tare_status tare_tokenizer_decode(const tare_tokenizer *tokenizer,
                                           const tare_token *tokens, uint64_t token_count,
                                           uint32_t flags, char **text, uint64_t *text_bytes,
                                           tare_error *error);
TARE_API void tare_tokenizer_free_text(const tare_tokenizer *tokenizer, char *text);

/* The bytes that a token stands for, which may be part of a character; a control token gives its
 * spelling. Null for a token that does not exist. */
TARE_API const char *tare_tokenizer_bytes(const tare_tokenizer *tokenizer, tare_token token,
                                          uint32_t *byte_count);
TARE_API uint32_t tare_tokenizer_is_control(const tare_tokenizer *tokenizer, tare_token token);

/* ---- Models ---- */

/* As a context: the longest that fits, up to the model's own. */
#define TARE_CONTEXT_MAX UINT32_MAX
#define TARE_MAX_SEQUENCES 1024

enum {
    TARE_MODEL_TRACED = 1, /* plan for tare_context_trace, which makes runs slower */
    TARE_MODEL_CHAT = 2    /* plan for a chat on each sequence; see chat.h */
};

/* What a model is planned for, and so what can be opened from it. */
typedef int32_t tare_task;
enum {
    TARE_TASK_GENERATE = 1, /* sequences and chats */
    TARE_TASK_EMBED = 2,    /* embedders; a family that generates can do this too */
    TARE_TASK_SPEAK = 3     /* speakers */
};

/* To fit the budgets, tare lowers sizes that are left 0 and logs what it chose. It never lowers one
 * that is set, and takes a batch below 32 only with a context of at most 128. */
typedef struct tare_model_options {
    uint32_t struct_size;
    uint32_t
        context_tokens; /* shared by sequences; default: the model's own for each, at most 8,192 */
    uint32_t batch_tokens; /* most tokens computed at once; default: up to 512 */
    uint32_t
        logit_rows; /* most rows of logits kept at once, up to the batch; default: one a sequence */
    tare_type cache_type;   /* F16 (default), F32 or Q8_0 */
    uint32_t session_count; /* contexts, embedders or speakers open at once; default 1 */
    uint32_t flags;
    /* Ended by one without a pattern; copied. Weights have the names that they have in the file,
     * and a layer's caches are named to match: "blk.3.key_cache", "blk.3.value_cache". */
    const tare_pin *pins;
    tare_task task; /* default: the family's own */
    /* Quantises float matrices while loading, to any type that tare_graph_cast can. The head gets
     * Q8_0, and rows that are not whole blocks a finer type with smaller ones. Default: none. */
    tare_type weight_type;
    uint32_t sequence_count; /* in each context; default 1 */
} tare_model_options;

typedef struct tare_model_info {
    uint32_t struct_size;
    const char *family; /* as config.json's model_type has it: "gpt2", "gpt_neox", "llama" */
    uint64_t parameter_count;
    uint32_t layer_count;
    uint32_t width;
    uint32_t logit_count; /* in a row; it may exceed the tokenizer's count of tokens */
    uint32_t trained_context_tokens;
    /* As planned: */
    uint32_t context_tokens;
    uint32_t batch_tokens;
    uint32_t logit_rows;
    tare_type cache_type;
    tare_task task;
    uint32_t sequence_count;
    uint32_t sequence_tokens; /* the most that one of them can hold */
} tare_model_info;

/* Reads headers and the tokenizer, and plans; it reads no weight. A model that does not fit opens
 * with its smallest plan, and is refused when it is loaded. */
TARE_API tare_status tare_model_open(tare_runtime *runtime, const char *path,
                                     const tare_model_options *options, tare_model **model,
                                     tare_error *error);
/* The same for files in memory, ended by one without a name; the list is copied. The first stands
 * for the path: a GGUF file under any name, or one of a folder's files. */
TARE_API tare_status tare_model_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                            const tare_model_options *options, tare_model **model,
                                            tare_error *error);
TARE_API void tare_model_retain(tare_model *model);
TARE_API void tare_model_release(tare_model *model);
TARE_API const tare_model_info *tare_model_describe(const tare_model *model);
TARE_API tare_runtime *tare_model_runtime(const tare_model *model);
/* Null if the files have none; such a model works on tokens alone. */
TARE_API tare_tokenizer *tare_model_tokenizer(const tare_model *model);
/* As tare_checkpoint_metadata. */
TARE_API const tare_value *tare_model_metadata(const tare_model *model, const char *key);
/* The plan made at opening or, once the model is loaded, that plan as it was settled. */
TARE_API tare_plan *tare_model_plan(const tare_model *model);

/* These two plan again, with the model's options and the budgets as they were when it opened.
 * Ask before loading if a card is in use: what is loaded there changes what is left to the host.
 * The longest context that fits, up to the model's own; 0 if none does: */
TARE_API tare_status tare_model_max_context(const tare_model *model, uint32_t *context_tokens,
                                            tare_error *error);
/* The smallest budget of a pool under which the model would be loaded, given the other pools'.
 * A card's is 0 if the host can take over: */
TARE_API tare_status tare_model_min_budget(const tare_model *model, uint32_t pool, uint64_t *bytes,
                                           tare_error *error);

/* Loads the weights, unless that is done already. Opening a sequence does it too. */
TARE_API tare_status tare_model_load(tare_model *model, const tare_load_options *options,
                                     tare_error *error);

/* ---- Contexts: a cache and working memory, shared by sequences that are computed together ---- */

TARE_API tare_status tare_context_open(tare_model *model, tare_context **context,
                                       tare_error *error);
TARE_API void tare_context_retain(tare_context *context);
TARE_API void tare_context_release(tare_context *context);
/* Reports each step of later computations, as tare_session_trace does. Needs TARE_MODEL_TRACED. */
TARE_API tare_status tare_context_trace(tare_context *context, tare_trace_function function,
                                        void *function_context, tare_error *error);

/* An empty one. More than the model was planned for is TARE_ERROR_BUDGET. */
TARE_API tare_status tare_context_add_sequence(tare_context *context, tare_sequence **sequence,
                                               tare_error *error);

/* The arguments of tare_sequence_evaluate. */
typedef struct tare_evaluation {
    tare_sequence *sequence;
    const tare_token *tokens;
    uint64_t token_count;
    uint32_t logit_rows;
} tare_evaluation;

/* Evaluates distinct sequences together. Their rows of logits add up to at most the model's. */
TARE_API tare_status tare_context_evaluate(tare_context *context,
                                           const tare_evaluation *evaluations, uint32_t count,
                                           tare_error *error);

/* ---- Sequences: tokens and their part of a context ----
 *
 * Once a context is open, only tare_sequence_prompt, saving and restoring allocate. A call that
 * is refused for its arguments changes nothing; one that is cancelled or fails keeps the batches
 * that it completed. Functions that a sequence calls back must not use its context. */

/* Opens a context, and adds a sequence to it. */
TARE_API tare_status tare_sequence_open(tare_model *model, tare_sequence **sequence,
                                        tare_error *error);
/* Adds a sequence to the same context, with the same tokens, last row of logits and sampling. It
 * computes nothing, and has no reply yet. */
TARE_API tare_status tare_sequence_copy(tare_sequence *sequence, tare_sequence **copy,
                                        tare_error *error);
TARE_API void tare_sequence_retain(tare_sequence *sequence);
/* The last release removes it from its context, and is safe from any thread. */
TARE_API void tare_sequence_release(tare_sequence *sequence);
TARE_API tare_context *tare_sequence_context(const tare_sequence *sequence);
TARE_API tare_model *tare_sequence_model(const tare_sequence *sequence);

TARE_API uint32_t tare_sequence_length(const tare_sequence *sequence);
/* How many more tokens it can take, beside the other sequences of its context. */
TARE_API uint32_t tare_sequence_room(const tare_sequence *sequence);
TARE_API const tare_token *tare_sequence_tokens(const tare_sequence *sequence);
/* Keeps the first `length` tokens. */
TARE_API tare_status tare_sequence_rewind(tare_sequence *sequence, uint32_t length,
                                          tare_error *error);
/* Ends its computation or piece in progress, or else its next one. Other sequences' replies go on.
 * Safe from any thread and from a signal handler. */
TARE_API void tare_sequence_cancel(tare_sequence *sequence);
/* Reports, in tokens, after each batch of a computation of several. Null turns that off. */
TARE_API void tare_sequence_set_progress(tare_sequence *sequence, tare_progress_function function,
                                         void *function_context);

/* Writes its tokens and cache to a file, which is replaced only once the new one is whole. */
TARE_API tare_status tare_sequence_save(tare_sequence *sequence, const char *path,
                                        tare_error *error);
/* Replaces its tokens and cache by those of a file, saved on any device. A damaged file, or one of
 * another model, is TARE_ERROR_FORMAT. */
TARE_API tare_status tare_sequence_restore(tare_sequence *sequence, const char *path,
                                           tare_error *error);

/* Appends tokens, in as many batches as it takes, and keeps the logits that follow each of the last
 * `logit_rows`. More tokens than there is room for is TARE_ERROR_CONTEXT. */
TARE_API tare_status tare_sequence_evaluate(tare_sequence *sequence, const tare_token *tokens,
                                            uint64_t token_count, uint32_t logit_rows,
                                            tare_error *error);
/* A row that the last evaluation kept, until the sequence changes; null past the last. When another
 * sequence computes, only the last row stays, and at another address. */
TARE_API const float *tare_sequence_logits(const tare_sequence *sequence, uint32_t row);

typedef struct tare_choice {
    tare_token token;
    float log_probability; /* natural, and as the model gave it, whatever the sampling */
} tare_choice;

/* Writes the `count` likeliest tokens of a row, the likeliest first. */
TARE_API tare_status tare_sequence_top(tare_sequence *sequence, uint32_t row, tare_choice *choices,
                                       uint32_t count, tare_error *error);

/* Appends tokens, and writes the natural log-probability of each after the first: `token_count` - 1
 * values. It computes the model's `logit_rows` tokens at a time, so plan for a few dozen. */
TARE_API tare_status tare_sequence_score(tare_sequence *sequence, const tare_token *tokens,
                                         uint64_t token_count, float *log_probabilities,
                                         tare_error *error);

/* Changes a copy of the logits that follow `tokens`. Minus infinity rules a token out, and ruling
 * out all is TARE_ERROR_ARGUMENT. Returning nonzero cancels the draw. */
typedef int32_t (*tare_filter_function)(void *context, const tare_token *tokens,
                                        uint32_t token_count, float *logits, uint32_t logit_count);

/* Applied in this order: penalty, filter, temperature, top-k, top-p, min-p. Zero turns each off. */
typedef struct tare_sampling_options {
    uint32_t struct_size;
    float temperature; /* 0 takes the likeliest token */
    uint32_t top_k;
    float top_p;
    float min_p;
    float repetition_penalty;   /* divides positive logits of recent tokens, multiplies negative */
    uint32_t repetition_tokens; /* how many tokens are recent; default: the whole sequence */
    uint64_t seed;
    tare_filter_function filter;
    void *filter_context;
} tare_sampling_options;

/* Sets how tokens are drawn from now on, and restarts the random numbers. Default: greedy. */
TARE_API tare_status tare_sequence_set_sampling(tare_sequence *sequence,
                                                const tare_sampling_options *options,
                                                tare_error *error);
/* Draws a token from a row of logits, without appending it. */
TARE_API tare_status tare_sequence_sample(tare_sequence *sequence, uint32_t row, tare_token *token,
                                          tare_error *error);

/* ---- Replies: streaming generation ---- */

#define TARE_MAX_STOPS 32
#define TARE_MAX_STOP_BYTES 256
#define TARE_MAX_CHOICES 32

enum {
    TARE_REPLY_IGNORE_END = 1,    /* go on past the model's end tokens */
    TARE_REPLY_SHIFT = 2,         /* at a full context, keep `keep_tokens` and the newest half */
    TARE_REPLY_PARSE_CONTROL = 4, /* a text prompt may spell control tokens */
    /* Where the text repeats itself, compute up to the model's `logit_rows` guessed tokens at once.
     * Tokens are drawn just as without it. */
    TARE_REPLY_DRAFT = 8
};

typedef struct tare_reply_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t max_tokens;  /* default: no limit */
    uint32_t keep_tokens; /* from the start; the start token stays in any case */
    uint32_t stop_token_count;
    const tare_token *stop_tokens;   /* up to TARE_MAX_STOPS, beside the model's own; copied */
    const char *const *stop_strings; /* up to TARE_MAX_STOPS, ended by null; copied */
    uint32_t choice_count;           /* for each piece to list, up to TARE_MAX_CHOICES */
} tare_reply_options;

typedef int32_t tare_stop;
enum {
    TARE_STOP_NONE = 0,
    TARE_STOP_END = 1, /* an end token or a stop token */
    TARE_STOP_LENGTH = 2,
    TARE_STOP_STRING = 3,
    TARE_STOP_CONTEXT = 4,
    TARE_STOP_CANCELLED = 5
};

typedef struct tare_piece {
    uint32_t struct_size;
    tare_stop stop;   /* nonzero on the last piece, which may still have a token and text */
    tare_token token; /* the new token; TARE_NO_TOKEN if none was drawn, or it is what ended this */
    uint32_t dropped_tokens; /* by a shift made for this piece */
    /* Whole UTF-8 characters, ended by a zero byte. Bytes that may begin a character or a stop
     * string wait for a later piece. Control tokens and stop strings give no text. */
    const char *text;
    uint64_t text_bytes;
    /* Only if the options ask for choices, and a token was drawn: */
    float log_probability; /* of that token */
    uint32_t choice_count;
    const tare_choice *choices; /* as from tare_sequence_top */
} tare_piece;

/* Appends a prompt and begins a reply to it. With TARE_REPLY_SHIFT, older tokens make room for the
 * prompt, which therefore must not lie in tare_sequence_tokens. An empty prompt goes on from the
 * sequence, or else from the start token. */
TARE_API tare_status tare_sequence_prompt_tokens(tare_sequence *sequence, const tare_token *tokens,
                                                 uint64_t token_count,
                                                 const tare_reply_options *options,
                                                 tare_error *error);
/* The same for text. In an empty sequence it gets the special tokens that the model expects. */
TARE_API tare_status tare_sequence_prompt(tare_sequence *sequence, const char *text,
                                          uint64_t text_bytes, const tare_reply_options *options,
                                          tare_error *error);
/* Generates one piece, valid until the next call on the sequence. After the last, `*piece` is null;
 * so it is on failure. The piece's token joins the sequence; an end or stop token does not.
 * The replies of a context are computed in one batch if they are asked for pieces in turn. */
TARE_API tare_status tare_sequence_next(tare_sequence *sequence, const tare_piece **piece,
                                        tare_error *error);

#ifdef __cplusplus
}
#endif
#endif
