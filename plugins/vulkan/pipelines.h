/* The pipelines of one plan: built in parallel, run once and measured. */
#ifndef TARE_VULKAN_PIPELINES_H
#define TARE_VULKAN_PIPELINES_H

#include <tare/plugin.h>
#include <vulkan/vulkan.h>

tare_status pipelines_compile(const tare_device *device, tare_pipeline_set *set, void **compiled,
                              tare_error *error);
void pipelines_unload(const tare_device *device, void *compiled);

/* Null if the key was not in the set. */
VkPipeline pipelines_find(const void *compiled, uint64_t key);

#endif
