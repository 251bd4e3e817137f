/* Cuts a stage's results into units, a strip of columns by a part of the tokens, and has tasks
 * claim them. It knows only sizes. */
#ifndef TARE_CPU_PRODUCT_UNITS_H
#define TARE_CPU_PRODUCT_UNITS_H

#include "plugins/cpu/product/fusion.h"
#include "plugins/cpu/product/shares.h"

/* No size is 0 but perhaps the depth and the widths. */
struct stage_sizes {
    const struct weight_kernels *kernels;
    bool is_streamed;
    bool takes_chunks; /* a strip must be a whole chunk */
    int64_t workers;
    int64_t segments;
    int64_t segment_tokens;
    int64_t most_tokens; /* in a part */
    int64_t depth;
    int64_t widths[MAX_RESULTS]; /* 0 for results that it lacks */
};

struct units {
    struct stage_sizes sizes;
    int64_t strip_columns;
    int64_t result_strips[MAX_RESULTS];
    int64_t strips; /* of all results */
    int64_t part_tokens;
    int64_t parts; /* of one segment */
    int64_t count;
    int64_t most_joined;  /* side by side, that are computed as one */
    int64_t items;        /* of the shares: nearly equal runs of units */
    struct shares shares; /* one for each task, and none if there is nothing to do */
};

/* Units side by side. Tokens count from the start of the pass. */
struct patch {
    int result;
    int64_t column;
    int64_t columns;
    int64_t token;
    int64_t tokens;
};

/* What a task has claimed and not yet begun. It starts empty. */
struct cursor {
    uint32_t task;
    int64_t unit;
    int64_t end;
};

/* `shares` has room for one for each worker. */
void units_cut(struct units *units, const struct stage_sizes *sizes, struct share *shares);

/* Returns false when nothing is left for the task. */
bool units_next(const struct units *units, struct cursor *cursor, struct patch *patch);

#endif
