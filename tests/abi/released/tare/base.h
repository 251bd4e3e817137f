/* api/tare/base.h as released, without its comments. scripts/abi writes this file. */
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
    TARE_ERROR_ARGUMENT = 1,
    TARE_ERROR_MEMORY = 2,
    TARE_ERROR_BUDGET = 3,
    TARE_ERROR_FILE = 4,
    TARE_ERROR_FORMAT = 5,
    TARE_ERROR_UNSUPPORTED = 6,
    TARE_ERROR_BOUNDS = 7,
    TARE_ERROR_DEVICE = 8,
    TARE_ERROR_CANCELLED = 9,
    TARE_ERROR_STATE = 10,
    TARE_ERROR_CONTEXT = 11,
    TARE_ERROR_NUMERIC = 12,
    TARE_ERROR_INTERNAL = 13
};
typedef struct tare_error {
    tare_status status;
    char message[1020];
} tare_error;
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
#define TARE_MAX_INPUTS 5
typedef struct tare_view {
    uint32_t struct_size;
    tare_type type;
    uint32_t rank;
    void *data;
    int64_t shape[TARE_MAX_RANK];
    int64_t strides[TARE_MAX_RANK];
} tare_view;
typedef int32_t tare_op;
enum {
    TARE_OP_CAST = 1,
    TARE_OP_CONCAT = 2,
    TARE_OP_GATHER = 3,
    TARE_OP_WRITE = 4,
    TARE_OP_MATMUL = 5,
    TARE_OP_ATTENTION = 6,
    TARE_OP_ROTARY_TABLE = 7,
    TARE_OP_ROTATE = 8,
    TARE_OP_LAYER_NORM = 9,
    TARE_OP_RMS_NORM = 10,
    TARE_OP_CONVOLVE = 11,
    TARE_OP_PICK_STEPS = 12,
    TARE_OP_LSTM = 13,
    TARE_OP_CUSTOM = 14,
    TARE_OP_ADD = 32,
    TARE_OP_SUBTRACT = 33,
    TARE_OP_MULTIPLY = 34,
    TARE_OP_DIVIDE = 35,
    TARE_OP_RELU = 64,
    TARE_OP_GELU = 65,
    TARE_OP_GELU_TANH = 66,
    TARE_OP_SILU = 67,
    TARE_OP_SIGMOID = 68,
    TARE_OP_TANH = 69,
    TARE_OP_EXP = 70,
    TARE_OP_SQRT = 71,
    TARE_OP_ELU = 72,
    TARE_OP_SOFTMAX = 96,
    TARE_OP_SUM = 97,
    TARE_OP_MEAN = 98,
    TARE_OP_MAX = 99
};
typedef int32_t tare_pairing;
enum { TARE_PAIRING_ADJACENT = 0, TARE_PAIRING_HALVES = 1 };
typedef int32_t tare_device_kind;
enum { TARE_DEVICE_CPU = 1, TARE_DEVICE_LIBRARY = 2, TARE_DEVICE_GPU = 3 };
typedef struct tare_allocator {
    void *context;
    void *(*allocate)(void *context, uint64_t bytes, uint64_t alignment);
    void (*release)(void *context, void *memory, uint64_t bytes);
} tare_allocator;
typedef int32_t tare_log_level;
enum { TARE_LOG_DEBUG = 1, TARE_LOG_INFO = 2, TARE_LOG_WARNING = 3 };
typedef void (*tare_log_function)(void *context, tare_log_level level, const char *message);
struct tare_custom;
struct tare_host;
struct tare_plugin;
typedef tare_status (*tare_plugin_entry)(const struct tare_host *host,
                                         const struct tare_plugin **plugin, tare_error *error);
#ifdef __cplusplus
}
#endif
#endif
