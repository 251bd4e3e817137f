/* An arena filled from the bottom up to an outline, and what follows from that for the rest.
 *
 * Any packing can be let fall until each block rests on another, and is then built by repeating two
 * moves in a valley, a level stretch of the outline between higher walls: place a block that lies
 * within it, or give up the space and raise it to its lower wall. Where no unplaced block crosses
 * from one section to the next, the two sides are independent, and each sees an endless wall.
 * Canonical solutions and inference by section are ideas from Moffitt's MiniMalloc. */
#ifndef TARE_PLAN_PACK_PARTIAL_H
#define TARE_PLAN_PACK_PARTIAL_H

#include "pack_problem.h"

#define PACK_NOWHERE UINT64_MAX

struct pack_span {
    uint32_t begin;
    uint32_t end;
};

struct pack_section {
    uint64_t height;
    uint64_t waiting_bytes; /* of the unplaced blocks that are live here */
    uint32_t crossing;      /* unplaced blocks that are live both here and just before */
    float trouble;          /* how often it has overflowed lately */
};

struct pack_partial {
    const struct pack_problem *problem;
    struct pack_section *sections; /* and an empty one at the end */
    uint64_t *offsets;             /* PACK_NOWHERE until placed */
    uint64_t *changes;             /* scratch, by section */
    uint64_t capacity;
    /* Room that is held back at the bottom and released by degrees further up, so that a packing
     * cannot waste everything early. If it is not 0, a failure proves nothing. */
    uint64_t reserve;
    struct pack_span conflict; /* the sections on which the last failure depends */
    uint64_t work;             /* about one for each block or section looked at */
};

/* Takes every block out. */
void pack_partial_clear(struct pack_partial *partial);

/* False if the rest no longer fits. The block is placed either way. */
bool pack_partial_place(struct pack_partial *partial, uint32_t block, uint64_t offset);
void pack_partial_remove(struct pack_partial *partial, uint32_t block);
void pack_partial_level(struct pack_partial *partial, struct pack_span span, uint64_t height);

/* Whether `bytes` fit above `height` in a section of `span`. If not, records the conflict. */
bool pack_partial_fits(struct pack_partial *partial, struct pack_span span, uint32_t section,
                       uint64_t height, uint64_t bytes);

static inline uint64_t pack_wall_before(const struct pack_partial *partial, uint32_t section) {
    return partial->sections[section].crossing ? partial->sections[section - 1].height
                                               : PACK_NOWHERE;
}

static inline uint64_t pack_wall_at(const struct pack_partial *partial, uint32_t section) {
    return partial->sections[section].crossing ? partial->sections[section].height : PACK_NOWHERE;
}

static inline struct pack_span pack_with_walls(const struct pack_partial *partial,
                                               struct pack_span span) {
    return (struct pack_span){span.begin - (partial->sections[span.begin].crossing != 0),
                              span.end + (partial->sections[span.end].crossing != 0)};
}

#endif
