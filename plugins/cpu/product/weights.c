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
    return 2 * kernels->packed_bytes;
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

/* Unpacks a chunk of the rows from `row` on, as many as there are lanes. */
static inline void pack_rows(const struct weight_kernels *kernels, const struct panel *panel,
                             int64_t row, const char *chunk, int count, char *packed) {
    int64_t rows = min_i64(panel->rows - row, kernels->lanes), stride = panel->row_stride;
    if (rows <= 0)
        memset(packed, 0, kernels->packed_bytes);
    else if (rows < kernels->lanes || count % PACK_STEP != 0)
        pack_edge(kernels, packed, chunk + row * stride, stride, rows, count);
    else
        kernels->pack(packed, chunk + row * stride, stride, count);
}

/* How a panel is walked: band by band, each a chunk at a time, and each chunk by two packs. */
struct walk {
    int64_t chunk_bytes; /* of one row */
    int64_t step_rows;
    int64_t band_rows;
    /* Where memory sets the pace, it is much faster in order. A band is then a single step, which
     * fetches this chunk's share of the next. Otherwise each piece is a row of a coming step. */
    bool fetches_in_order;
    struct lookahead pieces; /* but for their address */
};

static struct walk plan_walk(const struct weight_kernels *kernels, const struct panel *panel) {
    int64_t bytes = bytes_of(kernels, CHUNK), rows = 2 * kernels->lanes;
    int64_t bits_per_weight = divide_up(8 * bytes, CHUNK);
    int slices = (int)divide_up(panel->tokens, kernels->tile_tokens) * SLICES;
    if (panel->tokens <= bits_per_weight)
        return (struct walk){bytes, rows, rows, true, {.stride = rows * bytes / slices, slices}};
    /* The pieces are spread over the first half of a step. */
    int pause = (int)max_i64(slices / 2 / rows - 1, 0);
    return (struct walk){
        bytes, rows, PANEL_ROWS, false, {.stride = panel->row_stride, (int)rows, pause}};
}

/* Where the weights to fetch during a step begin. The rows below a panel are most likely this
 * worker's too. */
static int64_t offset_ahead(const struct walk *walk, const struct panel *panel, int64_t row,
                            int64_t chunk) {
    if (walk->fetches_in_order)
        return (row + walk->step_rows) * panel->row_stride +
               chunk * walk->step_rows * walk->chunk_bytes;
    row += walk->step_rows;
    if (row < panel->rows)
        return row * panel->row_stride + chunk * walk->chunk_bytes;
    if ((chunk + 1) * CHUNK < panel->depth)
        return (row - panel->rows) * panel->row_stride + (chunk + 1) * walk->chunk_bytes;
    return row * panel->row_stride;
}

/* Two packs stay in the first-level cache while the tokens pass, and one chunk of the tokens in the
 * second while the band's rows do. */
static void multiply_band(const struct weight_kernels *kernels, const struct panel *panel,
                          const struct walk *walk, int64_t first, char *packed) {
    int64_t end = min_i64(first + walk->band_rows, panel->rows);
    struct lookahead ahead = walk->pieces;
    for (int64_t chunk = 0; chunk * CHUNK < panel->depth; chunk++) {
        const char *weights = panel->weights + chunk * walk->chunk_bytes;
        int count = min_i64(panel->depth - chunk * CHUNK, CHUNK);
        for (int64_t row = first; row < end; row += walk->step_rows) {
            ahead.next = (uintptr_t)panel->weights + offset_ahead(walk, panel, row, chunk);
            ahead.fetches_tokens = row == first;
            pack_rows(kernels, panel, row, weights, count, packed);
            pack_rows(kernels, panel, row + kernels->lanes, weights, count,
                      packed + kernels->packed_bytes);
            kernels->tile(panel->sums + row, packed, panel->input + chunk * panel->chunk_stride,
                          panel->tokens, count, &ahead);
        }
    }
}

static void multiply_packed(const struct weight_kernels *kernels, const struct panel *panel,
                            char *packed) {
    memset(panel->sums, 0, panel->tokens * PANEL_ROWS * sizeof(float));
    struct walk walk = plan_walk(kernels, panel);
    for (int64_t row = 0; row < panel->rows; row += walk.band_rows)
        multiply_band(kernels, panel, &walk, row, packed);
}

/* Each stream takes a run of consecutive rows. To finish what is left, some are done twice. */
static void multiply_streams(const struct weight_kernels *kernels, const struct panel *panel) {
    enum { CACHE_WAY_BYTES = 4096 };
    int streams = stream_count(kernels, panel->tokens);
    int64_t run = panel->rows / streams, stride = panel->row_stride;
    if (run == 0) {
        for (int64_t row = 0; row < panel->rows; row++)
            kernels->stream(panel, row, 0);
        return;
    }
    /* They would all compete for one set of the first-level cache. */
    if (run * stride % CACHE_WAY_BYTES == 0 && stride % CACHE_WAY_BYTES != 0)
        run--;
    for (int64_t row = 0; row < run; row++)
        kernels->stream(panel, row, run);
    for (int64_t row = run * streams; row < panel->rows; row += streams)
        kernels->stream(panel, min_i64(row, panel->rows - streams), 1);
}

void panel_multiply(const struct weight_kernels *kernels, const struct panel *panel,
                    char *scratch) {
    if (panel->is_streamed)
        multiply_streams(kernels, panel);
    else
        multiply_packed(kernels, panel, scratch);
}
