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

static int64_t bytes_of(const struct weight_kernels *kernels, int64_t values) {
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

/* The panel that follows in memory, which is most likely this worker's next. It is fetched a little
 * at a time, behind the arithmetic. */
struct lookahead {
    const char *weights;
    int64_t offset;
    int64_t step;
};

static void look_ahead(struct lookahead *ahead) {
    int64_t line = round_up(ahead->offset, CACHE_LINE);
    ahead->offset += ahead->step;
    prefetch(ahead->weights, line, ahead->offset - line);
}

/* Unpacks a chunk of the rows from `row` on, as many as there are lanes. */
static void pack_rows(const struct weight_kernels *kernels, const struct panel *panel, int64_t row,
                      const char *chunk, int count, char *packed) {
    int64_t rows = min_i64(panel->rows - row, kernels->lanes), stride = panel->row_stride;
    if (rows <= 0)
        memset(packed, 0, kernels->packed_bytes);
    else if (rows < kernels->lanes || count % PACK_STEP != 0)
        pack_edge(kernels, packed, chunk + row * stride, stride, rows, count);
    else
        kernels->pack(packed, chunk + row * stride, stride, count);
}

/* Adds the products of the rows from `first` on. */
static void multiply_packed(const struct weight_kernels *kernels, const struct panel *panel,
                            int64_t first, char *packed) {
    int64_t lanes = kernels->lanes, packs = 2 * divide_up(panel->rows - first, 2 * lanes);
    int64_t calls = packs + packs / 2 * divide_up(panel->tokens, kernels->tile_tokens);
    int64_t weight_bytes = bytes_of(kernels, CHUNK);
    struct lookahead ahead = {panel->weights, .offset = panel->rows * panel->row_stride};
    for (int64_t chunk = 0; chunk * CHUNK < panel->depth; chunk++) {
        int count = min_i64(panel->depth - chunk * CHUNK, CHUNK);
        ahead.step = divide_up(packs * lanes * weight_bytes * count / CHUNK, calls);
        for (int64_t i = 0; i < packs; i++) {
            look_ahead(&ahead);
            pack_rows(kernels, panel, first + i * lanes, panel->weights + chunk * weight_bytes,
                      count, packed + i * kernels->packed_bytes);
        }
        for (int64_t token = 0; token < panel->tokens; token += kernels->tile_tokens) {
            const char *input =
                panel->input + chunk * panel->chunk_stride + token * chunk_bytes(kernels->form);
            int tokens = min_i64(panel->tokens - token, kernels->tile_tokens);
            for (int64_t i = 0; i < packs; i += 2) {
                look_ahead(&ahead);
                kernels->tile(panel->sums + token * PANEL_ROWS + first + i * lanes,
                              packed + i * kernels->packed_bytes, input, tokens, count);
            }
        }
    }
}

void panel_multiply(const struct weight_kernels *kernels, const struct panel *panel,
                    char *scratch) {
    int64_t done = panel->streams ? kernels->stream(panel) : 0;
    if (done == panel->rows)
        return;
    done -= done % (2 * kernels->lanes);
    int64_t count = (panel->tokens - 1) * PANEL_ROWS + round_up(panel->rows, 2 * kernels->lanes);
    memset(panel->sums + done, 0, (count - done) * sizeof(float));
    multiply_packed(kernels, panel, done, scratch);
}
