/* Divides consecutive items among tasks that may run at unequal speeds.
 *
 * Each task starts with an equal share and works through it in order, so its prefetchers never lose
 * their place, and its claims stay in its own cache however many cores there are. One that runs out
 * takes over the later half of the largest share. No task waits for another. */
#ifndef TARE_CPU_PRODUCT_SHARES_H
#define TARE_CPU_PRODUCT_SHARES_H

#include <stdint.h>

struct share {
    _Atomic uint64_t unclaimed; /* the end above the first item */
    char apart[120];            /* processors fetch cache lines in pairs */
};

struct shares {
    struct share *each;
    uint32_t count;
    uint32_t longest_claim; /* at least 1 */
};

struct claim {
    uint32_t first;
    uint32_t count; /* 0 once there is nothing left to take */
};

/* Call it before the tasks start. */
void shares_deal(const struct shares *shares, uint32_t item_count);

/* The next items for the task that owns share `own`. Claims shrink as a share runs out. */
struct claim shares_claim(const struct shares *shares, uint32_t own);

#endif
