/* The graph object, and the helpers of its building calls. */
#include "runtime/arguments.h"
#include "runtime/graph/build.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>

tare_status tare_graph_create(tare_runtime *runtime, tare_graph **graph, tare_error *error) {
    BEGIN_CONSTRUCTOR(runtime, graph, error);
    tare_status status = runtime_check_process(runtime, error);
    if (status)
        return status;
    tare_graph *created = memory_allocate(&runtime->allocator, 1, sizeof *created);
    if (!created ||
        !memory_reserve(&runtime->allocator, &created->tensors, 1, sizeof(struct tensor))) {
        memory_free(created);
        return fail_memory(error, "creating a graph");
    }
    tare_runtime_retain(runtime);
    created->runtime = runtime;
    created->region.allocator = &runtime->allocator;
    created->tensor_count = 1;
    *graph = created;
    return TARE_OK;
}

void tare_graph_retain(tare_graph *graph) {
    if (graph)
        references_add(&graph->references);
}

void tare_graph_release(tare_graph *graph) {
    if (!graph || !references_drop(&graph->references))
        return;
    tare_runtime *runtime = graph->runtime;
    for (uint32_t i = 0; i < graph->source_count; i++)
        tare_source_release(graph->sources[i]);
    memory_free(graph->sources);
    memory_free(graph->nodes);
    memory_free(graph->tensors);
    region_free(&graph->region);
    memory_free(graph);
    tare_runtime_release(runtime);
}

tare_status tare_graph_status(const tare_graph *graph, tare_error *error) {
    if (!graph)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_graph_status: graph is null");
    if (graph->error.status && error)
        *error = graph->error;
    return graph->error.status;
}

uint64_t graph_bytes(const tare_graph *graph) {
    return memory_bytes(graph) + memory_bytes(graph->sources) + memory_bytes(graph->nodes) +
           memory_bytes(graph->tensors) + graph->region.total_bytes;
}

static bool exists(const tare_graph *graph, tare_tensor x) {
    return graph && x && x < graph->tensor_count;
}

tare_type tare_graph_type(const tare_graph *graph, tare_tensor x) {
    return exists(graph, x) ? graph->tensors[x].type : TARE_TYPE_NONE;
}

uint32_t tare_graph_rank(const tare_graph *graph, tare_tensor x) {
    return exists(graph, x) ? graph->tensors[x].shape.rank : 0;
}

tare_dim tare_graph_dim(const tare_graph *graph, tare_tensor x, int32_t axis) {
    int32_t rank = (int32_t)tare_graph_rank(graph, x);
    if (axis < -rank || axis >= rank)
        return 0;
    return graph->tensors[x].shape.dims[axis < 0 ? axis + rank : axis];
}

tare_tensor graph_fail(tare_graph *graph, tare_status status, const char *action,
                       const char *format, ...) {
    if (graph->error.status)
        return 0;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&graph->error, status, format, arguments);
    va_end(arguments);
    error_prefix(&graph->error, "%s", action);
    return 0;
}

bool graph_is_open(tare_graph *graph, const char *action) {
    if (graph && graph->is_frozen)
        return graph_fail(graph, TARE_ERROR_STATE, action, "the graph has been planned already");
    return graph && !graph->error.status;
}

bool graph_check_tensor(tare_graph *graph, const char *action, tare_tensor x) {
    if (!graph_is_open(graph, action))
        return false;
    if (!exists(graph, x))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action, "the graph has no tensor %u", x);
    const struct tensor *root = graph_root(graph, x);
    if ((root->role == ROLE_RESULT || root->role == ROLE_OUTPUT) && root->stage != graph->stage)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action,
                          "%s belongs to stage %u; pass it to stage %u through state",
                          tensor_text(graph, x).text, root->stage, graph->stage);
    return true;
}

bool graph_read_shape(tare_graph *graph, const char *action, uint32_t rank, const tare_dim *dims,
                      struct shape *shape) {
    if (rank < 1 || rank > TARE_MAX_RANK || !dims)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action,
                          "a shape is an array of 1 to %d sizes, but this has %u", TARE_MAX_RANK,
                          dims ? rank : 0);
    *shape = (struct shape){.rank = rank};
    for (uint32_t axis = 0; axis < rank; axis++) {
        tare_dim dim = shape->dims[axis] = dims[axis];
        if (dim == 0 || dim < -(tare_dim)graph->symbol_count || dim > MAX_DIM)
            return graph_fail(graph, TARE_ERROR_ARGUMENT, action,
                              "axis %u is %" PRId64 ", neither a symbol nor a size from 1 to %d",
                              axis, dim, MAX_DIM);
    }
    return true;
}

bool graph_read_axis(tare_graph *graph, const char *action, tare_tensor x, int32_t *axis) {
    if (!tare_graph_dim(graph, x, *axis))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action, "%s has no axis %d",
                          tensor_text(graph, x).text, *axis);
    if (*axis < 0)
        *axis += (int32_t)graph->tensors[x].shape.rank;
    return true;
}

tare_tensor graph_add_tensor(tare_graph *graph, struct tensor tensor) {
    if (graph->tensor_count == MAX_TENSORS)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "adding a tensor", "a graph holds at most %d",
                          MAX_TENSORS - 1);
    if (!memory_reserve(&graph->runtime->allocator, &graph->tensors, graph->tensor_count + 1,
                        sizeof tensor))
        return graph_fail(graph, TARE_ERROR_MEMORY, "adding a tensor", "out of memory");
    graph->tensors[graph->tensor_count] = tensor;
    return graph->tensor_count++;
}

tare_tensor graph_add_root(tare_graph *graph, const char *action, enum role role, tare_type type,
                           struct shape shape) {
    const tare_type_info *info = tare_type_describe(type);
    tare_dim width = shape.dims[shape.rank - 1];
    if (info->block_values > 1 && (dim_is_symbol(width) || width % info->block_values))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, action,
                          "the rows of %s%s are not whole blocks of %u", info->name,
                          shape_text(graph, shape).text, info->block_values);
    struct tensor tensor = {.type = type,
                            .root = graph->tensor_count,
                            .shape = shape,
                            .role = role,
                            .stage = graph->stage};
    uint64_t bytes = info->block_bytes;
    for (uint32_t axis = shape.rank; axis-- > 0;) {
        tensor.strides[axis] = (int64_t)bytes;
        int64_t size = dim_max(graph, shape.dims[axis]);
        bytes =
            saturating_multiply(bytes, axis + 1 < shape.rank ? size : size / info->block_values);
    }
    if (bytes > MAX_TENSOR_BYTES)
        return graph_fail(graph, TARE_ERROR_BOUNDS, action, "%s%s is over the limit of %s",
                          info->name, shape_text(graph, shape).text,
                          size_text(MAX_TENSOR_BYTES).text);
    return graph_add_tensor(graph, tensor);
}

uint64_t tensor_bytes(const tare_graph *graph, const struct tensor *tensor) {
    int64_t count = dim_max(graph, tensor->shape.dims[0]);
    if (tensor->shape.rank == 1)
        count /= tare_type_describe(tensor->type)->block_values;
    return count * tensor->strides[0];
}

struct tensor_text shape_text(const tare_graph *graph, struct shape shape) {
    struct tensor_text result = {"["};
    char *end = result.text + 1;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        tare_dim dim = shape.dims[axis];
        const char *after = axis + 1 < shape.rank ? ", " : "]";
        end += dim_is_symbol(dim)
                   ? sprintf(end, "%.24s%s", graph->symbols[dim_symbol(dim)].name, after)
                   : sprintf(end, "%" PRId64 "%s", dim, after);
    }
    return result;
}

struct tensor_text tensor_text(const tare_graph *graph, tare_tensor x) {
    const struct tensor *tensor = &graph->tensors[x];
    const char *name = tensor->name ? tensor->name : graph_root(graph, x)->name;
    struct tensor_text result;
    int length = name ? sprintf(result.text, "'%.120s' ", name) : 0;
    sprintf(result.text + length, "%.8s%.110s", tare_type_describe(tensor->type)->name,
            shape_text(graph, tensor->shape).text);
    return result;
}
