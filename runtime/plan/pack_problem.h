/* A packing problem in the form that its solvers share.
 *
 * Empty items are left out, and time is counted in sections: the largest sets of items that are
 * live together. Two blocks may share bytes exactly if they share no section. */
#ifndef TARE_PLAN_PACK_PROBLEM_H
#define TARE_PLAN_PACK_PROBLEM_H

#include "pack.h"
#include "support/memory.h"

struct pack_block {
    uint32_t begin; /* its sections, the end excluded */
    uint32_t end;
    uint64_t bytes;
};

struct pack_key {
    uint64_t key;
    uint64_t value;
};

struct pack_problem {
    struct region region; /* holds the solvers' arrays too */
    uint32_t count;
    uint32_t sections;
    struct pack_block *blocks; /* in order of `begin` */
    uint32_t *item_of;         /* each block's index among the caller's items */
    uint32_t *first_block;     /* the first that begins in each section, and `count` at the end */
    uint64_t *load_bytes;      /* live in each section */
    uint64_t overlaps;         /* pairs of blocks that share a section */
    uint64_t lower_bound_bytes;
    uint64_t goal_bytes; /* the bound plus 1%: solvers stop here */

    struct pack_key *keys; /* `count` of them, for anyone to sort */
    struct pack_key *spare_keys;

    uint64_t *best_offsets;
    uint64_t best_bytes; /* UINT64_MAX before the first offer */
};

/* False for lack of memory. Free the problem's region either way. */
bool pack_problem_init(struct pack_problem *problem, const tare_allocator *allocator,
                       const struct pack_item *items, uint32_t count);

/* Sorts the first `count` of the problem's keys upwards, keeping equal ones in order. */
void pack_sort_keys(struct pack_problem *problem, uint32_t count);

/* Keeps a valid packing if it is the smallest so far. Returns its size. */
uint64_t pack_offer(struct pack_problem *problem, const uint64_t *offsets);

static inline bool pack_solved(const struct pack_problem *problem) {
    return problem->best_bytes <= problem->goal_bytes;
}

/* The solvers. Each offers what it finds, and is false only for lack of memory. */
bool pack_by_first_fit(struct pack_problem *problem);
bool pack_by_skyline(struct pack_problem *problem);
bool pack_by_search(struct pack_problem *problem);

#endif
