/* A checkpoint's table of tensors. */
#include "models/formats/contents.h"
#include "support/error.h"
#include "support/numbers.h"

#include <inttypes.h>

/* Far above any real tensor, and low enough that sums of sizes and offsets cannot overflow. */
#define MAX_TENSOR_SIZE (UINT64_C(1) << 44)

static tare_status measure(tare_tensor_info *tensor, const struct file_type *type,
                           const uint64_t *shape, tare_error *error) {
    uint64_t bound = 1; /* an axis of 0 must not hide a huge one */
    tensor->value_count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        bound = saturating_multiply(bound, max_u64(shape[axis], 1));
        if (bound > MAX_TENSOR_SIZE)
            return fail(error, TARE_ERROR_FORMAT,
                        "tensor '%s' has more values than the limit of %" PRIu64, tensor->name,
                        MAX_TENSOR_SIZE);
        tensor->value_count *= shape[axis];
        if (axis < TARE_MAX_RANK)
            tensor->shape[axis] = (tare_dim)shape[axis];
    }
    if (type->block_values == 0)
        return TARE_OK;
    uint64_t row = tensor->rank ? shape[tensor->rank - 1] : 1;
    if (row % type->block_values)
        return fail(error, TARE_ERROR_FORMAT,
                    "tensor '%s' has rows of %" PRIu64 " values, but %s comes in blocks of %u",
                    tensor->name, row, type->name, type->block_values);
    tensor->bytes = tensor->value_count / type->block_values * type->block_bytes;
    return TARE_OK;
}

static bool has_name(const void *tensors, uint32_t index, const char *name, size_t length) {
    (void)length;
    return strcmp(((const tare_tensor_info *)tensors)[index].name, name) == 0;
}

static bool index_name(struct checkpoint *checkpoint, uint32_t index) {
    const char *name = checkpoint->tensors[index].name;
    return lookup_insert(&checkpoint->tensor_names, has_name, checkpoint->tensors, name,
                         strlen(name), index);
}

/* For one more tensor. The table of names doubles whenever their count is a power of two. */
static bool make_room(struct checkpoint *checkpoint) {
    const tare_allocator *allocator = &checkpoint->meter.allocator;
    uint32_t count = checkpoint->tensor_count;
    if (!(count & (count - 1))) {
        memory_free(checkpoint->tensor_names.slots);
        if (!lookup_create(&checkpoint->tensor_names, allocator, max_u64(2 * count, 1)))
            return false;
        for (uint32_t i = 0; i < count; i++)
            index_name(checkpoint, i);
    }
    return memory_reserve(allocator, &checkpoint->tensors, count + 1, sizeof *checkpoint->tensors);
}

tare_status contents_add_tensor(struct checkpoint *checkpoint, const char *name, size_t name_bytes,
                                const struct file_type *type, uint32_t rank, const uint64_t *shape,
                                tare_tensor_info **tensor, tare_error *error) {
    if (checkpoint->tensor_count == MAX_TENSORS)
        return fail(error, TARE_ERROR_FORMAT, "has more tensors than the limit of %d", MAX_TENSORS);
    if (name_bytes > MAX_NAME_BYTES || strlen(type->name) > MAX_NAME_BYTES)
        return fail(error, TARE_ERROR_FORMAT,
                    "has a tensor whose name or type is longer than the limit of %d bytes",
                    MAX_NAME_BYTES);
    tare_tensor_info added = {
        .struct_size = sizeof added,
        .name = region_copy(&checkpoint->region, name, name_bytes),
        .type_name = region_string(&checkpoint->region, type->name),
        .type = type->type,
        .rank = rank,
    };
    if (!added.name || !added.type_name || !make_room(checkpoint))
        return fail_memory(error, "reading it");
    *tensor = &checkpoint->tensors[checkpoint->tensor_count];
    **tensor = added;
    if (!index_name(checkpoint, checkpoint->tensor_count++))
        return fail(error, TARE_ERROR_FORMAT, "two tensors are named '%s'", added.name);
    return measure(*tensor, type, shape, error);
}

tare_status contents_keep_source(struct checkpoint *checkpoint, const struct file *file,
                                 tare_error *error) {
    if (!memory_reserve(&checkpoint->meter.allocator, &checkpoint->shards,
                        checkpoint->shard_count + 1, sizeof(tare_source *)))
        return fail_memory(error, "reading it");
    tare_source_retain(file->source);
    checkpoint->shards[checkpoint->shard_count++] = file->source;
    return TARE_OK;
}

tare_status contents_place_tensors(struct checkpoint *checkpoint, uint32_t first,
                                   const struct file *file, uint64_t data_offset,
                                   tare_error *error) {
    uint64_t end = 0;
    for (uint32_t i = first; i < checkpoint->tensor_count; i++) {
        tare_tensor_info *tensor = &checkpoint->tensors[i];
        if (tensor->offset > MAX_TENSOR_SIZE)
            return fail(error, TARE_ERROR_FORMAT, "tensor '%s' has the impossible offset %" PRIu64,
                        tensor->name, tensor->offset);
        tensor->source = file->source;
        tensor->offset += data_offset;
        end = max_u64(end, tensor->offset + tensor->bytes);
    }
    return end > file->bytes ? file_fail_cut(file, FILE_DATA, end, error) : TARE_OK;
}

uint32_t checkpoint_tensor_count(const struct checkpoint *checkpoint) {
    return checkpoint->tensor_count;
}

const tare_tensor_info *checkpoint_tensor_at(const struct checkpoint *checkpoint, uint32_t index) {
    return index < checkpoint->tensor_count ? &checkpoint->tensors[index] : NULL;
}

const tare_tensor_info *checkpoint_find_tensor(const struct checkpoint *checkpoint,
                                               const char *name) {
    if (checkpoint->tensor_count == 0)
        return NULL;
    int32_t index =
        lookup_find(&checkpoint->tensor_names, has_name, checkpoint->tensors, name, strlen(name));
    return index < 0 ? NULL : &checkpoint->tensors[index];
}

tare_status checkpoint_use_tensor(const struct checkpoint *checkpoint, const char *name,
                                  const tare_tensor_info **tensor, tare_error *error) {
    const char *path = checkpoint->path;
    const tare_tensor_info *found = checkpoint_find_tensor(checkpoint, name);
    if (!found && checkpoint->tensor_count == 0)
        return fail(error, TARE_ERROR_FORMAT, "%s: holds no weights, so it lacks '%s'", path, name);
    if (!found)
        return fail(error, TARE_ERROR_FORMAT, "%s: lacks the tensor '%s'", path, name);
    if (found->type == TARE_TYPE_NONE)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "%s: tensor '%s' has the type %s, which tare does not support", path, name,
                    found->type_name);
    if (found->rank > TARE_MAX_RANK)
        return fail(error, TARE_ERROR_UNSUPPORTED, "%s: tensor '%s' has %u axes; the limit is %d",
                    path, name, found->rank, TARE_MAX_RANK);
    *tensor = found;
    return TARE_OK;
}
