/* Brings a program's weights into memory: copies and casts first, then folding, then mapped pages.
 */
#include "runtime/devices/allocator.h"
#include "runtime/devices/buffers.h"
#include "runtime/execute/commands.h"
#include "runtime/execute/tiles.h"
#include "runtime/source.h"
#include "support/error.h"
#include "support/numbers.h"

/* The most that is copied or paged in between two reports of progress. */
enum { CHUNK_BYTES = 64 << 20 };

enum route { ROUTE_NONE, ROUTE_COPY, ROUTE_FOLDING };

struct filler {
    const tare_program *program;
    struct mover mover;
    const tare_load_options *options;
    uint64_t done_bytes;
    uint64_t total_bytes;
};

static tare_status report(struct filler *filler, uint64_t bytes) {
    const tare_load_options *options = filler->options;
    filler->done_bytes += bytes;
    if (options->progress &&
        options->progress(options->progress_context, filler->done_bytes, filler->total_bytes))
        return fail(filler->mover.error, TARE_ERROR_CANCELLED, "loading was cancelled");
    return TARE_OK;
}

static bool is_in_host(const tare_plan *plan, struct target target) {
    return kind_is_host(plan->buffers[target.buffer].kind) && !target.part_bytes;
}

/* A huge page for each worker, up to a chunk. */
static uint64_t round_bytes(const tare_plan *plan) {
    return min_u64((uint64_t)plan->runtime->host.worker_count * HUGE_PAGE_BYTES, CHUNK_BYTES);
}

/* An atomic makes it one fault, for writing, and keeps what the page may already hold. */
static void touch_page(void *first, uint32_t task, uint32_t worker) {
    (void)worker;
    __atomic_fetch_or((char *)first + (uint64_t)task * HUGE_PAGE_BYTES, 0, __ATOMIC_RELAXED);
}

/* Workers that fill one huge page would all wait while the system clears it, so each first has one
 * cleared. Doing that only just before they are filled finds them still in a cache. */
static void clear_ahead(const struct filler *filler, struct target target, uint64_t first,
                        uint64_t bytes) {
    const tare_plan *plan = filler->mover.plan;
    const tare_buffer *buffer = &filler->mover.buffers[target.buffer];
    if (!is_in_host(plan, target))
        return;
    first += target.offset;
    uint64_t end = min_u64(round_up(first + bytes, round_bytes(plan)), buffer->bytes);
    first -= first % round_bytes(plan);
    workers_run(plan->runtime->workers, touch_page, (char *)buffer->data + first,
                (uint32_t)divide_up(end - first, HUGE_PAGE_BYTES));
}

static tare_status convert(struct filler *filler, const struct conversion *conversion,
                           struct target target) {
    uint64_t row_bytes = run_bytes(conversion->to, conversion->columns);
    tare_status status = TARE_OK;
    for (int64_t row = 0; !status && row < conversion->rows; row += conversion->tile_rows) {
        clear_ahead(filler, target, row * row_bytes,
                    min_i64(conversion->tile_rows, conversion->rows - row) * row_bytes);
        for (int64_t column = 0; !status && column < conversion->columns;
             column += conversion->tile_columns) {
            uint64_t bytes = 0;
            if (!(status = tile_convert(filler->program, conversion, row, column, target, &bytes,
                                        filler->mover.error)))
                status = report(filler, bytes);
        }
    }
    return status;
}

static tare_status bring(struct filler *filler, uint32_t storage, struct target target) {
    const tare_plan *plan = filler->mover.plan;
    struct conversion conversion;
    if (plan_conversion(plan, storage, &conversion))
        return convert(filler, &conversion, target);
    const struct tensor *weight = storage_root(plan, storage);
    struct origin origin = weight_origin(plan->graph, weight);
    uint64_t end = tensor_bytes(plan->graph, weight);
    tare_status status = TARE_OK;
    uint64_t step = is_in_host(plan, target) ? round_bytes(plan) : CHUNK_BYTES;
    for (uint64_t first = 0; !status && first < end; first += step) {
        uint64_t bytes = min_u64(step, end - first);
        clear_ahead(filler, target, first, bytes);
        if (!(status = move_bytes(filler->mover, origin, target, first, bytes)))
            status = report(filler, bytes);
        origin.offset += bytes;
    }
    return status;
}

static enum route route_of(const tare_plan *plan, uint32_t storage) {
    const struct place *place = &plan->places[storage];
    if (!plan_reads(plan, storage_root(plan, storage)) || place->is_twin)
        return ROUTE_NONE;
    if (!place->is_lasting)
        return ROUTE_FOLDING;
    return plan->buffers[place->buffer].purpose == PURPOSE_WEIGHTS ? ROUTE_COPY : ROUTE_NONE;
}

static tare_status copy_all(struct filler *filler) {
    const tare_plan *plan = filler->mover.plan;
    tare_status status = TARE_OK;
    for (uint32_t storage = 0; !status && storage < plan_storage_count(plan); storage++) {
        const struct place *place = &plan->places[storage];
        const struct tensor *root = storage_root(plan, storage);
        if (route_of(plan, storage) == ROUTE_COPY)
            status = bring(
                filler, storage,
                (struct target){place->buffer, place->offset, place->part_rows * root->strides[0]});
    }
    return status;
}

/* Each task has a page table to itself, since filling one takes its lock. */
static void prefetch_part(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    const tare_buffer *pages = context;
    int64_t start =
        (int64_t)task * HUGE_PAGE_BYTES - (int64_t)((uintptr_t)pages->data % HUGE_PAGE_BYTES);
    int64_t first = max_i64(start, 0),
            end = min_i64(start + HUGE_PAGE_BYTES, (int64_t)pages->bytes);
    source_prefetch((const char *)pages->data + first, end - first);
}

static tare_status page_in(struct filler *filler, const tare_buffer *extent) {
    source_prefer_huge_pages(extent->data, extent->bytes);
    tare_status status = TARE_OK;
    for (uint64_t first = 0; !status && first < extent->bytes; first += CHUNK_BYTES) {
        tare_buffer pages = {.data = (char *)extent->data + first,
                             .bytes = min_u64(CHUNK_BYTES, extent->bytes - first)};
        workers_run(filler->mover.plan->runtime->workers, prefetch_part, &pages,
                    (uint32_t)divide_up((uintptr_t)pages.data % HUGE_PAGE_BYTES + pages.bytes,
                                        HUGE_PAGE_BYTES));
        status = report(filler, pages.bytes);
    }
    return status;
}

static bool is_read_into(const tare_plan *plan, const struct block *block) {
    return block->storage && route_of(plan, block->storage) == ROUTE_FOLDING;
}

static tare_status fold(struct filler *filler) {
    const tare_plan *plan = filler->mover.plan;
    const struct schedule *folding = plan->folding;
    const struct segment *segment = folding->segments;
    tare_status status = TARE_OK;
    for (uint32_t g = 0, b = 0; !status && g < folding->group_count; g++) {
        for (; !status && b < folding->block_count && folding->blocks[b].shown.first_step == g;
             b++) {
            const struct block *block = &folding->blocks[b];
            if (is_read_into(plan, block))
                status = bring(filler, block->storage,
                               (struct target){block->buffer, block->shown.offset, 0});
        }
        segment += g == segment->first_group + segment->group_count;
        struct commands commands =
            commands_for(folding, segment, g - segment->first_group, 1, filler->mover.buffers);
        if (!status)
            status = commands_run_once(&commands, filler->program, filler->mover.error);
    }
    return status;
}

static uint64_t source_bytes(const tare_plan *plan, uint32_t storage) {
    struct conversion conversion;
    return plan_conversion(plan, storage, &conversion)
               ? run_bytes(conversion.from, conversion.rows * conversion.columns)
               : tensor_bytes(plan->graph, storage_root(plan, storage));
}

static uint64_t count_bytes_to_bring(const tare_plan *plan) {
    uint64_t bytes = 0;
    for (uint32_t storage = 0; storage < plan_storage_count(plan); storage++)
        if (route_of(plan, storage) == ROUTE_COPY)
            bytes += source_bytes(plan, storage);
    for (uint32_t b = 0; b < plan->folding->block_count; b++)
        if (is_read_into(plan, &plan->folding->blocks[b]))
            bytes += source_bytes(plan, plan->folding->blocks[b].storage);
    for (uint32_t b = 0; b < plan->buffer_count; b++)
        bytes += plan->buffers[b].is_paged_in ? plan->buffers[b].bytes : 0;
    return bytes;
}

tare_status program_fill(tare_program *program, const tare_load_options *options,
                         tare_error *error) {
    const tare_plan *plan = program->plan;
    struct filler filler = {
        program, {plan, program->buffers, error}, options, 0, count_bytes_to_bring(plan)};
    tare_status status = TARE_OK;
    for (uint32_t b = 0; !status && b < plan->buffer_count; b++)
        if (plan->buffers[b].load_bytes)
            status =
                buffer_create(plan->runtime, plan->buffers[b].kind, plan->buffers[b].load_bytes,
                              "loading", &program->buffers[b], error);
    if (!status && !(status = copy_all(&filler)))
        status = fold(&filler);
    for (uint32_t b = 0; b < plan->buffer_count; b++)
        if (plan->buffers[b].load_bytes)
            buffer_destroy(plan->runtime, plan->buffers[b].kind, &program->buffers[b]);
    for (uint32_t b = 0; !status && b < plan->buffer_count; b++)
        if (plan->buffers[b].is_paged_in)
            status = page_in(&filler, &program->buffers[b]);
    return status;
}
