/* The arena as pictures of offset against time. */
#ifndef TARE_CLI_PLAN_ARENA_H
#define TARE_CLI_PLAN_ARENA_H

#include <stdio.h>
#include <tare/tare.h>

/* Writes two SVG elements: the whole schedule, and the steps around its peak, with names. */
tare_status arena_draw(FILE *page, const tare_plan *plan, tare_error *error);

#endif
