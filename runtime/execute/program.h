/* A plan with its pipelines and weights. Only the count of sessions changes after loading. */
#ifndef TARE_EXECUTE_PROGRAM_H
#define TARE_EXECUTE_PROGRAM_H

#include "runtime/plan/plan.h"

struct tare_program {
    struct references references;
    tare_plan *plan;
    bool is_reserved;
    _Atomic uint32_t session_count;
    bool has_pipelines[MAX_USABLE_DEVICES]; /* by usable device */
    void *pipelines[MAX_USABLE_DEVICES];
    tare_buffer *buffers; /* as the plan lists them; a session's are empty once loading has ended */
};

/* Reserves the plan's totals and builds its pipelines. If those do not take what was charged, it
 * replaces the program's plan by one that charges what they do take. */
tare_status program_settle(tare_program *program, uint32_t flags, tare_error *error);
/* Undoes that, as far as it got. */
void program_unsettle(tare_program *program);

/* Reads, computes and pages in the weights of a program whose own buffers exist. */
tare_status program_fill(tare_program *program, const tare_load_options *options,
                         tare_error *error);

#endif
