#include "runtime/graph/operators.h"

#include "support/numbers.h"

/* clang-format off */
#define INPUT(text, set, ...) {.name = (text), .types = (set), __VA_ARGS__}
#define VALUES(text, ...) INPUT(text, TAKES_F32, __VA_ARGS__)
#define NORM(text) {text, FAMILY_NORM, 3, .inputs = {VALUES("x"), \
    VALUES("gain", .is_optional = true, .rank = 1), VALUES("bias", .is_optional = true, .rank = 1)}}
#define BINARY(text) {text, FAMILY_BINARY, 2, .inputs = {VALUES("a"), VALUES("b")}}
#define UNARY(text, family) {text, family, 1, .inputs = {VALUES("x")}}

static const struct operation operations[] = {
    [TARE_OP_CAST] = {"cast", FAMILY_OTHER, 1, .inputs = {INPUT("x", TAKES_ANY)}},
    [TARE_OP_CONCAT] = {"concat", FAMILY_OTHER, 2, .inputs = {VALUES("a"), VALUES("b")}},
    [TARE_OP_GATHER] = {"gather", FAMILY_OTHER, 2, .index = 1, .inputs = {
        INPUT("table", TAKES_WEIGHT),
        INPUT("rows", TAKES_I32, .rank = 1)}},
    [TARE_OP_WRITE] = {"write", FAMILY_OTHER, 3, .index = 1, .inputs = {
        INPUT("state", TAKES_CACHE),
        INPUT("rows", TAKES_I32, .rank = 1),
        VALUES("values")}},
    [TARE_OP_MATMUL] = {"matmul", FAMILY_OTHER, 2, .inputs = {
        VALUES("x"),
        INPUT("weight", TAKES_WEIGHT)}},
    [TARE_OP_ATTENTION] = {"attention", FAMILY_OTHER, 5,
                           .index = 3, .indexed = 1, .index_may_be_end = true, .inputs = {
        VALUES("queries", .rank = 3),
        INPUT("keys", TAKES_CACHE, .rank = 3),
        INPUT("values", TAKES_CACHE, .rank = 3),
        INPUT("spans", TAKES_I32, .is_optional = true, .rank = 2),
        VALUES("bias", .is_optional = true, .rank = 3)}},
    [TARE_OP_ROTARY_TABLE] = {"rotary table", FAMILY_OTHER, 2, .inputs = {
        INPUT("positions", TAKES_I32, .rank = 1),
        VALUES("frequencies", .rank = 1)}},
    [TARE_OP_ROTATE] = {"rotate", FAMILY_OTHER, 2, .inputs = {
        VALUES("x", .rank = 3),
        VALUES("table", .rank = 3)}},
    [TARE_OP_LAYER_NORM] = NORM("layer norm"),
    [TARE_OP_RMS_NORM] = NORM("rms norm"),
    [TARE_OP_CONVOLVE] = {"convolve", FAMILY_OTHER, 4, .inputs = {
        VALUES("x"),
        VALUES("past", .is_optional = true, .rank = 2),
        VALUES("weight", .rank = 3),
        VALUES("bias", .is_optional = true, .rank = 1)}},
    [TARE_OP_PICK_STEPS] = {"pick steps", FAMILY_OTHER, 3, .inputs = {
        VALUES("x"),
        VALUES("past", .is_optional = true, .rank = 2),
        INPUT("steps", TAKES_I32, .rank = 1)}},
    [TARE_OP_LSTM] = {"lstm", FAMILY_OTHER, 3, .inputs = {
        VALUES("gates", .rank = 2),
        VALUES("weight", .rank = 2),
        VALUES("initial", .is_optional = true, .rank = 2)}},
    [TARE_OP_CUSTOM] = {"custom operator", FAMILY_OTHER},
    [TARE_OP_ADD] = BINARY("add"),
    [TARE_OP_SUBTRACT] = BINARY("subtract"),
    [TARE_OP_MULTIPLY] = BINARY("multiply"),
    [TARE_OP_DIVIDE] = BINARY("divide"),
    [TARE_OP_RELU] = UNARY("relu", FAMILY_UNARY),
    [TARE_OP_GELU] = UNARY("gelu", FAMILY_UNARY),
    [TARE_OP_GELU_TANH] = UNARY("gelu (tanh)", FAMILY_UNARY),
    [TARE_OP_SILU] = UNARY("silu", FAMILY_UNARY),
    [TARE_OP_SIGMOID] = UNARY("sigmoid", FAMILY_UNARY),
    [TARE_OP_TANH] = UNARY("tanh", FAMILY_UNARY),
    [TARE_OP_EXP] = UNARY("exp", FAMILY_UNARY),
    [TARE_OP_SQRT] = UNARY("sqrt", FAMILY_UNARY),
    [TARE_OP_ELU] = UNARY("elu", FAMILY_UNARY),
    [TARE_OP_SOFTMAX] = UNARY("softmax", FAMILY_UNARY),
    [TARE_OP_SUM] = UNARY("sum", FAMILY_REDUCTION),
    [TARE_OP_MEAN] = UNARY("mean", FAMILY_REDUCTION),
    [TARE_OP_MAX] = UNARY("max", FAMILY_REDUCTION),
};
/* clang-format on */

const struct operation *operation_describe(tare_op op) {
    return op > 0 && (size_t)op < COUNT_OF(operations) && operations[op].name ? &operations[op]
                                                                              : NULL;
}

const char *operation_name(tare_op op, const tare_custom *custom) {
    return custom ? custom->name : operation_describe(op)->name;
}
