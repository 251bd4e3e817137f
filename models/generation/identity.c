#include "models/generation/identity.h"

#include "support/numbers.h"

#include <math.h>
#include <string.h>

/* Training changes nearly every value of a tensor that it changes at all. */
enum { SAMPLE_COUNT = 8, SAMPLE_BYTES = 1024 };

static bool ends_with(const char *name, const char *ending) {
    size_t bytes = strlen(name), ending_bytes = strlen(ending);
    return bytes >= ending_bytes && strcmp(name + bytes - ending_bytes, ending) == 0;
}

/* Masks and other buffers, which some files have and some lack, are left out. */
static bool is_parameter(const tare_tensor_info *tensor) {
    return tensor->bytes && (ends_with(tensor->name, ".weight") ||
                             (ends_with(tensor->name, ".bias") && tensor->rank == 1));
}

static tare_status add_tensor(const tare_tensor_info *tensor, uint64_t *sum, tare_error *error) {
    uint64_t hash = XXH64(tensor->name, strlen(tensor->name), tensor->bytes);
    uint64_t bytes = min_u64(tensor->bytes, SAMPLE_BYTES);
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        char sample[SAMPLE_BYTES];
        uint64_t skip = (tensor->bytes - bytes) * i / (SAMPLE_COUNT - 1);
        tare_status status =
            tare_source_read(tensor->source, tensor->offset + skip, sample, bytes, error);
        if (status)
            return status;
        hash = XXH64(sample, bytes, hash);
    }
    *sum += hash;
    return TARE_OK;
}

tare_status identity_of(const tare_model *model, struct identity *identity, tare_error *error) {
    const struct architecture *a = &model->architecture;
    double rotation = 0, windows = 0;
    for (uint32_t i = 0; i < a->rotary.pair_count; i++)
        rotation += log((double)a->rotary.frequencies[i]);
    for (uint32_t layer = 0; layer < a->layer_count; layer++)
        windows += (layer + 1.0) * architecture_window(a, layer);
    *identity = (struct identity){
        .settings = {a->head_width, a->epsilon, a->activation,
                     a->scales_attention_by_layer ? -a->attention_scale : a->attention_scale,
                     a->has_parallel_residual, windows, rotation,
                     a->rotary.pair_count ? a->rotary.magnitude : 0}};
    tare_status status = TARE_OK;
    const tare_tensor_info *tensor;
    for (uint32_t i = 0; !status && (tensor = checkpoint_tensor_at(model->checkpoint, i)); i++)
        if (is_parameter(tensor))
            status = add_tensor(tensor, &identity->weights, error);
    return status;
}

const char *identity_difference(const struct identity *a, const struct identity *b) {
    if (a->weights != b->weights)
        return "weights";
    for (int i = 0; i < IDENTITY_SETTINGS; i++)
        if (a->settings[i] != b->settings[i] &&
            !(fabs(a->settings[i] - b->settings[i]) <= 1e-6 * fabs(a->settings[i])))
            return "settings";
    return NULL;
}
