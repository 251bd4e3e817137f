/* The families other than matrix products. Each runs single nodes. */
#ifndef TARE_CPU_FAMILIES_H
#define TARE_CPU_FAMILIES_H

#include "plugins/cpu/family.h"

extern const struct family attention_family;
extern const struct family convolve_family;
extern const struct family copy_family; /* cast, concat and gather */
extern const struct family custom_family;
extern const struct family elementwise_family; /* binary and unary operators */
extern const struct family lstm_family;
extern const struct family pick_family;
extern const struct family reduction_family; /* norms, softmax and reductions */
extern const struct family rotary_family;    /* the table and the rotation */
extern const struct family write_family;

#endif
