#include "pack_problem.h"

#include "support/numbers.h"

#include <string.h>

/* The C library's qsort is unstable, and allocates behind the application's back. */
static void merge_sort(struct pack_key *keys, struct pack_key *spare, uint32_t count) {
    if (count <= 24) {
        for (uint32_t i = 1; i < count; i++) {
            struct pack_key moved = keys[i];
            uint32_t at = i;
            for (; at > 0 && keys[at - 1].key > moved.key; at--)
                keys[at] = keys[at - 1];
            keys[at] = moved;
        }
        return;
    }
    uint32_t half = count / 2;
    merge_sort(keys, spare, half);
    merge_sort(keys + half, spare, count - half);
    if (keys[half - 1].key <= keys[half].key)
        return;
    memcpy(spare, keys, half * sizeof *keys);
    for (uint32_t left = 0, right = half, out = 0; left < half; out++)
        keys[out] =
            right < count && keys[right].key < spare[left].key ? keys[right++] : spare[left++];
}

void pack_sort_keys(struct pack_problem *problem, uint32_t count) {
    merge_sort(problem->keys, problem->spare_keys, count);
}

/* Sweeps over the blocks' first and last steps. A section ends where a block does. */
static void find_sections(struct pack_problem *problem, const struct pack_item *items) {
    uint32_t count = problem->count;
    for (uint32_t i = 0; i < count; i++)
        problem->keys[i] = (struct pack_key){items[problem->item_of[i]].last, i};
    pack_sort_keys(problem, count);

    uint64_t live_bytes = 0;
    for (uint32_t begun = 0, ended = 0; ended < count; ended++) {
        uint32_t begun_before = begun;
        for (; begun < count && items[problem->item_of[begun]].first <= problem->keys[ended].key;
             begun++) {
            uint64_t bytes = items[problem->item_of[begun]].bytes;
            problem->blocks[begun] = (struct pack_block){problem->sections, 0, bytes};
            problem->overlaps += begun - ended;
            live_bytes += bytes;
        }
        if (begun > begun_before) {
            problem->first_block[problem->sections + 1] = begun;
            problem->load_bytes[problem->sections++] = live_bytes;
            problem->lower_bound_bytes = max_u64(problem->lower_bound_bytes, live_bytes);
        }
        struct pack_block *ending = &problem->blocks[problem->keys[ended].value];
        ending->end = problem->sections;
        live_bytes -= ending->bytes;
    }
}

bool pack_problem_init(struct pack_problem *problem, const tare_allocator *allocator,
                       const struct pack_item *items, uint32_t count) {
    *problem = (struct pack_problem){.region = {.allocator = allocator}, .best_bytes = UINT64_MAX};
    struct region *region = &problem->region;
    problem->blocks = region_allocate(region, count, sizeof *problem->blocks);
    problem->item_of = region_allocate(region, count, sizeof *problem->item_of);
    problem->first_block = region_allocate(region, count + 1ULL, sizeof *problem->first_block);
    problem->load_bytes = region_allocate(region, count, sizeof *problem->load_bytes);
    problem->keys = region_allocate(region, count, sizeof *problem->keys);
    problem->spare_keys = region_allocate(region, count / 2, sizeof *problem->spare_keys);
    problem->best_offsets = region_allocate(region, count, sizeof *problem->best_offsets);
    if (!problem->blocks || !problem->item_of || !problem->first_block || !problem->load_bytes ||
        !problem->keys || !problem->spare_keys || !problem->best_offsets)
        return false;

    for (uint32_t i = 0; i < count; i++)
        if (items[i].bytes)
            problem->keys[problem->count++] = (struct pack_key){items[i].first, i};
    pack_sort_keys(problem, problem->count);
    for (uint32_t i = 0; i < problem->count; i++)
        problem->item_of[i] = (uint32_t)problem->keys[i].value;
    find_sections(problem, items);
    problem->goal_bytes = problem->lower_bound_bytes + problem->lower_bound_bytes / 100;
    return true;
}

uint64_t pack_offer(struct pack_problem *problem, const uint64_t *offsets) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < problem->count; i++)
        bytes = max_u64(bytes, offsets[i] + problem->blocks[i].bytes);
    if (bytes < problem->best_bytes) {
        problem->best_bytes = bytes;
        memcpy(problem->best_offsets, offsets, problem->count * sizeof *offsets);
    }
    return bytes;
}
