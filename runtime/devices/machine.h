/* What the machine really leaves to this process. */
#ifndef TARE_DEVICES_MACHINE_H
#define TARE_DEVICES_MACHINE_H

#include "runtime/devices/kernel.h"

struct available_memory {
    uint64_t bytes;
    char source[256]; /* the limit that binds, in words */
};

/* The least that the system, any enclosing cgroup and the process's own limits leave, counting page
 * cache as free. `unused_address_bytes` is address space that will be mapped but never touched. */
void machine_available_memory(struct kernel *kernel, uint64_t unused_address_bytes,
                              struct available_memory *available);

/* Physical cores in the affinity mask, within the CPU quota of every enclosing cgroup. */
uint32_t machine_core_count(struct kernel *kernel);

/* Text that tells one model of processor from another; it may be empty. */
void machine_processor(char *text, int text_bytes);

uint64_t machine_page_bytes(void);

/* On the monotonic clock. */
double machine_seconds(void);

#endif
