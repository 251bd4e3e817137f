/* First fit: blocks take, one after another, the lowest gap among their placed neighbours. A pass
 * costs as much as there are overlaps, so crowded problems are left to the skyline. */
#include "pack_problem.h"

#include "support/numbers.h"

#include <string.h>

enum { MAX_OVERLAPS_PER_BLOCK = 64, MIN_OVERLAP_LIMIT = 1 << 20 };

struct first_fit {
    struct pack_problem *problem;
    uint64_t *starts; /* block i's neighbours are neighbours[starts[i]] to [starts[i + 1] - 1] */
    uint32_t *neighbours;
    uint32_t *order;
    uint64_t *offsets;
};

static void list_neighbours(struct first_fit *fit) {
    const struct pack_block *blocks = fit->problem->blocks;
    uint32_t count = fit->problem->count;
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = i + 1; j < count && blocks[j].begin < blocks[i].end; j++) {
            fit->starts[i]++;
            fit->starts[j]++;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        fit->starts[i + 1] += fit->starts[i];
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t j = i + 1; j < count && blocks[j].begin < blocks[i].end; j++) {
            fit->neighbours[--fit->starts[i]] = j;
            fit->neighbours[--fit->starts[j]] = i;
        }
    }
}

static uint64_t lowest_gap(struct first_fit *fit, uint32_t block) {
    struct pack_problem *problem = fit->problem;
    uint32_t placed = 0;
    for (uint64_t n = fit->starts[block]; n < fit->starts[block + 1]; n++) {
        uint32_t other = fit->neighbours[n];
        if (fit->offsets[other] != UINT64_MAX)
            problem->keys[placed++] =
                (struct pack_key){fit->offsets[other], problem->blocks[other].bytes};
    }
    pack_sort_keys(problem, placed);
    uint64_t offset = 0;
    uint64_t bytes = problem->blocks[block].bytes;
    for (uint32_t i = 0; i < placed && problem->keys[i].key < offset + bytes; i++)
        offset = max_u64(offset, problem->keys[i].key + problem->keys[i].value);
    return offset;
}

static void place_in_order(struct first_fit *fit) {
    memset(fit->offsets, 0xff, fit->problem->count * sizeof *fit->offsets);
    for (uint32_t i = 0; i < fit->problem->count; i++)
        fit->offsets[fit->order[i]] = lowest_gap(fit, fit->order[i]);
    pack_offer(fit->problem, fit->offsets);
}

bool pack_by_first_fit(struct pack_problem *problem) {
    uint64_t count = problem->count;
    if (problem->overlaps > max_u64(count * MAX_OVERLAPS_PER_BLOCK, MIN_OVERLAP_LIMIT))
        return true;
    struct first_fit fit = {
        .problem = problem,
        .starts = region_allocate(&problem->region, count + 1, sizeof *fit.starts),
        .neighbours =
            region_allocate(&problem->region, 2 * problem->overlaps, sizeof *fit.neighbours),
        .order = region_allocate(&problem->region, count, sizeof *fit.order),
        .offsets = region_allocate(&problem->region, count, sizeof *fit.offsets),
    };
    if (!fit.starts || !fit.neighbours || !fit.order || !fit.offsets)
        return false;
    list_neighbours(&fit);
    for (uint32_t i = 0; i < count; i++)
        problem->keys[i] = (struct pack_key){~problem->blocks[i].bytes, i};
    pack_sort_keys(problem, problem->count);
    for (uint32_t i = 0; i < count; i++)
        fit.order[i] = (uint32_t)problem->keys[i].value;
    place_in_order(&fit);
    return true;
}
