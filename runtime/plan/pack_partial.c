#include "pack_partial.h"

#include "support/numbers.h"

#include <string.h>

void pack_partial_clear(struct pack_partial *partial) {
    const struct pack_problem *problem = partial->problem;
    struct pack_section *sections = partial->sections;
    for (uint32_t s = 0; s < problem->sections; s++)
        sections[s] = (struct pack_section){0, problem->load_bytes[s], 0, sections[s].trouble};
    sections[problem->sections].crossing = 0;
    for (uint32_t i = 0; i < problem->count; i++) {
        partial->offsets[i] = PACK_NOWHERE;
        sections[problem->blocks[i].begin + 1].crossing++;
        sections[problem->blocks[i].end].crossing--;
    }
    for (uint32_t s = 0; s < problem->sections; s++)
        sections[s + 1].crossing += sections[s].crossing;
    partial->work += problem->count + 2ULL * problem->sections;
}

/* The reserve shrinks to nothing at two thirds of the capacity. */
static uint64_t ceiling_above(const struct pack_partial *partial, uint64_t height) {
    double share = 1 - 1.5 * (double)(int64_t)height / (double)(int64_t)partial->capacity;
    return partial->capacity - (share > 0 ? (int64_t)(share * (int64_t)partial->reserve) : 0);
}

bool pack_partial_fits(struct pack_partial *partial, struct pack_span span, uint32_t section,
                       uint64_t height, uint64_t bytes) {
    if (height + bytes <= ceiling_above(partial, height))
        return true;
    partial->conflict = pack_with_walls(partial, span);
    partial->sections[section].trouble++;
    return false;
}

/* Below the rim of a basin, there is room only for the blocks that lie within it. */
static bool basin_fits(struct pack_partial *partial, struct pack_span basin, uint64_t rim) {
    const struct pack_problem *problem = partial->problem;
    const struct pack_section *sections = partial->sections;
    uint64_t ceiling = ceiling_above(partial, rim);
    uint32_t roomy = basin.begin;
    while (roomy < basin.end && rim + sections[roomy].waiting_bytes <= ceiling)
        roomy++;
    partial->work += roomy - basin.begin;
    if (roomy == basin.end)
        return true;

    uint64_t *changes = partial->changes;
    uint32_t first = problem->first_block[basin.begin];
    uint32_t end = problem->first_block[basin.end];
    memset(changes + basin.begin, 0, (basin.end - basin.begin) * sizeof *changes);
    for (uint32_t i = first; i < end; i++) {
        const struct pack_block *block = &problem->blocks[i];
        if (partial->offsets[i] == PACK_NOWHERE && block->end <= basin.end) {
            changes[block->begin] += block->bytes;
            changes[block->end] -= block->bytes;
        }
    }
    partial->work += end - first + basin.end - basin.begin;
    uint64_t within_bytes = 0;
    for (uint32_t s = basin.begin; s < basin.end; s++) {
        within_bytes += changes[s];
        uint64_t above_bytes = sections[s].waiting_bytes - within_bytes;
        if (rim + above_bytes > ceiling)
            return pack_partial_fits(partial, basin, s, rim, above_bytes);
    }
    return true;
}

/* Checks the ever wider basins that have a new wall at `edge`, before it or after it. */
static bool basins_fit(struct pack_partial *partial, uint32_t edge, bool after, uint64_t top) {
    uint64_t rim = 0;
    for (uint32_t far = edge; rim < top; far += after ? 1 : -1) {
        uint64_t wall = after ? pack_wall_at(partial, far) : pack_wall_before(partial, far);
        partial->work++;
        if (wall <= rim)
            continue;
        rim = min_u64(wall, top);
        struct pack_span basin = {after ? edge : far, after ? far : edge};
        if (far != edge && !basin_fits(partial, basin, rim))
            return false;
    }
    return true;
}

static void move_block(struct pack_partial *partial, const struct pack_block *block, int sign) {
    uint64_t bytes = sign * block->bytes;
    for (uint32_t s = block->begin; s < block->end; s++) {
        partial->sections[s].height += bytes;
        partial->sections[s].waiting_bytes -= bytes;
        partial->sections[s].crossing -= sign;
    }
    partial->sections[block->begin].crossing += sign;
    partial->work += block->end - block->begin;
}

bool pack_partial_place(struct pack_partial *partial, uint32_t block, uint64_t offset) {
    const struct pack_block *placed = &partial->problem->blocks[block];
    partial->offsets[block] = offset;
    move_block(partial, placed, 1);
    return basins_fit(partial, placed->begin, false, offset + placed->bytes) &&
           basins_fit(partial, placed->end, true, offset + placed->bytes);
}

void pack_partial_remove(struct pack_partial *partial, uint32_t block) {
    partial->offsets[block] = PACK_NOWHERE;
    move_block(partial, &partial->problem->blocks[block], -1);
}

void pack_partial_level(struct pack_partial *partial, struct pack_span span, uint64_t height) {
    for (uint32_t s = span.begin; s < span.end; s++)
        partial->sections[s].height = height;
}
