#include "support/memory.h"

#include "support/numbers.h"

#include <string.h>

enum { ALIGNMENT = 16, MIN_CHUNK_BYTES = 1 << 10, MAX_CHUNK_BYTES = 64 << 10 };

/* Stands before each array. */
struct header {
    _Alignas(ALIGNMENT) const tare_allocator *allocator;
    uint64_t bytes; /* this header included */
};

struct region_chunk {
    _Alignas(ALIGNMENT) struct region_chunk *next;
};

void *memory_allocate(const tare_allocator *allocator, uint64_t count, uint64_t item_bytes) {
    uint64_t bytes = saturating_add(saturating_multiply(count, item_bytes), sizeof(struct header));
    if (bytes > PTRDIFF_MAX)
        return NULL;
    struct header *header = allocator->allocate(allocator->context, bytes, ALIGNMENT);
    if (!header)
        return NULL;
    memset(header, 0, bytes);
    *header = (struct header){allocator, bytes};
    return header + 1;
}

void memory_free(void *memory) {
    if (!memory)
        return;
    struct header *header = (struct header *)memory - 1;
    header->allocator->release(header->allocator->context, header, header->bytes);
}

uint64_t memory_bytes(const void *memory) {
    return memory ? ((const struct header *)memory - 1)->bytes : 0;
}

bool memory_reserve(const tare_allocator *allocator, void *array_pointer, uint64_t count,
                    uint64_t item_bytes) {
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    uint64_t held_bytes = array ? memory_bytes(array) - sizeof(struct header) : 0;
    uint64_t needed_bytes = saturating_multiply(count, item_bytes);
    if (array && needed_bytes <= held_bytes)
        return true;
    void *grown = memory_allocate(allocator, max_u64(needed_bytes, held_bytes + held_bytes / 2), 1);
    if (!grown)
        return false;
    if (array)
        memcpy(grown, array, held_bytes);
    memory_free(array);
    memcpy(array_pointer, &grown, sizeof grown);
    return true;
}

static char *add_chunk(struct region *region, uint64_t bytes) {
    struct region_chunk *chunk = memory_allocate(region->allocator, sizeof *chunk + bytes, 1);
    if (!chunk)
        return NULL;
    chunk->next = region->chunks;
    region->chunks = chunk;
    region->total_bytes += memory_bytes(chunk);
    return (char *)(chunk + 1);
}

void *region_allocate(struct region *region, uint64_t count, uint64_t item_bytes) {
    uint64_t bytes = saturating_multiply(count, item_bytes);
    if (bytes > PTRDIFF_MAX)
        return NULL;
    bytes = round_up(max_u64(bytes, 1), ALIGNMENT);
    if (bytes > region->free_bytes) {
        uint64_t chunk_bytes =
            min_u64(max_u64(region->total_bytes, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
        /* A large item gets its own chunk, so that the rest of the current one is not lost. */
        if (bytes > chunk_bytes / 4)
            return add_chunk(region, bytes);
        char *chunk = add_chunk(region, chunk_bytes);
        if (!chunk)
            return NULL;
        region->next = chunk;
        region->free_bytes = chunk_bytes;
    }
    void *item = region->next;
    region->next += bytes;
    region->free_bytes -= bytes;
    return item;
}

char *region_copy(struct region *region, const void *data, uint64_t bytes) {
    char *copy = region_allocate(region, saturating_add(bytes, 1), 1);
    if (copy && bytes)
        memcpy(copy, data, bytes);
    return copy;
}

char *region_string(struct region *region, const char *text) {
    return region_copy(region, text, strlen(text));
}

void region_free(struct region *region) {
    while (region->chunks) {
        struct region_chunk *chunk = region->chunks;
        region->chunks = chunk->next;
        memory_free(chunk);
    }
    *region = (struct region){.allocator = region->allocator};
}
