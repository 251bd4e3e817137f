/* Pipelines: a shader and its specialisation constants, packed into a key. */
#ifndef TARE_VULKAN_KEYS_H
#define TARE_VULKAN_KEYS_H

#include "plugins/vulkan/kernels/kernels.h"
#include "shaders/shaders.h"

/* See the CONSTANT_ names in shaders/parameters.h. Each member is below 256. */
struct pipeline {
    enum shader shader;
    tare_type type;
    bool is_ragged;
    uint32_t variant;
    uint32_t breadth;
};

uint64_t pipeline_key(struct pipeline pipeline);
struct pipeline key_pipeline(uint64_t key);

/* The size that subgroups are sure to have, or 1 if it cannot be known. */
uint32_t device_subgroup_size(const struct kernel_device *device);
bool device_multiplies_matrices(const struct kernel_device *device);
bool device_attends_by_matrices(const struct kernel_device *device);

#endif
