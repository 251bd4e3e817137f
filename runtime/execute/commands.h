/* A segment of a schedule, prepared by its device for one set of buffers. */
#ifndef TARE_EXECUTE_COMMANDS_H
#define TARE_EXECUTE_COMMANDS_H

#include "runtime/plan/plan.h"

/* The plugin may keep a pointer to `work`, so this must not move. */
struct commands {
    const struct device *device; /* null unless prepared */
    const struct schedule *schedule;
    tare_work work;
    void *handle;
};

tare_status commands_prepare(struct commands *commands, const struct schedule *schedule,
                             const struct segment *segment, const tare_buffer *buffers,
                             tare_error *error);
void commands_discard(struct commands *commands);

/* Launches them, and returns when they are done. */
tare_status commands_run(const struct commands *commands, tare_launch launch, tare_error *error);

#endif
