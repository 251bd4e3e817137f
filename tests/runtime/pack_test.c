/* The packer against naive checks, on seeded problems. */
#include "runtime/plan/pack.h"

#include "support/numbers.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, MAX_ITEMS = 100000 };

struct heap {
    int64_t granted; /* more allocations than this are refused */
    int64_t live_bytes;
};

static void *heap_allocate(void *context, uint64_t bytes, uint64_t alignment) {
    struct heap *heap = context;
    if (heap->granted-- == 0)
        return NULL;
    heap->live_bytes += bytes;
    return aligned_alloc(alignment, round_up(bytes, alignment));
}

static void heap_release(void *context, void *memory, uint64_t bytes) {
    ((struct heap *)context)->live_bytes -= bytes;
    free(memory);
}

/* Each test is its own process. */
static struct pack_item items[MAX_ITEMS];
static uint32_t count;
static uint64_t seed = 1;

static uint32_t below(uint64_t limit) {
    seed = seed * 2862933555777941757U + 3037000493U;
    return (seed >> 33) % limit;
}

static void add(uint32_t first, uint32_t last, uint64_t units) {
    items[count++] = (struct pack_item){first, last, units * ALIGNMENT, 12345};
}

static tare_status try_pack(int64_t granted, struct packing *packing) {
    struct heap heap = {granted, 0};
    tare_allocator allocator = {&heap, heap_allocate, heap_release};
    tare_status status = pack(&allocator, items, count, packing, NULL);
    cr_assert_eq(heap.live_bytes, 0);
    cr_assert_eq(status, heap.granted < 0 ? TARE_ERROR_MEMORY : TARE_OK);
    return status;
}

static bool live_together(const struct pack_item *a, const struct pack_item *b) {
    return a->first <= b->last && b->first <= a->last;
}

static bool collide(const struct pack_item *a, const struct pack_item *b) {
    return live_together(a, b) &&
           max_u64(a->offset, b->offset) < min_u64(a->offset + a->bytes, b->offset + b->bytes);
}

/* Packs, and compares every `stride`th item with all the others. */
static struct packing pack_checked(uint32_t stride) {
    struct packing packing;
    try_pack(INT64_MAX, &packing);
    uint64_t top = 0;
    uint64_t most_live = 0;
    uint64_t faults = 0;
    for (uint32_t i = 0; i < count; i++) {
        top = max_u64(top, items[i].offset + items[i].bytes);
        faults += items[i].offset % ALIGNMENT != 0;
        uint64_t live = 0;
        for (uint32_t j = 0; i % stride == 0 && j < count; j++) {
            faults += i != j && collide(&items[i], &items[j]);
            if (items[j].first <= items[i].first && items[i].first <= items[j].last)
                live += items[j].bytes;
        }
        most_live = max_u64(most_live, live);
    }
    cr_assert_eq(faults, 0);
    cr_assert_eq(packing.bytes, top);
    cr_assert(stride == 1 ? packing.lower_bound_bytes == most_live
                          : packing.lower_bound_bytes >= most_live);
    return packing;
}

static void assert_within(struct packing packing, uint64_t percent) {
    cr_assert_leq(packing.bytes * 100, packing.lower_bound_bytes * (100 + percent),
                  "%.4f times the bound", (double)packing.bytes / packing.lower_bound_bytes);
}

/* Cuts a full rectangle into pieces, so that the bound is hard to reach but can be reached. */
static void cut_rectangle(uint32_t first, uint32_t steps, uint32_t units, uint32_t pieces) {
    if (pieces < 2 || steps < 2 || units < 2) {
        add(first, first + steps - 1, units);
    } else if (below(2)) {
        uint32_t cut = 1 + below(steps - 1);
        cut_rectangle(first, cut, units, pieces / 2);
        cut_rectangle(first + cut, steps - cut, units, pieces - pieces / 2);
    } else {
        uint32_t cut = 1 + below(units - 1);
        cut_rectangle(first, steps, cut, pieces / 2);
        cut_rectangle(first, steps, units - cut, pieces - pieces / 2);
    }
}

/* Keeps a row of slots full: at each step two neighbours end, and their room is divided anew. */
static void shift_slots(uint32_t slots, uint32_t steps) {
    uint32_t base = count;
    uint32_t holder[16];
    for (uint32_t s = 0; s < slots; s++) {
        holder[s] = base + s;
        add(0, steps, 1 + below(100));
    }
    for (uint32_t step = 1; step <= steps; step++) {
        uint32_t *pair = &holder[below(slots - 1)];
        uint64_t units = (items[pair[0]].bytes + items[pair[1]].bytes) / ALIGNMENT;
        uint64_t cut = 1 + below(units - 1);
        for (int side = 0; side < 2; side++) {
            items[pair[side]].last = step - 1;
            pair[side] = count;
            add(step, steps, side ? cut : units - cut);
        }
    }
}

/* Whether the items from `next` on fit below `top`, by trying every offset. */
static bool fits_by_trial(uint32_t next, uint64_t top) {
    if (next == count)
        return true;
    struct pack_item *item = &items[next];
    for (item->offset = 0; item->offset + item->bytes <= top; item->offset += ALIGNMENT) {
        uint32_t other = 0;
        while (other < next && !collide(item, &items[other]))
            other++;
        if (other == next && fits_by_trial(next + 1, top))
            return true;
    }
    return false;
}

Test(pack, nothing_and_empty_items_take_no_room) {
    cr_assert_eq(pack_checked(1).bytes, 0);
    add(3, 5, 0);
    cr_assert_eq(pack_checked(1).bytes, 0);
    add(0, 9, 2);
    cr_assert_eq(pack_checked(1).bytes, 2 * ALIGNMENT);
}

Test(pack, both_ends_of_a_lifetime_count) {
    add(0, 1, 1);
    add(2, UINT32_MAX, 1);
    cr_assert_eq(pack_checked(1).bytes, ALIGNMENT);
    add(UINT32_MAX, UINT32_MAX, 1);
    cr_assert_eq(pack_checked(1).bytes, 2 * ALIGNMENT);
}

Test(pack, random_problems_are_valid) {
    for (int round = 0; round < 300; round++) {
        count = 0;
        uint32_t steps = 1 + below(40);
        uint64_t scale = round % 3 ? 1 : 1ULL << 43; /* the sum stays just below 2^62 */
        for (uint32_t i = below(40); i; i--) {
            uint32_t first = below(steps);
            add(first, first + below(1 + below(steps)), below(round % 2 ? 5 : 200) * scale);
        }
        pack_checked(1);
    }
}

Test(pack, small_problems_get_their_optimum) {
    int above_bound = 0;
    for (int round = 0; round < 2000; round++) {
        /* Each step is filled to the same height, which at times leaves no way to meet the bound.
         */
        count = 0;
        uint64_t live[20] = {0};
        for (uint32_t step = 0; step < 10; step++) {
            while (live[step] < 10) {
                uint32_t last = step + below(5);
                add(step, last, min_u64(1 + below(7), 10 - live[step]));
                for (uint32_t s = step; s <= items[count - 1].last; s++)
                    live[s] += items[count - 1].bytes / ALIGNMENT;
            }
        }
        struct packing packing = pack_checked(1);
        if (packing.bytes > packing.lower_bound_bytes) {
            above_bound++;
            cr_assert_not(fits_by_trial(0, packing.bytes - 1), "round %d", round);
        }
    }
    cr_assert_gt(above_bound, 10);
}

Test(pack, repeated_layers_come_within_one_percent) {
    for (int round = 0; round < 30; round++) {
        count = 0;
        enum { STEPS = 16, LAYERS = 80 };
        uint32_t sizes[] = {1 + below(50), 512, 512, 128, 1376 + below(1000)};
        for (uint32_t step = 0; step < STEPS; step++)
            add(step, step + 1 + (below(4) ? below(2) : below(STEPS / 2)), sizes[below(5)]);
        for (uint32_t i = 0; i < STEPS * (LAYERS - 1); i++)
            add(items[i].first + STEPS, items[i].last + STEPS, items[i].bytes / ALIGNMENT);
        for (uint32_t i = 0; i < 3; i++)
            add(i, STEPS * (LAYERS - i), 1 + below(64));
        assert_within(pack_checked(1), 1);
    }
}

Test(pack, full_rectangles_are_put_together_again) {
    for (int round = 0; round < 4; round++) {
        count = 0;
        cut_rectangle(0, 1024, 1024, 200);
        assert_within(pack_checked(1), 10);
        count = 0;
        shift_slots(8, 40);
        assert_within(pack_checked(1), 10);
    }
}

Test(pack, many_items_live_at_once) {
    for (uint32_t i = 0; i < MAX_ITEMS; i++) {
        uint32_t first = below(MAX_ITEMS);
        add(first, first + below(MAX_ITEMS), 1 + below(1000));
    }
    assert_within(pack_checked(499), 2);
}

Test(pack, the_result_is_the_same_after_any_refusal) {
    shift_slots(6, 30); /* beyond the greedy solvers */
    struct packing expected = pack_checked(1);
    assert_within(expected, 1);
    static struct pack_item first_result[100];
    memcpy(first_result, items, count * sizeof *items);

    struct packing packing;
    int64_t granted = 0;
    while (try_pack(granted, &packing) != TARE_OK)
        granted++;
    cr_assert_gt(granted, 10);
    cr_assert_eq(packing.bytes, expected.bytes);
    cr_assert_arr_eq(items, first_result, count * sizeof *items);
}
