/* A plan with its weights in memory. Only the count of sessions changes after loading. */
#ifndef TARE_EXECUTE_PROGRAM_H
#define TARE_EXECUTE_PROGRAM_H

#include "runtime/plan/plan.h"

struct tare_program {
    struct references references;
    tare_plan *plan;
    bool is_reserved;
    _Atomic uint32_t session_count;
    /* Numbered as in plan.h. The arena is there only while folding; ports and state never. */
    tare_buffer buffers[];
};

static inline uint32_t plan_buffer_count(const tare_plan *plan) {
    return BUFFER_EXTENTS + plan->extent_count;
}

/* Reads, computes and pages in the weights of a program whose buffers exist. */
tare_status program_fill(tare_program *program, const tare_load_options *options,
                         tare_error *error);

#endif
