#include "plugins/vulkan/discovery.h"

#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ADAPTERS = 64 };

static bool has_gpu_node(void) {
    static const char *const nodes[] = {"/dev/nvidiactl", "/dev/dxg", "/dev/kgsl-3d0",
                                        "/dev/mali0"};
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        is_found |= access(nodes[i], F_OK) == 0;
    /* A server's display controller has a card node, but no render node. */
    DIR *folder = opendir("/dev/dri");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        is_found |= strncmp(entry->d_name, "renderD", strlen("renderD")) == 0;
    if (folder)
        closedir(folder);
    return is_found;
}

static tare_status check_demand(tare_demand demand, tare_error *error) {
    if (demand == TARE_DEMAND_NONE)
        return fail(error, TARE_ERROR_STATE, "no Vulkan device is wanted, so it was not started");
    if (demand == TARE_DEMAND_HARDWARE && !has_gpu_node())
        return fail(error, TARE_ERROR_DEVICE,
                    "this machine shows no GPU, and a software device runs only when named");
    return TARE_OK;
}

static VkResult create_instance(VkInstance *instance) {
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "tare",
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    VkResult result = vkCreateInstance(&info, NULL, instance);
    if (result)
        *instance = VK_NULL_HANDLE;
    return result;
}

static void pass_over(struct discovery *discovery, const struct adapter *adapter,
                      const char *reason, const char *detail) {
    tare_error before = discovery->notes;
    const char *driver = adapter->core12.driverName;
    error_set(&discovery->notes, TARE_OK, "%s%s%s%s%s %s %s", before.message,
              *before.message ? "; " : "", adapter->properties.deviceName, *driver ? " on " : "",
              driver, reason, detail);
}

static bool is_same_card(const struct adapter *a, const struct adapter *b) {
    static const uint8_t unknown[VK_UUID_SIZE];
    bool has_same_uuid = memcmp(a->core11.deviceUUID, b->core11.deviceUUID, VK_UUID_SIZE) == 0;
    /* Two drivers need not agree on a card's UUID, but they do on its slot. Within one driver, the
     * UUID tells apart the partitions of a card. */
    if (a->has[EXTENSION_BUS] && b->has[EXTENSION_BUS])
        return a->bus.pciDomain == b->bus.pciDomain && a->bus.pciBus == b->bus.pciBus &&
               a->bus.pciDevice == b->bus.pciDevice && a->bus.pciFunction == b->bus.pciFunction &&
               (has_same_uuid || a->core12.driverID != b->core12.driverID);
    return has_same_uuid && memcmp(a->core11.deviceUUID, unknown, VK_UUID_SIZE) != 0;
}

/* Between two drivers of one card: these account best for their memory. */
static bool has_favoured_driver(const struct adapter *adapter) {
    return adapter->core12.driverID == VK_DRIVER_ID_MESA_RADV ||
           adapter->core12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

static uint64_t merit(const struct gpu *gpu) {
    const struct adapter *adapter = &gpu->adapter;
    if (adapter_is_discrete(adapter))
        return saturating_add(2, adapter->memory.memoryHeaps[gpu->heaps.types[0].heap].size);
    return !adapter->abilities.is_software;
}

/* Keeps or drops the gpu just past the end of the list. */
static void admit(struct discovery *discovery) {
    struct gpu *gpus = discovery->gpus, *last = gpus + discovery->gpu_count;
    if (!last->adapter.lack && !heaps_choose(&last->heaps, &last->adapter))
        last->adapter.lack = "memory that the host can reach";
    if (last->adapter.lack) {
        pass_over(discovery, &last->adapter, "lacks", last->adapter.lack);
        return;
    }
    for (struct gpu *other = gpus; other < last; other++) {
        if (!is_same_card(&other->adapter, &last->adapter))
            continue;
        bool replaces =
            has_favoured_driver(&last->adapter) && !has_favoured_driver(&other->adapter);
        pass_over(discovery, replaces ? &other->adapter : &last->adapter, "is the same card as on",
                  (replaces ? last : other)->adapter.core12.driverName);
        if (replaces)
            memcpy(other, last, sizeof *last);
        return;
    }
    for (; last > gpus && merit(last) > merit(last - 1); last--) {
        char held[sizeof *last];
        memcpy(held, last, sizeof held);
        memcpy(last, last - 1, sizeof held);
        memcpy(last - 1, held, sizeof held);
    }
    discovery->gpu_count++;
}

static VkResult list_gpus(struct discovery *discovery, const tare_host *host) {
    VkPhysicalDevice handles[MAX_ADAPTERS];
    uint32_t count = MAX_ADAPTERS;
    VkResult result = vkEnumeratePhysicalDevices(discovery->instance, &count, handles);
    if (result < 0)
        return result;
    discovery->gpus = memory_allocate(host->allocator, count, sizeof *discovery->gpus);
    if (!discovery->gpus)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const char *disabled = host->environment(host->context, "TARE_VULKAN_DISABLE");
    for (uint32_t i = 0; i < count; i++) {
        result = adapter_describe(&discovery->gpus[discovery->gpu_count].adapter,
                                  discovery->instance, handles[i], host, disabled);
        if (result)
            return result;
        admit(discovery);
    }
    return VK_SUCCESS;
}

tare_status discovery_open(struct discovery *discovery, const tare_host *host, tare_error *error) {
    tare_demand demand = host->demand ? host->demand(host->context, "vulkan") : TARE_DEMAND_ALL;
    tare_status status = check_demand(demand, error);
    if (status)
        return status;
    status = result_check(create_instance(&discovery->instance), "start Vulkan", error);
    if (!status)
        status = result_check(list_gpus(discovery, host), "list Vulkan devices", error);
    /* A lack of memory ends the runtime's creation, which a driver that nobody named may not do. */
    if (status)
        return demand == TARE_DEMAND_ALL ? status : TARE_ERROR_DEVICE;
    if (!discovery->gpu_count)
        return fail(error, TARE_ERROR_DEVICE, "no suitable Vulkan device%s%s",
                    *discovery->notes.message ? ": " : "", discovery->notes.message);
    for (uint32_t i = 0; i < discovery->gpu_count; i++)
        gpu_describe(&discovery->gpus[i], host, i);
    return TARE_OK;
}

void discovery_close(struct discovery *discovery) {
    for (uint32_t i = 0; i < discovery->gpu_count; i++)
        gpu_stop(&discovery->gpus[i]);
    memory_free(discovery->gpus);
    if (discovery->instance)
        vkDestroyInstance(discovery->instance, NULL);
}
