/* Pools of physical memory, and the one live account of each. */
#ifndef TARE_DEVICES_POOLS_H
#define TARE_DEVICES_POOLS_H

#include "runtime/devices/devices.h"

#include <pthread.h>
#include <stdatomic.h>

enum { HOST_POOL = 0 };

struct pool {
    tare_pool_info info;
    /* The application and the runtime itself: part of every plan's total, but charged once. */
    uint64_t common_bytes;
    _Atomic uint64_t held_bytes; /* by loaded programs, beyond the common bytes */
};

struct pools {
    struct pool *items;
    uint32_t count;
    pthread_mutex_t lock;
};

/* Also tells each device which pool is its own. */
tare_status pools_create(struct pools *pools, struct devices *devices,
                         const struct plugins *plugins, const tare_runtime_options *options,
                         uint32_t worker_count, struct region *region, tare_error *error);

/* These take a ledger for each pool. `held` is null, or a reservation that the caller would give
 * up.
 */

/* The largest total that a plan may have now. */
uint64_t pools_room(const struct pools *pools, uint32_t pool, const tare_ledger *held);
/* Exchanges `held` for a plan's totals, in all pools or in none. */
tare_status pools_reserve(struct pools *pools, const tare_ledger *ledgers, const tare_ledger *held,
                          tare_error *error);
void pools_return(struct pools *pools, const tare_ledger *ledgers);

#endif
