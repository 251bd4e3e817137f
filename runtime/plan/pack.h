/* Packing lifetimes into one arena. The result depends on the arguments alone. */
#ifndef TARE_PLAN_PACK_H
#define TARE_PLAN_PACK_H

#include <tare/base.h>

struct pack_item {
    uint32_t first; /* the steps at which it is live, both included */
    uint32_t last;
    uint64_t bytes;  /* may be 0; the sum over all items is below 2^62 */
    uint64_t offset; /* the result: a sum of other items' sizes, so it keeps their alignment */
};

struct packing {
    uint64_t bytes;
    uint64_t lower_bound_bytes; /* the most that is live at once */
};

/* Packs greedily and, only if that misses the lower bound by over 1%, searches further within a
 * fixed amount of work. Fails only for lack of memory. */
tare_status pack(const tare_allocator *allocator, struct pack_item *items, uint32_t count,
                 struct packing *packing, tare_error *error);

#endif
