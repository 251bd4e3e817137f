/* A graph: tensors, and the nodes between them in the order they take effect.
 *
 * Every check of shapes and types is made while building, so the planner meets only sound graphs.
 * Strides are fixed here, with each symbol at its largest. */
#ifndef TARE_GRAPH_GRAPH_H
#define TARE_GRAPH_GRAPH_H

#include "runtime/runtime.h"

enum { MAX_TENSORS = 1 << 21, MAX_SYMBOLS = 256, MAX_STAGES = 256, MAX_INPUTS = TARE_MAX_INPUTS };
#define MAX_DIM INT32_MAX
#define MAX_TENSOR_BYTES (UINT64_C(1) << 40)

/* What a tensor's storage is. A view has the role of its root. */
enum role {
    ROLE_INPUT,
    ROLE_OUTPUT,
    ROLE_STATE,
    ROLE_WEIGHT,
    ROLE_FOLDED, /* computed from weights alone, once, at load */
    ROLE_RESULT
};

struct shape {
    uint32_t rank;
    tare_dim dims[TARE_MAX_RANK]; /* a size, or -1 - the index of a symbol */
};

struct tensor {
    const char *name; /* may be null */
    tare_type type;
    tare_tensor root; /* itself, unless it is a view */
    struct shape shape;
    int64_t strides[TARE_MAX_RANK];
    uint64_t offset; /* in its root */

    /* Of roots only: */
    enum role role;
    tare_tensor copy_of; /* for the result of a cast */
    uint32_t stage;
    uint32_t port;   /* its number among the inputs and outputs */
    uint32_t source; /* for a weight: index in the graph's sources */
    uint64_t source_offset;
    const char *constant; /* instead of a source */
};

struct node {
    tare_op op;
    uint32_t input_count;
    tare_tensor inputs[MAX_INPUTS];
    tare_tensor result;
    uint32_t stage;
    float real;
    int32_t integer;
    const void *parameters; /* in the graph's region, as `custom` is */
    uint64_t parameter_bytes;
    const tare_custom *custom;
};

struct symbol {
    const char *name;
    int64_t min;
    int64_t max;
};

struct tare_graph {
    struct references references;
    tare_runtime *runtime;
    struct region region; /* names and constants */
    tare_error error;
    bool is_frozen;
    uint32_t stage;
    uint32_t port_count;
    struct tensor *tensors; /* the first is unused, so that 0 means none */
    uint32_t tensor_count;
    struct node *nodes;
    uint32_t node_count;
    tare_source **sources;
    uint32_t source_count;
    struct symbol symbols[MAX_SYMBOLS];
    uint32_t symbol_count;
};

static inline bool dim_is_symbol(tare_dim dim) {
    return dim < 0;
}

static inline uint32_t dim_symbol(tare_dim dim) {
    return (uint32_t)(-1 - dim);
}

static inline int64_t dim_max(const tare_graph *graph, tare_dim dim) {
    return dim_is_symbol(dim) ? graph->symbols[dim_symbol(dim)].max : dim;
}

/* Its size in a run with the given values of the symbols. */
static inline int64_t dim_value(const int64_t *sizes, tare_dim dim) {
    return dim_is_symbol(dim) ? sizes[dim_symbol(dim)] : dim;
}

static inline const struct tensor *graph_root(const tare_graph *graph, tare_tensor x) {
    return &graph->tensors[graph->tensors[x].root];
}

static inline bool role_is_constant(enum role role) {
    return role == ROLE_WEIGHT || role == ROLE_FOLDED;
}

static inline bool role_is_port(enum role role) {
    return role == ROLE_INPUT || role == ROLE_OUTPUT;
}

/* Of a root, with symbols at their largest. */
uint64_t tensor_bytes(const tare_graph *graph, const struct tensor *tensor);

/* What the graph takes from its allocator. */
uint64_t graph_bytes(const tare_graph *graph);

#endif
