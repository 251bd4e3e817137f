/* A depth-first search over the moves of pack_partial.h, for a packing within a given capacity.
 *
 * Such searches finish quickly or get lost, so there are many short rounds, with other capacities
 * and preferences. Sections that overflowed are filled first in later rounds. A failure jumps back
 * past the moves that had no part in it, and a round that runs out of moves proves that its
 * capacity is too small. */
#include "pack_partial.h"

#include "support/numbers.h"

#include <string.h>

enum {
    MAX_WORK = 560000000,  /* about a second */
    WINDOW_SECTIONS = 256, /* long problems are finished from their start, this much at a time */
    FAILURES_PER_DESCENT = 100,
    DESCENTS_PER_ROUND = 10,
    MAX_RETREAT_MOVES = 1000,
    MIN_ROUNDS = 12,
    CAPACITIES = 6, /* tried in turn */
};

enum move_kind { PLACE, FORBID, RAISE };

struct move {
    enum move_kind kind;
    uint32_t block;
    uint32_t finished;       /* the search's, before this move */
    struct pack_span span;   /* what it changes */
    struct pack_span reason; /* the sections that left no other choice */
    uint64_t height;
    uint64_t forbidden; /* the block's, before this move */
};

/* Of the valley being looked at, by section. */
struct cover {
    uint32_t opening;     /* candidates that begin here, less those that end */
    uint32_t bare_before; /* the fewest sections that candidates side by side leave bare */
    uint32_t bare_after;
};

struct search {
    struct pack_partial partial;
    struct move *moves;
    uint64_t depth;
    uint32_t finished;   /* no block waits in a section before this one */
    uint64_t *forbidden; /* by block: an offset that has been tried */
    double *preferences; /* by block */
    uint32_t *candidates;
    uint32_t candidate_count;
    struct cover *cover;
    bool lowest_first; /* rather than the most troubled */
    uint64_t random;
};

enum outcome { FOUND, IMPOSSIBLE, GAVE_UP, NO_MEMORY };

/* In [0, 1). */
static double random_fraction(struct search *search) {
    search->random = search->random * 6364136223846793005U + 1442695040888963407U;
    return (double)(int64_t)(search->random >> 11) * 0x1p-53;
}

static float urgency(const struct pack_partial *partial, uint32_t index) {
    const struct pack_section *section = &partial->sections[index];
    uint64_t slack = partial->capacity - section->height - section->waiting_bytes;
    return section->trouble / (float)(int64_t)(slack + partial->capacity / 50 + 1);
}

static struct pack_span choose_valley(struct search *search) {
    struct pack_partial *partial = &search->partial;
    const struct pack_section *sections = partial->sections;
    struct pack_span best = {0, 0};
    struct pack_span span = {0, search->finished};
    float best_urgency = 0;
    while (span.end < partial->problem->sections &&
           (!best.end || span.end - search->finished < WINDOW_SECTIONS)) {
        span.begin = span.end++;
        uint64_t height = sections[span.begin].height;
        while (pack_wall_at(partial, span.end) == height)
            span.end++;
        if (!sections[span.begin].waiting_bytes || pack_wall_before(partial, span.begin) < height ||
            pack_wall_at(partial, span.end) < height)
            continue;
        if (search->lowest_first) {
            if (!best.end || height < sections[best.begin].height)
                best = span;
            continue;
        }
        for (uint32_t s = span.begin; s < span.end; s++) {
            if (urgency(partial, s) > best_urgency) {
                best_urgency = urgency(partial, s);
                best = span;
            }
        }
    }
    partial->work += span.end - search->finished;
    return best;
}

static void measure_cover(struct search *search, struct pack_span valley) {
    const struct pack_block *blocks = search->partial.problem->blocks;
    struct cover *cover = search->cover;
    for (uint32_t s = valley.begin; s <= valley.end; s++)
        cover[s] = (struct cover){0, s - valley.begin, 0};
    uint32_t next = 0;
    for (uint32_t s = valley.begin; s < valley.end; s++) {
        cover[s + 1].bare_before = min_u64(cover[s + 1].bare_before, cover[s].bare_before + 1);
        for (; next < search->candidate_count && blocks[search->candidates[next]].begin == s;
             next++) {
            struct cover *end = &cover[blocks[search->candidates[next]].end];
            end->bare_before = min_u64(end->bare_before, cover[s].bare_before);
            end->opening--;
            cover[s].opening++;
        }
    }
    for (uint32_t s = valley.end; s-- > valley.begin;) {
        cover[s].bare_after = cover[s + 1].bare_after + 1;
        for (; next && blocks[search->candidates[next - 1]].begin == s; next--) {
            const struct cover *end = &cover[blocks[search->candidates[next - 1]].end];
            cover[s].bare_after = min_u64(cover[s].bare_after, end->bare_after);
        }
    }
    search->partial.work += 3ULL * (valley.end - valley.begin + search->candidate_count);
}

/* Prefers a block that lets the others cover the valley's floor, and that ends flush with a wall.
 */
static uint32_t choose_block(const struct search *search, struct pack_span valley,
                             uint32_t section) {
    const struct pack_partial *partial = &search->partial;
    const struct cover *cover = search->cover;
    uint32_t best = 0;
    double best_score = 0;
    for (uint32_t i = 0; i < search->candidate_count; i++) {
        uint32_t index = search->candidates[i];
        const struct pack_block *block = &partial->problem->blocks[index];
        if (block->begin > section || block->end <= section)
            continue;
        double penalty = 1 + 2.0 * (cover[block->begin].bare_before + cover[block->end].bare_after -
                                    cover[valley.end].bare_before);
        double score = search->preferences[index] / (penalty * penalty);
        uint64_t top = partial->sections[section].height + block->bytes;
        if (pack_wall_before(partial, block->begin) == top)
            score *= 9;
        if (pack_wall_at(partial, block->end) == top)
            score *= 9;
        if (score > best_score) {
            best_score = score;
            best = index;
        }
    }
    return best;
}

/* Makes one move. False if the search has reached a dead end. */
static bool advance(struct search *search) {
    struct pack_partial *partial = &search->partial;
    const struct pack_problem *problem = partial->problem;
    struct pack_span valley = choose_valley(search);
    uint64_t height = partial->sections[valley.begin].height;
    uint64_t wall =
        min_u64(pack_wall_before(partial, valley.begin), pack_wall_at(partial, valley.end));

    uint64_t next_height = wall; /* the lowest that anything can lie if not on this floor */
    bool wasteful = false;       /* raising the valley would bury room for a whole block */
    search->candidate_count = 0;
    uint32_t end = problem->first_block[valley.end];
    for (uint32_t i = problem->first_block[valley.begin]; i < end; i++) {
        if (partial->offsets[i] != PACK_NOWHERE || problem->blocks[i].end > valley.end)
            continue;
        uint64_t top = height + problem->blocks[i].bytes;
        wasteful |= top <= wall;
        if (search->forbidden[i] != height) {
            search->candidates[search->candidate_count++] = i;
            next_height = min_u64(next_height, top);
        }
    }
    partial->work += end - problem->first_block[valley.begin] + 32;
    struct move move = {RAISE,  0, search->finished, valley, pack_with_walls(partial, valley),
                        height, 0};
    if (!search->candidate_count && wasteful) {
        partial->conflict = move.reason;
        return false;
    }

    measure_cover(search, valley);
    uint32_t section = 0; /* the most urgent, with the fewest candidates */
    float best_score = 0;
    for (uint32_t s = valley.begin, covering = 0; s < valley.end; s++) {
        covering += search->cover[s].opening;
        if (!covering) {
            if (!pack_partial_fits(partial, valley, s, next_height,
                                   partial->sections[s].waiting_bytes))
                return false;
        } else if (urgency(partial, s) > best_score * (float)covering) {
            best_score = urgency(partial, s) / (float)covering;
            section = s;
        }
    }
    if (!search->candidate_count) {
        search->moves[search->depth++] = move;
        pack_partial_level(partial, valley, wall);
        return true;
    }
    move.kind = PLACE;
    move.block = choose_block(search, valley, section);
    move.span =
        (struct pack_span){problem->blocks[move.block].begin, problem->blocks[move.block].end};
    move.forbidden = search->forbidden[move.block];
    search->moves[search->depth++] = move;
    return pack_partial_place(partial, move.block, height);
}

static struct move *undo(struct search *search) {
    struct move *move = &search->moves[--search->depth];
    if (move->kind == PLACE)
        pack_partial_remove(&search->partial, move->block);
    else if (move->kind == FORBID)
        search->forbidden[move->block] = move->forbidden;
    else
        pack_partial_level(&search->partial, move->span, move->height);
    search->finished = move->finished;
    return move;
}

static struct pack_span join(struct pack_span a, struct pack_span b) {
    return (struct pack_span){min_u64(a.begin, b.begin), max_u64(a.end, b.end)};
}

/* Forbids the latest placement that had a part in the conflict. False if there is none. */
static bool jump_back(struct search *search) {
    struct pack_span conflict = search->partial.conflict;
    while (search->depth) {
        struct move *move = undo(search);
        if (move->span.end <= conflict.begin || move->span.begin >= conflict.end)
            continue;
        conflict = join(conflict, move->reason);
        if (move->kind == PLACE) {
            move->kind = FORBID;
            move->reason = conflict;
            search->forbidden[move->block] = move->height;
            search->depth++;
            return true;
        }
    }
    return false;
}

/* Long and large blocks come first, with some noise. */
static void shuffle(struct search *search, uint32_t first_section, uint32_t end_section) {
    struct pack_partial *partial = &search->partial;
    const struct pack_problem *problem = partial->problem;
    uint32_t first = problem->first_block[first_section];
    uint32_t end = problem->first_block[end_section];
    for (uint32_t i = first; i < end; i++) {
        const struct pack_block *block = &problem->blocks[i];
        double length = (block->end - block->begin) * (1 + 2 * random_fraction(search));
        search->preferences[i] = length * length * (double)block->bytes;
    }
    for (uint32_t s = first_section; s < end_section; s++) {
        float *trouble = &partial->sections[s].trouble;
        *trouble = *trouble * 0.7F + 2 * (float)random_fraction(search) + 0.01F;
    }
    search->lowest_first = random_fraction(search) < 0.5;
    partial->work += 2ULL * (end - first + end_section - first_section);
}

/* Takes back some recent moves, to go on from there with other preferences. */
static void retreat(struct search *search) {
    double kept = random_fraction(search) * random_fraction(search);
    for (uint64_t i = (1 - kept) * min_u64(search->depth, MAX_RETREAT_MOVES); i; i--)
        undo(search);
    uint64_t end = search->finished + 2ULL * WINDOW_SECTIONS;
    shuffle(search, search->finished, min_u64(end, search->partial.problem->sections));
}

static enum outcome run_round(struct search *search, uint64_t max_work) {
    struct pack_partial *partial = &search->partial;
    const struct pack_problem *problem = partial->problem;
    pack_partial_clear(partial);
    memset(search->forbidden, 0xff, problem->count * sizeof *search->forbidden);
    search->depth = 0;
    search->finished = 0;
    shuffle(search, 0, problem->sections);

    uint32_t failures = 0;
    uint32_t farthest = 0;
    while (partial->work < max_work) {
        while (search->finished < problem->sections &&
               !partial->sections[search->finished].waiting_bytes)
            search->finished++;
        if (search->finished == problem->sections)
            return FOUND;
        if (search->finished > farthest) {
            farthest = search->finished;
            failures = 0;
        }
        if (!memory_reserve(problem->region.allocator, &search->moves, search->depth + 1,
                            sizeof *search->moves))
            return NO_MEMORY;
        if (advance(search))
            continue;
        if (!jump_back(search))
            return IMPOSSIBLE;
        if (++failures == FAILURES_PER_DESCENT * DESCENTS_PER_ROUND)
            break;
        if (failures % FAILURES_PER_DESCENT == 0)
            retreat(search);
    }
    return GAVE_UP;
}

/* Small problems, and those with little left to gain, get less. */
static uint64_t allowed_work(const struct pack_problem *problem) {
    double squared = (double)problem->count * problem->count;
    double work = squared * squared < MAX_WORK ? squared * squared + 100000 : MAX_WORK;
    double gap = (double)problem->best_bytes / (double)problem->lower_bound_bytes - 1;
    double share = gap < 0.04 ? gap / 0.04 : 1;
    return (uint64_t)(work * share * share);
}

/* Every size of arena that can come about is a multiple of this. */
static uint64_t common_divisor(const struct pack_problem *problem) {
    uint64_t divisor = problem->lower_bound_bytes;
    for (uint32_t i = 0; i < problem->count; i++) {
        for (uint64_t rest = problem->blocks[i].bytes; rest;) {
            uint64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
    }
    return divisor;
}

static bool run_rounds(struct search *search, struct pack_problem *problem) {
    struct pack_partial *partial = &search->partial;
    uint64_t least = problem->lower_bound_bytes; /* nothing smaller exists */
    uint64_t unit = common_divisor(problem);
    uint32_t caution = 0;
    while (partial->work < allowed_work(problem)) {
        uint64_t goal = least > problem->goal_bytes ? least + least / 100 : problem->goal_bytes;
        if (problem->best_bytes <= goal)
            break;
        /* The goal; the least, whose lack of slack guides the search; then ever smaller gains. */
        uint64_t most = problem->best_bytes - 1;
        partial->capacity = caution ? most - ((most - least) >> (caution - 1)) : goal;
        partial->capacity -= partial->capacity % unit;
        partial->reserve = random_fraction(search) < 0.6
                               ? (partial->capacity - problem->lower_bound_bytes) / 4 * 3
                               : 0;
        enum outcome outcome =
            run_round(search, partial->work + allowed_work(problem) / MIN_ROUNDS);
        if (outcome == NO_MEMORY)
            return false;
        if (outcome == FOUND)
            pack_offer(problem, partial->offsets);
        else
            caution = (caution + 1) % CAPACITIES;
        if (outcome == IMPOSSIBLE && !partial->reserve)
            least = partial->capacity + unit;
    }
    return true;
}

bool pack_by_search(struct pack_problem *problem) {
    if (problem->overlaps > MAX_WORK / 4) /* not even one descent would finish */
        return true;
    struct region *region = &problem->region;
    uint64_t count = problem->count;
    uint64_t edges = problem->sections + 1ULL;
    struct search search = {
        .partial.problem = problem,
        .partial.sections = region_allocate(region, edges, sizeof *search.partial.sections),
        .partial.offsets = region_allocate(region, count, sizeof *search.partial.offsets),
        .partial.changes = region_allocate(region, edges, sizeof *search.partial.changes),
        .forbidden = region_allocate(region, count, sizeof *search.forbidden),
        .preferences = region_allocate(region, count, sizeof *search.preferences),
        .candidates = region_allocate(region, count, sizeof *search.candidates),
        .cover = region_allocate(region, edges, sizeof *search.cover),
    };
    bool allocated = search.partial.sections && search.partial.offsets && search.partial.changes &&
                     search.forbidden && search.preferences && search.candidates && search.cover &&
                     run_rounds(&search, problem);
    memory_free(search.moves);
    return allocated;
}
