/* Allocation through the application's allocator. Every function returns null or false when the
 * allocator refuses or a size overflows. */
#ifndef TARE_SUPPORT_MEMORY_H
#define TARE_SUPPORT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <tare/base.h>

/* A zeroed array, aligned for any scalar. It remembers its size and its allocator, which must
 * outlive it. */
void *memory_allocate(const tare_allocator *allocator, uint64_t count, uint64_t item_bytes);
void memory_free(void *memory);
/* What an array takes from its allocator; 0 for null. */
uint64_t memory_bytes(const void *memory);

/* Makes room for `count` items in the array that `array_pointer` points to, which may be null and
 * may move. Growth is geometric, and new items are zero. On failure the array is unchanged. */
bool memory_reserve(const tare_allocator *allocator, void *array_pointer, uint64_t count,
                    uint64_t item_bytes);

/* Many allocations that never move and are freed together. Start from `{.allocator = a}`. */
struct region {
    const tare_allocator *allocator;
    struct region_chunk *chunks;
    char *next;
    uint64_t free_bytes;
    uint64_t total_bytes; /* taken from the allocator */
};

/* Zeroed, and aligned for any scalar. */
void *region_allocate(struct region *region, uint64_t count, uint64_t item_bytes);
/* A copy of `bytes` bytes with a zero after them. */
char *region_copy(struct region *region, const void *data, uint64_t bytes);
char *region_string(struct region *region, const char *text);
/* Leaves the region empty and usable. */
void region_free(struct region *region);

#endif
