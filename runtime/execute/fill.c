/* Brings a program's weights into memory: copies first, then folding, then mapped pages. */
#include "runtime/execute/commands.h"
#include "runtime/execute/program.h"
#include "runtime/source.h"
#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

enum {
    PART_BYTES = 2 << 20,  /* for one worker at a time */
    CHUNK_BYTES = 64 << 20 /* between reports of progress */
};

struct filler {
    tare_program *program;
    const tare_plan *plan;
    const tare_load_options *options;
    tare_error *error;
    tare_buffer staging;
    uint64_t done_bytes;
    uint64_t total_bytes;
};

/* Bytes of a weight to bring to `data`, or, with no `weight`, mapped bytes to page in. */
struct transfer {
    const tare_graph *graph;
    const struct tensor *weight;
    uint64_t first;
    char *data;
    uint64_t bytes;
    tare_error *error;
    _Atomic tare_status status;
};

static void transfer_part(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    struct transfer *transfer = context;
    const struct tensor *weight = transfer->weight;
    uint64_t skip = (uint64_t)task * PART_BYTES, first = transfer->first + skip;
    uint64_t bytes = min_u64(PART_BYTES, transfer->bytes - skip);
    char *data = transfer->data + skip;
    if (!weight) {
        source_prefetch(data, bytes);
    } else if (weight->constant) {
        memcpy(data, weight->constant + first, bytes);
    } else {
        tare_error error;
        tare_status status = tare_source_read(transfer->graph->sources[weight->source],
                                              weight->source_offset + first, data, bytes, &error);
        if (status && !atomic_exchange(&transfer->status, status) && transfer->error)
            *transfer->error = error;
    }
}

static tare_status report(struct filler *filler, uint64_t bytes) {
    const tare_load_options *options = filler->options;
    filler->done_bytes += bytes;
    if (options->progress &&
        options->progress(options->progress_context, filler->done_bytes, filler->total_bytes))
        return fail(filler->error, TARE_ERROR_CANCELLED, "loading was cancelled");
    return TARE_OK;
}

static tare_status bring(struct filler *filler, const struct tensor *weight, const tare_buffer *to,
                         uint64_t offset, uint64_t bytes) {
    const tare_plan *plan = filler->plan;
    uint64_t chunk_bytes = to->data ? CHUNK_BYTES : filler->staging.bytes;
    tare_status status = TARE_OK;
    for (uint64_t first = 0; !status && first < bytes; first += chunk_bytes) {
        struct transfer transfer = {.graph = plan->graph,
                                    .weight = weight,
                                    .first = first,
                                    .data = to->data ? (char *)to->data + offset + first
                                                     : filler->staging.data,
                                    .bytes = min_u64(chunk_bytes, bytes - first),
                                    .error = filler->error};
        workers_run(plan->runtime->workers, transfer_part, &transfer,
                    (uint32_t)divide_up(transfer.bytes, PART_BYTES));
        status = transfer.status;
        if (!status && !to->data)
            status = buffer_copy(plan->tensor_memory.device,
                                 (tare_copy){.from = &filler->staging,
                                             .to = to,
                                             .to_offset = offset + first,
                                             .bytes = transfer.bytes},
                                 filler->error);
        if (!status)
            status = report(filler, transfer.bytes);
    }
    return status;
}

enum route { ROUTE_NONE, ROUTE_COPY, ROUTE_FOLDING, ROUTE_PAGES };

static enum route route_of(const tare_plan *plan, tare_tensor x) {
    const struct place *place = &plan->places[x];
    if (plan->graph->tensors[x].role != ROLE_WEIGHT || !place->is_needed || place->is_twin)
        return ROUTE_NONE;
    if (place->buffer < BUFFER_EXTENTS)
        return place->buffer == BUFFER_WEIGHTS ? ROUTE_COPY : ROUTE_FOLDING;
    /* Rows of a table that are never looked up need never be read. */
    bool is_mapped = !plan->extents[place->buffer - BUFFER_EXTENTS].data;
    return is_mapped && place->is_streamed ? ROUTE_PAGES : ROUTE_NONE;
}

static tare_status bring_all(struct filler *filler, enum route route) {
    const tare_plan *plan = filler->plan;
    tare_status status = TARE_OK;
    for (tare_tensor x = 1; !status && x < plan->graph->tensor_count; x++) {
        const struct place *place = &plan->places[x];
        if (route_of(plan, x) == route)
            status = bring(filler, route == ROUTE_COPY ? &plan->graph->tensors[x] : NULL,
                           &filler->program->buffers[place->buffer], place->offset, place->bytes);
    }
    return status;
}

static tare_status run_alone(struct filler *filler, const struct device *device, uint32_t group) {
    const int32_t never = 0;
    const struct segment segment = {.device = device, .first_group = group, .group_count = 1};
    struct commands commands;
    tare_status status = commands_prepare(&commands, &filler->plan->folding, &segment,
                                          filler->program->buffers, filler->error);
    if (!status)
        status = commands_run(&commands, (tare_launch){.cancelled = &never}, filler->error);
    commands_discard(&commands);
    return status;
}

static tare_status fold(struct filler *filler) {
    const tare_plan *plan = filler->plan;
    const struct schedule *folding = &plan->folding;
    const struct segment *segment = folding->segments;
    tare_status status = TARE_OK;
    for (uint32_t g = 0, b = 0; !status && g < folding->group_count; g++) {
        for (; !status && b < folding->block_count && folding->blocks[b].shown.first_step == g;
             b++) {
            tare_tensor x = folding->blocks[b].root;
            if (x && route_of(plan, x) == ROUTE_FOLDING)
                status =
                    bring(filler, &plan->graph->tensors[x], &filler->program->buffers[BUFFER_ARENA],
                          folding->blocks[b].shown.offset, plan->places[x].bytes);
        }
        segment += g == segment->first_group + segment->group_count;
        if (!status)
            status = run_alone(filler, segment->device, g);
    }
    return status;
}

tare_status program_fill(tare_program *program, const tare_load_options *options,
                         tare_error *error) {
    const tare_plan *plan = program->plan;
    tare_runtime *runtime = plan->runtime;
    struct filler filler = {program, plan, options, .error = error};
    for (tare_tensor x = 1; x < plan->graph->tensor_count; x++)
        filler.total_bytes += route_of(plan, x) == ROUTE_NONE ? 0 : plan->places[x].bytes;

    tare_buffer *arena = &program->buffers[BUFFER_ARENA];
    tare_status status = buffer_create(runtime, plan->reachable_memory, plan->staging_bytes,
                                       "staging", &filler.staging, error);
    if (!status)
        status = bring_all(&filler, ROUTE_COPY);
    if (!status)
        status = buffer_create(runtime, plan->tensor_memory, plan->folding.arena.bytes,
                               "computing weights", arena, error);
    if (!status)
        status = fold(&filler);
    buffer_destroy(runtime, plan->tensor_memory, arena);
    buffer_destroy(runtime, plan->reachable_memory, &filler.staging);
    return status ? status : bring_all(&filler, ROUTE_PAGES);
}
