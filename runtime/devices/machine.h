/* What the machine really leaves to this process. Kernel files are read below `root`, which is ""
 * outside tests. */
#ifndef TARE_DEVICES_MACHINE_H
#define TARE_DEVICES_MACHINE_H

#include <stdint.h>

struct available_memory {
    uint64_t bytes;
    char source[256]; /* the limit that binds, in words */
};

/* The least that the system, any enclosing cgroup and the process's own limits leave, counting page
 * cache as free. `unused_address_bytes` is address space that will be mapped but never touched. */
void machine_available_memory(const char *root, uint64_t unused_address_bytes,
                              struct available_memory *available);

/* Physical cores in the affinity mask, within the CPU quota of every enclosing cgroup. */
uint32_t machine_core_count(const char *root);

/* Text that tells one model of processor from another; it may be empty. */
void machine_processor(const char *root, char *text, int text_bytes);

uint64_t machine_page_bytes(void);

/* On the monotonic clock. */
double machine_seconds(void);

#endif
