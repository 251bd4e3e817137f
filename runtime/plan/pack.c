/* Tries the solvers, cheapest first, until one is within 1% of the lower bound. */
#include "pack_problem.h"

#include "support/error.h"
#include "support/numbers.h"

static bool (*const solvers[])(struct pack_problem *) = {pack_by_first_fit, pack_by_skyline,
                                                         pack_by_search};

tare_status pack(const tare_allocator *allocator, struct pack_item *items, uint32_t count,
                 struct packing *packing, tare_error *error) {
    struct pack_problem problem;
    bool allocated = pack_problem_init(&problem, allocator, items, count);
    for (size_t i = 0; allocated && !pack_solved(&problem) && i < COUNT_OF(solvers); i++)
        allocated = solvers[i](&problem);
    if (allocated) {
        for (uint32_t i = 0; i < count; i++)
            items[i].offset = 0;
        for (uint32_t i = 0; i < problem.count; i++)
            items[problem.item_of[i]].offset = problem.best_offsets[i];
        *packing = (struct packing){problem.best_bytes, problem.lower_bound_bytes};
    }
    region_free(&problem.region);
    return allocated ? TARE_OK : fail_memory(error, "packing an arena");
}
