/* Running a conversion. */
#ifndef TARE_EXECUTE_TILES_H
#define TARE_EXECUTE_TILES_H

#include "runtime/execute/program.h"
#include "runtime/execute/transfer.h"
#include "runtime/plan/conversion.h"

/* Reads and casts the tile that begins at this row and column of the result, which `target` holds.
 * `read_bytes` is what that took from the source. */
tare_status tile_convert(const tare_program *program, const struct conversion *conversion,
                         int64_t row, int64_t column, struct target target, uint64_t *read_bytes,
                         tare_error *error);

#endif
