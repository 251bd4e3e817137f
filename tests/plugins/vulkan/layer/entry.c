/* The loader's way in: instances, devices, and the look-up of calls. */
#include "tests/plugins/vulkan/layer/state.h"

#include <string.h>
#include <vulkan/vk_layer.h>

enum { MAX_INSTANCES = 16, MAX_EXTENSIONS = 64 };

static struct instance {
    VkInstance handle;
    VkPhysicalDevice physicals[LAYER_MAX_CARDS];
} instances[MAX_INSTANCES];

static struct instance *find_instance(VkInstance handle) {
    for (struct instance *instance = instances; instance < instances + MAX_INSTANCES; instance++)
        if (instance->handle == handle)
            return instance;
    return NULL;
}

struct board *board_of_physical(VkPhysicalDevice physical) {
    LOCKED;
    for (int i = 0; i < MAX_INSTANCES; i++)
        for (uint32_t card = 0; card < layer.board_count; card++)
            if (instances[i].physicals[card] == physical)
                return &layer.boards[card];
    layer_note_misuse("a physical device was used that the layer did not list");
    return layer.boards;
}

/* The loader's two link structures begin alike. */
static void *find_link(const void *chain, VkStructureType type) {
    VkLayerInstanceCreateInfo *link = find_in_chain(chain, type);
    while (link->function != VK_LAYER_LINK_INFO)
        link = find_in_chain(link->pNext, type);
    return link;
}

static void destroy_instance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    LOCKED;
    *find_instance(handle) = (struct instance){0};
    layer.counts.live_instances--;
    below.DestroyInstance(handle, allocator);
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *handle) {
    LOCKED;
    VkLayerInstanceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    below.GetInstanceProcAddr = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)below.GetInstanceProcAddr(NULL, "vkCreateInstance");
    struct instance *instance = find_instance(VK_NULL_HANDLE);
    VkResult result = instance ? layer_enter(NULL, "vkCreateInstance") : VK_ERROR_TOO_MANY_OBJECTS;
    if (result || (result = create(info, allocator, handle)))
        return result;
#define LOAD(name) below.name = (PFN_vk##name)below.GetInstanceProcAddr(*handle, "vk" #name);
    INSTANCE_CALLS(LOAD)
#undef LOAD
    instance->handle = *handle;
    layer.counts.live_instances++;
    uint32_t count = layer.board_count;
    if (below.EnumeratePhysicalDevices(*handle, &count, instance->physicals) >= 0 &&
        count == layer.board_count)
        return VK_SUCCESS;
    layer_note_misuse("the loader offers fewer devices than there are cards");
    destroy_instance(*handle, allocator);
    return VK_ERROR_INITIALIZATION_FAILED;
}

static VkResult list_physicals(VkInstance handle, uint32_t *count, VkPhysicalDevice *physicals) {
    LOCKED;
    VkResult result = layer_enter(NULL, "vkEnumeratePhysicalDevices");
    return result ? result
                  : list_items(find_instance(handle)->physicals, layer.board_count,
                               sizeof(VkPhysicalDevice), count, physicals);
}

/* Asks the driver for its one queue, and for none of what the layer provides itself. */
static VkResult create_real_device(PFN_vkCreateDevice create, VkPhysicalDevice physical,
                                   VkDeviceCreateInfo info, const VkAllocationCallbacks *allocator,
                                   VkDevice *handle) {
    const char *names[MAX_EXTENSIONS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < min_u64(info.enabledExtensionCount, MAX_EXTENSIONS); i++) {
        const char *name = info.ppEnabledExtensionNames[i];
        if (strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) != 0 &&
            strcmp(name, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME) != 0 &&
            strcmp(name, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME) != 0)
            names[count++] = name;
    }
    info.enabledExtensionCount = count;
    info.ppEnabledExtensionNames = names;
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos =
        &(VkDeviceQueueCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR *statistics = find_in_chain(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR);
    bool wants_statistics = statistics && statistics->pipelineExecutableInfo;
    if (wants_statistics)
        statistics->pipelineExecutableInfo = false;
    VkResult result = create(physical, &info, allocator, handle);
    if (wants_statistics)
        statistics->pipelineExecutableInfo = true;
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *handle) {
    LOCKED;
    VkLayerDeviceCreateInfo *link =
        find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(NULL, "vkCreateDevice");
    below.GetDeviceProcAddr = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    struct board *board = board_of_physical(physical);
    VkResult result = layer_enter(board, "vkCreateDevice");
    if (board->is_lost)
        return VK_ERROR_DEVICE_LOST;
    if (result || (result = create_real_device(create, physical, *info, allocator, handle)))
        return result;
#define LOAD(name) below.name = (PFN_vk##name)below.GetDeviceProcAddr(*handle, "vk" #name);
#define LOAD_PAIR(type) LOAD(Create##type) LOAD(Destroy##type)
    DEVICE_CALLS(LOAD)
    PLAIN_OBJECTS(LOAD_PAIR)
    queues_open(object_add(board, OBJECT_DEVICE, *handle, sizeof(struct device)));
    return VK_SUCCESS;
}

static void destroy_device(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (!handle)
        return;
    queues_close(object_find(handle));
    object_remove(handle);
    below.DestroyDevice(handle, allocator);
}

static PFN_vkVoidFunction find_instance_call(VkInstance instance, const char *name);
static PFN_vkVoidFunction find_device_call(VkDevice device, const char *name);

static const struct hook entry_hooks[] = {HOOK(GetInstanceProcAddr, find_instance_call),
                                          HOOK(GetDeviceProcAddr, find_device_call),
                                          HOOK(CreateInstance, create_instance),
                                          HOOK(DestroyInstance, destroy_instance),
                                          HOOK(EnumeratePhysicalDevices, list_physicals),
                                          HOOK(CreateDevice, create_device),
                                          HOOK(DestroyDevice, destroy_device),
                                          {0}};

/* A hook also serves the extension that its call was promoted from. */
static PFN_vkVoidFunction find_hook(const char *name) {
    static const struct hook *const tables[] = {entry_hooks,  property_hooks, object_hooks,
                                                memory_hooks, pipeline_hooks, command_hooks,
                                                queue_hooks};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct hook *hook = tables[i]; hook->name; hook++) {
            size_t length = strlen(hook->name);
            if (strncmp(name, hook->name, length) == 0 &&
                (!name[length] || strcmp(name + length, "KHR") == 0))
                return hook->function;
        }
    return NULL;
}

static PFN_vkVoidFunction find_instance_call(VkInstance instance, const char *name) {
    PFN_vkVoidFunction hook = find_hook(name);
    return hook || !instance ? hook : below.GetInstanceProcAddr(instance, name);
}

static PFN_vkVoidFunction find_device_call(VkDevice device, const char *name) {
    PFN_vkVoidFunction hook = find_hook(name);
    return hook ? hook : below.GetDeviceProcAddr(device, name);
}

LAYER_API VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = find_instance_call;
    pVersionStruct->pfnGetDeviceProcAddr = find_device_call;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
