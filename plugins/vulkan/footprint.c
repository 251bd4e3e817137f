#include "plugins/vulkan/gpu.h"
#include "support/cache.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20, MAX_STATISTICS = 48 };

/* Upper estimates. */
enum {
    DRIVERS_BYTES = 64 * MIB,
    LOADER_BYTES = 2 * MIB,      /* with this plugin; both were mapped before it opened */
    DEVICE_BYTES_ONCE = 8 * MIB, /* a code arena, and scratch */
    DEVICE_BYTES_EACH = 256 * KIB,
    SMALLEST_ARENA_BYTES = 256 * KIB,
    HOST_BYTES_ONCE = 32 * MIB, /* the pages of the driver's compiler */
    HOST_BYTES_EACH = 1 * MIB,
    HOST_BYTES_PER_COMPILER = 16 * MIB,
    SOFTWARE_BYTES_ONCE = 192 * MIB, /* mostly the peak of LLVM, which compiles one at a time */
    SOFTWARE_BYTES_EACH = 6 * MIB,
    /* Resident memory is the whole process's, so far greater growth may be another thread's. It is
     * charged, but not held against later plans. */
    MOST_REMEMBERED_EXCESS = 4
};

enum method { METHOD_ESTIMATE, METHOD_HEAP, METHOD_STATISTICS, METHOD_RESIDENT, METHOD_COUNT };

static const char *const methods[METHOD_COUNT] = {"estimate", "measured from heap usage",
                                                  "measured from the driver's statistics",
                                                  "measured from resident memory"};

struct cache_name footprint_file(const struct gpu *gpu, uint64_t key, const char *suffix) {
    struct cache_name name;
    snprintf(name.text, sizeof name.text, "vulkan/%016" PRIx64 "/%016" PRIx64 ".%s",
             cache_hash(0, gpu->identity, strlen(gpu->identity)), key, suffix);
    return name;
}

uint32_t footprint_compilers(const struct gpu *gpu, uint32_t pipeline_count) {
    return (uint32_t)min_u64(min_u64(gpu->host->worker_count, MAX_COMPILERS), pipeline_count);
}

static struct footprint estimate(const struct gpu *gpu, const tare_pipeline_set *set) {
    const struct footprints *known = &gpu->footprints;
    uint64_t count = set->count, each = max_u64(DEVICE_BYTES_EACH, known->most_bytes_each);
    struct footprint footprint = {.set = cache_hash(0, set->keys, count * sizeof *set->keys)};
    if (gpu->adapter.abilities.is_software) {
        footprint.host_bytes = SOFTWARE_BYTES_ONCE + count * SOFTWARE_BYTES_EACH;
        return footprint;
    }
    footprint.device_bytes = max_u64(DEVICE_BYTES_ONCE, known->shared_bytes) + count * each;
    footprint.host_bytes = HOST_BYTES_ONCE + count * HOST_BYTES_EACH +
                           (uint64_t)footprint_compilers(gpu, set->count) * HOST_BYTES_PER_COMPILER;
    return footprint;
}

static void show(const struct gpu *gpu, const struct footprint *footprint, tare_pipeline_set *set) {
    set->pool_bytes = adapter_is_discrete(&gpu->adapter) ? footprint->device_bytes : 0;
    set->host_bytes =
        saturating_add(footprint->host_bytes, footprint->device_bytes - set->pool_bytes);
    set->method = methods[footprint->method];
}

/* ---- Remembering ---- */

static bool recall(struct gpu *gpu, uint64_t set, struct footprint *found) {
    struct footprints *known = &gpu->footprints;
    bool is_found = false;
    pthread_mutex_lock(&known->lock);
    for (uint32_t age = 1; !is_found && age <= min_u64(known->set_count, REMEMBERED_SETS); age++) {
        *found = known->sets[(known->set_count - age) % REMEMBERED_SETS];
        is_found = found->set == set;
    }
    pthread_mutex_unlock(&known->lock);
    if (is_found)
        return true;
    uint64_t bytes;
    struct footprint *kept =
        cache_read(gpu->host->allocator, gpu->host->cache_folder,
                   footprint_file(gpu, set, "size").text, sizeof *kept, &bytes);
    is_found = bytes == sizeof *kept && kept->method < METHOD_COUNT;
    if (is_found)
        *found = *kept;
    memory_free(kept);
    return is_found;
}

static void remember(struct gpu *gpu, const struct footprint *footprint) {
    struct footprints *known = &gpu->footprints;
    struct footprint before;
    if (!recall(gpu, footprint->set, &before) || memcmp(&before, footprint, sizeof before) != 0)
        cache_write(gpu->host->cache_folder, footprint_file(gpu, footprint->set, "size").text,
                    footprint, sizeof *footprint);
    pthread_mutex_lock(&known->lock);
    known->sets[known->set_count++ % REMEMBERED_SETS] = *footprint;
    pthread_mutex_unlock(&known->lock);
}

void footprint_price(const tare_device *device, tare_pipeline_set *set) {
    struct gpu *gpu = device->state;
    struct footprint footprint = estimate(gpu, set), earlier;
    /* The compiler may need more host memory than it did then, when the driver's own cache may
     * have spared it the work. */
    if (recall(gpu, footprint.set, &earlier) &&
        (earlier.method != METHOD_RESIDENT || earlier.host_bytes >= footprint.host_bytes)) {
        earlier.host_bytes = max_u64(earlier.host_bytes, footprint.host_bytes);
        footprint = earlier;
    }
    show(gpu, &footprint, set);
}

/* Drivers stay mapped after their instance ends, so only a process's first one shows their size. */
uint64_t footprint_drivers(const struct gpu *first, uint64_t added_bytes) {
    const tare_host *host = first->host;
    struct cache_name name = footprint_file(first, 0, "drivers");
    uint64_t length, most = DRIVERS_BYTES;
    uint64_t *kept =
        cache_read(host->allocator, host->cache_folder, name.text, sizeof *kept, &length);
    if (length == sizeof *kept)
        most = max_u64(most, *kept);
    memory_free(kept);
    /* In coarse steps, so that noise seldom changes a plan from one run to the next. */
    uint64_t bytes = round_up(LOADER_BYTES + added_bytes, DRIVERS_BYTES / 4);
    if (bytes > most && bytes <= (uint64_t)MOST_REMEMBERED_EXCESS * DRIVERS_BYTES)
        cache_write(host->cache_folder, name.text, &bytes, sizeof bytes);
    return max_u64(bytes, most);
}

/* ---- The driver's statistics ---- */

struct statistics {
    uint64_t code_bytes;
    uint64_t scratch_bytes; /* of one subgroup, in the pipeline that needs the most */
};

static void add_statistic(const struct gpu *gpu, const VkPipelineExecutableStatisticKHR *statistic,
                          struct statistics *sum) {
    enum meaning { CODE, SUBGROUP_SCRATCH, INVOCATION_SCRATCH };
    static const struct {
        const char *name;
        enum meaning meaning;
    } names[] = {{"Code size", CODE},
                 {"Code Size", CODE},
                 {"Binary Size", CODE},
                 {"Scratch size", SUBGROUP_SCRATCH},
                 {"Scratch Memory Size", SUBGROUP_SCRATCH},
                 {"Local Memory Size", INVOCATION_SCRATCH},
                 {"SLM size", INVOCATION_SCRATCH}};
    if (statistic->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR &&
        statistic->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR)
        return;
    /* No such size reaches 4 GiB, and a driver may leave other bits above it. */
    uint64_t bytes = (uint32_t)statistic->value.u64;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(statistic->name, names[i].name) != 0)
            continue;
        if (names[i].meaning == INVOCATION_SCRATCH)
            bytes *= gpu->adapter.abilities.subgroup_size;
        if (names[i].meaning == CODE)
            sum->code_bytes += bytes;
        else
            sum->scratch_bytes = max_u64(sum->scratch_bytes, bytes);
    }
}

static VkResult read_statistics(const struct gpu *gpu, const VkPipeline *pipelines, uint32_t count,
                                struct statistics *sum) {
    if (!gpu->adapter.has[EXTENSION_STATISTICS])
        return VK_SUCCESS;
    PFN_vkGetPipelineExecutablePropertiesKHR list =
        (PFN_vkGetPipelineExecutablePropertiesKHR)vkGetDeviceProcAddr(
            gpu->device, "vkGetPipelineExecutablePropertiesKHR");
    PFN_vkGetPipelineExecutableStatisticsKHR read =
        (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(
            gpu->device, "vkGetPipelineExecutableStatisticsKHR");
    VkPipelineExecutableStatisticKHR statistics[MAX_STATISTICS];
    VkResult result = VK_SUCCESS;
    for (uint32_t p = 0; list && read && result >= 0 && p < count; p++) {
        const VkPipelineInfoKHR pipeline = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
                                            .pipeline = pipelines[p]};
        uint32_t executable_count = 0;
        result = list(gpu->device, &pipeline, &executable_count, NULL);
        for (uint32_t e = 0; result >= 0 && e < executable_count; e++) {
            const VkPipelineExecutableInfoKHR executable = {
                .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                .pipeline = pipelines[p],
                .executableIndex = e};
            uint32_t statistic_count = MAX_STATISTICS;
            for (int i = 0; i < MAX_STATISTICS; i++)
                statistics[i] = (VkPipelineExecutableStatisticKHR){
                    .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
            result = read(gpu->device, &executable, &statistic_count, statistics);
            for (uint32_t i = 0; result >= 0 && i < statistic_count; i++)
                add_statistic(gpu, &statistics[i], sum);
        }
    }
    return result;
}

/* Drivers keep code in arenas that double in size. */
static uint64_t arena_bytes(uint64_t code_bytes) {
    uint64_t total = 0;
    for (uint64_t arena = SMALLEST_ARENA_BYTES; total < code_bytes; arena *= 2)
        total += arena;
    return total;
}

/* ---- Measuring ---- */

/* All heaps count, since a driver may keep code or scratch in any. */
static uint64_t heap_bytes(const struct gpu *gpu) {
    struct usage usage = heaps_usage(&gpu->heaps, &gpu->adapter);
    return usage.own + usage.other;
}

static uint64_t heap_growth(struct gpu *gpu, struct survey *survey) {
    uint64_t before = survey->heap_bytes;
    survey->heap_bytes = heap_bytes(gpu);
    gpu->footprints.is_revealing |= survey->heap_bytes > before;
    return growth(before, survey->heap_bytes);
}

void footprint_begin(struct gpu *gpu, struct survey *survey) {
    survey->residence = process_residence();
    survey->heap_bytes = heap_bytes(gpu);
}

void footprint_created(struct gpu *gpu, struct survey *survey) {
    survey->created_bytes = heap_growth(gpu, survey);
}

static void log_sources(const struct gpu *gpu, const tare_pipeline_set *set, uint64_t heap,
                        const struct statistics *statistics, uint64_t resident) {
    char message[256];
    snprintf(message, sizeof message,
             "%s: %u pipelines, in bytes: heap usage %" PRIu64 ", code %" PRIu64
             ", scratch per subgroup %" PRIu64 ", resident memory %" PRIu64,
             gpu->name, set->count, heap, statistics->code_bytes, statistics->scratch_bytes,
             resident);
    gpu->host->log(gpu->host->context, TARE_LOG_DEBUG, message);
}

/* Replaces the estimate on a software device, and can only raise it on any other, where it is a
 * small share and an unchanged figure saves planning again. Returns the measurement. */
static uint64_t settle_host(struct gpu *gpu, const struct survey *survey,
                            struct footprint *footprint) {
    struct residence before = survey->residence, after = process_residence();
    /* The compiler's peak shows only if it is also the process's. */
    bool shows_peak = after.peak > before.peak;
    uint64_t bytes = gpu->footprints.resident_bytes +
                     round_up(growth(before.now, shows_peak ? after.peak : after.now), MIB);
    gpu->footprints.resident_bytes += growth(before.now, after.now);
    bool is_software = gpu->adapter.abilities.is_software;
    if (bytes > footprint->host_bytes || (is_software && shows_peak)) {
        footprint->host_bytes = bytes;
        footprint->method = is_software ? METHOD_RESIDENT : footprint->method;
    }
    return bytes;
}

tare_status footprint_settle(struct gpu *gpu, struct survey *survey, const VkPipeline *pipelines,
                             tare_pipeline_set *set, tare_error *error) {
    struct footprints *known = &gpu->footprints;
    known->shared_bytes += heap_growth(gpu, survey);
    known->most_bytes_each =
        max_u64(known->most_bytes_each, divide_up(survey->created_bytes, max_u64(set->count, 1)));
    struct statistics statistics = {0};
    tare_status status = gpu_check(gpu, read_statistics(gpu, pipelines, set->count, &statistics),
                                   "read the pipelines' statistics", error);
    if (status)
        return status;

    const struct footprint estimated = estimate(gpu, set);
    struct footprint footprint = estimated;
    uint64_t by_heap = survey->created_bytes + known->shared_bytes;
    uint64_t by_statistics = arena_bytes(statistics.code_bytes) +
                             statistics.scratch_bytes * gpu->adapter.resident_subgroups;
    if (known->is_revealing) {
        footprint.device_bytes = max_u64(by_heap, by_statistics);
        footprint.method = by_heap >= by_statistics ? METHOD_HEAP : METHOD_STATISTICS;
    } else if (statistics.code_bytes) {
        footprint.device_bytes = by_heap + by_statistics;
        footprint.method = METHOD_STATISTICS;
    } else {
        footprint.device_bytes += by_statistics;
    }
    uint64_t resident = settle_host(gpu, survey, &footprint);
    log_sources(gpu, set, by_heap, &statistics, resident);
    if (footprint.host_bytes <= MOST_REMEMBERED_EXCESS * estimated.host_bytes)
        remember(gpu, &footprint);
    show(gpu, &footprint, set);
    return TARE_OK;
}

void footprint_unloaded(struct gpu *gpu, const struct survey *survey) {
    struct footprints *known = &gpu->footprints;
    uint64_t freed_bytes = growth(heap_bytes(gpu), survey->heap_bytes);
    known->shared_bytes = growth(freed_bytes, known->shared_bytes + survey->created_bytes);
    freed_bytes = growth(process_residence().now, survey->residence.now);
    known->resident_bytes = growth(freed_bytes, known->resident_bytes);
}
