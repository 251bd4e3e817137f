/* Where a fused product keeps things. It follows from the operands' largest sizes alone, so an
 * offer and every later run agree on it.
 *
 * Tokens go through all the stages a pass at a time. Each pass reads and unpacks the weights again,
 * which at PASS_TOKENS costs about 2% of the time. Between two stages, the wide intermediate of a
 * pass exists only in prepared form. */
#ifndef TARE_CPU_PRODUCT_WORKSPACE_H
#define TARE_CPU_PRODUCT_WORKSPACE_H

#include "plugins/cpu/family.h"
#include "plugins/cpu/product/fusion.h"

enum { PASS_TOKENS = 256 };

/* Offsets are in bytes. */
struct workspace {
    int64_t pass_tokens;
    int64_t part_tokens; /* the most that a worker takes at once */
    /* Preparing the intermediate as it is made takes a whole chunk of it on one worker. With up to
     * this many tokens that would share the work out too coarsely, so it is kept as F32 first. */
    int64_t few_tokens;
    int64_t prepared[MAX_STAGES];
    int64_t intermediate; /* [few_tokens][width] */
    int64_t shares;
    int64_t workers;
    int64_t worker_bytes;
    /* Within a worker's share, whose start holds a normalised token or else packed weights: */
    int64_t sums[2];
    int64_t strip; /* [part_tokens][CHUNK] of an intermediate that is to be quantised */
    int64_t bytes;
};

struct workspace workspace_lay_out(const struct cpu *cpu, const struct fusion *fusion,
                                   uint32_t tile_rows);

#endif
