/* The backend side of tare. A plugin is a shared library named libtare-NAME.so that exports
 * tare_plugin_open, includes only this header and never links to libtare.
 *
 * Planning asks a device pure questions (`offer`, `layout`, `price`), which create nothing. Loading
 * has it build the plan's pipelines (`compile`) before any tensor. Opening a session hands it the
 * outcome (`prepare`). Running calls `launch`, `copy` and `wait`, which must not allocate. Any
 * function may be called from several threads at once, but never for the same commands. A plugin
 * does not abort, print or keep mutable globals. */
#ifndef TARE_PLUGIN_H
#define TARE_PLUGIN_H

#include <tare/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TARE_PLUGIN_VERSION 1

/* One of `task_count` tasks. No two that run at once have the same `worker`. */
typedef void (*tare_task_function)(void *context, uint32_t task, uint32_t worker);

typedef int32_t tare_demand;
enum {
    TARE_DEMAND_NONE = 0,     /* they would stay idle, so a costly driver need not be started */
    TARE_DEMAND_HARDWARE = 1, /* only those that are not emulated in software could be used */
    TARE_DEMAND_ALL = 2       /* the application names one, or wants every device listed */
};

/* What the runtime lends a plugin. It outlives the plugin. */
typedef struct tare_host {
    uint32_t struct_size;
    uint32_t min_version; /* the plugin versions that this runtime can drive */
    uint32_t max_version;
    uint32_t worker_count;
    const tare_allocator *allocator;
    void *context; /* first argument of the functions below */
    tare_log_function log;
    /* Runs the tasks and returns when all are done. Free workers claim them in roughly ascending
     * order, and the calling thread is worker 0; a single task runs on it at no cost. It does not
     * nest. Tasks have 128 KiB of stack. */
    void (*parallel)(void *context, tare_task_function function, void *function_context,
                     uint32_t task_count);
    /* The value of an environment variable; null if it is unset or the application said to ignore
     * the environment. */
    const char *(*environment)(void *context, const char *name);
    /* For devices whose names begin with `prefix`. Only during tare_plugin_open. */
    tare_demand (*demand)(void *context, const char *prefix);
    /* For files that can be made again; it may not exist yet. Null: keep nothing on disk. */
    const char *cache_folder;
} tare_host;

/* ---- Devices and their memory ---- */

enum {
    /* Ordinary process memory, mapped files included. The runtime allocates it, and all devices
     * that list such a type share it without copies. */
    TARE_BUFFER_HOST = 1,
    /* Made by `buffer_create`, and the host can read and write it coherently. */
    TARE_BUFFER_MAPPED = 2
};

typedef struct tare_buffer_type {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;
    uint32_t in_device_pool; /* 0: it draws on the host's pool */
    uint32_t alignment;      /* of tensors that the runtime places; a power of two up to 4,096 */
    uint64_t max_bytes;      /* of one buffer, to allocate and to bind; 0: no limit */
    uint64_t slack_bytes;    /* the most that a buffer takes from its pool beyond its size */
} tare_buffer_type;

typedef struct tare_device {
    uint32_t struct_size;
    tare_device_kind kind;
    const char *name; /* lower-case letters and digits: "cpu", "vulkan0" */
    const char *description;
    void *state; /* the plugin's own */
    /* In order of preference. Tensors go in the first; inputs, outputs and staging in the first
     * that the host can reach. */
    const tare_buffer_type *const *buffer_types;
    uint32_t buffer_type_count;
    uint64_t pool_bytes;          /* available now in its own pool; 0 if it has none */
    uint64_t overhead_bytes;      /* host memory that using it takes beyond buffers and commands */
    uint64_t pool_overhead_bytes; /* the same in its own pool */
    uint64_t work_bytes;  /* host memory that each `prepare` takes beyond its groups' commands */
    uint32_t is_software; /* a GPU that is emulated on the host's cores */
    /* Text that changes with the hardware, the driver and the plugin's build. May be null. */
    const char *identity;
} tare_device;

typedef struct tare_buffer {
    void *handle; /* the plugin's own; null for TARE_BUFFER_HOST */
    void *data;   /* null unless the host can reach it */
    uint64_t bytes;
} tare_buffer;

/* ---- Custom operators ---- */

/* One use of a custom operator. The last axis of each tensor is dense. */
typedef struct tare_custom_call {
    uint32_t struct_size;
    uint32_t input_count;
    const tare_view *const *inputs;
    tare_view *result;
    const void *parameters; /* aligned for any scalar */
    uint64_t parameter_bytes;
    const tare_host *host;
    /* Only in `run`: */
    void *workspace;          /* undefined on entry, and aligned to 64 bytes */
    const int32_t *cancelled; /* as in tare_launch */
} tare_custom_call;

/* An operator that tare lacks, from a plugin's table or straight from an application. Its result
 * depends on its inputs and parameters alone. Any device may take its nodes, by name; the CPU takes
 * them if it has `run`. */
typedef struct tare_custom {
    uint32_t struct_size;
    const char *name; /* with its maker in front: "acme.top_k" */
    void *context;    /* first argument of the functions; it outlives the graph */
    /* Checks the inputs while the graph is built, and sets the result's type, rank and shape. There
     * is no data, and a symbolic size is a negative number, to compare or to copy. */
    tare_status (*shape)(void *context, const tare_custom_call *call, tare_error *error);
    /* Optional. The bytes that `run` needs at these sizes or smaller ones. There is no data. */
    uint64_t (*workspace)(void *context, const tare_custom_call *call);
    /* Optional. Writes the result, at sizes that may be 0, without allocating. Several sessions may
     * call it at once. */
    tare_status (*run)(void *context, const tare_custom_call *call, tare_error *error);
} tare_custom;

/* ---- Nodes ---- */

enum {
    TARE_OPERAND_WEIGHT = 1, /* never changes after loading */
    TARE_OPERAND_STATE = 2,
    TARE_OPERAND_VIEW = 4 /* not the whole of its storage in the declared shape */
};

#define TARE_FIXED (-1)
#define TARE_FOREVER UINT32_MAX

/* A tensor as nodes see it. Within one schedule, the same tensor is the same pointer.
 *
 * The last axis is dense, except for the input of TARE_OP_CAST; the other axes have any stride.
 * Results are dense at their largest sizes, except that of TARE_OP_WRITE, which is its first input,
 * and those of casts at load, which are tiles of a matrix. Only the alignment of its type is
 * promised for an operand's address, and no byte outside it may be touched. */
typedef struct tare_operand {
    uint32_t struct_size;
    tare_type type;
    uint32_t flags;
    uint32_t rank;                  /* 1 to TARE_MAX_RANK */
    int64_t shape[TARE_MAX_RANK];   /* the largest in this schedule */
    int64_t strides[TARE_MAX_RANK]; /* in bytes; along the last axis, from block to block */
    int32_t symbols[TARE_MAX_RANK]; /* where a launch's `sizes` holds the size, or TARE_FIXED */
    uint32_t storage;               /* equal for a tensor and its views */
    uint32_t last_use; /* index of the last node that reads this storage, or TARE_FOREVER */
    uint32_t layout;   /* 0, or the device's own choice, under which strides mean nothing */
    /* Known only in `prepare`: the first element is `offset` bytes into `buffers[buffer]`. */
    uint32_t buffer;
    uint64_t offset;
    /* Not 0 for a matrix of weights that is larger than a buffer can be: each run of this many rows
     * begins one of the buffers from `buffer` on. It is a multiple of 128 where that fits. Only the
     * weight of a product and the table of a gather are ever split. */
    int64_t part_rows;
} tare_operand;

/* The parameters of TARE_OP_CONVOLVE. A transposed convolution reaches devices as a plain one whose
 * outputs are `stride` steps of the result. */
typedef struct tare_window {
    int32_t stride;
    int32_t dilation;
    int32_t first_step; /* of x, under the first tap of the result's first step */
} tare_window;

typedef struct tare_node {
    uint32_t struct_size;
    tare_op op;
    uint32_t input_count;              /* all that base.h lists */
    const tare_operand *const *inputs; /* null where one is absent */
    const tare_operand *result;
    float real;             /* attention's scale, a norm's epsilon, a rotary table's magnitude */
    int32_t integer;        /* concat's axis, rotate's pairing */
    const void *parameters; /* a convolution's tare_window, or a custom operator's own */
    uint64_t parameter_bytes;
    const tare_custom *custom; /* null unless `op` is TARE_OP_CUSTOM */
} tare_node;

#define TARE_GROUP_PIPELINES 8

/* Consecutive nodes that a device runs as one. A result whose `last_use` lies inside the group gets
 * no storage; the group writes every other one. */
typedef struct tare_group {
    uint32_t struct_size;
    uint32_t first;      /* set by the runtime */
    uint32_t node_count; /* 0 declines */
    uint32_t tile_rows;  /* set by the runtime: if not 0, keep at most about this many rows of
                            intermediate results in the workspace, even if that is slower */
    uint64_t kernel;     /* the plugin's own */
    /* Scratch for all workers together, enough for every size within the schedule's bounds. It is
     * undefined on entry and aligned as the buffer type says. */
    uint64_t workspace_bytes;
    uint64_t command_bytes; /* host memory that `prepare` takes for this group */
    /* An input, shaped as the last node's result, that this result may be written over; or null.
     * The runtime does so only if the strides are equal and the group reads that storage through
     * no other operand. */
    const tare_operand *overwrites;
    /* Known only in `prepare`. */
    uint32_t workspace_buffer;
    uint64_t workspace_offset;
    /* The pipelines that it needs at any size within bounds, by keys of the plugin's own. */
    uint32_t pipeline_count;
    uint64_t pipelines[TARE_GROUP_PIPELINES];
} tare_group;

/* The pipelines of one plan on one device, and what they take. */
typedef struct tare_pipeline_set {
    uint32_t struct_size;
    uint32_t count;
    const uint64_t *keys; /* set by the runtime: distinct and ascending */
    uint64_t pool_bytes;  /* in the device's own pool: code, and the driver's scratch */
    uint64_t host_bytes;  /* with the peak while compiling */
    /* How the bytes were obtained, in a few words that live as long as the plugin. A figure that
     * was not measured says "estimate". */
    const char *method;
} tare_pipeline_set;

/* An arrangement of a state tensor that only its device understands. All-zero bytes are zeros. */
typedef struct tare_layout {
    uint32_t struct_size;
    uint32_t id; /* 0 keeps the public layout */
    uint64_t bytes;
} tare_layout;

/* Rows of a state that has such a layout, and the same rows as dense host memory. */
typedef struct tare_exchange {
    uint32_t struct_size;
    uint32_t is_write; /* from `data` to the state */
    const tare_operand *state;
    const tare_buffer *buffer; /* the one that the state lies in */
    int64_t first_row;
    int64_t row_count;
    void *data; /* aligned for the state's type */
} tare_exchange;

/* ---- Running ---- */

/* Groups to run in order. Everything here outlives the commands made from it. */
typedef struct tare_work {
    uint32_t struct_size;
    uint32_t group_count;
    const tare_group *const *groups;
    const tare_node *const *nodes; /* the whole schedule, which `first` indexes */
    const tare_buffer *buffers;
    void *pipelines; /* what `compile` gave */
} tare_work;

/* A point on one device's timeline. 0 has always passed: it is what a device that finishes at once
 * returns, and what the runtime gives when there is nothing to wait for. */
typedef uint64_t tare_fence;

typedef struct tare_launch {
    uint32_t struct_size;
    uint32_t size_count;
    const int64_t *sizes; /* of the graph's symbols; any of them may be 0 */
    tare_fence after;
    /* Never null. Another thread may set it. Read it atomically between tiles or submits, and if it
     * is nonzero stop with TARE_ERROR_CANCELLED. */
    const int32_t *cancelled;
} tare_launch;

typedef struct tare_copy {
    uint32_t struct_size;
    const tare_buffer *from; /* null fills with zeros */
    const tare_buffer *to;
    uint64_t from_offset;
    uint64_t to_offset;
    uint64_t bytes;
    tare_fence after;
} tare_copy;

typedef struct tare_plugin {
    uint32_t struct_size;
    uint32_t version; /* within the host's range */
    const char *name;
    const tare_device *const *devices;
    uint32_t device_count;
    void (*close)(const struct tare_plugin *plugin);

    /* Fills in the best group that begins at `group->first` and ends before node `end`. A device
     * that offers a longer group also offers its first node alone. */
    void (*offer)(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group);
    /* Optional. Asked before any offer, for state whose every use, listed here, is this device's.
     */
    void (*layout)(const tare_device *device, const tare_operand *state,
                   const tare_node *const *uses, uint32_t use_count, tare_layout *layout);
    /* Needed with `layout`. It is finished when it returns, and does not allocate. */
    tare_status (*exchange)(const tare_device *device, const tare_exchange *exchange,
                            tare_error *error);

    tare_status (*prepare)(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error);
    void (*discard)(const tare_device *device, void *commands);
    /* Starts the commands; they are finished at `done`. An index or span out of range is clamped,
     * and reported as TARE_ERROR_BOUNDS here or by `wait`. */
    tare_status (*launch)(const tare_device *device, void *commands, const tare_launch *launch,
                          tare_fence *done, tare_error *error);
    /* Optional if every fence is 0. */
    tare_status (*wait)(const tare_device *device, tare_fence fence, tare_error *error);

    /* Optional if every buffer type is TARE_BUFFER_HOST. `type` indexes `buffer_types`. */
    tare_status (*buffer_create)(const tare_device *device, uint32_t type, uint64_t bytes,
                                 tare_buffer *buffer, tare_error *error);
    void (*buffer_destroy)(const tare_device *device, const tare_buffer *buffer);
    tare_status (*copy)(const tare_device *device, const tare_copy *copy, tare_fence *done,
                        tare_error *error);

    /* Optional if no group has pipelines. `price` fills in an upper estimate, or what `compile`
     * measured before. `compile` builds them, runs each once and fills in what it measured, with
     * whatever the driver has kept of sets that were unloaded. */
    void (*price)(const tare_device *device, tare_pipeline_set *set);
    tare_status (*compile)(const tare_device *device, tare_pipeline_set *set, void **pipelines,
                           tare_error *error);
    void (*unload)(const tare_device *device, void *pipelines);

    uint64_t resident_bytes; /* host memory that it holds, drivers included, even if idle */
    const char *notes;       /* on devices that it passed over, and why; may be null */
    const tare_custom *const *customs; /* the operators that it adds, ended by null; may be null */
} tare_plugin;

/* Returns a table that lives until its `close`. With no version in common, or nothing to run on,
 * it fails and says why. */
TARE_API tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin,
                                      tare_error *error);

#ifdef __cplusplus
}
#endif
#endif
