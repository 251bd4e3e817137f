/* Pipelines, their statistics, and pipeline caches. Lavapipe's own caches hold nothing, so the
 * layer's hold a hash of each pipeline. */
#include "tests/plugins/vulkan/layer/state.h"

#include <string.h>

enum { CACHE_ENTRIES = 64, RESIDENT_SUBGROUPS = 2048 };

struct shader {
    struct object object;
    uint64_t hash;
};

struct cache_data {
    VkPipelineCacheHeaderVersionOne header;
    uint64_t count;
    uint64_t entries[CACHE_ENTRIES];
    uint64_t checksum;
};

struct cache {
    struct object object;
    struct cache_data data;
};

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001B3);
    return hash;
}

static VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *handle) {
    ENTER(device, CreateShaderModule);
    if ((result = below.CreateShaderModule(device, info, allocator, handle)))
        return result;
    struct shader *shader = object_add(board_of(device), OBJECT_SHADER, *handle, sizeof *shader);
    shader->hash = hash_bytes(1, info->pCode, info->codeSize);
    return VK_SUCCESS;
}

static void destroy_shader(VkDevice device, VkShaderModule handle,
                           const VkAllocationCallbacks *allocator) {
    object_remove(handle);
    below.DestroyShaderModule(device, handle, allocator);
}

/* ---- Caches ---- */

static uint64_t checksum(const struct cache_data *data) {
    return hash_bytes(1, data, offsetof(struct cache_data, checksum));
}

static VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkPipelineCache *handle) {
    ENTER(device, CreatePipelineCache);
    VkPipelineCacheCreateInfo empty = *info;
    empty.initialDataSize = 0;
    if ((result = below.CreatePipelineCache(device, &empty, allocator, handle)))
        return result;
    struct cache *cache =
        object_add(board_of(device), OBJECT_PIPELINE_CACHE, *handle, sizeof *cache);
    struct cache_data given = {0};
    if (info->initialDataSize == sizeof given)
        memcpy(&given, info->pInitialData, sizeof given);
    if (given.checksum == checksum(&given))
        cache->data = given;
    else if (info->initialDataSize)
        layer_note_misuse("a damaged pipeline cache reached the driver");
    return VK_SUCCESS;
}

static void destroy_cache(VkDevice device, VkPipelineCache handle,
                          const VkAllocationCallbacks *allocator) {
    object_remove(handle);
    below.DestroyPipelineCache(device, handle, allocator);
}

static VkResult get_cache_data(VkDevice device, VkPipelineCache handle, size_t *bytes, void *out) {
    ENTER(device, GetPipelineCacheData);
    LOCKED;
    struct cache_data *data = &((struct cache *)object_find(handle))->data;
    data->header.headerSize = sizeof data->header;
    data->header.headerVersion = VK_PIPELINE_CACHE_HEADER_VERSION_ONE;
    data->checksum = checksum(data);
    uint32_t room = out && *bytes >= sizeof *data;
    result = list_items(data, 1, sizeof *data, &room, out);
    *bytes = room * sizeof *data;
    return result;
}

static void look_up(struct cache *cache, const VkPipelineShaderStageCreateInfo *stage) {
    LOCKED;
    uint64_t hash = ((struct shader *)object_find(stage->module))->hash;
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    if (constants)
        hash = hash_bytes(hash, constants->pData, constants->dataSize);
    struct cache_data *data = &cache->data;
    for (uint64_t i = 0; i < data->count; i++)
        if (data->entries[i] == hash) {
            cache->object.board->counts.cached_pipelines++;
            return;
        }
    if (data->count < CACHE_ENTRIES)
        data->entries[data->count++] = hash;
}

/* ---- Pipelines ---- */

static VkResult create_pipeline(VkDevice device, VkPipelineCache cache,
                                VkComputePipelineCreateInfo info,
                                const VkAllocationCallbacks *allocator, VkPipeline *handle) {
    *handle = VK_NULL_HANDLE;
    ENTER(device, CreateComputePipelines);
    struct board *board = board_of(device);
    struct charge charge = {board->card.pipeline_bytes, .is_pipeline = true};
    info.flags &= ~VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    if ((result = heap_take(board, &charge)) ||
        (result = below.CreateComputePipelines(device, cache, 1, &info, allocator, handle))) {
        heap_return(board, &charge);
        return result;
    }
    struct object *pipeline = object_add(board, OBJECT_PIPELINE, *handle, sizeof *pipeline);
    pipeline->charge = charge;
    if (cache)
        look_up(object_find(cache), &info.stage);
    return VK_SUCCESS;
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *infos,
                                 const VkAllocationCallbacks *allocator, VkPipeline *handles) {
    VkResult failure = VK_SUCCESS;
    for (uint32_t i = 0; i < count; i++) {
        VkResult result = create_pipeline(device, cache, infos[i], allocator, &handles[i]);
        failure = result ? result : failure;
    }
    return failure;
}

static void destroy_pipeline(VkDevice device, VkPipeline handle,
                             const VkAllocationCallbacks *allocator) {
    object_remove(handle);
    below.DestroyPipeline(device, handle, allocator);
}

/* ---- Statistics, under RADV's names ---- */

static VkResult list_executables(VkDevice device, const VkPipelineInfoKHR *info, uint32_t *room,
                                 VkPipelineExecutablePropertiesKHR *out) {
    (void)info;
    ENTER(device, GetPipelineExecutablePropertiesKHR);
    const VkPipelineExecutablePropertiesKHR executable = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR,
        .stages = VK_SHADER_STAGE_COMPUTE_BIT,
        .name = "Compute Shader"};
    return list_items(&executable, 1, sizeof executable, room, out);
}

static VkResult list_statistics(VkDevice device, const VkPipelineExecutableInfoKHR *info,
                                uint32_t *room, VkPipelineExecutableStatisticKHR *out) {
    ENTER(device, GetPipelineExecutableStatisticsKHR);
    const struct object *pipeline = object_find(info->pipeline);
    VkPipelineExecutableStatisticKHR statistics[] = {
        {.name = "VGPRs", .value.u64 = 64},
        {.name = "Code size", .value.u64 = pipeline->charge.bytes},
        {.name = "Scratch size",
         .value.u64 = divide_up(pipeline->board->card.scratch_bytes, RESIDENT_SUBGROUPS)}};
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        statistics[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
        statistics[i].format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
    }
    return list_items(statistics, COUNT_OF(statistics), sizeof *statistics, room, out);
}

const struct hook pipeline_hooks[] = {HOOK(CreateShaderModule, create_shader),
                                      HOOK(DestroyShaderModule, destroy_shader),
                                      HOOK(CreatePipelineCache, create_cache),
                                      HOOK(DestroyPipelineCache, destroy_cache),
                                      HOOK(GetPipelineCacheData, get_cache_data),
                                      HOOK(CreateComputePipelines, create_pipelines),
                                      HOOK(DestroyPipeline, destroy_pipeline),
                                      HOOK(GetPipelineExecutablePropertiesKHR, list_executables),
                                      HOOK(GetPipelineExecutableStatisticsKHR, list_statistics),
                                      {0}};
