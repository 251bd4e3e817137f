#include "plugins/vulkan/heaps.h"

#include "support/numbers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    PAGE_BYTES = 64 << 10,
    LARGE_PAGE_BYTES = 2 << 20,
    UNREPORTED_FREE_PERCENT = 80 /* of a heap, when the driver does not say what others hold */
};

static int score(const struct buffer_type *type, VkMemoryPropertyFlags flags) {
    /* Any other property marks memory that is protected, transient or slow. */
    if ((flags & type->needed) != type->needed || flags & ~(LOCAL | MAPPABLE | CACHED))
        return 0;
    return 8 + 8 * __builtin_popcount(flags & type->wanted) -
           __builtin_popcount(flags & ~(type->needed | type->wanted));
}

uint32_t heaps_memory_type(const struct adapter *adapter, const struct buffer_type *type,
                           uint32_t allowed) {
    uint32_t best = NO_MEMORY_TYPE;
    int best_score = 0;
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
        const VkMemoryType *candidate = &adapter->memory.memoryTypes[i];
        if (allowed >> i & 1 && candidate->heapIndex == type->heap &&
            score(type, candidate->propertyFlags) > best_score) {
            best = i;
            best_score = score(type, candidate->propertyFlags);
        }
    }
    return best;
}

/* Sets the type's heap: the largest that can serve it, or with `by_score` the one that serves it
 * best. */
static bool find_heap(const struct adapter *adapter, struct buffer_type *type, bool by_score) {
    uint64_t best = 0;
    for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
        const VkMemoryType *candidate = &adapter->memory.memoryTypes[i];
        uint64_t fit = score(type, candidate->propertyFlags);
        uint64_t merit =
            min_u64(adapter->memory.memoryHeaps[candidate->heapIndex].size, UINT64_MAX >> 8) |
            (by_score ? fit << 56 : 0);
        if (fit && merit > best) {
            best = merit;
            type->heap = candidate->heapIndex;
        }
    }
    return best > 0;
}

/* These drivers round a large allocation on a card up to whole large pages. */
static bool has_large_pages(const struct adapter *adapter) {
    return adapter->core12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY ||
           adapter->core12.driverID == VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA;
}

static void add_type(struct heaps *heaps, const struct adapter *adapter, struct buffer_type type,
                     const char *name, bool is_on_card) {
    type.shown = (tare_buffer_type){
        .struct_size = sizeof type.shown,
        .flags = type.needed & MAPPABLE ? TARE_BUFFER_MAPPED : 0,
        .name = name,
        .in_device_pool = is_on_card,
        .alignment = KERNEL_ALIGNMENT,
        .max_bytes = adapter->max_buffer_bytes / KERNEL_ALIGNMENT * KERNEL_ALIGNMENT,
        .slack_bytes = has_large_pages(adapter) ? LARGE_PAGE_BYTES : PAGE_BYTES};
    heaps->types[heaps->type_count++] = type;
}

bool heaps_choose(struct heaps *heaps, const struct adapter *adapter) {
    bool is_discrete = adapter_is_discrete(adapter);
    /* An integrated GPU's device-local heap may be a small share of RAM that firmware set aside. */
    struct buffer_type device = {.needed = is_discrete ? LOCAL : 0, .wanted = LOCAL};
    struct buffer_type staging = {.needed = MAPPABLE, .wanted = CACHED};
    *heaps = (struct heaps){0};
    if (!find_heap(adapter, &device, false) || !find_heap(adapter, &staging, true))
        return false;

    struct buffer_type shared = {.heap = device.heap, .needed = LOCAL | MAPPABLE | CACHED};
    if (!is_discrete && heaps_memory_type(adapter, &shared, UINT32_MAX) != NO_MEMORY_TYPE) {
        add_type(heaps, adapter, shared, "shared", false);
        return true;
    }
    add_type(heaps, adapter, device, "device", is_discrete);
    heaps->staging_type = heaps->type_count;
    add_type(heaps, adapter, staging, "staging", is_discrete && staging.heap == device.heap);
    /* Last, because the host reads it uncached. A separate window of 256 MiB is left alone. */
    struct buffer_type mappable = {.heap = device.heap, .needed = LOCAL | MAPPABLE};
    if (heaps_memory_type(adapter, &mappable, UINT32_MAX) != NO_MEMORY_TYPE)
        add_type(heaps, adapter, mappable, "mappable", is_discrete);
    return true;
}

struct usage heaps_usage(const struct heaps *heaps, const struct adapter *adapter) {
    /* A software driver reports the whole machine's figures. */
    if (!adapter->has[EXTENSION_BUDGET] || adapter->abilities.is_software)
        return (struct usage){0};
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};
    vkGetPhysicalDeviceMemoryProperties2(adapter->handle, &memory);
    uint32_t own = heaps->types[0].heap;
    uint64_t limit = min_u64(budget.heapBudget[own], adapter->memory.memoryHeaps[own].size);
    struct usage usage = {.own = budget.heapUsage[own],
                          .free = growth(budget.heapUsage[own], limit)};
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++)
        usage.other += i == own ? 0 : budget.heapUsage[i];
    return usage;
}

uint64_t heaps_pool_bytes(const struct heaps *heaps, const struct adapter *adapter) {
    if (!adapter_is_discrete(adapter))
        return 0;
    /* A full card still has a pool, which 0 would deny. */
    if (adapter->has[EXTENSION_BUDGET])
        return max_u64(heaps_usage(heaps, adapter).free, 1);
    return adapter->memory.memoryHeaps[heaps->types[0].heap].size / 100 * UNREPORTED_FREE_PERCENT;
}

static uint64_t status_bytes(const char *status, const char *key) {
    const char *line = strstr(status, key);
    return line ? strtoull(line + strlen(key), NULL, 10) << 10 : 0;
}

struct residence process_residence(void) {
    char status[4096] = "";
    int descriptor = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (struct residence){0};
    if (read(descriptor, status, sizeof status - 1) < 0)
        status[0] = '\0';
    close(descriptor);
    return (struct residence){status_bytes(status, "\nVmRSS:"), status_bytes(status, "\nVmHWM:")};
}
