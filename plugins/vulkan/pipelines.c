#include "plugins/vulkan/pipelines.h"

#include "plugins/vulkan/gpu.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/memory.h"

#include <signal.h>
#include <string.h>

enum { MAX_CACHE_BYTES = 4 << 20, COMPILER_STACK_BYTES = 8 << 20 };

struct pipelines {
    struct gpu *gpu;
    uint32_t count;
    uint64_t *keys;
    VkPipeline *handles;
    struct survey survey;
    /* While compiling. */
    _Atomic uint32_t next;
    _Atomic VkResult result;
};

static VkResult create_pipeline(const struct gpu *gpu, uint64_t key, VkPipelineCache cache,
                                VkPipeline *pipeline) {
    struct kernel_program program;
    kernels_describe(&gpu->adapter.abilities, key, &program);
    const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = program.code_bytes,
                                           .pCode = program.code};
    VkShaderModule module;
    VkResult result = vkCreateShaderModule(gpu->device, &code, NULL, &module);
    if (result)
        return result;
    VkSpecializationMapEntry entries[KERNEL_MAX_CONSTANTS];
    for (uint32_t i = 0; i < KERNEL_MAX_CONSTANTS; i++)
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
    const VkSpecializationInfo constants = {program.constant_count, entries,
                                            program.constant_count * sizeof(uint32_t),
                                            program.constants};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroup = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
        .requiredSubgroupSize = program.subgroup_size};
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = gpu->adapter.has[EXTENSION_STATISTICS]
                     ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
                     : 0,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = program.subgroup_size ? &subgroup : NULL,
                  .flags = program.subgroup_size
                               ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT
                               : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = gpu->layout};
    result = vkCreateComputePipelines(gpu->device, cache, 1, &info, NULL, pipeline);
    if (result)
        *pipeline = VK_NULL_HANDLE;
    vkDestroyShaderModule(gpu->device, module, NULL);
    return result;
}

static void save_cache(const struct gpu *gpu, VkPipelineCache cache, const char *name) {
    size_t bytes = 0;
    if (vkGetPipelineCacheData(gpu->device, cache, &bytes, NULL) || bytes > MAX_CACHE_BYTES)
        return;
    void *data = memory_allocate(gpu->host->allocator, bytes, 1);
    if (data && vkGetPipelineCacheData(gpu->device, cache, &bytes, data) == VK_SUCCESS)
        cache_write(gpu->host->cache_folder, name, data, bytes);
    memory_free(data);
}

/* Each pipeline has its own file, so plans share what they have in common and read nothing else. */
static VkResult create_through_cache(const struct gpu *gpu, uint64_t key, VkPipeline *pipeline) {
    if (!gpu->host->cache_folder)
        return create_pipeline(gpu, key, VK_NULL_HANDLE, pipeline);
    struct cache_name name = footprint_file(gpu, key, "pipeline");
    uint64_t bytes;
    void *data = cache_read(gpu->host->allocator, gpu->host->cache_folder, name.text,
                            MAX_CACHE_BYTES, &bytes);
    const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = bytes,
                                            .pInitialData = data};
    VkPipelineCache cache;
    VkResult result = vkCreatePipelineCache(gpu->device, &info, NULL, &cache);
    memory_free(data);
    if (result)
        return result;
    result = create_pipeline(gpu, key, cache, pipeline);
    if (!result && !bytes)
        save_cache(gpu, cache, name.text);
    vkDestroyPipelineCache(gpu->device, cache, NULL);
    return result;
}

static void *compile_some(void *context) {
    struct pipelines *pipelines = context;
    for (uint32_t i; !pipelines->result && (i = pipelines->next++) < pipelines->count;) {
        VkResult result =
            create_through_cache(pipelines->gpu, pipelines->keys[i], &pipelines->handles[i]);
        if (result)
            pipelines->result = result;
    }
    return NULL;
}

/* On threads of its own, since drivers' compilers need more stack than the host's workers have. */
static VkResult compile_all(struct pipelines *pipelines) {
    pthread_t threads[MAX_COMPILERS];
    uint32_t started = 0;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) == 0) {
        pthread_attr_setstacksize(&attributes, COMPILER_STACK_BYTES);
        sigset_t all, previous;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
        while (started < footprint_compilers(pipelines->gpu, pipelines->count) &&
               pthread_create(&threads[started], &attributes, compile_some, pipelines) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
        pthread_attr_destroy(&attributes);
    }
    if (!started)
        compile_some(pipelines);
    while (started)
        pthread_join(threads[--started], NULL);
    return pipelines->result;
}

static VkResult record_idle_runs(const struct pipelines *pipelines, VkCommandBuffer commands) {
    const struct kernel_push idle = {.first_workgroup = KERNEL_IDLE};
    VkResult result = recording_begin(commands);
    if (result)
        return result;
    for (uint32_t i = 0; i < pipelines->count; i++) {
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines->handles[i]);
        vkCmdPushConstants(commands, pipelines->gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           sizeof idle, &idle);
        vkCmdDispatch(commands, 1, 1, 1);
    }
    return vkEndCommandBuffer(commands);
}

/* Some drivers compile, or take their scratch, only when a pipeline first runs. */
static tare_status run_each(const struct pipelines *pipelines, tare_error *error) {
    struct gpu *gpu = pipelines->gpu;
    VkCommandPool pool;
    VkCommandBuffer commands;
    tare_fence done = 0;
    tare_status status = recording_open(gpu, QUEUE_COMPUTE, 0, &pool, &commands, 1, error);
    if (!status)
        status = gpu_check(gpu, record_idle_runs(pipelines, commands), "record commands", error);
    if (!status)
        status = queues_submit(gpu, QUEUE_COMPUTE, &commands, 1, 0, &done, error);
    if (!status)
        status = queues_wait(gpu, done, error);
    vkDestroyCommandPool(gpu->device, pool, NULL);
    return status;
}

static tare_status build(struct pipelines *pipelines, tare_pipeline_set *set, tare_error *error) {
    struct gpu *gpu = pipelines->gpu;
    tare_status status = gpu_start(gpu, error);
    if (status)
        return status;
    footprint_begin(gpu, &pipelines->survey);
    status = gpu_check(gpu, compile_all(pipelines), "compile a pipeline", error);
    footprint_created(gpu, &pipelines->survey);
    if (status || (status = run_each(pipelines, error)))
        return status;
    return footprint_settle(gpu, &pipelines->survey, pipelines->handles, set, error);
}

tare_status pipelines_compile(const tare_device *device, tare_pipeline_set *set, void **compiled,
                              tare_error *error) {
    struct gpu *gpu = device->state;
    struct pipelines *pipelines = memory_allocate(
        gpu->host->allocator,
        sizeof *pipelines + set->count * (sizeof(uint64_t) + sizeof(VkPipeline)), 1);
    if (!pipelines)
        return fail_memory(error, "compiling pipelines");
    pipelines->gpu = gpu;
    pipelines->count = set->count;
    pipelines->keys = (uint64_t *)(pipelines + 1);
    pipelines->handles = (VkPipeline *)(pipelines->keys + set->count);
    if (set->count)
        memcpy(pipelines->keys, set->keys, set->count * sizeof *set->keys);
    pthread_mutex_lock(&gpu->heap_lock);
    tare_status status = build(pipelines, set, error);
    pthread_mutex_unlock(&gpu->heap_lock);
    if (status)
        pipelines_unload(device, pipelines);
    else
        *compiled = pipelines;
    return status;
}

void pipelines_unload(const tare_device *device, void *compiled) {
    struct gpu *gpu = device->state;
    struct pipelines *pipelines = compiled;
    pthread_mutex_lock(&gpu->heap_lock);
    footprint_begin(gpu, &pipelines->survey);
    for (uint32_t i = 0; i < pipelines->count; i++)
        if (pipelines->handles[i])
            vkDestroyPipeline(gpu->device, pipelines->handles[i], NULL);
    footprint_unloaded(gpu, &pipelines->survey);
    pthread_mutex_unlock(&gpu->heap_lock);
    memory_free(pipelines);
}

VkPipeline pipelines_find(const void *compiled, uint64_t key) {
    const struct pipelines *pipelines = compiled;
    for (uint32_t i = 0; pipelines && i < pipelines->count; i++)
        if (pipelines->keys[i] == key)
            return pipelines->handles[i];
    return VK_NULL_HANDLE;
}
