/* The runtime's one thread pool.
 *
 * A job ends when its tasks are done, not when every thread has reported, so a thread that is
 * asleep or has lost its core delays nothing. Callers take turns in the order they came. */
#ifndef TARE_DEVICES_WORKERS_H
#define TARE_DEVICES_WORKERS_H

#include <tare/plugin.h>

enum {
    MAX_WORKERS = 1024,
    /* Address space. It is generous because the host's thread-local data comes out of it. */
    WORKER_STACK_BYTES = 1 << 20,
    /* What a thread may touch: the stack promised to tasks, and the C library's own blocks. */
    WORKER_RESIDENT_BYTES = (128 + 16) << 10
};

/* `count` includes the caller. No thread exists before workers_start. */
struct workers *workers_create(const tare_allocator *allocator, uint32_t count);
void workers_destroy(struct workers *workers);

/* Starts the threads that are not running yet. */
tare_status workers_start(struct workers *workers, tare_error *error);

/* tare_host's `parallel`. */
void workers_run(struct workers *workers, tare_task_function function, void *context,
                 uint32_t task_count);

#endif
