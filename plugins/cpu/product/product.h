/* Matrix products, with whatever can be fused around them, and the decoding of weights.
 *
 * Weights stay in the file's layout. For many tokens, each worker unpacks a chunk of a few rows
 * into its cache and uses it for all of them; for a few, it multiplies as it decodes. Against
 * quantised weights the input is rounded to 8 bits, with a scale for 32 values or for 256. Against
 * float weights everything is F32. No result depends on the workers or on what was fused.
 *
 *     fusion.h             which nodes make a group
 *     workspace.h          its passes over the tokens, and its memory
 *     stage.h              a pass on all workers: prepare.c, then multiply.c
 *     units.h, shares.h    which worker takes what
 *     weights.h            the kernels' interface, and the loops over one panel
 *     kernels/decoders.h   the quantised types: a new one takes a decoder and a table row
 *     kernels/slices.h     their arithmetic
 *     kernels/lanes.h      all that is written for each instruction set */
#ifndef TARE_CPU_PRODUCT_H
#define TARE_CPU_PRODUCT_H

#include "plugins/cpu/family.h"

/* Offers groups that begin with TARE_OP_MATMUL, or with a norm that feeds one. */
extern const struct family product_family;

/* Writes `count` values of any weight type as F32. They are a whole number of blocks, at the type's
 * own alignment, and no other byte is read. */
void weights_decode(enum isa isa, tare_type type, float *to, const void *from, int64_t count);

#endif
