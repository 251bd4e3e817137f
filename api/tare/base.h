/* What applications and plugins have in common: statuses, element types, operators, allocators.
 *
 * Rules that hold for every tare header:
 * - Text is UTF-8. Dimensions are listed outermost first, as in NumPy.
 * - A struct that begins with `struct_size` only grows. Set that field to `sizeof` the struct and
 *   zero the rest: zero means default, and so does a null pointer to the whole struct.
 * - Enumerated values are never reused. */
#ifndef TARE_BASE_H
#define TARE_BASE_H

#include <stdint.h>

#ifndef TARE_API
#ifdef _WIN32
#define TARE_API __declspec(dllimport)
#else
#define TARE_API __attribute__((visibility("default")))
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t tare_status;
enum {
    TARE_OK = 0,
    TARE_ERROR_ARGUMENT = 1,    /* a null, malformed or mismatched argument */
    TARE_ERROR_MEMORY = 2,      /* the system or the allocator refused */
    TARE_ERROR_BUDGET = 3,      /* the plan does not fit a pool's budget */
    TARE_ERROR_FILE = 4,        /* a file cannot be opened, read or written */
    TARE_ERROR_FORMAT = 5,      /* a file is damaged or of a foreign kind */
    TARE_ERROR_UNSUPPORTED = 6, /* well-formed, but tare or the devices cannot run it */
    TARE_ERROR_BOUNDS = 7,      /* a size, index or count lies outside what was declared */
    TARE_ERROR_DEVICE = 8,      /* a device is missing or has failed */
    TARE_ERROR_CANCELLED = 9,
    TARE_ERROR_STATE = 10,   /* not allowed now: wrong order of calls, or after fork */
    TARE_ERROR_CONTEXT = 11, /* the tokens do not fit the context */
    TARE_ERROR_NUMERIC = 12, /* a model produced a non-finite result */
    TARE_ERROR_INTERNAL = 13 /* a fault in tare or in a plugin */
};

/* Why a call failed. The caller owns it and may pass null instead. It is written only on failure,
 * without allocating; the message is one line that names the action, the value and the limit. */
typedef struct tare_error {
    tare_status status;
    char message[1020];
} tare_error;

/* Element types. The quantised ones have the block formats that GGUF files use. */
typedef int32_t tare_type;
enum {
    TARE_TYPE_NONE = 0,
    TARE_TYPE_F32 = 1,
    TARE_TYPE_F16 = 2,
    TARE_TYPE_BF16 = 3,
    TARE_TYPE_I32 = 4,
    TARE_TYPE_Q4_0 = 5,
    TARE_TYPE_Q4_1 = 6,
    TARE_TYPE_Q5_0 = 7,
    TARE_TYPE_Q5_1 = 8,
    TARE_TYPE_Q8_0 = 9,
    TARE_TYPE_Q4_K = 10,
    TARE_TYPE_Q5_K = 11,
    TARE_TYPE_Q6_K = 12,
    TARE_TYPE_Q2_K = 13,
    TARE_TYPE_Q3_K = 14,
    TARE_TYPE_IQ4_NL = 15,
    TARE_TYPE_IQ4_XS = 16
};

#define TARE_MAX_RANK 4
#define TARE_MAX_INPUTS 5 /* of one node */

/* A tensor in the host's memory. */
typedef struct tare_view {
    uint32_t struct_size;
    tare_type type;
    uint32_t rank;
    void *data;
    int64_t shape[TARE_MAX_RANK];
    int64_t strides[TARE_MAX_RANK]; /* in bytes */
} tare_view;

/* Operators. Each comment lists a node's inputs in order; `?` marks one that may be absent.
 * Operands and results are F32 unless tare.h says otherwise, which also gives the shapes. Later
 * versions add more, so a device declines those that it does not know. */
typedef int32_t tare_op;
enum {
    TARE_OP_CAST = 1,         /* x */
    TARE_OP_CONCAT = 2,       /* a, b */
    TARE_OP_GATHER = 3,       /* table, rows */
    TARE_OP_WRITE = 4,        /* state, rows, values; the result is the state's own bytes */
    TARE_OP_MATMUL = 5,       /* x, weight */
    TARE_OP_ATTENTION = 6,    /* queries, keys, values, spans?, bias? */
    TARE_OP_ROTARY_TABLE = 7, /* positions, frequencies */
    TARE_OP_ROTATE = 8,       /* x, table */
    TARE_OP_LAYER_NORM = 9,   /* x, gain?, bias? */
    TARE_OP_RMS_NORM = 10,    /* x, gain?, bias? */
    TARE_OP_CONVOLVE = 11,    /* x, past?, weight as [outputs, taps * channels], bias? */
    TARE_OP_PICK_STEPS = 12,  /* x, past?, steps */
    TARE_OP_LSTM = 13,        /* gates, weight, initial? */
    TARE_OP_CUSTOM = 14,      /* whatever its shape rule takes */

    /* Binary: a, b */
    TARE_OP_ADD = 32,
    TARE_OP_SUBTRACT = 33,
    TARE_OP_MULTIPLY = 34,
    TARE_OP_DIVIDE = 35,

    /* Unary: x */
    TARE_OP_RELU = 64,
    TARE_OP_GELU = 65,      /* with the error function */
    TARE_OP_GELU_TANH = 66, /* with the tanh approximation */
    TARE_OP_SILU = 67,
    TARE_OP_SIGMOID = 68,
    TARE_OP_TANH = 69,
    TARE_OP_EXP = 70,
    TARE_OP_SQRT = 71,
    TARE_OP_ELU = 72, /* x, or below zero exp(x) - 1 */

    /* Unary along the last axis: x. Reductions leave that axis with size 1. */
    TARE_OP_SOFTMAX = 96,
    TARE_OP_SUM = 97,
    TARE_OP_MEAN = 98,
    TARE_OP_MAX = 99
};

/* Which two elements of a head rotate together, of the first 2 * pairs. */
typedef int32_t tare_pairing;
enum {
    TARE_PAIRING_ADJACENT = 0, /* 2i and 2i + 1 */
    TARE_PAIRING_HALVES = 1    /* i and i + pairs */
};

typedef int32_t tare_device_kind;
enum {
    TARE_DEVICE_CPU = 1,     /* runs every operator, and takes whatever the others leave */
    TARE_DEVICE_LIBRARY = 2, /* runs some operators on the host's cores */
    TARE_DEVICE_GPU = 3
};

/* `allocate` returns null on failure; `alignment` is a power of two, at most 4,096. `release` gets
 * the size that was asked for. Both may be called from any thread. */
typedef struct tare_allocator {
    void *context;
    void *(*allocate)(void *context, uint64_t bytes, uint64_t alignment);
    void (*release)(void *context, void *memory, uint64_t bytes);
} tare_allocator;

typedef int32_t tare_log_level;
enum { TARE_LOG_DEBUG = 1, TARE_LOG_INFO = 2, TARE_LOG_WARNING = 3 };
typedef void (*tare_log_function)(void *context, tare_log_level level, const char *message);

/* Defined in plugin.h. */
struct tare_custom;
struct tare_host;
struct tare_plugin;

/* The type of tare_plugin_open. */
typedef tare_status (*tare_plugin_entry)(const struct tare_host *host,
                                         const struct tare_plugin **plugin, tare_error *error);

#ifdef __cplusplus
}
#endif
#endif
