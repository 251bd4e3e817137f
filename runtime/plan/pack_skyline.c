/* The skyline: fills the arena from the bottom. The lowest level stretch of the outline takes the
 * longest block that lies within it; if there is none, it rises to its lower neighbour. The time is
 * near-linear however many blocks are live at once. */
#include "pack_problem.h"

#include "support/numbers.h"

/* Once a block is found, this many more tree nodes are searched for a better one. */
enum { MAX_VISITS = 256 };

/* A binary tree over the sections. Only the first section of a stretch has its height. */
struct outline {
    uint64_t leaves;
    uint64_t *lowest;
    uint32_t *end;      /* by a stretch's first section */
    uint32_t *previous; /* by a stretch's first section: that of the one before */
};

/* A binary tree over the blocks, of what is true of the unplaced ones below each node. */
struct waiting {
    uint32_t earliest_end;
    uint32_t best_rank;
};

struct skyline {
    struct pack_problem *problem;
    struct outline outline;
    uint64_t leaves;
    struct waiting *waiting;
    uint32_t *by_rank;
};

struct query {
    uint32_t first_block;
    uint32_t end;
    uint32_t rank; /* the best so far */
    uint32_t visits;
};

static uint64_t power_of_two_above(uint64_t value) {
    uint64_t power = 1;
    while (power <= value)
        power *= 2;
    return power;
}

static uint64_t height_at(const struct outline *outline, uint32_t section) {
    return outline->lowest[outline->leaves + section];
}

static void set_height(struct outline *outline, uint32_t section, uint64_t height) {
    uint64_t node = outline->leaves + section;
    outline->lowest[node] = height;
    for (node /= 2; node; node /= 2)
        outline->lowest[node] = min_u64(outline->lowest[2 * node], outline->lowest[2 * node + 1]);
}

static uint32_t lowest_stretch(const struct outline *outline) {
    uint64_t node = 1;
    while (node < outline->leaves)
        node = 2 * node + (outline->lowest[2 * node] != outline->lowest[node]);
    return (uint32_t)(node - outline->leaves);
}

static void set_stretch(struct outline *outline, uint32_t begin, uint32_t end, uint64_t height) {
    if (begin == end)
        return;
    outline->end[begin] = end;
    outline->previous[end] = begin;
    set_height(outline, begin, height);
}

/* Raises a part of the stretch at `stretch`, and joins it to neighbours of the new height. */
static void raise_part(struct outline *outline, uint32_t stretch, uint32_t begin, uint32_t end,
                       uint64_t height) {
    uint64_t old_height = height_at(outline, stretch);
    set_stretch(outline, end, outline->end[stretch], old_height);
    set_stretch(outline, stretch, begin, old_height);
    if (height_at(outline, end) == height) {
        set_height(outline, end, UINT64_MAX);
        end = outline->end[end];
    }
    if (begin && height_at(outline, outline->previous[begin]) == height) {
        set_height(outline, begin, UINT64_MAX);
        begin = outline->previous[begin];
    }
    set_stretch(outline, begin, end, height);
}

static void summarise(struct waiting *tree, uint64_t node) {
    const struct waiting *below = &tree[2 * node];
    tree[node].earliest_end = (uint32_t)min_u64(below[0].earliest_end, below[1].earliest_end);
    tree[node].best_rank = (uint32_t)min_u64(below[0].best_rank, below[1].best_rank);
}

/* `node` covers `width` blocks from `first`. */
static void find_block(const struct waiting *tree, uint64_t node, uint64_t first, uint64_t width,
                       struct query *query) {
    if (first + width <= query->first_block || tree[node].earliest_end > query->end ||
        tree[node].best_rank >= query->rank)
        return;
    if (width == 1) {
        query->rank = tree[node].best_rank;
        return;
    }
    if (query->rank != UINT32_MAX && query->visits++ >= MAX_VISITS)
        return;
    uint64_t half = width / 2;
    uint64_t side = tree[2 * node + 1].best_rank < tree[2 * node].best_rank;
    find_block(tree, 2 * node + side, first + side * half, half, query);
    find_block(tree, 2 * node + !side, first + !side * half, half, query);
}

static void rank_blocks(struct skyline *skyline) {
    struct pack_problem *problem = skyline->problem;
    for (uint32_t i = 0; i < problem->count; i++)
        problem->keys[i] = (struct pack_key){~problem->blocks[i].bytes, i};
    pack_sort_keys(problem, problem->count);
    for (uint32_t i = 0; i < problem->count; i++) {
        const struct pack_block *block = &problem->blocks[problem->keys[i].value];
        problem->keys[i].key = ~(uint64_t)(block->end - block->begin);
    }
    pack_sort_keys(problem, problem->count);

    struct waiting *leaves = skyline->waiting + skyline->leaves;
    for (uint64_t i = problem->count; i < skyline->leaves; i++)
        leaves[i] = (struct waiting){UINT32_MAX, UINT32_MAX};
    for (uint32_t rank = 0; rank < problem->count; rank++) {
        uint32_t block = (uint32_t)problem->keys[rank].value;
        skyline->by_rank[rank] = block;
        leaves[block] = (struct waiting){problem->blocks[block].end, rank};
    }
    for (uint64_t node = skyline->leaves - 1; node; node--)
        summarise(skyline->waiting, node);
}

static void fill(struct skyline *skyline, uint64_t *offsets) {
    struct outline *outline = &skyline->outline;
    for (uint64_t node = 0; node < 2 * outline->leaves; node++)
        outline->lowest[node] = UINT64_MAX;
    set_stretch(outline, 0, skyline->problem->sections, 0);

    while (skyline->waiting[1].best_rank != UINT32_MAX) {
        uint32_t stretch = lowest_stretch(outline);
        struct query query = {skyline->problem->first_block[stretch], outline->end[stretch],
                              UINT32_MAX, 0};
        find_block(skyline->waiting, 1, 0, skyline->leaves, &query);
        if (query.rank == UINT32_MAX) {
            uint64_t left = stretch ? height_at(outline, outline->previous[stretch]) : UINT64_MAX;
            raise_part(outline, stretch, stretch, query.end,
                       min_u64(left, height_at(outline, query.end)));
            continue;
        }
        uint32_t index = skyline->by_rank[query.rank];
        const struct pack_block *block = &skyline->problem->blocks[index];
        offsets[index] = height_at(outline, stretch);
        raise_part(outline, stretch, block->begin, block->end, offsets[index] + block->bytes);
        uint64_t node = skyline->leaves + index;
        skyline->waiting[node] = (struct waiting){UINT32_MAX, UINT32_MAX};
        for (node /= 2; node; node /= 2)
            summarise(skyline->waiting, node);
    }
}

bool pack_by_skyline(struct pack_problem *problem) {
    struct region *region = &problem->region;
    uint64_t edges = (uint64_t)problem->sections + 1;
    struct skyline skyline = {.problem = problem, .leaves = power_of_two_above(problem->count)};
    struct outline *outline = &skyline.outline;
    outline->leaves = power_of_two_above(problem->sections);
    outline->lowest = region_allocate(region, 2 * outline->leaves, sizeof *outline->lowest);
    outline->end = region_allocate(region, edges, sizeof *outline->end);
    outline->previous = region_allocate(region, edges, sizeof *outline->previous);
    skyline.waiting = region_allocate(region, 2 * skyline.leaves, sizeof *skyline.waiting);
    skyline.by_rank = region_allocate(region, problem->count, sizeof *skyline.by_rank);
    uint64_t *offsets = region_allocate(region, problem->count, sizeof *offsets);
    if (!outline->lowest || !outline->end || !outline->previous || !skyline.waiting ||
        !skyline.by_rank || !offsets)
        return false;
    rank_blocks(&skyline);
    fill(&skyline, offsets);
    pack_offer(problem, offsets);
    return true;
}
