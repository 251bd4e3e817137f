/* The tare runtime: build a graph, plan its memory, load it and run it.
 *
 *     graph --plan--> plan --load--> program --open--> session --run--> outputs
 *
 * Handles are counted references, and each holds those it was made from, so they can be released
 * in any order; releasing null does nothing. A graph or a session belongs to one thread at a time;
 * other handles can be shared freely. Pointers that a handle returns live as long as it does, and
 * functions that take an index return null past the end. */
#ifndef TARE_H
#define TARE_H

#include <tare/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tare_runtime tare_runtime;
typedef struct tare_source tare_source;
typedef struct tare_graph tare_graph;
typedef struct tare_plan tare_plan;
typedef struct tare_program tare_program;
typedef struct tare_session tare_session;

/* The library's version, as "major.minor.patch". */
TARE_API const char *tare_version(void);

typedef struct tare_type_info {
    uint32_t struct_size;
    tare_type type;
    const char *name;      /* "f16", "q4_k" */
    uint32_t block_values; /* a row is a whole number of blocks */
    uint32_t block_bytes;
    uint32_t alignment; /* of a block, in bytes */
} tare_type_info;

/* Both return null for a type that does not exist. */
TARE_API const tare_type_info *tare_type_describe(tare_type type);
TARE_API const tare_type_info *tare_type_find(const char *name);

/* ---- Runtime: plugins, threads, and one account per pool of memory ---- */

typedef struct tare_budget {
    const char *pool; /* "host", or a device with memory of its own */
    uint64_t bytes;
} tare_budget;

#define TARE_COST_TYPES 32

/* How fast a device is. A rate that is 0 takes the default for its kind of device. */
typedef struct tare_costs {
    uint32_t struct_size;
    const char *device;
    double launch_seconds;             /* to start a run of nodes and see it end */
    double node_seconds;               /* for each node, however small */
    double bytes_per_second;           /* read and written by operators other than those below */
    double attention_bytes_per_second; /* of keys and values, for one token */
    double attention_operations_per_second;
    double copy_seconds; /* to or from the host, however few bytes */
    double copy_bytes_per_second;
    /* Matrix products, by the type of the weight; the entry for TARE_TYPE_NONE stands in for those
     * that are 0. Bytes are the weight's, for one row; a multiply-add is two operations. */
    double product_bytes_per_second[TARE_COST_TYPES];
    double product_operations_per_second[TARE_COST_TYPES];
} tare_costs;

enum {
    TARE_RUNTIME_IGNORE_ENVIRONMENT = 1, /* read no environment variable */
    TARE_RUNTIME_NO_MMAP = 2,            /* read weights into allocated memory */
    TARE_RUNTIME_ALL_DEVICES = 4         /* start every driver, to list even devices not in use */
};

typedef struct tare_runtime_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t thread_count; /* default: from CPU affinity and the cgroup quota */
    uint32_t budget_count;
    const tare_budget *budgets; /* default: what each pool has available now */
    uint64_t process_bytes;     /* the application's own memory, to count in the host pool */
    const tare_allocator *allocator;
    tare_log_function log; /* default: silence */
    void *log_context;
    /* Device names in order of preference, with commas between. Each takes every node that it
     * supports and that fits, and the CPU takes the rest. With no name, costs decide among all but
     * software GPUs; "-NAME" leaves a device out. Default: TARE_DEVICES. */
    const char *devices;
    /* Absolute folders, with colons between, searched before TARE_PLUGIN_PATH and before the
     * folder `tare` beside the library. */
    const char *plugin_path;
    /* The plugins that may be opened, with commas between: "cpu" is libtare-cpu.so. Default: all.
     */
    const char *plugins;
    /* Plugins linked into the application, ended by null. They come before any file. */
    const tare_plugin_entry *linked_plugins;
    /* For compiled pipelines and measurements; empty keeps nothing on disk. Default: TARE_CACHE, or
     * else `tare` in the user's cache folder. */
    const char *cache_folder;
    /* Ended by null, and copied. They replace this machine's measurements, and admit the software
     * GPUs that they describe. */
    const tare_costs *const *costs;
} tare_runtime_options;

typedef struct tare_plugin_info {
    uint32_t struct_size;
    tare_status status; /* TARE_OK if it is in use */
    const char *name;
    const char *path;   /* the file or folder tried; empty for a linked plugin */
    const char *reason; /* why it, or some of its devices, were passed over; or empty */
} tare_plugin_info;

typedef struct tare_device_info {
    uint32_t struct_size;
    tare_device_kind kind;
    const char *name;
    const char *description;
    const char *plugin;
    const char *pool;
    const tare_costs *costs;  /* with every rate filled in */
    const char *costs_source; /* "given", "measured" or "default" */
    const char *exclusion;    /* why plans do not use it; null if they may */
} tare_device_info;

typedef struct tare_pool_info {
    uint32_t struct_size;
    const char *name;
    uint64_t budget_bytes;
    const char *budget_source; /* in words: "set by the caller", "cgroup /a/b" */
} tare_pool_info;

TARE_API tare_status tare_runtime_create(const tare_runtime_options *options,
                                         tare_runtime **runtime, tare_error *error);
TARE_API void tare_runtime_retain(tare_runtime *runtime);
TARE_API void tare_runtime_release(tare_runtime *runtime);

TARE_API const tare_plugin_info *tare_runtime_plugin(const tare_runtime *runtime, uint32_t index);
TARE_API const tare_device_info *tare_runtime_device(const tare_runtime *runtime, uint32_t index);
/* A custom operator that a plugin supplies, or null. The first plugin with that name wins. */
TARE_API const struct tare_custom *tare_runtime_custom(const tare_runtime *runtime,
                                                       const char *name);
/* Pool 0 is the host. */
TARE_API const tare_pool_info *tare_runtime_pool(const tare_runtime *runtime, uint32_t index);
/* What the programs now loaded have reserved from a pool. */
TARE_API uint64_t tare_runtime_reserved_bytes(const tare_runtime *runtime, uint32_t pool);
TARE_API uint32_t tare_runtime_thread_count(const tare_runtime *runtime);

enum {
    TARE_CALIBRATE_AGAIN = 1 /* also devices that have been measured before */
};

/* Times the devices that plans may use and whose costs were not given, for about two seconds and
 * within the budgets, and keeps the figures in the cache folder for later runtimes. Software GPUs
 * are not timed. No other thread may use the runtime meanwhile. */
TARE_API tare_status tare_runtime_calibrate(tare_runtime *runtime, uint32_t flags,
                                            tare_error *error);

/* For libraries built on tare, so that they share the application's allocator and log. */
TARE_API const tare_allocator *tare_runtime_allocator(const tare_runtime *runtime);
TARE_API void tare_runtime_log(const tare_runtime *runtime, tare_log_level level,
                               const char *message);

/* ---- Sources: the bytes that weights refer to ---- */

/* Opens a regular file. Nothing is read or mapped until it is asked for. */
TARE_API tare_status tare_source_open(tare_runtime *runtime, const char *path, tare_source **source,
                                      tare_error *error);
/* Refers to the caller's memory, which must outlive every graph that uses it, unchanged. */
TARE_API tare_status tare_source_wrap(tare_runtime *runtime, const void *data, uint64_t bytes,
                                      tare_source **source, tare_error *error);
TARE_API void tare_source_retain(tare_source *source);
TARE_API void tare_source_release(tare_source *source);
TARE_API uint64_t tare_source_bytes(const tare_source *source);
/* Reads exactly `bytes`, or fails. */
TARE_API tare_status tare_source_read(const tare_source *source, uint64_t offset, void *data,
                                      uint64_t bytes, tare_error *error);

/* ---- Graphs ----
 *
 * Building calls return a tensor, or 0 on failure. The graph keeps its first error and later calls
 * do nothing, so one check at the end is enough: tare_graph_status, or tare_plan_create itself.
 * Nodes take effect in the order they were added. Planning freezes the graph. */

/* A tensor of one graph. 0 is none, and consecutive declarations get consecutive numbers. */
typedef uint32_t tare_tensor;
/* A dimension: a positive size, or the value that tare_graph_symbol returned. */
typedef int64_t tare_dim;

TARE_API tare_status tare_graph_create(tare_runtime *runtime, tare_graph **graph,
                                       tare_error *error);
TARE_API void tare_graph_retain(tare_graph *graph);
TARE_API void tare_graph_release(tare_graph *graph);
TARE_API tare_status tare_graph_status(const tare_graph *graph, tare_error *error);

/* A size that each run chooses, from `min` (which may be 0) to `max`. Declare the batch size
 * first: the first symbol that a stage uses selects among its schedules. */
TARE_API tare_dim tare_graph_symbol(tare_graph *graph, const char *name, int64_t min, int64_t max);

/* Ends the current stage and returns the next one's number; a new graph is in stage 0. Stages run
 * one at a time and share an arena. They have weights, state and inputs in common, but not the
 * results of operators. */
TARE_API uint32_t tare_graph_stage(tare_graph *graph);

/* F32 or I32 values that the caller supplies. Runs leave them unchanged. */
TARE_API tare_tensor tare_graph_input(tare_graph *graph, const char *name, tare_type type,
                                      uint32_t rank, const tare_dim *shape);
/* Dense constant data at `offset` in a source. Operators on weights alone run once, at load. */
TARE_API tare_tensor tare_graph_weight(tare_graph *graph, const char *name, tare_type type,
                                       uint32_t rank, const tare_dim *shape, tare_source *source,
                                       uint64_t offset);
/* A weight whose data the graph copies now. */
TARE_API tare_tensor tare_graph_constant(tare_graph *graph, const char *name, tare_type type,
                                         uint32_t rank, const tare_dim *shape, const void *data);
/* F32, F16 or Q8_0 values that each session keeps between runs. They start as zeros. */
TARE_API tare_tensor tare_graph_state(tare_graph *graph, const char *name, tare_type type,
                                      uint32_t rank, const tare_dim *shape);
/* Makes an F32 or I32 tensor a result of the current stage. Returns the tensor to read. */
TARE_API tare_tensor tare_graph_output(tare_graph *graph, const char *name, tare_tensor x);
/* Names a tensor in messages and pictures of the plan. Returns it. */
TARE_API tare_tensor tare_graph_name(tare_graph *graph, const char *name, tare_tensor x);

/* These return 0 for a tensor or axis that does not exist. A negative axis counts from the end,
 * here and below. */
TARE_API tare_type tare_graph_type(const tare_graph *graph, tare_tensor x);
TARE_API uint32_t tare_graph_rank(const tare_graph *graph, tare_tensor x);
TARE_API tare_dim tare_graph_dim(const tare_graph *graph, tare_tensor x, int32_t axis);

/* Views, which copy only when strides cannot express them. A symbolic axis is never split, merged
 * or sliced. `axes` has one entry for each axis of x. */
TARE_API tare_tensor tare_graph_reshape(tare_graph *graph, tare_tensor x, uint32_t rank,
                                        const tare_dim *shape);
TARE_API tare_tensor tare_graph_permute(tare_graph *graph, tare_tensor x, const uint32_t *axes);
TARE_API tare_tensor tare_graph_slice(tare_graph *graph, tare_tensor x, int32_t axis, int64_t first,
                                      int64_t count);

/* A dense copy: any weight type to F32, F32 to F16, or an unquantised type to itself. Weights of
 * F32, F16 or BF16 can also be quantised, to Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K or Q6_K; a
 * block with a value that is not finite, or too large for its F16 scale, is then not finite.
 * Loading casts a weight, or a transposed matrix of them, in tiles, and never holds it whole. */
TARE_API tare_tensor tare_graph_cast(tare_graph *graph, tare_tensor x, tare_type type);
/* Joins along an axis of fixed size. */
TARE_API tare_tensor tare_graph_concat(tare_graph *graph, tare_tensor a, tare_tensor b,
                                       int32_t axis);

/* table [n, ...] of any weight type, rows I32 [m] -> [m, ...] */
TARE_API tare_tensor tare_graph_gather(tare_graph *graph, tare_tensor table, tare_tensor rows);
/* Stores values [m, ...] in the given rows I32 [m] of state [n, ...], converting them to its type.
 * The rows should be distinct. Returns the state, which later nodes see changed. */
TARE_API tare_tensor tare_graph_write(tare_graph *graph, tare_tensor state, tare_tensor rows,
                                      tare_tensor values);

/* x [..., m, k] times the transpose of weight [n, k] -> [..., m, n]. The weight has any weight
 * type, and may have the same leading axes as x, for a batch of products. Against quantised
 * weights a device may round x to 8 bits in blocks; against those or F16 ones, it may instead round
 * both to the precision of F16. Sums are F32. */
TARE_API tare_tensor tare_graph_matmul(tare_graph *graph, tare_tensor x, tare_tensor weight);

typedef struct tare_attention_options {
    uint32_t struct_size;
    float scale; /* default: 1 / sqrt(width) */
    /* I32 [tokens, 2]: each token sees the slots from the first number up to, and without, the
     * second. That expresses causal masks, windows and several sequences in one batch. An empty
     * span gives zeros. Default: every slot. */
    tare_tensor spans;
    tare_tensor bias; /* [heads or 1, tokens, slots], added to the scaled scores */
} tare_attention_options;

/* queries [tokens, heads, width], keys and values [slots, kv_heads, width] -> as queries.
 * Keys and values are both F32, F16 or Q8_0; each of their heads serves heads / kv_heads
 * consecutive query heads. The matrix of scores is never formed. */
TARE_API tare_tensor tare_graph_attention(tare_graph *graph, tare_tensor queries, tare_tensor keys,
                                          tare_tensor values,
                                          const tare_attention_options *options);

/* positions I32 [tokens], frequencies [pairs] -> [tokens, 2, pairs]: the cosines, then the sines,
 * of the F32 product position * frequency, each times `magnitude`. */
TARE_API tare_tensor tare_graph_rotary_table(tare_graph *graph, tare_tensor positions,
                                             tare_tensor frequencies, float magnitude);
/* Turns each pair (a, b) of x [tokens, heads, width] into (a cos - b sin, a sin + b cos). Elements
 * past 2 * pairs stay as they are. */
TARE_API tare_tensor tare_graph_rotate(tare_graph *graph, tare_tensor x, tare_tensor table,
                                       tare_pairing pairing);

/* TARE_OP_LAYER_NORM or TARE_OP_RMS_NORM along the last axis; gain and bias are [width] or 0. */
TARE_API tare_tensor tare_graph_norm(tare_graph *graph, tare_op op, tare_tensor x, tare_tensor gain,
                                     tare_tensor bias, float epsilon);
/* A binary operator, with NumPy's broadcasting. */
TARE_API tare_tensor tare_graph_binary(tare_graph *graph, tare_op op, tare_tensor a, tare_tensor b);
TARE_API tare_tensor tare_graph_unary(tare_graph *graph, tare_op op, tare_tensor x);

/* A signal is [steps, channels], or [frames, steps, channels] with its steps counted through all
 * the frames. Only the first axis may be symbolic: frames of a fixed length let one symbol serve
 * signals of several rates. `past` is [n, channels] and holds the steps from -n to -1, or is 0. Any
 * other step outside the signal reads as zeros. */
typedef struct tare_convolution_options {
    uint32_t struct_size;
    tare_tensor bias; /* [outputs] */
    tare_tensor past;
    uint32_t stride;    /* default 1 */
    uint32_t dilation;  /* default 1 */
    uint32_t lookahead; /* in steps of the longer signal; default 0, which is causal */
} tare_convolution_options;

/* x [..., steps, channels], weight [outputs, taps, channels] -> [..., steps / stride, outputs].
 * Step t of the result is the sum over k of weight[:, k] times x at the step
 * (t + 1) * stride - 1 + lookahead - (taps - 1 - k) * dilation. A stride above 1 must divide
 * `steps`, which is then fixed. */
TARE_API tare_tensor tare_graph_convolve(tare_graph *graph, tare_tensor x, tare_tensor weight,
                                         const tare_convolution_options *options);
/* x [frames, steps, channels], weight [outputs, taps, channels] -> [frames, steps * stride,
 * outputs]; a signal of two axes has one step a frame. Step t of x, times weight[:, k], is added to
 * the result's step t * stride + k * dilation - lookahead. */
TARE_API tare_tensor tare_graph_convolve_transposed(tare_graph *graph, tare_tensor x,
                                                    tare_tensor weight,
                                                    const tare_convolution_options *options);
/* A signal x, steps I32 [m] -> those steps, as [m, channels]. It makes padding of any kind, and the
 * `past` of the next run. */
TARE_API tare_tensor tare_graph_pick_steps(tare_graph *graph, tare_tensor x, tare_tensor past,
                                           tare_tensor steps);

/* gates [steps, 4 * width], weight [4 * width, width] -> [steps, 2, width]: the hidden values and
 * the cells after each step. `gates` is the input's share, biases included, in PyTorch's order:
 * input, forget, cell, output. `initial` is [2, width], or 0 for zeros. */
TARE_API tare_tensor tare_graph_lstm(tare_graph *graph, tare_tensor gates, tare_tensor weight,
                                     tare_tensor initial);

/* The application's own operator (see plugin.h), or one from tare_runtime_custom, on 1 to
 * TARE_MAX_INPUTS inputs. The graph copies `custom` and the parameters, which may be null. */
TARE_API tare_tensor tare_graph_custom(tare_graph *graph, const struct tare_custom *custom,
                                       const tare_tensor *inputs, uint32_t input_count,
                                       const void *parameters, uint64_t parameter_bytes);

/* ---- Plans: every byte, before any weight is read ---- */

enum {
    TARE_PLAN_PLAIN = 1, /* fuse nothing and give each tensor bytes of its own, to find faults */
    TARE_PLAN_TRACED = 2 /* launch each step by itself, so that tare_session_trace can time it */
};

/* Nodes that read a weight or state whose name matches run on that device, whatever it costs. The
 * pattern is as in a shell: "blk.*.ffn_*". The first pin that matches counts. */
typedef struct tare_pin {
    const char *pattern;
    const char *device;
} tare_pin;

typedef struct tare_plan_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t session_count; /* how many may be open at once; default 1 */
    uint64_t caller_bytes;  /* host memory that the caller keeps for this plan, as overhead */
    const tare_pin *pins;   /* ended by one without a pattern; copied */
} tare_plan_options;

/* What a plan takes from one pool, in bytes. The seven lines add up to `total`. */
typedef struct tare_ledger {
    uint32_t struct_size;
    const char *pool;
    uint64_t budget; /* the pool's budget, less what loaded programs held at planning */
    /* The smallest budget under which this graph would be loaded. For a device's pool it is 0 if
     * the host can take over, and otherwise a budget that is enough. */
    uint64_t min_budget;
    uint64_t total;
    uint64_t weights;
    uint64_t state;
    uint64_t activations;
    uint64_t workspace;
    uint64_t staging;
    uint64_t pipelines;
    uint64_t overhead;
    uint32_t pipeline_count;
    const char *pipeline_method; /* how their bytes were obtained, in words; empty if none */
} tare_ledger;

typedef struct tare_plan_info {
    uint32_t struct_size;
    uint32_t fits;
    uint32_t tile_rows; /* rows that fused nodes work on at once to save memory; 0 if not limited */
    uint32_t step_count; /* of the schedule that needs the largest arena */
    uint64_t arena_bytes;
    uint64_t arena_lower_bound_bytes; /* the most that is live at once */
    /* Predicted for the first stage in its smallest schedule, normally for one row, and in its
     * largest. Attention is taken to see half of its slots. */
    double small_run_seconds;
    double large_run_seconds;
    uint64_t small_run_copied_bytes; /* between devices */
    uint64_t large_run_copied_bytes;
    /* A device got less than it could run, because one tensor would be larger than its buffers can
     * be. Lower bounds on the symbols may help. */
    uint32_t is_held_back;
} tare_plan_info;

/* A weight or state in the memory of one device. One that several read is listed for each. */
typedef struct tare_resident {
    uint32_t struct_size;
    uint32_t is_state;
    const char *name;   /* empty if it has none */
    const char *memory; /* "host", or a device with buffers of its own */
    uint64_t bytes;
    uint32_t is_streamed; /* it is copied to another device in some runs */
} tare_resident;

/* A tensor or a workspace in the arena, live from `first_step` to `last_step` inclusive. */
typedef struct tare_block {
    uint32_t struct_size;
    uint32_t is_workspace;
    const char *name;
    uint64_t offset;
    uint64_t bytes;
    uint32_t first_step;
    uint32_t last_step;
} tare_block;

/* Makes the fastest plan that fits the budgets, for a workload of 512 rows in large runs and 128 in
 * small ones. If none fits it still succeeds, with the smallest plan, which can be read but not
 * loaded. */
TARE_API tare_status tare_plan_create(tare_graph *graph, const tare_plan_options *options,
                                      tare_plan **plan, tare_error *error);
TARE_API void tare_plan_retain(tare_plan *plan);
TARE_API void tare_plan_release(tare_plan *plan);
TARE_API const tare_plan_info *tare_plan_describe(const tare_plan *plan);
/* Pools and devices are numbered as in the runtime. */
TARE_API const tare_ledger *tare_plan_ledger(const tare_plan *plan, uint32_t pool);
TARE_API uint32_t tare_plan_node_count(const tare_plan *plan, uint32_t device);
/* Why a device has no node, in words; empty if it has some. */
TARE_API const char *tare_plan_idle_reason(const tare_plan *plan, uint32_t device);
TARE_API const tare_resident *tare_plan_resident(const tare_plan *plan, uint32_t index);
/* The blocks of the largest arena. */
TARE_API const tare_block *tare_plan_block(const tare_plan *plan, uint32_t index);

/* ---- Programs: a plan with its weights, shared by sessions ---- */

/* Returning nonzero cancels the work. */
typedef int32_t (*tare_progress_function)(void *context, uint64_t done, uint64_t total);

enum {
    TARE_LOAD_KEEP_PLAN = 1 /* if the pipelines outgrow the budget, refuse rather than plan again */
};

typedef struct tare_load_options {
    uint32_t struct_size;
    tare_progress_function progress; /* in bytes of weights */
    void *progress_context;
    uint32_t flags;
} tare_load_options;

/* Reserves the plan's totals from the runtime's accounts, or fails with TARE_ERROR_BUDGET before
 * it reads a weight. Pipelines are built and measured first, and the plan is settled on what they
 * really take. A mapped file must not shrink while the program lives. */
TARE_API tare_status tare_program_load(tare_plan *plan, const tare_load_options *options,
                                       tare_program **program, tare_error *error);
TARE_API void tare_program_retain(tare_program *program);
TARE_API void tare_program_release(tare_program *program);
/* The plan as it was settled. */
TARE_API tare_plan *tare_program_plan(const tare_program *program);

/* ---- Sessions: state and arenas. Once one is open, none of its calls allocates. ---- */

TARE_API tare_status tare_session_open(tare_program *program, tare_session **session,
                                       tare_error *error);
TARE_API void tare_session_retain(tare_session *session);
TARE_API void tare_session_release(tare_session *session);

/* Where an input or output lies, to fill or read it in place; null for any other tensor. Its shape
 * has each symbol at its largest, and its address and strides hold for every run. So a tensor whose
 * only symbolic axis is the first is a plain C array. */
TARE_API const tare_view *tare_session_view(const tare_session *session, tare_tensor tensor);

/* Runs a stage to its end. `sizes` holds a value for each of the graph's symbols, in the order
 * they were declared. Sizes, and inputs that serve as rows or spans, are checked first: one out of
 * range is TARE_ERROR_BOUNDS and changes nothing. */
TARE_API tare_status tare_session_run(tare_session *session, uint32_t stage, const int64_t *sizes,
                                      uint32_t size_count, tare_error *error);

/* Copy `row_count` rows of a state, along its first axis, to or from dense memory. The values have
 * the state's own type and shape, however its device keeps them. */
TARE_API tare_status tare_session_read_state(tare_session *session, tare_tensor state,
                                             int64_t first_row, int64_t row_count, void *data,
                                             tare_error *error);
TARE_API tare_status tare_session_write_state(tare_session *session, tare_tensor state,
                                              int64_t first_row, int64_t row_count,
                                              const void *data, tare_error *error);

/* A group of nodes, or a copy between devices, that has just run. */
typedef struct tare_step {
    uint32_t struct_size;
    uint32_t node_count; /* 0 for a copy */
    const char *name;
    const char *device; /* for a copy, where it goes */
    uint64_t copied_bytes;
    double start_seconds; /* on the monotonic clock */
    double seconds;
    double predicted_seconds; /* for the sizes of this run */
} tare_step;

typedef void (*tare_trace_function)(void *context, const tare_step *step);

/* Reports each step of later runs, on the thread that runs them. Needs TARE_PLAN_TRACED. */
TARE_API tare_status tare_session_trace(tare_session *session, tare_trace_function function,
                                        void *context, tare_error *error);

/* Ends the run in progress, or else the next one, with TARE_ERROR_CANCELLED. Rows of state that
 * the run would have written are then undefined. Safe from any thread and from a signal handler. */
TARE_API void tare_session_cancel(tare_session *session);

#ifdef __cplusplus
}
#endif
#endif
