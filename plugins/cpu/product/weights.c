#include "plugins/cpu/product/weights.h"

#include "plugins/cpu/product/product.h"
#include "support/numbers.h"

#include <string.h>

const struct weight_kernels *weight_kernels(enum isa isa, tare_type type) {
    const struct weight_kernels *kernels = ISA_SELECT(isa, quantized_kernels)(type);
    return kernels ? kernels : ISA_SELECT(isa, float_kernels)(type);
}

void weights_decode(enum isa isa, tare_type type, float *to, const void *from, int64_t count) {
    const struct weight_kernels *kernels = weight_kernels(isa, type);
    kernels->decode(kernels, to, from, count);
}

int64_t panel_scratch_bytes(const struct weight_kernels *kernels) {
    return PANEL_ROWS / kernels->lanes * kernels->packed_bytes;
}

static int64_t bytes_of(const struct weight_kernels *kernels, int values) {
    return values / kernels->block_values * kernels->block_bytes;
}

void pack_edge(const struct weight_kernels *kernels, void *packed, const char *weights,
               int64_t row_stride, int64_t rows, int count) {
    _Alignas(float) char copy[MAX_LANES * CHUNK * sizeof(float)];
    int padded = round_up(count, PACK_STEP);
    int64_t copy_stride = bytes_of(kernels, padded);
    memset(copy, 0, kernels->lanes * copy_stride);
    for (int64_t row = 0; row < rows; row++)
        memcpy(copy + row * copy_stride, weights + row * row_stride, bytes_of(kernels, count));
    kernels->pack(packed, copy, copy_stride, padded);
}

/* Unpacks one chunk of the rows from `first` on, in pairs of vectors. */
static void pack_rows(const struct weight_kernels *kernels, const struct panel *panel,
                      int64_t first, const char *weights, int count, char *packed) {
    int64_t end = first + round_up(panel->rows - first, 2 * kernels->lanes);
    for (int64_t row = first; row < end; row += kernels->lanes, packed += kernels->packed_bytes) {
        int64_t rows = min_i64(panel->rows - row, kernels->lanes);
        if (rows <= 0)
            memset(packed, 0, kernels->packed_bytes);
        else if (rows < kernels->lanes || count % PACK_STEP != 0)
            pack_edge(kernels, packed, weights + row * panel->row_stride, panel->row_stride, rows,
                      count);
        else
            kernels->pack(packed, weights + row * panel->row_stride, panel->row_stride, count);
    }
}

/* Multiplies the rows from `first` on, which is a multiple of two vectors. */
static void multiply_packed(const struct weight_kernels *kernels, const struct panel *panel,
                            int64_t first, char *scratch) {
    int64_t token_bytes = chunk_bytes(kernels->form), step = bytes_of(kernels, CHUNK);
    int64_t tile_rows = 2 * kernels->lanes;
    int64_t tile_count =
        divide_up(panel->tokens, kernels->tile_tokens) * divide_up(panel->rows - first, tile_rows);
    int64_t fetches_per_tile = divide_up(panel->rows, tile_count);
    for (int64_t chunk = 0; chunk * CHUNK < panel->depth; chunk++) {
        int count = min_i64(panel->depth - chunk * CHUNK, CHUNK);
        pack_rows(kernels, panel, first, panel->weights + chunk * step, count, scratch);

        /* The next weights are fetched a few rows at a time, behind the arithmetic. */
        bool is_last = (chunk + 1) * CHUNK >= panel->depth;
        int64_t next = is_last ? panel->rows * panel->row_stride : (chunk + 1) * step;
        int64_t fetched = 0;
        for (int64_t token = 0; token < panel->tokens; token += kernels->tile_tokens) {
            const char *input = panel->input + chunk * panel->chunk_stride + token * token_bytes;
            int tokens = min_i64(panel->tokens - token, kernels->tile_tokens);
            const char *packed = scratch;
            for (int64_t row = first; row < panel->rows; row += tile_rows) {
                for (int64_t i = 0; i < fetches_per_tile && fetched < panel->rows; i++, fetched++)
                    prefetch(panel->weights, next + fetched * panel->row_stride, step + 63);
                kernels->tile(panel->sums + token * PANEL_ROWS + row, packed, input, tokens, count);
                packed += 2 * kernels->packed_bytes;
            }
        }
    }
}

void panel_multiply(const struct weight_kernels *kernels, const struct panel *panel,
                    char *scratch) {
    int64_t done = panel->all_tokens <= kernels->stream_tokens ? kernels->stream(panel) : 0;
    if (done == panel->rows)
        return;
    done -= done % (2 * kernels->lanes);
    for (int64_t token = 0; token < panel->tokens; token++)
        memset(panel->sums + token * PANEL_ROWS + done, 0, (PANEL_ROWS - done) * sizeof(float));
    multiply_packed(kernels, panel, done, scratch);
}
