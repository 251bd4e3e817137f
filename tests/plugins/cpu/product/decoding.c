/* Weights as F32, against the gguf package and against the reference that the other tests use. */
#include "conformance/reference.h"
#include "plugins/cpu/product/product.h"
#include "tests/plugins/cpu/harness/case.h"

#include <string.h>

static const struct fixture {
    tare_type type;
    int count;
    const uint8_t *data;
    const float *values;
} fixtures[] = {
#include "tests/plugins/cpu/product/fixtures.inc"
};

/* Both arrays end where a page faults. */
static const float *decoded(struct trial *trial, tare_type type, const uint8_t *data, int count) {
    int64_t bytes = bytes_for(type, count);
    float *values = trial_guarded(trial, count * sizeof *values);
    weights_decode(watch_isa(), type, values, memcpy(trial_guarded(trial, bytes), data, bytes),
                   count);
    return values;
}

CASE(decoding, matches_the_gguf_package) {
    for (const struct fixture *f = fixtures; f < fixtures + COUNT_OF(fixtures); f++) {
        trial_begin(trial, "%s", tare_type_describe(f->type)->name);
        const float *values = decoded(trial, f->type, f->data, f->count);
        for (int i = 0; i < f->count; i++) {
            trial_check(trial, values[i] == f->values[i], "value %d is %.9g, not %.9g", i,
                        values[i], f->values[i]);
            trial_check(trial, (float)weight_value(f->type, f->data, i) == f->values[i],
                        "the reference is wrong about value %d", i);
        }
    }
}

CASE(decoding, takes_any_number_of_blocks) {
    static const int block_counts[] = {0, 1, 3, 4, 7, 8, 15, 16, 17, 37};
    for (size_t t = 0; t < COUNT_OF(weight_types); t++) {
        const tare_type_info *info = tare_type_describe(weight_types[t]);
        for (size_t b = 0; b < COUNT_OF(block_counts); b++) {
            trial_begin(trial, "%d blocks of %s", block_counts[b], info->name);
            int count = block_counts[b] * info->block_values;
            const uint8_t *data = random_weights(trial, info->type, count);
            const float *values = decoded(trial, info->type, data, count);
            for (int i = 0; i < count; i++)
                trial_check(trial, values[i] == (float)weight_value(info->type, data, i),
                            "value %d is %.9g", i, values[i]);
        }
    }
}
