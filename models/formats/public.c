/* Checkpoints as models.h offers them. */
#include "models/formats/checkpoint.h"
#include "support/error.h"
#include "support/handle.h"
#include "support/memory.h"

struct tare_checkpoint {
    struct references references;
    struct checkpoint *inner;
};

static tare_status open_any(tare_runtime *runtime, const char *path, const tare_memory_file *files,
                            tare_checkpoint **checkpoint, tare_error *error) {
    if (checkpoint)
        *checkpoint = NULL;
    if ((!path && !files) || !checkpoint)
        return fail(error, TARE_ERROR_ARGUMENT, "opening a checkpoint: an argument is null");
    tare_runtime_retain(runtime);
    tare_status status = runtime ? TARE_OK : tare_runtime_create(NULL, &runtime, error);
    if (status)
        return status;
    tare_checkpoint *made = memory_allocate(tare_runtime_allocator(runtime), 1, sizeof *made);
    if (!made)
        status = fail_memory(error, "opening a checkpoint");
    else if (files)
        status =
            checkpoint_open_memory(runtime, files, CHECKPOINT_FOR_TENSORS, &made->inner, error);
    else
        status = checkpoint_open(runtime, path, CHECKPOINT_FOR_TENSORS, &made->inner, error);
    if (status)
        memory_free(made);
    else
        *checkpoint = made;
    tare_runtime_release(runtime);
    return status;
}

tare_status tare_checkpoint_open(tare_runtime *runtime, const char *path,
                                 tare_checkpoint **checkpoint, tare_error *error) {
    return open_any(runtime, path, NULL, checkpoint, error);
}

tare_status tare_checkpoint_open_memory(tare_runtime *runtime, const tare_memory_file *files,
                                        tare_checkpoint **checkpoint, tare_error *error) {
    return open_any(runtime, NULL, files, checkpoint, error);
}

void tare_checkpoint_retain(tare_checkpoint *checkpoint) {
    if (checkpoint)
        references_add(&checkpoint->references);
}

void tare_checkpoint_release(tare_checkpoint *checkpoint) {
    if (!checkpoint || !references_drop(&checkpoint->references))
        return;
    struct checkpoint *inner = checkpoint->inner; /* which keeps the allocator alive */
    memory_free(checkpoint);
    checkpoint_close(inner);
}

tare_runtime *tare_checkpoint_runtime(const tare_checkpoint *checkpoint) {
    return checkpoint ? checkpoint_runtime(checkpoint->inner) : NULL;
}

const tare_tensor_info *tare_checkpoint_tensor(const tare_checkpoint *checkpoint, uint32_t index) {
    return checkpoint ? checkpoint_tensor_at(checkpoint->inner, index) : NULL;
}

const tare_tensor_info *tare_checkpoint_find_tensor(const tare_checkpoint *checkpoint,
                                                    const char *name) {
    return checkpoint && name ? checkpoint_find_tensor(checkpoint->inner, name) : NULL;
}

tare_status tare_checkpoint_weight(const tare_checkpoint *checkpoint, const char *name,
                                   tare_graph *graph, tare_tensor *weight, tare_error *error) {
    if (weight)
        *weight = 0;
    if (!checkpoint || !name || !graph || !weight)
        return fail(error, TARE_ERROR_ARGUMENT, "tare_checkpoint_weight: an argument is null");
    const tare_tensor_info *tensor;
    tare_status status = checkpoint_use_tensor(checkpoint->inner, name, &tensor, error);
    if (status)
        return status;
    *weight = tare_graph_weight(graph, name, tensor->type, tensor->rank, tensor->shape,
                                tensor->source, tensor->offset);
    return tare_graph_status(graph, error);
}

const tare_value *tare_checkpoint_metadata(const tare_checkpoint *checkpoint, const char *key) {
    return checkpoint ? checkpoint_metadata(checkpoint->inner, key) : NULL;
}
