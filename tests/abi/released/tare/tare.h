/* api/tare/tare.h as released, without its comments. scripts/abi writes this file. */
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
TARE_API const char *tare_version(void);
typedef struct tare_type_info {
    uint32_t struct_size;
    tare_type type;
    const char *name;
    uint32_t block_values;
    uint32_t block_bytes;
    uint32_t alignment;
} tare_type_info;
TARE_API const tare_type_info *tare_type_describe(tare_type type);
TARE_API const tare_type_info *tare_type_find(const char *name);
typedef struct tare_budget {
    const char *pool;
    uint64_t bytes;
} tare_budget;
#define TARE_COST_TYPES 32
typedef struct tare_costs {
    uint32_t struct_size;
    const char *device;
    double launch_seconds;
    double node_seconds;
    double bytes_per_second;
    double attention_bytes_per_second;
    double attention_operations_per_second;
    double copy_seconds;
    double copy_bytes_per_second;
    double product_bytes_per_second[TARE_COST_TYPES];
    double product_operations_per_second[TARE_COST_TYPES];
} tare_costs;
enum {
    TARE_RUNTIME_IGNORE_ENVIRONMENT = 1,
    TARE_RUNTIME_NO_MMAP = 2,
    TARE_RUNTIME_ALL_DEVICES = 4
};
typedef struct tare_runtime_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t thread_count;
    uint32_t budget_count;
    const tare_budget *budgets;
    uint64_t process_bytes;
    const tare_allocator *allocator;
    tare_log_function log;
    void *log_context;
    const char *devices;
    const char *plugin_path;
    const char *plugins;
    const tare_plugin_entry *linked_plugins;
    const char *cache_folder;
    const tare_costs *const *costs;
} tare_runtime_options;
typedef struct tare_plugin_info {
    uint32_t struct_size;
    tare_status status;
    const char *name;
    const char *path;
    const char *reason;
} tare_plugin_info;
typedef struct tare_device_info {
    uint32_t struct_size;
    tare_device_kind kind;
    const char *name;
    const char *description;
    const char *plugin;
    const char *pool;
    const tare_costs *costs;
    const char *costs_source;
    const char *exclusion;
} tare_device_info;
typedef struct tare_pool_info {
    uint32_t struct_size;
    const char *name;
    uint64_t budget_bytes;
    const char *budget_source;
} tare_pool_info;
TARE_API tare_status tare_runtime_create(const tare_runtime_options *options,
                                         tare_runtime **runtime, tare_error *error);
TARE_API void tare_runtime_retain(tare_runtime *runtime);
TARE_API void tare_runtime_release(tare_runtime *runtime);
TARE_API const tare_plugin_info *tare_runtime_plugin(const tare_runtime *runtime, uint32_t index);
TARE_API const tare_device_info *tare_runtime_device(const tare_runtime *runtime, uint32_t index);
TARE_API const struct tare_custom *tare_runtime_custom(const tare_runtime *runtime,
                                                       const char *name);
TARE_API const tare_pool_info *tare_runtime_pool(const tare_runtime *runtime, uint32_t index);
TARE_API uint64_t tare_runtime_reserved_bytes(const tare_runtime *runtime, uint32_t pool);
TARE_API uint32_t tare_runtime_thread_count(const tare_runtime *runtime);
enum { TARE_CALIBRATE_AGAIN = 1 };
TARE_API tare_status tare_runtime_calibrate(tare_runtime *runtime, uint32_t flags,
                                            tare_error *error);
TARE_API const tare_allocator *tare_runtime_allocator(const tare_runtime *runtime);
TARE_API void tare_runtime_log(const tare_runtime *runtime, tare_log_level level,
                               const char *message);
TARE_API tare_status tare_source_open(tare_runtime *runtime, const char *path, tare_source **source,
                                      tare_error *error);
TARE_API tare_status tare_source_wrap(tare_runtime *runtime, const void *data, uint64_t bytes,
                                      tare_source **source, tare_error *error);
TARE_API void tare_source_retain(tare_source *source);
TARE_API void tare_source_release(tare_source *source);
TARE_API uint64_t tare_source_bytes(const tare_source *source);
TARE_API tare_status tare_source_read(const tare_source *source, uint64_t offset, void *data,
                                      uint64_t bytes, tare_error *error);
typedef uint32_t tare_tensor;
typedef int64_t tare_dim;
TARE_API tare_status tare_graph_create(tare_runtime *runtime, tare_graph **graph,
                                       tare_error *error);
TARE_API void tare_graph_retain(tare_graph *graph);
TARE_API void tare_graph_release(tare_graph *graph);
TARE_API tare_status tare_graph_status(const tare_graph *graph, tare_error *error);
TARE_API tare_dim tare_graph_symbol(tare_graph *graph, const char *name, int64_t min, int64_t max);
TARE_API uint32_t tare_graph_stage(tare_graph *graph);
TARE_API tare_tensor tare_graph_input(tare_graph *graph, const char *name, tare_type type,
                                      uint32_t rank, const tare_dim *shape);
TARE_API tare_tensor tare_graph_weight(tare_graph *graph, const char *name, tare_type type,
                                       uint32_t rank, const tare_dim *shape, tare_source *source,
                                       uint64_t offset);
TARE_API tare_tensor tare_graph_constant(tare_graph *graph, const char *name, tare_type type,
                                         uint32_t rank, const tare_dim *shape, const void *data);
TARE_API tare_tensor tare_graph_state(tare_graph *graph, const char *name, tare_type type,
                                      uint32_t rank, const tare_dim *shape);
TARE_API tare_tensor tare_graph_output(tare_graph *graph, const char *name, tare_tensor x);
TARE_API tare_tensor tare_graph_name(tare_graph *graph, const char *name, tare_tensor x);
TARE_API tare_type tare_graph_type(const tare_graph *graph, tare_tensor x);
TARE_API uint32_t tare_graph_rank(const tare_graph *graph, tare_tensor x);
TARE_API tare_dim tare_graph_dim(const tare_graph *graph, tare_tensor x, int32_t axis);
TARE_API tare_tensor tare_graph_reshape(tare_graph *graph, tare_tensor x, uint32_t rank,
                                        const tare_dim *shape);
TARE_API tare_tensor tare_graph_permute(tare_graph *graph, tare_tensor x, const uint32_t *axes);
TARE_API tare_tensor tare_graph_slice(tare_graph *graph, tare_tensor x, int32_t axis, int64_t first,
                                      int64_t count);
TARE_API tare_tensor tare_graph_cast(tare_graph *graph, tare_tensor x, tare_type type);
TARE_API tare_tensor tare_graph_concat(tare_graph *graph, tare_tensor a, tare_tensor b,
                                       int32_t axis);
TARE_API tare_tensor tare_graph_gather(tare_graph *graph, tare_tensor table, tare_tensor rows);
TARE_API tare_tensor tare_graph_write(tare_graph *graph, tare_tensor state, tare_tensor rows,
                                      tare_tensor values);
TARE_API tare_tensor tare_graph_matmul(tare_graph *graph, tare_tensor x, tare_tensor weight);
typedef struct tare_attention_options {
    uint32_t struct_size;
    float scale;
    tare_tensor spans;
    tare_tensor bias;
} tare_attention_options;
TARE_API tare_tensor tare_graph_attention(tare_graph *graph, tare_tensor queries, tare_tensor keys,
                                          tare_tensor values,
                                          const tare_attention_options *options);
TARE_API tare_tensor tare_graph_rotary_table(tare_graph *graph, tare_tensor positions,
                                             tare_tensor frequencies, float magnitude);
TARE_API tare_tensor tare_graph_rotate(tare_graph *graph, tare_tensor x, tare_tensor table,
                                       tare_pairing pairing);
TARE_API tare_tensor tare_graph_norm(tare_graph *graph, tare_op op, tare_tensor x, tare_tensor gain,
                                     tare_tensor bias, float epsilon);
TARE_API tare_tensor tare_graph_binary(tare_graph *graph, tare_op op, tare_tensor a, tare_tensor b);
TARE_API tare_tensor tare_graph_unary(tare_graph *graph, tare_op op, tare_tensor x);
typedef struct tare_convolution_options {
    uint32_t struct_size;
    tare_tensor bias;
    tare_tensor past;
    uint32_t stride;
    uint32_t dilation;
    uint32_t lookahead;
} tare_convolution_options;
TARE_API tare_tensor tare_graph_convolve(tare_graph *graph, tare_tensor x, tare_tensor weight,
                                         const tare_convolution_options *options);
TARE_API tare_tensor tare_graph_convolve_transposed(tare_graph *graph, tare_tensor x,
                                                    tare_tensor weight,
                                                    const tare_convolution_options *options);
TARE_API tare_tensor tare_graph_pick_steps(tare_graph *graph, tare_tensor x, tare_tensor past,
                                           tare_tensor steps);
TARE_API tare_tensor tare_graph_lstm(tare_graph *graph, tare_tensor gates, tare_tensor weight,
                                     tare_tensor initial);
TARE_API tare_tensor tare_graph_custom(tare_graph *graph, const struct tare_custom *custom,
                                       const tare_tensor *inputs, uint32_t input_count,
                                       const void *parameters, uint64_t parameter_bytes);
enum { TARE_PLAN_PLAIN = 1, TARE_PLAN_TRACED = 2 };
typedef struct tare_pin {
    const char *pattern;
    const char *device;
} tare_pin;
typedef struct tare_plan_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t session_count;
    uint64_t caller_bytes;
    const tare_pin *pins;
} tare_plan_options;
typedef struct tare_ledger {
    uint32_t struct_size;
    const char *pool;
    uint64_t budget;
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
    const char *pipeline_method;
} tare_ledger;
typedef struct tare_plan_info {
    uint32_t struct_size;
    uint32_t fits;
    uint32_t tile_rows;
    uint32_t step_count;
    uint64_t arena_bytes;
    uint64_t arena_lower_bound_bytes;
    double small_run_seconds;
    double large_run_seconds;
    uint64_t small_run_copied_bytes;
    uint64_t large_run_copied_bytes;
    uint32_t is_held_back;
} tare_plan_info;
typedef struct tare_resident {
    uint32_t struct_size;
    uint32_t is_state;
    const char *name;
    const char *memory;
    uint64_t bytes;
    uint32_t is_streamed;
} tare_resident;
typedef struct tare_block {
    uint32_t struct_size;
    uint32_t is_workspace;
    const char *name;
    uint64_t offset;
    uint64_t bytes;
    uint32_t first_step;
    uint32_t last_step;
} tare_block;
TARE_API tare_status tare_plan_create(tare_graph *graph, const tare_plan_options *options,
                                      tare_plan **plan, tare_error *error);
TARE_API void tare_plan_retain(tare_plan *plan);
TARE_API void tare_plan_release(tare_plan *plan);
TARE_API const tare_plan_info *tare_plan_describe(const tare_plan *plan);
TARE_API const tare_ledger *tare_plan_ledger(const tare_plan *plan, uint32_t pool);
TARE_API uint32_t tare_plan_node_count(const tare_plan *plan, uint32_t device);
TARE_API const char *tare_plan_idle_reason(const tare_plan *plan, uint32_t device);
TARE_API const tare_resident *tare_plan_resident(const tare_plan *plan, uint32_t index);
TARE_API const tare_block *tare_plan_block(const tare_plan *plan, uint32_t index);
typedef int32_t (*tare_progress_function)(void *context, uint64_t done, uint64_t total);
enum { TARE_LOAD_KEEP_PLAN = 1 };
typedef struct tare_load_options {
    uint32_t struct_size;
    tare_progress_function progress;
    void *progress_context;
    uint32_t flags;
} tare_load_options;
TARE_API tare_status tare_program_load(tare_plan *plan, const tare_load_options *options,
                                       tare_program **program, tare_error *error);
TARE_API void tare_program_retain(tare_program *program);
TARE_API void tare_program_release(tare_program *program);
TARE_API tare_plan *tare_program_plan(const tare_program *program);
TARE_API tare_status tare_session_open(tare_program *program, tare_session **session,
                                       tare_error *error);
TARE_API void tare_session_retain(tare_session *session);
TARE_API void tare_session_release(tare_session *session);
TARE_API const tare_view *tare_session_view(const tare_session *session, tare_tensor tensor);
TARE_API tare_status tare_session_run(tare_session *session, uint32_t stage, const int64_t *sizes,
                                      uint32_t size_count, tare_error *error);
TARE_API tare_status tare_session_read_state(tare_session *session, tare_tensor state,
                                             int64_t first_row, int64_t row_count, void *data,
                                             tare_error *error);
TARE_API tare_status tare_session_write_state(tare_session *session, tare_tensor state,
                                              int64_t first_row, int64_t row_count,
                                              const void *data, tare_error *error);
typedef struct tare_step {
    uint32_t struct_size;
    uint32_t node_count;
    const char *name;
    const char *device;
    uint64_t copied_bytes;
    double start_seconds;
    double seconds;
    double predicted_seconds;
} tare_step;
typedef void (*tare_trace_function)(void *context, const tare_step *step);
TARE_API tare_status tare_session_trace(tare_session *session, tare_trace_function function,
                                        void *context, tare_error *error);
TARE_API void tare_session_cancel(tare_session *session);
#ifdef __cplusplus
}
#endif
#endif
