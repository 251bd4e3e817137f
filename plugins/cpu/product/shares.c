/* The shares guard no other memory, so every access is relaxed. */
#include "plugins/cpu/product/shares.h"

#include "support/numbers.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* A claim cannot be taken over, so a core may be this many times slower before others wait long. */
enum { CLAIM_DIVISOR = 2 };

static uint64_t range(uint32_t first, uint32_t end) {
    return (uint64_t)end << 32 | first;
}

static uint32_t range_count(uint64_t items) {
    return (uint32_t)(items >> 32) - (uint32_t)items;
}

static uint64_t peek(struct share *share) {
    return atomic_load_explicit(&share->unclaimed, memory_order_relaxed);
}

static void set(struct share *share, uint64_t items) {
    atomic_store_explicit(&share->unclaimed, items, memory_order_relaxed);
}

static bool replace(struct share *share, uint64_t old, uint64_t items) {
    return atomic_compare_exchange_strong_explicit(&share->unclaimed, &old, items,
                                                   memory_order_relaxed, memory_order_relaxed);
}

void shares_deal(const struct shares *shares, uint32_t item_count) {
    for (uint64_t i = 0; i < shares->count; i++)
        set(&shares->each[i],
            range(item_count * i / shares->count, item_count * (i + 1) / shares->count));
}

static struct claim claim_of(const struct shares *shares, uint64_t items) {
    return (struct claim){(uint32_t)items, min_u64(divide_up(range_count(items), CLAIM_DIVISOR),
                                                   shares->longest_claim)};
}

/* Each task looks at its neighbours first, so that among equals they choose different ones. */
static uint64_t take_over(const struct shares *shares, uint32_t own) {
    for (;;) {
        struct share *largest = NULL;
        uint64_t items = 0;
        for (uint32_t i = own + 1; i < own + shares->count; i++) {
            struct share *other = &shares->each[i < shares->count ? i : i - shares->count];
            uint64_t seen = peek(other);
            if (range_count(seen) > range_count(items)) {
                largest = other;
                items = seen;
            }
        }
        if (!largest)
            return 0;
        uint32_t middle = (uint32_t)items + range_count(items) / 2;
        if (replace(largest, items, range(items, middle)))
            return range(middle, items >> 32);
    }
}

struct claim shares_claim(const struct shares *shares, uint32_t own) {
    struct share *share = &shares->each[own];
    for (uint64_t items; range_count(items = peek(share)) > 0;) {
        struct claim claim = claim_of(shares, items);
        if (replace(share, items, items + claim.count))
            return claim;
    }
    /* Nobody else writes an empty share. */
    uint64_t items = take_over(shares, own);
    struct claim claim = claim_of(shares, items);
    if (claim.count > 0)
        set(share, items + claim.count);
    return claim;
}
