/* Places the weights that stages read. Those that only folding reads pass through its arena. */
#include "runtime/devices/machine.h"
#include "runtime/plan/passes.h"
#include "runtime/source.h"
#include "support/numbers.h"

#include <stdlib.h>

struct stored {
    uint32_t source;
    tare_tensor tensor;
    uint64_t offset;
    uint64_t bytes;
};

static int compare_stored(const void *left, const void *right) {
    const struct stored *a = left, *b = right;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return a->tensor < b->tensor ? -1 : 1;
}

static void place_copy(tare_plan *plan, struct place *place) {
    place->buffer = BUFFER_WEIGHTS;
    place->offset = plan->buffer_bytes[BUFFER_WEIGHTS];
    plan->buffer_bytes[BUFFER_WEIGHTS] += round_up(place->bytes, plan->alignment);
}

static void place_in_last_extent(tare_plan *plan, struct place *place, uint64_t source_offset) {
    place->buffer = BUFFER_EXTENTS + plan->extent_count - 1;
    place->offset = source_offset - plan->extents[plan->extent_count - 1].offset;
}

static bool can_stay(const tare_plan *plan, const struct stored *weight) {
    const tare_source *source = plan->graph->sources[weight->source];
    uint32_t alignment = tare_type_describe(plan->graph->tensors[weight->tensor].type)->alignment;
    return kind_is_host(plan->tensor_memory) &&
           (source->data || !(plan->runtime->flags & TARE_RUNTIME_NO_MMAP)) &&
           ((uintptr_t)source->data + weight->offset) % alignment == 0;
}

/* Only pages that hold weights are mapped: the kernel reads ahead, but never beyond a mapping. */
static void extend(struct planner *planner, const struct stored *weight, uint64_t page_bytes) {
    tare_plan *plan = planner->plan;
    const tare_source *source = plan->graph->sources[weight->source];
    uint64_t first = weight->offset - (source->data ? 0 : weight->offset % page_bytes);
    struct extent *extent = plan->extent_count ? &plan->extents[plan->extent_count - 1] : NULL;
    if (!extent || extent->source != source || first > extent->offset + extent->bytes) {
        extent = &plan->extents[plan->extent_count++];
        *extent = (struct extent){source->data ? source->data + first : NULL, source, first, 0};
        planner->mapped_slack += source->data ? 0 : page_bytes;
    }
    uint64_t old_end = extent->offset + extent->bytes, end = weight->offset + weight->bytes;
    if (end > old_end) {
        uint64_t gap = weight->offset > old_end ? weight->offset - old_end : 0;
        planner->mapped_slack += gap;
        planner->direct_bytes += end - old_end - gap;
        extent->bytes = end - extent->offset;
    }
    place_in_last_extent(plan, &plan->places[weight->tensor], weight->offset);
}

static void place_stored(struct planner *planner, struct stored *weights, uint32_t count) {
    tare_plan *plan = planner->plan;
    qsort(weights, count, sizeof *weights, compare_stored);
    uint64_t page_bytes = machine_page_bytes();
    const struct stored *copied = NULL;
    for (const struct stored *weight = weights; weight < weights + count; weight++) {
        struct place *place = &plan->places[weight->tensor];
        if (can_stay(plan, weight)) {
            extend(planner, weight, page_bytes);
        } else if (copied && copied->source == weight->source && copied->offset == weight->offset &&
                   copied->bytes == weight->bytes) {
            place->buffer = BUFFER_WEIGHTS;
            place->offset = plan->places[copied->tensor].offset;
            place->is_twin = true;
        } else {
            place_copy(plan, place);
            copied = weight;
        }
    }
}

static bool is_kept_weight(const tare_plan *plan, tare_tensor x) {
    return plan->places[x].is_kept && role_is_constant(plan->graph->tensors[x].role);
}

tare_status place_weights(struct planner *planner) {
    tare_plan *plan = planner->plan;
    const tare_graph *graph = plan->graph;
    uint32_t count = 0;
    for (tare_tensor x = 1; x < graph->tensor_count; x++)
        count += is_kept_weight(plan, x);
    struct stored *weights = region_allocate(&planner->scratch, count, sizeof *weights);
    plan->extents = region_allocate(&plan->region, count, sizeof *plan->extents);
    if (!weights || !plan->extents)
        return planner_fail_memory(planner);

    uint32_t stored_count = 0;
    for (tare_tensor x = 1; x < graph->tensor_count; x++) {
        const struct tensor *tensor = &graph->tensors[x];
        struct place *place = &plan->places[x];
        place->bytes = tensor->root == x ? tensor_bytes(graph, tensor) : 0;
        if (!is_kept_weight(plan, x))
            continue;
        if (tensor->constant && kind_is_host(plan->tensor_memory)) {
            plan->extents[plan->extent_count++] =
                (struct extent){.data = tensor->constant, .bytes = place->bytes};
            place_in_last_extent(plan, place, 0);
            planner->direct_bytes += place->bytes;
            planner->constant_bytes += place->bytes;
        } else if (tensor->constant || tensor->role == ROLE_FOLDED) {
            place_copy(plan, place);
        } else {
            weights[stored_count++] =
                (struct stored){tensor->source, x, tensor->source_offset, place->bytes};
        }
    }
    place_stored(planner, weights, stored_count);
    return TARE_OK;
}
