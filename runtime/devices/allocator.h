/* The allocator of applications that bring none. Large blocks are mapped directly, so that freeing
 * them lowers resident memory at once and the largest can use huge pages. */
#ifndef TARE_DEVICES_ALLOCATOR_H
#define TARE_DEVICES_ALLOCATOR_H

#include <stdbool.h>
#include <tare/base.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

extern const tare_allocator default_allocator;

/* Whether a new block of this size is known to hold zeros. */
bool allocator_gives_zeros(const tare_allocator *allocator, uint64_t bytes);

#endif
