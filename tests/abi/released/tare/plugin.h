/* api/tare/plugin.h as released, without its comments. scripts/abi writes this file. */
#ifndef TARE_PLUGIN_H
#define TARE_PLUGIN_H
#include <tare/base.h>
#ifdef __cplusplus
extern "C" {
#endif
#define TARE_PLUGIN_VERSION 1
typedef void (*tare_task_function)(void *context, uint32_t task, uint32_t worker);
typedef int32_t tare_demand;
enum { TARE_DEMAND_NONE = 0, TARE_DEMAND_HARDWARE = 1, TARE_DEMAND_ALL = 2 };
typedef struct tare_host {
    uint32_t struct_size;
    uint32_t min_version;
    uint32_t max_version;
    uint32_t worker_count;
    const tare_allocator *allocator;
    void *context;
    tare_log_function log;
    void (*parallel)(void *context, tare_task_function function, void *function_context,
                     uint32_t task_count);
    const char *(*environment)(void *context, const char *name);
    tare_demand (*demand)(void *context, const char *prefix);
    const char *cache_folder;
} tare_host;
enum { TARE_BUFFER_HOST = 1, TARE_BUFFER_MAPPED = 2 };
typedef struct tare_buffer_type {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    uint32_t in_device_pool;
    uint32_t alignment;
    uint64_t max_bytes;
    uint64_t slack_bytes;
} tare_buffer_type;
typedef struct tare_device {
    uint32_t struct_size;
    tare_device_kind kind;
    const char *name;
    const char *description;
    void *state;
    const tare_buffer_type *const *buffer_types;
    uint32_t buffer_type_count;
    uint64_t pool_bytes;
    uint64_t overhead_bytes;
    uint64_t pool_overhead_bytes;
    uint64_t work_bytes;
    uint32_t is_software;
    const char *identity;
} tare_device;
typedef struct tare_buffer {
    void *handle;
    void *data;
    uint64_t bytes;
} tare_buffer;
typedef struct tare_custom_call {
    uint32_t struct_size;
    uint32_t input_count;
    const tare_view *const *inputs;
    tare_view *result;
    const void *parameters;
    uint64_t parameter_bytes;
    const tare_host *host;
    void *workspace;
    const int32_t *cancelled;
} tare_custom_call;
typedef struct tare_custom {
    uint32_t struct_size;
    const char *name;
    void *context;
    tare_status (*shape)(void *context, const tare_custom_call *call, tare_error *error);
    uint64_t (*workspace)(void *context, const tare_custom_call *call);
    tare_status (*run)(void *context, const tare_custom_call *call, tare_error *error);
} tare_custom;
enum { TARE_OPERAND_WEIGHT = 1, TARE_OPERAND_STATE = 2, TARE_OPERAND_VIEW = 4 };
#define TARE_FIXED (-1)
#define TARE_FOREVER UINT32_MAX
typedef struct tare_operand {
    uint32_t struct_size;
    tare_type type;
    uint32_t flags;
    uint32_t rank;
    int64_t shape[TARE_MAX_RANK];
    int64_t strides[TARE_MAX_RANK];
    int32_t symbols[TARE_MAX_RANK];
    uint32_t storage;
    uint32_t last_use;
    uint32_t layout;
    uint32_t buffer;
    uint64_t offset;
    int64_t part_rows;
} tare_operand;
typedef struct tare_window {
    int32_t stride;
    int32_t dilation;
    int32_t first_step;
} tare_window;
typedef struct tare_node {
    uint32_t struct_size;
    tare_op op;
    uint32_t input_count;
    const tare_operand *const *inputs;
    const tare_operand *result;
    float real;
    int32_t integer;
    const void *parameters;
    uint64_t parameter_bytes;
    const tare_custom *custom;
} tare_node;
#define TARE_GROUP_PIPELINES 8
typedef struct tare_group {
    uint32_t struct_size;
    uint32_t first;
    uint32_t node_count;
    uint32_t tile_rows;
    uint64_t kernel;
    uint64_t workspace_bytes;
    uint64_t command_bytes;
    const tare_operand *overwrites;
    uint32_t workspace_buffer;
    uint64_t workspace_offset;
    uint32_t pipeline_count;
    uint64_t pipelines[TARE_GROUP_PIPELINES];
} tare_group;
typedef struct tare_pipeline_set {
    uint32_t struct_size;
    uint32_t count;
    const uint64_t *keys;
    uint64_t pool_bytes;
    uint64_t host_bytes;
    const char *method;
} tare_pipeline_set;
typedef struct tare_layout {
    uint32_t struct_size;
    uint32_t id;
    uint64_t bytes;
} tare_layout;
typedef struct tare_exchange {
    uint32_t struct_size;
    uint32_t is_write;
    const tare_operand *state;
    const tare_buffer *buffer;
    int64_t first_row;
    int64_t row_count;
    void *data;
} tare_exchange;
typedef struct tare_work {
    uint32_t struct_size;
    uint32_t group_count;
    const tare_group *const *groups;
    const tare_node *const *nodes;
    const tare_buffer *buffers;
    void *pipelines;
} tare_work;
typedef uint64_t tare_fence;
typedef struct tare_launch {
    uint32_t struct_size;
    uint32_t size_count;
    const int64_t *sizes;
    tare_fence after;
    const int32_t *cancelled;
} tare_launch;
typedef struct tare_copy {
    uint32_t struct_size;
    const tare_buffer *from;
    const tare_buffer *to;
    uint64_t from_offset;
    uint64_t to_offset;
    uint64_t bytes;
    tare_fence after;
} tare_copy;
typedef struct tare_plugin {
    uint32_t struct_size;
    uint32_t version;
    const char *name;
    const tare_device *const *devices;
    uint32_t device_count;
    void (*close)(const struct tare_plugin *plugin);
    void (*offer)(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group);
    void (*layout)(const tare_device *device, const tare_operand *state,
                   const tare_node *const *uses, uint32_t use_count, tare_layout *layout);
    tare_status (*exchange)(const tare_device *device, const tare_exchange *exchange,
                            tare_error *error);
    tare_status (*prepare)(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error);
    void (*discard)(const tare_device *device, void *commands);
    tare_status (*launch)(const tare_device *device, void *commands, const tare_launch *launch,
                          tare_fence *done, tare_error *error);
    tare_status (*wait)(const tare_device *device, tare_fence fence, tare_error *error);
    tare_status (*buffer_create)(const tare_device *device, uint32_t type, uint64_t bytes,
                                 tare_buffer *buffer, tare_error *error);
    void (*buffer_destroy)(const tare_device *device, const tare_buffer *buffer);
    tare_status (*copy)(const tare_device *device, const tare_copy *copy, tare_fence *done,
                        tare_error *error);
    void (*price)(const tare_device *device, tare_pipeline_set *set);
    tare_status (*compile)(const tare_device *device, tare_pipeline_set *set, void **pipelines,
                           tare_error *error);
    void (*unload)(const tare_device *device, void *pipelines);
    uint64_t resident_bytes;
    const char *notes;
    const tare_custom *const *customs;
} tare_plugin;
TARE_API tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin,
                                      tare_error *error);
#ifdef __cplusplus
}
#endif
#endif
