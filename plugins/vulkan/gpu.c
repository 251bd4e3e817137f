#include "plugins/vulkan/gpu.h"

#include "plugins/vulkan/commands.h"
#include "support/cache.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Upper estimates of what a driver takes for a device, its threads and its queues. */
    HARDWARE_HOST_BYTES = 48 << 20,
    SOFTWARE_HOST_BYTES = 12 << 20,
    /* The block, and command buffers on drivers that keep them on the card. */
    POOL_OVERHEAD_BYTES = 1 << 20,
    /* What NVIDIA's driver takes for a process without showing it in the heap's usage. By
     * nvidia-smi, that was 33 to 40 MiB on an H100. */
    NVIDIA_HIDDEN_BYTES = 48 << 20
};

tare_status result_check(VkResult result, const char *action, tare_error *error) {
    static const struct {
        VkResult result;
        tare_status status;
        const char *cause;
    } causes[] = {
        {VK_ERROR_OUT_OF_HOST_MEMORY, TARE_ERROR_MEMORY, "out of host memory"},
        {VK_ERROR_OUT_OF_DEVICE_MEMORY, TARE_ERROR_MEMORY, "out of device memory"},
        {VK_ERROR_MEMORY_MAP_FAILED, TARE_ERROR_MEMORY, "out of address space"},
        {VK_ERROR_TOO_MANY_OBJECTS, TARE_ERROR_MEMORY, "the driver allows no more objects"},
        {VK_ERROR_DEVICE_LOST, TARE_ERROR_DEVICE, "the device was lost"},
        {VK_ERROR_INCOMPATIBLE_DRIVER, TARE_ERROR_DEVICE, "no Vulkan driver is installed"},
        {VK_ERROR_LAYER_NOT_PRESENT, TARE_ERROR_DEVICE, "a Vulkan layer cannot be loaded"},
        {VK_ERROR_INITIALIZATION_FAILED, TARE_ERROR_DEVICE, "the driver found no working device"}};
    if (result >= 0)
        return TARE_OK;
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].result == result)
            return fail(error, causes[i].status, "cannot %s: %s", action, causes[i].cause);
    return fail(error, TARE_ERROR_DEVICE, "cannot %s: Vulkan error %d", action, result);
}

tare_status gpu_check(struct gpu *gpu, VkResult result, const char *action, tare_error *error) {
    if (result == VK_ERROR_DEVICE_LOST)
        gpu->is_lost = true;
    tare_status status = result_check(result, action, error);
    if (status)
        error_prefix(error, "%s", gpu->name);
    return status;
}

static void write_identity(struct gpu *gpu) {
    const struct adapter *adapter = &gpu->adapter;
    const VkPhysicalDeviceProperties *properties = &adapter->properties;
    uint64_t hash = cache_hash(0, properties->pipelineCacheUUID, VK_UUID_SIZE);
    hash = cache_hash(hash, adapter->has, sizeof adapter->has);
    hash = cache_hash(hash, &adapter->abilities.subgroup_size, sizeof(uint32_t));
    hash = cache_hash(hash, &properties->deviceType, sizeof properties->deviceType);
    snprintf(gpu->identity, sizeof gpu->identity,
             "%s; device %04x:%04x; driver %d %x %016" PRIx64 "; shaders %.64s", gpu->description,
             properties->vendorID, properties->deviceID, adapter->core12.driverID,
             properties->driverVersion, hash, kernels_hash());
}

void gpu_describe(struct gpu *gpu, const tare_host *host, uint32_t index) {
    const struct adapter *adapter = &gpu->adapter;
    bool is_software = adapter->abilities.is_software, is_discrete = adapter_is_discrete(adapter);
    gpu->host = host;
    gpu->heap_lock = gpu->list_lock = gpu->copies.lock = gpu->footprints.lock =
        gpu->queues[QUEUE_COMPUTE].lock = gpu->queues[QUEUE_TRANSFER].lock =
            (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (uint32_t i = 0; i < gpu->heaps.type_count; i++)
        gpu->buffer_types[i] = &gpu->heaps.types[i].shown;
    snprintf(gpu->name, sizeof gpu->name, "vulkan%u", index);
    snprintf(gpu->description, sizeof gpu->description, "%.128s, %s, on %.64s %.96s",
             adapter->properties.deviceName,
             is_software   ? "software"
             : is_discrete ? "discrete"
                           : "integrated",
             adapter->core12.driverName, adapter->core12.driverInfo);
    write_identity(gpu);
    /* The runtime adds the slack of its own buffers, and these are the plugin's. */
    uint64_t slack_bytes = gpu->buffer_types[0]->slack_bytes;
    uint64_t hidden_bytes =
        adapter->core12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY ? NVIDIA_HIDDEN_BYTES : 0;
    gpu->shown = (tare_device){
        .struct_size = sizeof gpu->shown,
        .kind = TARE_DEVICE_GPU,
        .name = gpu->name,
        .description = gpu->description,
        .state = gpu,
        .buffer_types = gpu->buffer_types,
        .buffer_type_count = gpu->heaps.type_count,
        .pool_bytes = heaps_pool_bytes(&gpu->heaps, adapter),
        .overhead_bytes = is_software ? SOFTWARE_HOST_BYTES : HARDWARE_HOST_BYTES,
        .pool_overhead_bytes = is_discrete ? POOL_OVERHEAD_BYTES + slack_bytes + hidden_bytes : 0,
        .work_bytes = commands_fixed_bytes(gpu),
        .is_software = is_software,
        .identity = gpu->identity};
}

static tare_status create_layout(struct gpu *gpu, tare_error *error) {
    const VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, KERNEL_PUSH_BYTES};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &push};
    VkPipelineLayout layout;
    VkResult result = vkCreatePipelineLayout(gpu->device, &info, NULL, &layout);
    if (!result)
        gpu->layout = layout;
    return gpu_check(gpu, result, "create the pipeline layout", error);
}

tare_status gpu_start(struct gpu *gpu, tare_error *error) {
    if (gpu->is_lost)
        return gpu_check(gpu, VK_ERROR_DEVICE_LOST, "use it again", error);
    if (gpu->device)
        return TARE_OK;
    uint64_t used_bytes = heaps_usage(&gpu->heaps, &gpu->adapter).own;
    VkDevice device = VK_NULL_HANDLE;
    tare_status status =
        gpu_check(gpu, adapter_create_device(&gpu->adapter, &device), "start the device", error);
    if (status)
        return status;
    gpu->device = device;
    gpu->footprints.shared_bytes = growth(used_bytes, heaps_usage(&gpu->heaps, &gpu->adapter).own);
    if ((status = queues_open(gpu, error)) || (status = create_layout(gpu, error)) ||
        (status = buffer_allocate(gpu, 0, BLOCK_BUFFER_BYTES, &gpu->block, error)) ||
        (status = copies_open(gpu, error)))
        gpu_stop(gpu);
    return status;
}

void gpu_stop(struct gpu *gpu) {
    if (!gpu->device)
        return;
    queues_finish(gpu);
    copies_close(gpu);
    buffer_free(gpu, &gpu->block);
    vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
    queues_close(gpu);
    vkDestroyDevice(gpu->device, NULL);
    gpu->layout = VK_NULL_HANDLE;
    gpu->device = VK_NULL_HANDLE;
}
