/* The Vulkan plugin, linked in, with the linker routing a few of its calls through rig.c.
 *
 * All cases share one runtime and compile each pipeline once. Every plan must give the device all
 * of its nodes. */
#ifndef TARE_TESTS_VULKAN_RIG_H
#define TARE_TESTS_VULKAN_RIG_H

#include "plugins/vulkan/kernels/keys.h"

struct rig {
    /* Settings. Unless `is_as_found`, kernels are chosen as they would be for a card. */
    bool is_as_found;
    bool hides_subgroups;   /* only before the first case */
    bool keeps_integer_dot; /* for a run that follows one on a driver without it */
    bool hides_matrices, hides_integer_dot;
    uint32_t tile_rows; /* if not 0, what every offer is told */

    /* Observations. */
    struct kernel_device device;            /* as the last offer saw it */
    uint32_t shaders_used;                  /* a bit for each */
    uint32_t dispatch_counts[SHADER_COUNT]; /* recorded since they were last zeroed */
    uint32_t misplaced_plans;
    uint32_t pipeline_count;
};

extern struct rig rig;

/* Fails if there is no device. */
tare_status rig_open(tare_error *error);
void rig_close(void);

/* Sets the device's limit on a buffer, once a case has run on it, and returns the old one. */
uint64_t rig_limit_buffers(uint64_t bytes);

/* Zeroes the counts, and returns what they added up to. */
uint32_t rig_take_dispatches(void);

#endif
