#include "plugins/vulkan/adapter.h"

#include "plugins/vulkan/cooperative.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <string.h>

enum { MAX_FAMILIES = 32, MAX_MATRIX_SHAPES = 128, GUESSED_SUBGROUPS = 4096 };

static const struct {
    const char *name;
    const char *ability; /* the word that disables it */
} extensions[EXTENSION_COUNT] = {
    [EXTENSION_BUDGET] = {VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, NULL},
    [EXTENSION_STATISTICS] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, "statistics"},
    [EXTENSION_SUBGROUP_SIZE] = {VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, NULL},
    [EXTENSION_INTEGER_DOT] = {VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, "dot"},
    [EXTENSION_MATRICES] = {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, "matrices"},
    [EXTENSION_PORTABILITY] = {"VK_KHR_portability_subset", NULL},
    [EXTENSION_BUS] = {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, NULL},
    [EXTENSION_BUFFER_SIZE] = {VK_KHR_MAINTENANCE_4_EXTENSION_NAME, NULL},
    [EXTENSION_AMD_CORES] = {VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME, NULL},
    [EXTENSION_NVIDIA_CORES] = {VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME, NULL}};

struct features {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDeviceVulkan11Features core11;
    VkPhysicalDeviceVulkan12Features core12;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
    VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups;
    VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
};

/* Puts a structure at the head of the chain that `next` begins, if it is wanted. */
static void chain(void **next, void *structure, VkStructureType type, bool is_wanted) {
    const VkBaseOutStructure head = {type, *next};
    memcpy(structure, &head, sizeof head);
    if (is_wanted)
        *next = structure;
}

static void chain_features(struct features *features, const bool *has) {
    void **next = &features->core.pNext;
    features->core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    chain(next, &features->core11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, true);
    chain(next, &features->core12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, true);
    chain(next, &features->statistics,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
          has[EXTENSION_STATISTICS]);
    chain(next, &features->subgroups,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
          has[EXTENSION_SUBGROUP_SIZE]);
    chain(next, &features->dot,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
          has[EXTENSION_INTEGER_DOT]);
    chain(next, &features->matrices,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
          has[EXTENSION_MATRICES]);
}

static VkResult find_extensions(struct adapter *adapter, const tare_host *host,
                                const char *disabled) {
    uint32_t count = 0;
    VkResult result = vkEnumerateDeviceExtensionProperties(adapter->handle, NULL, &count, NULL);
    if (result < 0)
        return result;
    VkExtensionProperties *listed = memory_allocate(host->allocator, count, sizeof *listed);
    if (!listed)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    result = vkEnumerateDeviceExtensionProperties(adapter->handle, NULL, &count, listed);
    for (int e = 0; result >= 0 && e < EXTENSION_COUNT; e++) {
        if (disabled && extensions[e].ability && strstr(disabled, extensions[e].ability))
            continue;
        for (uint32_t i = 0; i < count; i++)
            adapter->has[e] |= strcmp(listed[i].extensionName, extensions[e].name) == 0;
    }
    memory_free(listed);
    return result < 0 ? result : VK_SUCCESS;
}

static void read_properties(struct adapter *adapter, const struct features *features) {
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    VkPhysicalDeviceSubgroupSizeControlPropertiesEXT subgroups = {0};
    VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR dot = {0};
    VkPhysicalDeviceMaintenance4PropertiesKHR buffers = {.maxBufferSize = UINT64_MAX};
    VkPhysicalDeviceShaderCorePropertiesAMD amd = {0};
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {0};
    void **next = &all.pNext;
    bool *has = adapter->has;
    chain(next, &adapter->core11, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, true);
    chain(next, &adapter->core12, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, true);
    chain(next, &adapter->bus, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT,
          has[EXTENSION_BUS]);
    chain(next, &subgroups, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT,
          has[EXTENSION_SUBGROUP_SIZE]);
    chain(next, &dot, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES_KHR,
          has[EXTENSION_INTEGER_DOT]);
    chain(next, &buffers, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR,
          has[EXTENSION_BUFFER_SIZE]);
    chain(next, &amd, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD,
          has[EXTENSION_AMD_CORES]);
    chain(next, &nvidia, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
          has[EXTENSION_NVIDIA_CORES]);
    vkGetPhysicalDeviceProperties2(adapter->handle, &all);
    adapter->core11.pNext = adapter->core12.pNext = adapter->bus.pNext = NULL;

    adapter->max_buffer_bytes =
        min_u64(min_u64(adapter->core11.maxMemoryAllocationSize, buffers.maxBufferSize),
                KERNEL_MAX_BUFFER_BYTES);
    uint32_t counted = nvidia.shaderSMCount * nvidia.shaderWarpsPerSM +
                       amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
                           amd.computeUnitsPerShaderArray * amd.simdPerComputeUnit *
                           amd.wavefrontsPerSimd;
    adapter->resident_subgroups = counted ? counted : GUESSED_SUBGROUPS;

    uint32_t size = adapter->core11.subgroupSize;
    has[EXTENSION_STATISTICS] = features->statistics.pipelineExecutableInfo;
    has[EXTENSION_SUBGROUP_SIZE] =
        features->subgroups.subgroupSizeControl && features->subgroups.computeFullSubgroups &&
        subgroups.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
        subgroups.maxComputeWorkgroupSubgroups * min_u64(subgroups.maxSubgroupSize, 16) >= 256;
    has[EXTENSION_INTEGER_DOT] =
        features->dot.shaderIntegerDotProduct && dot.integerDotProduct4x8BitPackedSignedAccelerated;
    adapter->abilities = (struct kernel_device){
        .subgroup_size = size,
        .min_subgroup_size = subgroups.minSubgroupSize ? subgroups.minSubgroupSize : size,
        .max_subgroup_size = subgroups.maxSubgroupSize ? subgroups.maxSubgroupSize : size,
        .shared_bytes = adapter->properties.limits.maxComputeSharedMemorySize,
        .sets_subgroup_size = has[EXTENSION_SUBGROUP_SIZE],
        .has_integer_dot = has[EXTENSION_INTEGER_DOT],
        .is_software = adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
}

static VkResult find_matrices(struct adapter *adapter, VkInstance instance,
                              const struct features *features) {
    adapter->has[EXTENSION_MATRICES] = false;
    if (!features->matrices.cooperativeMatrix || !features->core12.shaderFloat16 ||
        !features->core12.vulkanMemoryModel || !features->core12.vulkanMemoryModelDeviceScope)
        return VK_SUCCESS;
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)vkGetInstanceProcAddr(
            instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR shapes[MAX_MATRIX_SHAPES] = {0};
    for (int i = 0; i < MAX_MATRIX_SHAPES; i++)
        shapes[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
    uint32_t count = list ? MAX_MATRIX_SHAPES : 0;
    VkResult result = list ? list(adapter->handle, &count, shapes) : VK_SUCCESS;
    if (result < 0)
        return result;
    for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++) {
        if (shape->scope != VK_SCOPE_SUBGROUP_KHR || shape->saturatingAccumulation ||
            shape->AType != VK_COMPONENT_TYPE_FLOAT16_KHR || shape->BType != shape->AType ||
            shape->CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape->ResultType != shape->CType)
            continue;
        const uint32_t sizes[] = {shape->MSize, shape->NSize, shape->KSize};
        if (!adapter->has[EXTENSION_MATRICES] ||
            (sizes[0] == 16 && sizes[1] == 16 && sizes[2] == 16))
            memcpy(adapter->abilities.matrix_shape, sizes, sizeof sizes);
        adapter->has[EXTENSION_MATRICES] = true;
    }
    return VK_SUCCESS;
}

/* A family without graphics is preferred, since it leaves the desktop its own queue. */
static void find_families(struct adapter *adapter) {
    const VkQueueFlags kinds = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT;
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    bool has_compute = false, has_plain_compute = false, has_transfer = false;
    for (uint32_t i = 0; i < count; i++) {
        VkQueueFlags flags = families[i].queueCount ? families[i].queueFlags : 0;
        bool is_plain = !(flags & VK_QUEUE_GRAPHICS_BIT);
        if (flags & VK_QUEUE_COMPUTE_BIT && !has_plain_compute && (is_plain || !has_compute)) {
            adapter->families[QUEUE_COMPUTE] = i;
            has_compute = true;
            has_plain_compute = is_plain;
        } else if ((flags & kinds) == VK_QUEUE_TRANSFER_BIT && !has_transfer) {
            adapter->families[QUEUE_TRANSFER] = i;
            has_transfer = true;
        }
    }
    adapter->queue_count = has_compute ? 1 + has_transfer : 0;
}

static const char *find_lack(const struct adapter *adapter, const struct features *features) {
    const VkSubgroupFeatureFlags operations = VK_SUBGROUP_FEATURE_BASIC_BIT |
                                              VK_SUBGROUP_FEATURE_ARITHMETIC_BIT |
                                              VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
    const struct {
        bool is_met;
        const char *name;
    } needs[] = {
        {adapter->queue_count > 0, "a compute queue"},
        {features->core12.timelineSemaphore, "timelineSemaphore"},
        {features->core12.bufferDeviceAddress, "bufferDeviceAddress"},
        {features->core12.scalarBlockLayout, "scalarBlockLayout"},
        {features->core11.storageBuffer16BitAccess, "storageBuffer16BitAccess"},
        {features->core.features.shaderInt64, "shaderInt64"},
        {adapter->core11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT &&
             (adapter->core11.subgroupSupportedOperations & operations) == operations,
         "subgroup arithmetic and shuffles"},
        {adapter->abilities.subgroup_size >= 4 && adapter->abilities.subgroup_size <= 128,
         "subgroups of 4 to 128"},
        {limits->maxComputeWorkGroupInvocations >= 256 && limits->maxComputeWorkGroupSize[0] >= 256,
         "workgroups of 256"},
        {limits->maxComputeSharedMemorySize >= 32 << 10, "32 KiB of shared memory"}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (!needs[i].is_met)
            return needs[i].name;
    return NULL;
}

VkResult adapter_describe(struct adapter *adapter, VkInstance instance, VkPhysicalDevice handle,
                          const tare_host *host, const char *disabled) {
    *adapter = (struct adapter){.handle = handle};
    vkGetPhysicalDeviceProperties(handle, &adapter->properties);
    if (adapter->properties.apiVersion < VK_API_VERSION_1_2) {
        adapter->lack = "Vulkan 1.2";
        return VK_SUCCESS;
    }
    VkResult result = find_extensions(adapter, host, disabled);
    if (result)
        return result;
    struct features features = {0};
    chain_features(&features, adapter->has);
    vkGetPhysicalDeviceFeatures2(handle, &features.core);
    vkGetPhysicalDeviceMemoryProperties(handle, &adapter->memory);
    read_properties(adapter, &features);
    find_families(adapter);
    adapter->lack = find_lack(adapter, &features);
    return find_matrices(adapter, instance, &features);
}

VkResult adapter_create_device(const struct adapter *adapter, VkDevice *device) {
    bool has_matrices = adapter->has[EXTENSION_MATRICES];
    struct features features = {
        .core.features.shaderInt64 = true,
        .core11.storageBuffer16BitAccess = true,
        .core12 = {.timelineSemaphore = true,
                   .bufferDeviceAddress = true,
                   .scalarBlockLayout = true,
                   .shaderFloat16 = has_matrices,
                   .vulkanMemoryModel = has_matrices,
                   .vulkanMemoryModelDeviceScope = has_matrices},
        .statistics.pipelineExecutableInfo = true,
        .subgroups = {.subgroupSizeControl = true, .computeFullSubgroups = true},
        .dot.shaderIntegerDotProduct = true,
        .matrices.cooperativeMatrix = true};
    chain_features(&features, adapter->has);

    const char *names[EXTENSION_COUNT];
    uint32_t name_count = 0;
    for (int e = 0; e <= EXTENSION_PORTABILITY; e++)
        if (adapter->has[e])
            names[name_count++] = extensions[e].name;
    const float priority = 0.5F;
    VkDeviceQueueCreateInfo queues[QUEUE_COUNT];
    for (int i = 0; i < QUEUE_COUNT; i++)
        queues[i] = (VkDeviceQueueCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                              .queueFamilyIndex = adapter->families[i],
                                              .queueCount = 1,
                                              .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .pNext = &features.core,
                                     .queueCreateInfoCount = adapter->queue_count,
                                     .pQueueCreateInfos = queues,
                                     .enabledExtensionCount = name_count,
                                     .ppEnabledExtensionNames = names};
    return vkCreateDevice(adapter->handle, &info, NULL, device);
}
