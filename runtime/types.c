/* The element types. */
#include "support/numbers.h"

#include <string.h>
#include <tare/tare.h>

#define TYPE(type, ...) [(type)-1] = {sizeof(tare_type_info), type, __VA_ARGS__}

static const tare_type_info types[] = {
    TYPE(TARE_TYPE_F32, "f32", 1, 4, 4),         TYPE(TARE_TYPE_F16, "f16", 1, 2, 2),
    TYPE(TARE_TYPE_BF16, "bf16", 1, 2, 2),       TYPE(TARE_TYPE_I32, "i32", 1, 4, 4),
    TYPE(TARE_TYPE_Q4_0, "q4_0", 32, 18, 2),     TYPE(TARE_TYPE_Q4_1, "q4_1", 32, 20, 2),
    TYPE(TARE_TYPE_Q5_0, "q5_0", 32, 22, 2),     TYPE(TARE_TYPE_Q5_1, "q5_1", 32, 24, 2),
    TYPE(TARE_TYPE_Q8_0, "q8_0", 32, 34, 2),     TYPE(TARE_TYPE_Q4_K, "q4_k", 256, 144, 2),
    TYPE(TARE_TYPE_Q5_K, "q5_k", 256, 176, 2),   TYPE(TARE_TYPE_Q6_K, "q6_k", 256, 210, 2),
    TYPE(TARE_TYPE_Q2_K, "q2_k", 256, 84, 2),    TYPE(TARE_TYPE_Q3_K, "q3_k", 256, 110, 2),
    TYPE(TARE_TYPE_IQ4_NL, "iq4_nl", 32, 18, 2), TYPE(TARE_TYPE_IQ4_XS, "iq4_xs", 256, 136, 2),
};

const tare_type_info *tare_type_describe(tare_type type) {
    return type >= 1 && (size_t)type <= COUNT_OF(types) ? &types[type - 1] : NULL;
}

const tare_type_info *tare_type_find(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}
