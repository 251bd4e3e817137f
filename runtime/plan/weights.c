/* Places the weights that stages read. Those that only folding reads pass through its arena. */
#include "runtime/devices/machine.h"
#include "runtime/plan/passes.h"
#include "runtime/source.h"
#include "support/numbers.h"

#include <stdlib.h>

enum { NO_SOURCE = INT32_MAX, PART_ROW_MULTIPLE = 128 };

struct weight {
    uint32_t source; /* NO_SOURCE for a constant or a folded weight */
    tare_tensor root;
    uint64_t offset;
    uint64_t bytes;
};

/* Of two that begin at the same byte the longer is first, so that it can stand for both. */
static int compare_weights(const void *left, const void *right) {
    const struct weight *a = left, *b = right;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->root < b->root ? -1 : 1;
}

static bool can_stay(const tare_plan *plan, const struct weight *weight) {
    const struct tensor *tensor = &plan->graph->tensors[weight->root];
    if (weight->source == NO_SOURCE)
        return tensor->constant;
    const tare_source *source = plan->graph->sources[weight->source];
    return (source->data || !(plan->runtime->flags & TARE_RUNTIME_NO_MMAP)) &&
           ((uintptr_t)source->data + weight->offset) %
                   tare_type_describe(tensor->type)->alignment ==
               0;
}

/* Only pages that hold weights are mapped: the kernel reads ahead, but never beyond a mapping. */
static tare_status leave_in_place(struct planner *planner, const struct weight *weight) {
    tare_plan *plan = planner->plan;
    const tare_source *source =
        weight->source == NO_SOURCE ? NULL : plan->graph->sources[weight->source];
    const char *data = source ? source->data : plan->graph->tensors[weight->root].constant;
    uint64_t page_bytes = data ? 1 : machine_page_bytes();
    uint64_t first = weight->offset - weight->offset % page_bytes;
    struct buffer *extent = &plan->buffers[plan->buffer_count - 1];
    bool is_paged_in = !data && plan->usages[weight->root].is_read_whole;
    if (!source || extent->source != source || first > extent->source_offset + extent->bytes ||
        (is_paged_in != extent->is_paged_in &&
         weight->offset >= extent->source_offset + extent->bytes)) {
        if (!(extent = add_buffer(planner, PURPOSE_EXTENT, HOST_SPACE)))
            return planner_fail_memory(planner);
        extent->data = data ? data + first : NULL;
        extent->source = source;
        extent->source_offset = first;
        planner->mapped_slack += page_bytes;
    }
    extent->is_paged_in |= is_paged_in;
    uint64_t old_end = extent->source_offset + extent->bytes, end = weight->offset + weight->bytes;
    if (end > old_end) {
        uint64_t gap = weight->offset > old_end ? weight->offset - old_end : 0;
        planner->mapped_slack += gap;
        planner->direct_bytes += end - old_end - gap;
        extent->bytes = end - extent->source_offset;
    }
    planner->constant_bytes += source ? 0 : weight->bytes;
    plan->places[weight->root].buffer = plan->buffer_count - 1;
    plan->places[weight->root].offset = weight->offset - extent->source_offset;
    return TARE_OK;
}

/* A matrix that no buffer can hold gets several, each with whole rows. */
static tare_status place_copy(struct planner *planner, const struct weight *weight,
                              uint32_t space) {
    tare_plan *plan = planner->plan;
    uint32_t storage = plan_storage(plan, space, weight->root);
    uint64_t max_bytes = kind_type(planner->devices->spaces[space].tensors)->max_bytes;
    max_bytes -= max_bytes % plan->alignment;
    uint64_t row_bytes = plan->graph->tensors[weight->root].strides[0],
             rows = max_bytes / row_bytes;
    if (weight->bytes <= max_bytes || !rows || plan->usages[weight->root].is_unsplittable)
        return place_at_end(planner, PURPOSE_WEIGHTS, storage, weight->bytes);
    rows -= rows > PART_ROW_MULTIPLE ? rows % PART_ROW_MULTIPLE : 0;
    plan->places[storage].buffer = plan->buffer_count;
    plan->places[storage].part_rows = (uint32_t)rows;
    for (uint64_t first = 0; first < weight->bytes; first += rows * row_bytes) {
        struct buffer *part = add_buffer(planner, PURPOSE_WEIGHTS, space);
        if (!part)
            return planner_fail_memory(planner);
        part->bytes = round_up(min_u64(rows * row_bytes, weight->bytes - first), plan->alignment);
    }
    return TARE_OK;
}

static bool is_twin(const tare_plan *plan, const struct weight *weight,
                    const struct weight *earlier, const struct place *earlier_place) {
    const struct tensor *tensors = plan->graph->tensors;
    return weight->source != NO_SOURCE && weight->source == earlier->source &&
           weight->offset == earlier->offset &&
           (!earlier_place->part_rows ||
            (!plan->usages[weight->root].is_unsplittable &&
             tensors[weight->root].strides[0] == tensors[earlier->root].strides[0]));
}

static tare_status place_in_space(struct planner *planner, const struct weight *weights,
                                  uint32_t count, uint32_t space, bool wants_staying) {
    tare_plan *plan = planner->plan;
    const struct weight *copied = NULL;
    struct place *places = &plan->places[plan_storage(plan, space, 0)];
    tare_status status = TARE_OK;
    for (const struct weight *weight = weights; !status && weight < weights + count; weight++) {
        if (!places[weight->root].is_lasting ||
            (space == HOST_SPACE && can_stay(plan, weight)) != wants_staying)
            continue;
        if (wants_staying) {
            status = leave_in_place(planner, weight);
        } else if (copied && is_twin(plan, weight, copied, &places[copied->root])) {
            places[weight->root] = places[copied->root];
            places[weight->root].is_twin = true;
        } else {
            status = place_copy(planner, weight, space);
            copied = weight;
        }
    }
    return status;
}

tare_status place_weights(struct planner *planner) {
    const tare_graph *graph = planner->graph;
    struct weight *weights =
        region_allocate(&planner->scratch, graph->tensor_count, sizeof *weights);
    if (!weights)
        return planner_fail_memory(planner);
    uint32_t count = 0;
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        const struct tensor *tensor = &graph->tensors[x];
        if (planner->plan->usages[x].is_needed && role_is_constant(tensor->role))
            weights[count++] = (struct weight){
                tensor->constant || tensor->role == ROLE_FOLDED ? NO_SOURCE : tensor->source, x,
                tensor->source_offset, tensor_bytes(graph, tensor)};
    }
    qsort(weights, count, sizeof *weights, compare_weights);
    tare_status status = place_in_space(planner, weights, count, HOST_SPACE, true);
    for (uint32_t space = 0; !status && space < planner->devices->space_count; space++)
        status = place_in_space(planner, weights, count, space, false);
    return status;
}
