/* What placement knows: each node's time on each device, who can run it, and the holdings.
 *
 * Devices are numbered here as in the list of usable ones, and sets of them are masks. */
#ifndef TARE_PLACE_SURVEY_H
#define TARE_PLACE_SURVEY_H

#include "runtime/plan/study.h"

/* Matrices of weights and state that must lie in one space, because nodes read them together. Other
 * weights are small, and lie wherever they are read. */
struct holding {
    uint64_t bytes;
    uint32_t devices; /* those in a space that can run all its nodes */
    uint32_t takers;  /* those that can run them all alone */
    bool is_pinned;
    bool is_table; /* only looked up in, so it gains little from fast memory */
    bool has_state;
    bool is_split; /* on some device, so it cannot be streamed */
};

/* An outline at the sizes that stand for it. The arrays are by its nodes. */
struct course {
    const struct outline *outline;
    double repeats; /* in the workload; 0 for a class between the smallest and the largest */
    int64_t *sizes;
    float *seconds;    /* by node, and then by device */
    float *live_bytes; /* of results, just before the node */
    uint32_t *devices;
};

struct survey {
    const struct study *study;
    struct region region;
    uint32_t device_count;
    uint32_t cpu;        /* if that was excluded, the last device stands in */
    uint32_t contenders; /* the devices worth asking */
    uint32_t space_devices[1 + MAX_USABLE_DEVICES]; /* by space */
    struct course *courses;                         /* one for each outline */
    struct holding *holdings;                       /* in the order of their first use */
    uint32_t holding_count;
    uint32_t *holding_of_root; /* 1 + its index, or 0 */
    uint32_t *holding_of_node; /* the same, by node of the graph */

    /* Scratch for predicting and assigning. */
    uint64_t *presence;
    uint8_t *origins;
    uint8_t *trail;
};

/* Enough to predict times. Free its region afterwards. */
tare_status survey_times(struct survey *survey, const struct study *study);
/* Adds what choosing needs: asks the devices, and applies the pins. */
tare_status survey_choices(struct survey *survey);

static inline const struct device *survey_device(const struct survey *survey, uint32_t index) {
    return survey->study->devices->usable[index];
}

static inline uint32_t first_device(uint32_t mask) {
    return (uint32_t)__builtin_ctz(mask);
}

#endif
