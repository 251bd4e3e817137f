/* Operators that move values and at most change their type. */
#include "plugins/cpu/convert.h"
#include "plugins/cpu/families.h"
#include "support/numbers.h"

#include <string.h>

/* A tile reads and writes runs of several cache lines, and fits the second-level cache. */
enum { TILE_ROWS = 128, TILE_COLUMNS = 128, GATHERED_VALUES = 256 };
enum { SHORT_ROW_BYTES = 1024, ROWS_AHEAD = 4 };
enum { TO, FROM };

struct copy {
    enum isa isa;
    struct tensor sides[2]; /* of one shape; the rows of TO are dense */
};

static void decode_rows(const void *context, int64_t first, int64_t end) {
    const struct copy *copy = context;
    const struct tensor *to = &copy->sides[TO], *from = &copy->sides[FROM];
    for (int64_t row = first; row < end; row++)
        convert_row(copy->isa, to->type, tensor_row(to, row), from->type, tensor_row(from, row),
                    to->shape[3]);
}

/* The values of `from` lie `step` bytes apart. */
static void copy_values(enum isa isa, tare_type to_type, char *to, tare_type from_type,
                        const char *from, int64_t step, int64_t count) {
    if (step == type_bytes(from_type)) {
        convert_row(isa, to_type, to, from_type, from, count);
        return;
    }
    for (int64_t done = 0; done < count; done += GATHERED_VALUES) {
        float dense[GATHERED_VALUES];
        int64_t part = min_i64(GATHERED_VALUES, count - done);
        for (int64_t i = 0; i < part; i++) {
            if (type_bytes(from_type) == 2)
                memcpy((char *)dense + 2 * i, from + (done + i) * step, 2);
            else
                memcpy(dense + i, from + (done + i) * step, 4);
        }
        convert_row(isa, to_type, to + done * type_bytes(to_type), from_type, dense, part);
    }
}

static void copy_piece(const void *context, int64_t row, int64_t first, int64_t count) {
    const struct copy *copy = context;
    const struct tensor *to = &copy->sides[TO], *from = &copy->sides[FROM];
    const char *source = (const char *)tensor_row(from, row) + first * from->strides[3];
    /* A processor does not foresee short rows that lie far apart. */
    int64_t bytes = count * from->strides[3];
    if (bytes <= SHORT_ROW_BYTES && from->strides[2] > bytes &&
        row % from->shape[2] + ROWS_AHEAD < from->shape[2])
        fetch_lines(source + ROWS_AHEAD * from->strides[2], bytes);
    copy_values(copy->isa, to->type, (char *)tensor_row(to, row) + first * type_bytes(to->type),
                from->type, source, from->strides[3], count);
}

/* FROM is dense along axis 2. */
static void transpose_tiles(const void *context, int64_t first, int64_t end) {
    const struct copy *copy = context;
    const struct tensor *to = &copy->sides[TO], *from = &copy->sides[FROM];
    int64_t down = divide_up(to->shape[3], TILE_ROWS),
            across = divide_up(to->shape[2], TILE_COLUMNS);
    for (int64_t tile = first; tile < end; tile++) {
        int64_t row = tile % down * TILE_ROWS, column = tile / down % across * TILE_COLUMNS;
        int64_t target_row = tile / down / across * to->shape[2] + column;
        struct transposition matrix = {
            .to_type = to->type,
            .from_type = from->type,
            .to = (char *)tensor_row(to, target_row) + row * to->strides[3],
            .from = (const char *)tensor_row(from, target_row) + row * from->strides[3],
            .to_stride = to->strides[2],
            .from_stride = from->strides[3],
            .rows = min_i64(TILE_ROWS, to->shape[3] - row),
            .columns = min_i64(TILE_COLUMNS, to->shape[2] - column),
        };
        ISA_SELECT(copy->isa, transpose)(&matrix);
    }
}

/* A tile is widened into dense floats, and quantised as one run however short its rows are. */
enum { QUANTIZED_VALUES = 8192, TRANSPOSED_COLUMNS = 256 };

struct quantizing {
    struct copy copy;
    bool is_transposed;
    int64_t tile_rows, tile_columns;
    int64_t down, across; /* tiles in a matrix */
};

static void widen_tile(const struct quantizing *job, float *to, const char *source, int64_t rows,
                       int64_t columns) {
    const struct tensor *from = &job->copy.sides[FROM];
    if (job->is_transposed) {
        struct transposition matrix = {.to_type = TARE_TYPE_F32,
                                       .from_type = from->type,
                                       .to = (char *)to,
                                       .from = source,
                                       .to_stride = columns * (int64_t)sizeof *to,
                                       .from_stride = from->strides[3],
                                       .rows = columns,
                                       .columns = rows};
        ISA_SELECT(job->copy.isa, transpose)(&matrix);
        return;
    }
    do {
        copy_values(job->copy.isa, TARE_TYPE_F32, (char *)to, from->type, source, from->strides[3],
                    columns);
        to += columns;
        source += from->strides[2];
    } while (--rows);
}

static void quantize_tile(const struct quantizing *job, int64_t row, int64_t column, int64_t rows,
                          int64_t columns) {
    const struct tensor *to = &job->copy.sides[TO], *from = &job->copy.sides[FROM];
    _Alignas(CACHE_LINE) float floats[QUANTIZED_VALUES];
    _Alignas(CACHE_LINE) char blocks[QUANTIZED_VALUES / Q8_VALUES * sizeof(struct q8_block)];
    widen_tile(job, floats, (const char *)tensor_row(from, row) + column * from->strides[3], rows,
               columns);
    int64_t bytes =
        ISA_SELECT(job->copy.isa, quantize)(to->type, blocks, floats, rows * columns) / rows;
    for (int64_t i = 0; i < rows; i++)
        memcpy((char *)tensor_row(to, row + i) + column * bytes / columns, blocks + i * bytes,
               bytes);
}

static void quantize_tiles(const void *context, int64_t first, int64_t end) {
    const struct quantizing *job = context;
    const int64_t *shape = job->copy.sides[TO].shape;
    for (int64_t tile = first; tile < end; tile++) {
        int64_t row = tile % job->down * job->tile_rows;
        int64_t column = tile / job->down % job->across * job->tile_columns;
        quantize_tile(job, tile / job->down / job->across * shape[2] + row, column,
                      min_i64(job->tile_rows, shape[2] - row),
                      min_i64(job->tile_columns, shape[3] - column));
    }
}

static void quantize_tensor(const struct job *job, struct copy copy) {
    const struct tensor *from = &copy.sides[FROM];
    int64_t dense = type_bytes(from->type);
    struct quantizing tiles = {
        .copy = copy, .is_transposed = from->strides[3] != dense && from->strides[2] == dense};
    tiles.tile_columns =
        min_i64(from->shape[3], tiles.is_transposed ? TRANSPOSED_COLUMNS : QUANTIZED_VALUES);
    tiles.tile_rows = QUANTIZED_VALUES / tiles.tile_columns;
    tiles.down = divide_up(from->shape[2], tiles.tile_rows);
    tiles.across = divide_up(from->shape[3], tiles.tile_columns);
    job_ranges(job, quantize_tiles, &tiles,
               from->shape[0] * from->shape[1] * tiles.down * tiles.across, 2 * QUANTIZED_VALUES);
}

static void swap_axes(struct tensor *tensor, int a, int b) {
    struct tensor old = *tensor;
    tensor->shape[a] = old.shape[b];
    tensor->shape[b] = old.shape[a];
    tensor->strides[a] = old.strides[b];
    tensor->strides[b] = old.strides[a];
}

static void copy_tensor(const struct job *job, struct tensor target, struct tensor source) {
    struct copy copy = {job->cpu->isa, {target, source}};
    struct tensor *to = &copy.sides[TO], *from = &copy.sides[FROM];
    memcpy(to->shape, from->shape, sizeof to->shape);
    if (type_is_quantised(from->type)) {
        job_ranges(job, decode_rows, &copy, tensor_row_count(to), ROW_COST + to->shape[3]);
        return;
    }
    if (type_is_quantised(to->type)) {
        quantize_tensor(job, copy);
        return;
    }
    tensors_merge_axes(copy.sides, 2);
    int64_t dense = type_bytes(from->type);
    for (int axis = 2; axis >= 0 && from->strides[3] != dense; axis--) {
        if (from->strides[axis] != dense || from->shape[axis] == 1)
            continue;
        swap_axes(to, axis, 2);
        swap_axes(from, axis, 2);
        int64_t tiles = divide_up(to->shape[3], TILE_ROWS) * divide_up(to->shape[2], TILE_COLUMNS);
        job_ranges(job, transpose_tiles, &copy, to->shape[0] * to->shape[1] * tiles,
                   2 * min_i64(to->shape[3], TILE_ROWS) * min_i64(to->shape[2], TILE_COLUMNS));
        return;
    }
    job_pieces(job, copy_piece, &copy, tensor_row_count(to), to->shape[3], 1);
}

static void concat(const struct job *job, const tare_node *node) {
    struct tensor to = job_tensor(job, node->result), a = job_tensor(job, node->inputs[0]);
    int axis = TARE_MAX_RANK - (int)node->result->rank + node->integer;
    copy_tensor(job, to, a);
    to.data += a.shape[axis] * to.strides[axis];
    copy_tensor(job, to, job_tensor(job, node->inputs[1]));
}

struct gather {
    enum isa isa;
    struct tensor to, table;
    const int32_t *rows;
};

static void gather_rows(const void *context, int64_t first, int64_t end) {
    const struct gather *gather = context;
    const struct tensor *to = &gather->to, *table = &gather->table;
    int64_t per_index = to->shape[1] * to->shape[2];
    for (int64_t row = first; row < end; row++) {
        if (table->shape[0] == 0) {
            memset(tensor_row(to, row), 0, to->shape[3] * type_bytes(to->type));
            continue;
        }
        int64_t index = index_clamp(gather->rows[row / per_index], table->shape[0]);
        convert_row(gather->isa, to->type, tensor_row(to, row), table->type,
                    tensor_row(table, index * per_index + row % per_index), to->shape[3]);
    }
}

static tare_status gather(const struct job *job, const tare_node *node) {
    struct tensor rows = job_tensor(job, node->inputs[1]);
    struct gather gather = {job->cpu->isa, job_table(job, node->result),
                            job_table(job, node->inputs[0]), (const int32_t *)rows.data};
    job_ranges(job, gather_rows, &gather, tensor_row_count(&gather.to),
               2 * ROW_COST + gather.to.shape[3]);
    return indices_check(&rows, gather.table.shape[0]);
}

static void offer(const struct cpu *cpu, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)cpu, (void)end;
    tare_op op = nodes[group->first]->op;
    group->node_count = op == TARE_OP_CAST || op == TARE_OP_CONCAT || op == TARE_OP_GATHER;
}

static tare_status run(const struct job *job) {
    const tare_node *node = job->nodes[0];
    if (node->op == TARE_OP_GATHER)
        return gather(job, node);
    if (node->op == TARE_OP_CONCAT)
        concat(job, node);
    else
        copy_tensor(job, job_tensor(job, node->result), job_tensor(job, node->inputs[0]));
    return TARE_OK;
}

const struct family copy_family = {offer, run};
