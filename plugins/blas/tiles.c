#include "plugins/blas/tiles.h"

#include "plugins/cpu/product/weights.h"
#include "support/numbers.h"

#include <string.h>

enum {
    MAX_TOKENS = 512,
    MAX_ROWS = 256,
    ROW_MULTIPLE = 16,
    /* Values of a row that are decoded at once; both are whole blocks of every type. */
    PANEL_DEPTH = 256,
    DOT_DEPTH = 4096,
    /* Up to here, packing the weights would cost more than it saves. */
    MAX_DOT_TOKENS = 4,
    LINE_VALUES = CACHE_LINE / sizeof(float),
};

/* One worker's share of the workspace, in floats. The panel of decoded weights comes first. */
struct scratch {
    int64_t packed_weight;
    int64_t packed_x;
    int64_t end;
};

struct product {
    const struct job *job;
    const struct openblas *openblas;
    const struct weight_kernels *kernels;
    struct tensor x;      /* [a, b, tokens, depth] */
    struct tensor weight; /* [a, b, rows, depth], with strides of 0 if it has no leading axes */
    struct tensor y;      /* [a, b, tokens, rows] */
    struct scratch scratch;
    int64_t tile_rows;
    int64_t tile_tokens;
    int64_t row_tiles;
    int64_t token_tiles;
    int64_t first_tile; /* of this round of tasks */
};

struct tile {
    float *y;
    const float *x;
    const char *weight;
    int64_t tokens;
    int64_t rows;
    float *scratch;
};

static struct scratch lay_out_scratch(const tare_node *node) {
    struct tensor x = largest_tensor(node->inputs[0]);
    struct tensor weight = largest_tensor(node->inputs[1]);
    bool decodes = weight.type != TARE_TYPE_F32;
    int64_t dot_values = decodes ? round_up(min_i64(x.shape[3], DOT_DEPTH), LINE_VALUES) : 0;
    if (x.shape[2] <= MAX_DOT_TOKENS)
        return (struct scratch){.end = dot_values};

    int64_t rows = min_i64(weight.shape[2], MAX_ROWS);
    int64_t depth = min_i64(x.shape[3], PANEL_DEPTH);
    struct scratch scratch = {.packed_weight = decodes ? round_up(rows * depth, LINE_VALUES) : 0};
    scratch.packed_x = scratch.packed_weight + openblas_packed_values(rows, depth);
    scratch.end = scratch.packed_x + openblas_packed_values(min_i64(x.shape[2], MAX_TOKENS), depth);
    scratch.end = max_i64(scratch.end, dot_values);
    return scratch;
}

uint64_t tiles_workspace_bytes(const tare_node *node, uint32_t worker_count) {
    return lay_out_scratch(node).end * sizeof(float) * worker_count;
}

static int64_t row_stride(const struct tensor *tensor) {
    return tensor->strides[2] / (int64_t)sizeof(float);
}

static int64_t weight_bytes(const struct product *product, int64_t values) {
    return values / product->kernels->block_values * product->kernels->block_bytes;
}

/* Rows of the tile's weights as floats, `depth` of each from `start` on: in place if they are F32,
 * or else densely in the scratch. */
static const float *weight_values(const struct product *product, const struct tile *tile,
                                  int64_t first_row, int64_t rows, int64_t start, int64_t depth) {
    const struct weight_kernels *kernels = product->kernels;
    int64_t stride = product->weight.strides[2];
    const char *from = tile->weight + first_row * stride + weight_bytes(product, start);
    if (product->weight.type == TARE_TYPE_F32)
        return (const float *)from;
    if (rows == 1) {
        kernels->decode(kernels, tile->scratch, from, depth);
        return tile->scratch;
    }
    /* The decoder takes a block in each lane, and a row of a panel may be a single block. */
    _Alignas(float) char gathered[ROW_MULTIPLE * PANEL_DEPTH * sizeof(float)];
    int64_t bytes = weight_bytes(product, depth);
    for (int64_t row = 0; row < rows; row += ROW_MULTIPLE) {
        int64_t count = min_i64(rows - row, ROW_MULTIPLE);
        for (int64_t i = 0; i < count; i++)
            memcpy(gathered + i * bytes, from + (row + i) * stride, bytes);
        kernels->decode(kernels, tile->scratch + row * depth, gathered, count * depth);
    }
    return tile->scratch;
}

static void multiply_by_dots(const struct product *product, const struct tile *tile) {
    for (int64_t row = 0; row < tile->rows; row++) {
        float sums[MAX_DOT_TOKENS] = {0};
        for (int64_t start = 0; start < product->x.shape[3]; start += DOT_DEPTH) {
            int64_t depth = min_i64(product->x.shape[3] - start, DOT_DEPTH);
            const float *values = weight_values(product, tile, row, 1, start, depth);
            for (int64_t token = 0; token < tile->tokens; token++)
                sums[token] += product->openblas->dot(
                    values, tile->x + token * row_stride(&product->x) + start, (int32_t)depth);
        }
        for (int64_t token = 0; token < tile->tokens; token++)
            tile->y[token * row_stride(&product->y) + row] = sums[token];
    }
}

static void multiply_by_panels(const struct product *product, const struct tile *tile) {
    bool decodes = product->weight.type != TARE_TYPE_F32;
    for (int64_t start = 0; start < product->x.shape[3] && !job_cancelled(product->job);
         start += PANEL_DEPTH) {
        int64_t depth = min_i64(product->x.shape[3] - start, PANEL_DEPTH);
        product->openblas->multiply(&(struct openblas_product){
            .y = tile->y,
            .x = tile->x + start,
            .weight = weight_values(product, tile, 0, tile->rows, start, depth),
            .tokens = tile->tokens,
            .rows = tile->rows,
            .depth = depth,
            .y_stride = row_stride(&product->y),
            .x_stride = row_stride(&product->x),
            .weight_stride = decodes ? depth : row_stride(&product->weight),
            .adds = start > 0,
            .packed_x = tile->scratch + product->scratch.packed_x,
            .packed_weight = tile->scratch + product->scratch.packed_weight,
        });
    }
}

static void run_tile(void *context, uint32_t task, uint32_t worker) {
    const struct product *product = context;
    const int64_t *shape = product->y.shape;
    int64_t index = product->first_tile + task;
    int64_t row = index % product->row_tiles * product->tile_rows;
    index /= product->row_tiles;
    int64_t token = index % product->token_tiles * product->tile_tokens;
    index /= product->token_tiles;
    int64_t a = index / shape[1];
    int64_t b = index % shape[1];
    float *workspace = (float *)product->job->workspace;
    struct tile tile = {
        .y = (float *)tensor_at(&product->y, a, b, token) + row,
        .x = tensor_at(&product->x, a, b, token),
        .weight = tensor_at(&product->weight, a, b, row),
        .tokens = min_i64(shape[2] - token, product->tile_tokens),
        .rows = min_i64(shape[3] - row, product->tile_rows),
        .scratch = workspace ? workspace + worker * product->scratch.end : NULL,
    };
    if (product->tile_tokens <= MAX_DOT_TOKENS)
        multiply_by_dots(product, &tile);
    else
        multiply_by_panels(product, &tile);
}

void tiles_multiply(const struct job *job, const struct openblas *openblas) {
    const tare_node *node = job->nodes[0];
    struct product product = {
        .job = job,
        .openblas = openblas,
        .kernels = weight_kernels(job->cpu->isa, node->inputs[1]->type),
        .x = job_tensor(job, node->inputs[0]),
        .weight = job_tensor(job, node->inputs[1]),
        .y = job_tensor(job, node->result),
        .scratch = lay_out_scratch(node),
    };
    const int64_t *shape = product.y.shape;
    if (!tensor_row_count(&product.y) || !shape[3])
        return;

    /* Dots also write the zeros of an empty sum. */
    product.token_tiles = divide_up(shape[2], product.x.shape[3] ? MAX_TOKENS : MAX_DOT_TOKENS);
    product.tile_tokens = divide_up(shape[2], product.token_tiles);
    /* Equal tiles, and as many for each worker. */
    int64_t wanted = round_up(divide_up(shape[3], MAX_ROWS), job->cpu->host->worker_count);
    product.tile_rows = round_up(divide_up(shape[3], wanted), ROW_MULTIPLE);
    product.row_tiles = divide_up(shape[3], product.tile_rows);

    int64_t count = shape[0] * shape[1] * product.token_tiles * product.row_tiles;
    for (; product.first_tile < count; product.first_tile += INT32_MAX)
        job_parallel(job, run_tile, &product, min_i64(count - product.first_tile, INT32_MAX));
}
