/* The runtime object: what graphs, plans, programs and sessions share. */
#ifndef TARE_RUNTIME_H
#define TARE_RUNTIME_H

#include "runtime/devices/devices.h"
#include "runtime/devices/pools.h"
#include "runtime/devices/workers.h"
#include "support/handle.h"
#include "support/memory.h"

#include <sys/types.h>

struct tare_runtime {
    struct references references;
    tare_allocator allocator;
    struct region region;
    uint32_t flags;
    pid_t process;
    tare_log_function log;
    void *log_context;
    tare_host host;
    const tare_runtime_options *opening; /* while plugins open */
    struct workers *workers;
    struct plugins plugins;
    struct devices devices;
    struct pools pools;
};

/* True in a child process, which has the memory but neither the threads nor their locks. */
bool runtime_is_inherited(const tare_runtime *runtime);
tare_status runtime_check_process(const tare_runtime *runtime, tare_error *error);

#endif
