#include "runtime/execute/tiles.h"

#include "runtime/execute/commands.h"
#include "support/error.h"
#include "support/numbers.h"

static tare_status read_tile(struct mover mover, const struct conversion *conversion,
                             const tare_operand *tile, int64_t row, int64_t column) {
    bool is_transposed = conversion->is_transposed;
    struct origin origin = weight_origin(mover.plan->graph, conversion->weight);
    origin.offset += conversion->offset + (is_transposed ? column : row) * conversion->line_stride +
                     run_bytes(conversion->from, is_transposed ? row : column);
    struct lines lines = {.count = tile->shape[is_transposed],
                          .bytes = tile->strides[is_transposed],
                          .stride = conversion->line_stride};
    return read_lines(mover, origin, lines, mover.buffers[tile->buffer].data);
}

static tare_status cast_tile(const tare_program *program, const struct tile *tile,
                             tare_error *error) {
    struct commands commands = {.segment = &(struct segment){.device = program->plan->folder},
                                .work = {.struct_size = sizeof(tare_work),
                                         .group_count = 1,
                                         .groups = (const tare_group *[]){&tile->group},
                                         .nodes = tile->nodes,
                                         .buffers = program->buffers}};
    return commands_run_once(&commands, program, error);
}

tare_status tile_convert(const tare_program *program, const struct conversion *conversion,
                         int64_t row, int64_t column, struct target target, uint64_t *read_bytes,
                         tare_error *error) {
    const tare_plan *plan = program->plan;
    int64_t rows = min_i64(conversion->tile_rows, conversion->rows - row);
    int64_t columns = min_i64(conversion->tile_columns, conversion->columns - column);
    struct tile tile;
    if (!conversion_offer(conversion, plan->folder, rows, columns, &tile))
        return fail(error, TARE_ERROR_INTERNAL, "%s casts some tiles of a weight and not others",
                    plan->folder->info.name);
    uint64_t first = run_bytes(conversion->to, row * conversion->columns + column);
    tile.from.buffer = plan_staging(plan, HOST_SPACE);
    tile.to.buffer = conversion->is_direct ? target.buffer : tile.from.buffer;
    tile.to.offset =
        conversion->is_direct ? target.offset + first : conversion_source_bytes(conversion);
    *read_bytes = run_bytes(conversion->from, rows * columns);

    struct mover mover = {plan, program->buffers, error};
    tare_status status = read_tile(mover, conversion, &tile.from, row, column);
    if (status || (status = cast_tile(program, &tile, error)) || conversion->is_direct)
        return status;
    return move_bytes(mover, (struct origin){.buffer = tile.to.buffer, .offset = tile.to.offset},
                      target, first, run_bytes(conversion->to, rows * columns));
}
