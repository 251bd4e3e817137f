/* Where a model's weights and caches lie, in a few lines. */
#ifndef TARE_CLI_PLAN_PLACEMENT_H
#define TARE_CLI_PLAN_PLACEMENT_H

#include "cli/output/escape.h"

#include <jansson.h>
#include <stdbool.h>
#include <tare/models.h>

/* An array of lines, sorted by memory; null for lack of memory. Each has `memory`, `streamed`,
 * `bytes`, `layers` (pairs of first and last) and `tensors`. With no tensor, it stands for those
 * whole layers; with no layer, for tensors outside the layers. */
json_t *placement_describe(const tare_model *model);

/* Whether any line is of another memory than the host's. */
bool placement_is_spread(const json_t *lines);

struct placement_line {
    const char *memory; /* null past the end */
    uint64_t bytes;
    const json_t *json;
};

struct placement_line placement_line(const json_t *lines, size_t index);
/* Writes what a line holds, as "layers 0-3, 7: ffn_up, ffn_down (streamed)". */
void placement_write_contents(FILE *stream, enum escape escape, struct placement_line line);

#endif
