/* Matrix products, with whatever can be fused around them, and the decoding of weights. */
#ifndef TARE_CPU_PRODUCT_H
#define TARE_CPU_PRODUCT_H

#include "plugins/cpu/family.h"

/* Offers groups that begin with TARE_OP_MATMUL, or with a norm that feeds one. */
extern const struct family product_family;

/* Writes `count` values of any weight type as F32. They are a whole number of blocks, at the type's
 * own alignment, and no other byte is read. */
void weights_decode(enum isa isa, tare_type type, float *to, const void *from, int64_t count);

#endif
