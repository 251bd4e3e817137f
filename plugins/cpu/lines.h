/* Lines of the processor's caches. */
#ifndef TARE_CPU_LINES_H
#define TARE_CPU_LINES_H

#include <stdint.h>

/* Also the alignment of a workspace, and of the tensors that the runtime places. */
enum { CACHE_LINE = 64 };

static inline void fetch_lines(const void *first, int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE)
        __builtin_prefetch((const char *)first + offset);
}

#endif
