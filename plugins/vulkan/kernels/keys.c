#include "plugins/vulkan/kernels/keys.h"

#include "support/numbers.h"

_Static_assert(CONSTANT_COUNT <= KERNEL_MAX_CONSTANTS, "a program must hold every constant");

uint64_t pipeline_key(struct pipeline pipeline) {
    return (uint64_t)pipeline.shader << 32 | (uint32_t)pipeline.type << 24 |
           (uint32_t)pipeline.is_ragged << 16 | pipeline.variant << 8 | pipeline.breadth;
}

struct pipeline key_pipeline(uint64_t key) {
    return (struct pipeline){(enum shader)(key >> 32), (tare_type)(key >> 24 & 0xFF), key >> 16 & 1,
                             key >> 8 & 0xFF, key & 0xFF};
}

/* Where there is a choice, the narrower size leaves each thread more registers (Intel's 16) and has
 * the faster shuffles (AMD's 32). */
uint32_t device_subgroup_size(const struct kernel_device *device) {
    if (device->sets_subgroup_size)
        return min_u64(max_u64(16, device->min_subgroup_size), device->max_subgroup_size);
    return device->min_subgroup_size == device->max_subgroup_size ? device->subgroup_size : 1;
}

/* The matrices must fit the tiles of matrix_tiles.comp. */
bool device_multiplies_matrices(const struct kernel_device *device) {
    uint32_t subgroup = device_subgroup_size(device);
    bool fits = shader_codes[SHADER_MATRIX_TILES].words && subgroup <= 64 &&
                device->matrix_shape[1] <= subgroup;
    for (size_t i = 0; i < COUNT_OF(device->matrix_shape); i++)
        fits &= device->matrix_shape[i] >= 8 && 32 % device->matrix_shape[i] == 0;
    /* Lavapipe lists 8 by 8 at any vector width, but its compiler crashes on wider subgroups. */
    return fits && (!device->is_software || device->matrix_shape[1] == subgroup);
}

/* Lavapipe takes ten seconds or more to compile that shader. */
bool device_attends_by_matrices(const struct kernel_device *device) {
    if (device->is_software || !device_multiplies_matrices(device))
        return false;
    uint32_t lanes = device_subgroup_size(device) / device->matrix_shape[0];
    return (lanes == 1 || lanes == 2) && device->matrix_shape[1] <= 16;
}

static uint32_t count_threads(const struct kernel_device *device, struct pipeline pipeline) {
    switch (pipeline.shader) {
    case SHADER_FLOAT_TILES:
    case SHADER_INTEGER_TILES:
    case SHADER_MATRIX_TILES:
        return 2 * pipeline.variant;
    case SHADER_FLOAT_VECTOR:
    case SHADER_INTEGER_VECTOR:
    case SHADER_TOKEN_ATTENTION:
        return TOKEN_THREADS;
    case SHADER_MATRIX_ATTENTION:
        return MATRIX_ATTENTION_ROWS / device->matrix_shape[0] * device_subgroup_size(device);
    default:
        return STANDARD_THREADS;
    }
}

void kernels_describe(const struct kernel_device *device, uint64_t key,
                      struct kernel_program *program) {
    struct pipeline pipeline = key_pipeline(key);
    const struct shader_code *code = &shader_codes[pipeline.shader];
    uint32_t subgroup = device_subgroup_size(device);
    *program = (struct kernel_program){
        .name = code->name,
        .code = code->words,
        .code_bytes = code->bytes,
        .constant_count = CONSTANT_COUNT,
        .constants = {[CONSTANT_THREADS] = count_threads(device, pipeline),
                      [CONSTANT_SUBGROUP] = subgroup,
                      [CONSTANT_TYPE] = (uint32_t)pipeline.type,
                      [CONSTANT_RAGGED] = pipeline.is_ragged,
                      [CONSTANT_VARIANT] = pipeline.variant,
                      [CONSTANT_BREADTH] = pipeline.breadth,
                      [CONSTANT_MATRIX_M] = device->matrix_shape[0],
                      [CONSTANT_MATRIX_N] = device->matrix_shape[1],
                      [CONSTANT_MATRIX_K] = device->matrix_shape[2]},
        .subgroup_size = device->sets_subgroup_size ? subgroup : 0,
    };
}

const char *kernels_hash(void) {
    return shader_hash;
}
