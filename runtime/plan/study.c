/* Drops the nodes that reach neither an output nor state, and sorts the rest into outlines. */
#include "runtime/plan/study.h"

#include "runtime/plan/conversion.h"
#include "support/error.h"
#include "support/numbers.h"

/* One token, a few, and many. */
static const int64_t class_bounds[] = {1, 16, MAX_DIM};

static bool can_read_parts(const tare_graph *graph, const struct node *node, uint32_t input) {
    const struct tensor *tensor = &graph->tensors[node->inputs[input]];
    return tensor->root == node->inputs[input] && tensor->shape.rank == 2 &&
           ((node->op == TARE_OP_MATMUL && input == 1) ||
            (node->op == TARE_OP_GATHER && input == 0));
}

static void prune(struct study *study, bool *is_live) {
    const tare_graph *graph = study->graph;
    for (uint32_t n = graph->node_count; n-- > 0;) {
        const struct node *node = &graph->nodes[n];
        enum role role = graph_root(graph, node->result)->role;
        is_live[n] =
            role == ROLE_OUTPUT || role == ROLE_STATE || study->usages[node->result].is_needed;
        for (uint32_t i = 0; is_live[n] && i < MAX_INPUTS; i++) {
            if (!node->inputs[i])
                continue;
            struct usage *usage = &study->usages[graph->tensors[node->inputs[i]].root];
            usage->is_needed = true;
            usage->is_read_whole |= role != ROLE_FOLDED && node->op != TARE_OP_GATHER;
            usage->is_unsplittable |= role != ROLE_FOLDED && !can_read_parts(graph, node, i);
        }
    }
}

static struct outline select_nodes(const tare_graph *graph, const bool *is_live, uint32_t first,
                                   uint32_t end, bool is_folded, uint32_t *nodes) {
    struct outline outline = {.symbol = TARE_FIXED, .nodes = nodes};
    for (uint32_t n = first; n < end; n++)
        if (is_live[n] &&
            (graph_root(graph, graph->nodes[n].result)->role == ROLE_FOLDED) == is_folded)
            nodes[outline.node_count++] = n;
    return outline;
}

/* The first symbol of the stage's results. Strides are the same in all classes, so results are
 * dense in a smaller one only if no axis of theirs lies outside that symbol's. */
static int32_t class_symbol(const tare_graph *graph, const struct outline *outline) {
    uint32_t first = MAX_SYMBOLS;
    bool is_inner[MAX_SYMBOLS] = {false};
    for (uint32_t n = 0; n < outline->node_count; n++) {
        const struct shape *shape = &graph->tensors[graph->nodes[outline->nodes[n]].result].shape;
        bool has_outer = false;
        for (uint32_t axis = 0; axis < shape->rank; axis++) {
            if (dim_is_symbol(shape->dims[axis])) {
                first = (uint32_t)min_u64(first, dim_symbol(shape->dims[axis]));
                is_inner[dim_symbol(shape->dims[axis])] |= has_outer;
            }
            has_outer |= shape->dims[axis] != 1;
        }
    }
    return first == MAX_SYMBOLS || is_inner[first] ? TARE_FIXED : (int32_t)first;
}

static void add_classes(struct study *study, struct outline outline) {
    outline.symbol = class_symbol(study->graph, &outline);
    struct symbol range =
        outline.symbol == TARE_FIXED ? (struct symbol){0} : study->graph->symbols[outline.symbol];
    for (size_t i = 0; i < COUNT_OF(class_bounds); i++) {
        if (class_bounds[i] < range.min)
            continue;
        outline.bound = min_i64(class_bounds[i], range.max);
        outline.first_choice = study->choice_count;
        study->choice_count += outline.node_count;
        study->outlines[study->outline_count++] = outline;
        if (outline.bound == range.max)
            break;
    }
}

static tare_status study_folding(struct study *study) {
    const tare_graph *graph = study->graph;
    const struct devices *devices = study->devices;
    for (uint32_t i = 0; i < devices->usable_count; i++)
        if (devices->usable[i]->space == HOST_SPACE &&
            !(study->folder && study->folder->info.kind == TARE_DEVICE_CPU))
            study->folder = devices->usable[i];
    for (uint32_t n = 0; n < study->folding.node_count; n++) {
        if (!study->folder)
            return fail(study->error, TARE_ERROR_DEVICE,
                        "operators on weights alone run at load, on the CPU, which is not in use");
        tare_tensor result = graph->nodes[study->folding.nodes[n]].result;
        struct conversion conversion;
        struct tile tile;
        if (!conversion_describe(graph, &graph->tensors[result], HOST_SPACE, &conversion) ||
            !conversion_offer(&conversion, study->folder, conversion.tile_rows,
                              conversion.tile_columns, &tile))
            continue;
        study->usages[result].is_converted = true;
        study->conversion_bytes =
            max_u64(study->conversion_bytes,
                    saturating_add(tile.group.command_bytes, study->folder->own->work_bytes));
    }
    return TARE_OK;
}

tare_status study_graph(struct study *study) {
    const tare_graph *graph = study->graph;
    const struct pools *pools = &graph->runtime->pools;
    struct region *region = &study->region;
    region->allocator = &graph->runtime->allocator;
    bool *is_live = region_allocate(region, graph->node_count, sizeof *is_live);
    uint32_t *nodes = region_allocate(region, graph->node_count, sizeof *nodes);
    study->budgets = region_allocate(region, pools->count, sizeof *study->budgets);
    study->usages = region_allocate(region, graph->tensor_count, sizeof *study->usages);
    study->outlines = region_allocate(region, (graph->stage + 1) * COUNT_OF(class_bounds),
                                      sizeof *study->outlines);
    if (!is_live || !nodes || !study->budgets || !study->usages || !study->outlines)
        return fail_memory(study->error, "planning");
    for (uint32_t p = 0; p < pools->count; p++)
        study->budgets[p] = pools_room(pools, p, study->held);

    prune(study, is_live);
    study->folding = select_nodes(graph, is_live, 0, graph->node_count, true, nodes);
    nodes += study->folding.node_count;
    for (uint32_t stage = 0, end = 0; stage <= graph->stage; stage++) {
        uint32_t first = end;
        while (end < graph->node_count && graph->nodes[end].stage == stage)
            end++;
        struct outline outline = select_nodes(graph, is_live, first, end, false, nodes);
        nodes += outline.node_count;
        outline.stage = stage;
        add_classes(study, outline);
    }
    return study_folding(study);
}
