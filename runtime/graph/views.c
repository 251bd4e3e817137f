/* Reshape, permute and slice: other strides over the same storage. */
#include "runtime/graph/build.h"

#include "support/numbers.h"

#include <inttypes.h>

static struct tensor begin_view(const tare_graph *graph, tare_tensor x) {
    struct tensor view = graph->tensors[x];
    view.name = NULL;
    return view;
}

/* Whether the shapes have the same symbols in the same order, and as many elements between them. */
static bool can_reshape(struct shape from, struct shape to) {
    for (uint32_t i = 0, j = 0;; i++, j++) {
        uint64_t from_count = 1, to_count = 1;
        for (; i < from.rank && !dim_is_symbol(from.dims[i]); i++)
            from_count = saturating_multiply(from_count, from.dims[i]);
        for (; j < to.rank && !dim_is_symbol(to.dims[j]); j++)
            to_count = saturating_multiply(to_count, to.dims[j]);
        if (from_count != to_count || (i == from.rank) != (j == to.rank))
            return false;
        if (i == from.rank)
            return true;
        if (from.dims[i] != to.dims[j])
            return false;
    }
}

/* Deals the old axes out to the new ones from the inside, merging old ones only where each
 * continues the last. False if no strides can express the new shape. Sizes count blocks. */
static bool restride(const tare_graph *graph, struct tensor *view, struct shape shape) {
    const tare_type_info *info = tare_type_describe(view->type);
    const struct tensor old = *view;
    uint32_t next = old.shape.rank;
    int64_t stride = info->block_bytes, left = 1;
    for (uint32_t axis = shape.rank; axis-- > 0;) {
        int64_t size = dim_max(graph, shape.dims[axis]);
        size /= axis + 1 < shape.rank ? 1 : info->block_values;
        while (left % size) {
            next--;
            int64_t old_size = dim_max(graph, old.shape.dims[next]);
            old_size /= next + 1 < old.shape.rank ? 1 : info->block_values;
            if (old_size == 1)
                continue;
            if (left == 1)
                stride = old.strides[next];
            else if (old.strides[next] != stride * left)
                return false;
            left *= old_size;
        }
        view->strides[axis] = stride;
        stride *= size;
        left /= size;
    }
    view->shape = shape;
    return info->block_values == 1 || view->strides[shape.rank - 1] == info->block_bytes;
}

tare_tensor tare_graph_reshape(tare_graph *graph, tare_tensor x, uint32_t rank,
                               const tare_dim *dims) {
    struct shape shape = {0};
    if (!graph_check_tensor(graph, "reshape", x) ||
        !graph_read_shape(graph, "reshape", rank, dims, &shape))
        return 0;
    struct tensor view = begin_view(graph, x);
    uint32_t block_values = tare_type_describe(view.type)->block_values;
    if (!can_reshape(view.shape, shape) || dims[rank - 1] % block_values)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "reshape", "%s cannot become %s",
                          tensor_text(graph, x).text, shape_text(graph, shape).text);
    if (restride(graph, &view, shape))
        return graph_add_tensor(graph, view);
    if (block_values > 1)
        return graph_fail(graph, TARE_ERROR_UNSUPPORTED, "reshape",
                          "%s would have to be copied; cast it to f32 first",
                          tensor_text(graph, x).text);
    x = tare_graph_cast(graph, x, view.type);
    if (!x)
        return 0;
    view = begin_view(graph, x);
    restride(graph, &view, shape);
    return graph_add_tensor(graph, view);
}

tare_tensor tare_graph_permute(tare_graph *graph, tare_tensor x, const uint32_t *axes) {
    if (!graph_check_tensor(graph, "permute", x))
        return 0;
    const struct tensor old = graph->tensors[x];
    struct tensor view = begin_view(graph, x);
    uint32_t rank = old.shape.rank, seen = 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (!axes || axes[axis] >= rank || (seen & 1U << axes[axis]))
            return graph_fail(graph, TARE_ERROR_ARGUMENT, "permute",
                              "each axis of %s must be listed once", tensor_text(graph, x).text);
        seen |= 1U << axes[axis];
        view.shape.dims[axis] = old.shape.dims[axes[axis]];
        view.strides[axis] = old.strides[axes[axis]];
    }
    if (tare_type_describe(old.type)->block_values > 1 && axes[rank - 1] != rank - 1)
        return graph_fail(graph, TARE_ERROR_UNSUPPORTED, "permute",
                          "the last axis of %s is in blocks; cast it to f32 first",
                          tensor_text(graph, x).text);
    return graph_add_tensor(graph, view);
}

tare_tensor tare_graph_slice(tare_graph *graph, tare_tensor x, int32_t axis, int64_t first,
                             int64_t count) {
    if (!graph_check_tensor(graph, "slice", x) || !graph_read_axis(graph, "slice", x, &axis))
        return 0;
    struct tensor view = begin_view(graph, x);
    tare_dim size = view.shape.dims[axis];
    if (dim_is_symbol(size))
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "slice",
                          "axis %d of %s is symbolic; use gather", axis,
                          tensor_text(graph, x).text);
    if (first < 0 || count < 1 || first > size - count)
        return graph_fail(graph, TARE_ERROR_BOUNDS, "slice",
                          "axis %d of %s does not have %" PRId64 " elements from %" PRId64 " on",
                          axis, tensor_text(graph, x).text, count, first);
    bool is_last = (uint32_t)axis + 1 == view.shape.rank;
    uint32_t block_values = is_last ? tare_type_describe(view.type)->block_values : 1;
    if (first % block_values || count % block_values)
        return graph_fail(graph, TARE_ERROR_ARGUMENT, "slice", "%s can be cut only every %u values",
                          tensor_text(graph, x).text, block_values);
    view.offset += first / block_values * view.strides[axis];
    view.shape.dims[axis] = count;
    return graph_add_tensor(graph, view);
}
