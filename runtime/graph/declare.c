/* What a graph is given rather than computes: symbols, stages, inputs, weights, state and names. */
#include "runtime/graph/build.h"
#include "runtime/source.h"
#include "support/error.h"

#include <inttypes.h>

static const char *copy_name(tare_graph *graph, const char *name) {
    const char *copy = region_string(&graph->region, name);
    if (!copy)
        graph_fail(graph, TARE_ERROR_MEMORY, "keeping a name", "out of memory");
    return copy;
}

tare_dim tare_graph_symbol(tare_graph *graph, const char *name, int64_t min, int64_t max) {
    if (!graph_is_open(graph, "symbol"))
        return 0;
    name = name ? name : "size";
    if (min < 0 || max < min || max < 1 || max > MAX_DIM)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "symbol",
                          "'%s' runs from %" PRId64 " to %" PRId64
                          ", but needs 0 <= min <= max and 1 <= max <= %d",
                          name, min, max, MAX_DIM);
    if (graph->symbol_count == MAX_SYMBOLS)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "symbol", "a graph holds at most %d",
                          MAX_SYMBOLS);
    name = copy_name(graph, name);
    if (!name)
        return 0;
    graph->symbols[graph->symbol_count++] = (struct symbol){name, min, max};
    return -(tare_dim)graph->symbol_count;
}

uint32_t tare_graph_stage(tare_graph *graph) {
    if (!graph_is_open(graph, "stage"))
        return 0;
    if (graph->stage + 1 == MAX_STAGES)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "stage", "a graph holds at most %d",
                          MAX_STAGES);
    return ++graph->stage;
}

tare_tensor tare_graph_name(tare_graph *graph, const char *name, tare_tensor x) {
    if (!graph_check_tensor(graph, "name", x))
        return 0;
    if (name && !(graph->tensors[x].name = copy_name(graph, name)))
        return 0;
    /* Pictures of the plan show roots. */
    struct tensor *root = &graph->tensors[graph->tensors[x].root];
    if (!root->name)
        root->name = graph->tensors[x].name;
    return x;
}

static bool role_takes(enum role role, tare_type type) {
    if (role == ROLE_STATE)
        return type == TARE_TYPE_F32 || type == TARE_TYPE_F16 || type == TARE_TYPE_Q8_0;
    return role == ROLE_WEIGHT || type == TARE_TYPE_F32 || type == TARE_TYPE_I32;
}

static tare_tensor declare(tare_graph *graph, const char *kind, enum role role, const char *name,
                           tare_type type, uint32_t rank, const tare_dim *dims) {
    const char *action = name ? name : kind;
    struct shape shape = {0};
    if (!graph_is_open(graph, action) || !graph_read_shape(graph, action, rank, dims, &shape))
        return 0;
    if (!tare_type_describe(type))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action, "there is no type %d", type);
    if (!role_takes(role, type))
        return graph_fail(graph, TARE_ERROR_UNSUPPORTED, action, "%s cannot have the type %s", kind,
                          tare_type_describe(type)->name);
    for (uint32_t axis = 0; role != ROLE_INPUT && axis < rank; axis++)
        if (dim_is_symbol(dims[axis]))
            return graph_fail(graph, TARE_ERROR_ARGUMENT, action, "%s needs fixed sizes, not %s",
                              kind, shape_text(graph, shape).text);
    return tare_graph_name(graph, name, graph_add_root(graph, action, role, type, shape));
}

tare_tensor tare_graph_input(tare_graph *graph, const char *name, tare_type type, uint32_t rank,
                             const tare_dim *shape) {
    tare_tensor x = declare(graph, "an input", ROLE_INPUT, name, type, rank, shape);
    if (x)
        graph->tensors[x].port = graph->port_count++;
    return x;
}

tare_tensor tare_graph_state(tare_graph *graph, const char *name, tare_type type, uint32_t rank,
                             const tare_dim *shape) {
    return declare(graph, "state", ROLE_STATE, name, type, rank, shape);
}

static bool hold_source(tare_graph *graph, tare_source *source, uint32_t *index) {
    for (*index = graph->source_count; (*index)-- > 0;)
        if (graph->sources[*index] == source)
            return true;
    *index = graph->source_count;
    if (!memory_reserve(&graph->runtime->allocator, &graph->sources, *index + 1,
                        sizeof(tare_source *)))
        return graph_fail(graph, TARE_ERROR_MEMORY, "adding a weight", "out of memory");
    tare_source_retain(source);
    graph->sources[graph->source_count++] = source;
    return true;
}

tare_tensor tare_graph_weight(tare_graph *graph, const char *name, tare_type type, uint32_t rank,
                              const tare_dim *shape, tare_source *source, uint64_t offset) {
    tare_tensor x = declare(graph, "a weight", ROLE_WEIGHT, name, type, rank, shape);
    if (!x)
        return 0;
    if (!source)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "weight", "%s has no source",
                          tensor_text(graph, x).text);
    struct tensor *weight = &graph->tensors[x];
    uint64_t bytes = tensor_bytes(graph, weight);
    if (offset > source->bytes || bytes > source->bytes - offset)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "weight",
                          "%s takes %" PRIu64 " bytes from %" PRIu64 " on, but %s has %" PRIu64,
                          tensor_text(graph, x).text, bytes, offset, source->name, source->bytes);
    weight->source_offset = offset;
    return hold_source(graph, source, &weight->source) ? x : 0;
}

tare_tensor tare_graph_constant(tare_graph *graph, const char *name, tare_type type, uint32_t rank,
                                const tare_dim *shape, const void *data) {
    tare_tensor x = declare(graph, "a constant", ROLE_WEIGHT, name, type, rank, shape);
    if (!x)
        return 0;
    if (!data)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "constant", "%s has no data",
                          tensor_text(graph, x).text);
    struct tensor *constant = &graph->tensors[x];
    constant->constant = region_copy(&graph->region, data, tensor_bytes(graph, constant));
    if (!constant->constant)
        return graph_fail(graph, TARE_ERROR_MEMORY, "adding a constant", "out of memory");
    return x;
}

tare_tensor tare_graph_output(tare_graph *graph, const char *name, tare_tensor x) {
    if (!graph_check_tensor(graph, "output", x))
        return 0;
    if (!role_takes(ROLE_OUTPUT, graph->tensors[x].type))
        return graph_fail(graph, TARE_ERROR_UNSUPPORTED, "output", "%s is neither f32 nor i32",
                          tensor_text(graph, x).text);
    bool is_fresh = graph->tensors[x].root == x && graph->tensors[x].role == ROLE_RESULT;
    if (!is_fresh && !(x = graph_add_copy(graph, x)))
        return 0;
    graph->tensors[x].role = ROLE_OUTPUT;
    graph->tensors[x].port = graph->port_count++;
    return tare_graph_name(graph, name, x);
}
