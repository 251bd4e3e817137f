#include "plugins/cpu/product/weights.h"

#include "plugins/cpu/product/product.h"
#include "support/numbers.h"

#include <string.h>

enum { CACHE_LINE = 64 };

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

/* Weights that are needed next, fetched a piece before each call of a kernel. */
struct lookahead {
    const char *weights;
    int64_t offset;
    int64_t stride;
    int64_t piece_bytes;
    int64_t pieces;
};

static void look_ahead(struct lookahead *ahead) {
    if (ahead->pieces-- <= 0)
        return;
    uintptr_t piece = (uintptr_t)ahead->weights + ahead->offset;
    for (int64_t i = 0; i < ahead->piece_bytes; i += CACHE_LINE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its object */
        __builtin_prefetch((const void *)(piece + i));
    ahead->offset += ahead->stride;
}

/* With enough calls, each fetches one row of the next chunk, which is then still near when it is
 * needed. With fewer, memory sets the pace, and it is much faster in order: they fetch a share of
 * the next panel, which is most likely this worker's too. */
static struct lookahead plan_lookahead(const struct weight_kernels *kernels,
                                       const struct panel *panel, int64_t chunk, int64_t calls) {
    int64_t next_panel = panel->rows * panel->row_stride, bytes = bytes_of(kernels, CHUNK);
    int64_t left = panel->depth - chunk * CHUNK;
    if (calls >= panel->rows)
        return (struct lookahead){panel->weights, left > CHUNK ? (chunk + 1) * bytes : next_panel,
                                  panel->row_stride, bytes + CACHE_LINE - 1, panel->rows};
    int64_t share = panel->rows * bytes_of(kernels, min_i64(left, CHUNK));
    int64_t piece_bytes = round_up(divide_up(share, calls), CACHE_LINE);
    return (struct lookahead){panel->weights, next_panel + chunk * panel->rows * bytes, piece_bytes,
                              piece_bytes, divide_up(share, piece_bytes)};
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

static void multiply_packed(const struct weight_kernels *kernels, const struct panel *panel,
                            char *packed) {
    memset(panel->sums, 0, panel->tokens * PANEL_ROWS * sizeof(float));
    int64_t lanes = kernels->lanes, packs = 2 * divide_up(panel->rows, 2 * lanes);
    int64_t calls = packs + packs / 2 * divide_up(panel->tokens, kernels->tile_tokens);
    int64_t weight_bytes = bytes_of(kernels, CHUNK);
    for (int64_t chunk = 0; chunk * CHUNK < panel->depth; chunk++) {
        int count = min_i64(panel->depth - chunk * CHUNK, CHUNK);
        struct lookahead ahead = plan_lookahead(kernels, panel, chunk, calls);
        for (int64_t i = 0; i < packs; i++) {
            look_ahead(&ahead);
            pack_rows(kernels, panel, i * lanes, panel->weights + chunk * weight_bytes, count,
                      packed + i * kernels->packed_bytes);
        }
        for (int64_t token = 0; token < panel->tokens; token += kernels->tile_tokens) {
            const char *input =
                panel->input + chunk * panel->chunk_stride + token * chunk_bytes(kernels->form);
            int tokens = min_i64(panel->tokens - token, kernels->tile_tokens);
            for (int64_t i = 0; i < packs; i += 2) {
                look_ahead(&ahead);
                kernels->tile(panel->sums + token * PANEL_ROWS + i * lanes,
                              packed + i * kernels->packed_bytes, input, tokens, count);
            }
        }
    }
}

/* Each stream takes a run of consecutive rows. To finish what is left, some are done twice. */
static void multiply_streams(const struct weight_kernels *kernels, const struct panel *panel) {
    int64_t run = panel->rows / kernels->streams;
    for (int64_t row = 0; row < run; row++)
        kernels->stream(panel, row, run);
    if (run == 0)
        for (int64_t row = 0; row < panel->rows; row++)
            kernels->stream(panel, row, 0);
    else if (panel->rows % kernels->streams != 0)
        kernels->stream(panel, panel->rows - kernels->streams, 1);
}

void panel_multiply(const struct weight_kernels *kernels, const struct panel *panel,
                    char *scratch) {
    if (panel->is_streamed)
        multiply_streams(kernels, panel);
    else
        multiply_packed(kernels, panel, scratch);
}
