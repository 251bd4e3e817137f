/* Which of a device's heaps each buffer type draws on, and what the driver says is in them. */
#ifndef TARE_VULKAN_HEAPS_H
#define TARE_VULKAN_HEAPS_H

#include "plugins/vulkan/adapter.h"

enum { MAX_BUFFER_TYPES = 3 };
#define NO_MEMORY_TYPE UINT32_MAX

struct buffer_type {
    tare_buffer_type shown;
    uint32_t heap;
    VkMemoryPropertyFlags needed;
    VkMemoryPropertyFlags wanted;
};

struct heaps {
    struct buffer_type types[MAX_BUFFER_TYPES]; /* the first is the quickest for shaders */
    uint32_t type_count;
    uint32_t staging_type; /* the quickest for the host to read */
};

/* Bytes in this process, by the driver's account. All are 0 without VK_EXT_memory_budget. */
struct usage {
    uint64_t own;   /* in the first buffer type's heap */
    uint64_t other; /* in the other heaps */
    uint64_t free;  /* what the first heap's budget leaves */
};

/* False if the device has no memory that the host can reach. */
bool heaps_choose(struct heaps *heaps, const struct adapter *adapter);

/* The best of the memory types in the mask `allowed`, always in the buffer type's own heap. */
uint32_t heaps_memory_type(const struct adapter *adapter, const struct buffer_type *type,
                           uint32_t allowed);

struct usage heaps_usage(const struct heaps *heaps, const struct adapter *adapter);

/* What a discrete card has free now; 0 for any other. */
uint64_t heaps_pool_bytes(const struct heaps *heaps, const struct adapter *adapter);

/* The process's resident memory, in bytes; zeros if the system does not tell. */
struct residence {
    uint64_t now;
    uint64_t peak;
};
struct residence process_residence(void);

static inline uint64_t growth(uint64_t before, uint64_t after) {
    return after > before ? after - before : 0;
}

#endif
