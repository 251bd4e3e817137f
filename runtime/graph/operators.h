/* The table of operators. Adding one takes a row in it and, unless it fits one of the families
 * below, a building call with its shape rule. */
#ifndef TARE_GRAPH_OPERATORS_H
#define TARE_GRAPH_OPERATORS_H

#include "runtime/graph/graph.h"

enum family { FAMILY_OTHER, FAMILY_NORM, FAMILY_BINARY, FAMILY_UNARY, FAMILY_REDUCTION };

/* Sets of types. */
enum {
    TAKES_F32 = 1 << TARE_TYPE_F32,
    TAKES_I32 = 1 << TARE_TYPE_I32,
    TAKES_CACHE = TAKES_F32 | 1 << TARE_TYPE_F16 | 1 << TARE_TYPE_Q8_0,
    TAKES_ANY = INT32_MAX,
    TAKES_WEIGHT = TAKES_ANY & ~TAKES_I32
};

struct parameter {
    const char *name;
    int32_t types;
    bool is_optional;
    uint32_t rank; /* 0: any */
};

struct operation {
    const char *name;
    enum family family;
    uint32_t input_count;
    struct parameter inputs[MAX_INPUTS];
    /* An input whose values must lie within the first axis of input `indexed`; 0 if none. */
    uint32_t index;
    uint32_t indexed;
    bool index_may_be_end; /* one past the last row is allowed */
};

/* Null for an operator that does not exist. */
const struct operation *operation_describe(tare_op op);
/* `custom` is the node's, and may be null. */
const char *operation_name(tare_op op, const tare_custom *custom);

#endif
