#include "runtime/plan/conversion.h"

#include "support/numbers.h"

enum {
    /* A worker's share of a tile is still in a cache when it is cast. */
    WORKER_VALUES = 256 << 10,
    MAX_TILE_VALUES = 4 << 20,
    COLUMN_MULTIPLE = 256, /* whole blocks of every type */
    RESULT_ALIGNMENT = 4096
};

/* Merges all axes but the last. */
static bool find_rows(const struct tensor *view, int64_t *rows, int64_t *stride) {
    *rows = 1;
    *stride = 0;
    for (uint32_t axis = view->shape.rank - 1; axis-- > 0;) {
        if (view->shape.dims[axis] == 1)
            continue;
        if (*rows == 1)
            *stride = view->strides[axis];
        else if (view->strides[axis] != *rows * *stride)
            return false;
        *rows *= view->shape.dims[axis];
    }
    return true;
}

/* Tiles span the source's lines, so that each is one read; but one that has to be moved spans the
 * result's rows, so that it is one move. */
static void size_tiles(struct conversion *conversion, uint32_t worker_count) {
    int64_t values = min_i64((int64_t)worker_count * WORKER_VALUES, MAX_TILE_VALUES);
    int64_t columns = values;
    if (conversion->is_transposed && conversion->is_direct) {
        columns = max_i64(values / conversion->rows / COLUMN_MULTIPLE, 1) * COLUMN_MULTIPLE;
        values = MAX_TILE_VALUES;
    }
    conversion->tile_columns = min_i64(columns, conversion->columns);
    conversion->tile_rows = min_i64(values / conversion->tile_columns, conversion->rows);
}

bool conversion_describe(const tare_graph *graph, const struct tensor *root, uint32_t space,
                         struct conversion *conversion) {
    if (root->role != ROLE_FOLDED || !root->copy_of)
        return false;
    const struct tensor *view = &graph->tensors[root->copy_of];
    *conversion = (struct conversion){.weight = graph_root(graph, root->copy_of),
                                      .from = tare_type_describe(view->type),
                                      .to = tare_type_describe(root->type),
                                      .is_direct = space == HOST_SPACE,
                                      .offset = view->offset,
                                      .columns = view->shape.dims[view->shape.rank - 1]};
    int64_t row_stride, column_stride = view->strides[view->shape.rank - 1];
    if (conversion->weight->role != ROLE_WEIGHT || !find_rows(view, &conversion->rows, &row_stride))
        return false;
    conversion->is_transposed = column_stride != conversion->from->block_bytes;
    conversion->line_stride = conversion->is_transposed ? column_stride : row_stride;
    size_tiles(conversion, graph->runtime->host.worker_count);
    return !conversion->is_transposed ||
           (conversion->from->block_values == 1 && row_stride == conversion->from->block_bytes);
}

uint64_t conversion_source_bytes(const struct conversion *conversion) {
    return round_up(conversion->tile_rows * run_bytes(conversion->from, conversion->tile_columns),
                    RESULT_ALIGNMENT);
}

uint64_t conversion_staging_bytes(const struct conversion *conversion) {
    uint64_t moved_rows = conversion->is_direct ? 0 : conversion->tile_rows;
    return conversion_source_bytes(conversion) +
           moved_rows * run_bytes(conversion->to, conversion->tile_columns);
}

static tare_operand dense_matrix(const tare_type_info *type, int64_t rows, int64_t columns) {
    return (tare_operand){.struct_size = sizeof(tare_operand),
                          .type = type->type,
                          .flags = TARE_OPERAND_VIEW,
                          .rank = 2,
                          .shape = {rows, columns},
                          .strides = {(int64_t)run_bytes(type, columns), type->block_bytes},
                          .symbols = {TARE_FIXED, TARE_FIXED, TARE_FIXED, TARE_FIXED}};
}

bool conversion_offer(const struct conversion *conversion, const struct device *device,
                      int64_t rows, int64_t columns, struct tile *tile) {
    *tile = (struct tile){
        .from = dense_matrix(conversion->from, rows, columns),
        .to = dense_matrix(conversion->to, rows, columns),
        .input = &tile->from,
        .node = {sizeof(tare_node), TARE_OP_CAST, 1, &tile->input, .result = &tile->to},
        .nodes = {&tile->node},
        .group = {.struct_size = sizeof(tare_group)}};
    tile->from.storage = 1;
    tile->to.storage = 2;
    tile->to.last_use = TARE_FOREVER;
    if (conversion->is_transposed) {
        tile->from.strides[0] = conversion->from->block_bytes;
        tile->from.strides[1] = rows * conversion->from->block_bytes;
    }
    if (conversion->is_direct)
        tile->to.strides[0] = (int64_t)run_bytes(conversion->to, conversion->columns);
    device->plugin->offer(device->own, tile->nodes, 1, &tile->group);
    return tile->group.node_count == 1 && !tile->group.workspace_bytes &&
           !tile->group.pipeline_count;
}
