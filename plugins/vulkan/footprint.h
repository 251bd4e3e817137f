/* What a set of pipelines takes: estimated before it exists, measured as it is built, and
 * remembered in memory and on disk. */
#ifndef TARE_VULKAN_FOOTPRINT_H
#define TARE_VULKAN_FOOTPRINT_H

#include "plugins/vulkan/heaps.h"

#include <pthread.h>

enum { REMEMBERED_SETS = 16, MAX_COMPILERS = 8 };

struct gpu;

struct footprint {
    uint64_t set; /* a hash of the keys */
    uint64_t device_bytes;
    uint64_t host_bytes;
    uint64_t method;
};

struct footprints {
    /* In the device's heaps, by the driver's account, and of no one set: the device itself,
     * scratch, and what unloaded sets left behind. Every set is charged all of it. */
    _Atomic uint64_t shared_bytes;
    _Atomic uint64_t most_bytes_each; /* that a set's pipelines have taken on average */
    bool is_revealing;                /* heap usage has been seen to follow pipelines */
    uint64_t resident_bytes;          /* that building pipelines has left in the process */
    pthread_mutex_t lock;
    struct footprint sets[REMEMBERED_SETS];
    uint32_t set_count;
};

/* The readings around the building of one set. */
struct survey {
    struct residence residence; /* at the start */
    uint64_t heap_bytes;        /* at the last reading */
    uint64_t created_bytes;     /* that creating the pipelines added to the heaps */
};

struct cache_name {
    char text[64];
};
/* For a file that holds for this device, driver and build of the shaders alone. */
struct cache_name footprint_file(const struct gpu *gpu, uint64_t key, const char *suffix);

/* The host memory of the loader and the drivers, given what starting them has just added. */
uint64_t footprint_drivers(const struct gpu *first, uint64_t added_bytes);

/* How many threads compile a set. */
uint32_t footprint_compilers(const struct gpu *gpu, uint32_t pipeline_count);

void footprint_price(const tare_device *device, tare_pipeline_set *set);

/* With `heap_lock` held and from zeros, in this order: before anything, once the pipelines exist,
 * and once each has run. The last fills in the set. */
void footprint_begin(struct gpu *gpu, struct survey *survey);
void footprint_created(struct gpu *gpu, struct survey *survey);
tare_status footprint_settle(struct gpu *gpu, struct survey *survey, const VkPipeline *pipelines,
                             tare_pipeline_set *set, tare_error *error);

/* Once they are destroyed, which is preceded by another footprint_begin. */
void footprint_unloaded(struct gpu *gpu, const struct survey *survey);

#endif
