/* The shader that gives each row a workgroup. */
#ifndef TARE_VULKAN_ROWS_H
#define TARE_VULKAN_ROWS_H

#include "plugins/vulkan/kernels/listing.h"

/* Applies `node`, which may be null, to the rows of `x`, and leaves them in `form`. The grid and
 * `parameters`' extents, x and result are the caller's. */
void emit_rows(struct listing *listing, const tare_node *node, uint32_t form, struct grid grid,
               struct rows_parameters *parameters);

#endif
