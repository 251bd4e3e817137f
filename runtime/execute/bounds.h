/* The checks made before a run, so that one which is refused changes nothing. */
#ifndef TARE_EXECUTE_BOUNDS_H
#define TARE_EXECUTE_BOUNDS_H

#include "runtime/plan/plan.h"

/* Checks the stage and the sizes, and finds the schedule that serves them. */
tare_status check_sizes(const tare_plan *plan, uint32_t stage, const int64_t *sizes,
                        uint32_t size_count, uint32_t *schedule, tare_error *error);

/* Checks the values of the inputs that serve as rows or spans. */
tare_status check_indices(const tare_plan *plan, const struct schedule *schedule,
                          const tare_buffer *buffers, const int64_t *sizes, tare_error *error);

#endif
