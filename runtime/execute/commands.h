/* Groups of one segment, prepared by its device for one set of buffers; or a transfer. */
#ifndef TARE_EXECUTE_COMMANDS_H
#define TARE_EXECUTE_COMMANDS_H

#include "runtime/execute/program.h"

struct commands {
    const struct schedule *schedule;
    const struct segment *segment;
    tare_work work;
    bool is_prepared;
    void *handle;
};

/* `first` counts from the segment's first group. */
struct commands commands_for(const struct schedule *schedule, const struct segment *segment,
                             uint32_t first, uint32_t count, const tare_buffer *buffers);

/* The plugin may keep a pointer to `work`, so from here on they must not move. */
tare_status commands_prepare(struct commands *commands, const tare_program *program,
                             tare_error *error);
void commands_discard(struct commands *commands);

/* Runs them, and meanwhile the transfer `beside`, which may be null. Returns when all is done. */
tare_status commands_run(const struct commands *commands, const struct commands *beside,
                         const tare_plan *plan, tare_launch launch, tare_error *error);
/* For loading: prepares, runs and discards them. */
tare_status commands_run_once(struct commands *commands, const tare_program *program,
                              tare_error *error);
/* Runs a single group, and describes it. */
tare_status commands_time(const struct commands *commands, const tare_plan *plan,
                          tare_launch launch, tare_step *step, tare_error *error);

#endif
