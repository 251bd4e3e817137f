#include "tests/plugins/vulkan/kernels/rig.h"

#include "plugins/vulkan/commands.h"
#include "plugins/vulkan/pipelines.h"
#include "tests/plugins/cpu/harness/watch.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <tare/tare.h>

/* Declares `name` as the linker's --wrap has it: real_`name`, and the replacement rig_`name`. */
#define WRAP(name)                                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name), rig_##name __asm__("__wrap_" #name)

WRAP(tare_runtime_create);
WRAP(tare_plan_create);
WRAP(kernels_offer);
WRAP(kernels_list);
WRAP(kernels_describe);
WRAP(commands_prepare);
WRAP(pipelines_compile);
WRAP(pipelines_unload);
WRAP(pipelines_find);
WRAP(vkGetPhysicalDeviceProperties2);

__typeof__(tare_plugin_open) vulkan_plugin_open;

enum { MAX_PIPELINES = 512 };

struct rig rig;

static tare_runtime *runtime;
static const tare_device *compiler;
static uint64_t keys[MAX_PIPELINES];
static void *sets[MAX_PIPELINES]; /* of one pipeline each */

/* Drivers stay loaded, so that what they allocate once does not look like a leak. */
__attribute__((visibility("default"))) int dlclose(void *handle) {
    (void)handle;
    return 0;
}

tare_status rig_open(tare_error *error) {
    const char *driver = getenv("TARE_TEST_VULKAN_DRIVER");
    if (driver)
        setenv("VK_ICD_FILENAMES", driver, 1);
    tare_runtime_options options = {.struct_size = sizeof options,
                                    .flags = TARE_RUNTIME_IGNORE_ENVIRONMENT,
                                    .devices = "vulkan0",
                                    .linked_plugins =
                                        (tare_plugin_entry[]){watch_open, vulkan_plugin_open, NULL},
                                    .cache_folder = ""};
    return real_tare_runtime_create(&options, &runtime, error);
}

void rig_close(void) {
    for (uint32_t i = 0; i < rig.pipeline_count; i++)
        real_pipelines_unload(compiler, sets[i]);
    tare_runtime_release(runtime);
}

uint64_t rig_limit_buffers(uint64_t bytes) {
    tare_buffer_type *type = (tare_buffer_type *)compiler->buffer_types[0];
    uint64_t old = type->max_bytes;
    type->max_bytes = bytes;
    return old;
}

uint32_t rig_take_dispatches(void) {
    uint32_t total = 0;
    for (int shader = 0; shader < SHADER_COUNT; shader++)
        total += rig.dispatch_counts[shader];
    memset(rig.dispatch_counts, 0, sizeof rig.dispatch_counts);
    return total;
}

/* ---- The runtime ---- */

tare_status rig_tare_runtime_create(const tare_runtime_options *options, tare_runtime **made,
                                    tare_error *error) {
    (void)options, (void)error;
    tare_runtime_retain(*made = runtime);
    return TARE_OK;
}

tare_status rig_tare_plan_create(tare_graph *graph, const tare_plan_options *options,
                                 tare_plan **plan, tare_error *error) {
    tare_status status = real_tare_plan_create(graph, options, plan, error);
    const tare_device_info *device;
    for (uint32_t i = 0; status == TARE_OK && (device = tare_runtime_device(runtime, i)); i++)
        if (strcmp(device->name, "vulkan0") != 0 && tare_plan_node_count(*plan, i) > 0)
            rig.misplaced_plans++;
    return status;
}

/* ---- What the device is taken for ---- */

/* Lavapipe has integer dot products, but does not call them accelerated. */
void rig_vkGetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                        VkPhysicalDeviceProperties2 *properties) {
    real_vkGetPhysicalDeviceProperties2(device, properties);
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext)
        if (next->sType ==
                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES &&
            !rig.is_as_found)
            ((VkPhysicalDeviceShaderIntegerDotProductProperties *)next)
                ->integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
}

static struct kernel_device disguise(const struct kernel_device *found) {
    struct kernel_device device = *found;
    device.is_software &= rig.is_as_found;
    /* Lavapipe gives a shader what it asks for, whatever limit it states. */
    if (found->is_software && !rig.is_as_found)
        device.shared_bytes = 48 << 10;
    device.has_integer_dot &= !rig.hides_integer_dot;
    if (rig.hides_subgroups) {
        device.sets_subgroup_size = false;
        device.max_subgroup_size = 2 * device.min_subgroup_size;
    }
    if (rig.hides_matrices || !device_multiplies_matrices(found))
        memset(device.matrix_shape, 0, sizeof device.matrix_shape);
    return device;
}

uint32_t rig_kernels_offer(const struct kernel_device *device, const tare_node *const *nodes,
                           uint32_t end, tare_group *group) {
    rig.device = disguise(device);
    if (rig.tile_rows)
        group->tile_rows = rig.tile_rows;
    return real_kernels_offer(&rig.device, nodes, end, group);
}

void rig_kernels_list(const struct kernel_device *device, const tare_node *const *nodes,
                      const tare_group *group, const struct kernel_memory *memory,
                      kernel_visitor visit, void *context) {
    struct kernel_device seen = disguise(device);
    real_kernels_list(&seen, nodes, group, memory, visit, context);
}

void rig_kernels_describe(const struct kernel_device *device, uint64_t key,
                          struct kernel_program *program) {
    struct kernel_device seen = disguise(device);
    real_kernels_describe(&seen, key, program);
}

/* ---- Pipelines that outlive their programs ---- */

static void *find_set(uint64_t key) {
    for (uint32_t i = 0; i < rig.pipeline_count; i++)
        if (keys[i] == key)
            return sets[i];
    return NULL;
}

static tare_status compile(const tare_device *device, const uint64_t *key, tare_error *error) {
    if (find_set(*key))
        return TARE_OK;
    if (rig.pipeline_count == MAX_PIPELINES)
        abort();
    compiler = device;
    tare_pipeline_set set = {.struct_size = sizeof set, .count = 1, .keys = key};
    tare_status status = real_pipelines_compile(device, &set, &sets[rig.pipeline_count], error);
    if (status == TARE_OK)
        keys[rig.pipeline_count++] = *key;
    return status;
}

static void count_dispatch(void *context, const struct kernel_dispatch *dispatch) {
    (void)context;
    enum shader shader = key_pipeline(dispatch->key).shader;
    rig.dispatch_counts[shader]++;
    rig.shaders_used |= 1u << shader;
}

tare_status rig_commands_prepare(const tare_device *device, const tare_work *work, void **commands,
                                 tare_error *error) {
    tare_status status = TARE_OK;
    for (uint32_t g = 0; g < work->group_count; g++) {
        const tare_group *group = work->groups[g];
        real_kernels_list(&rig.device, work->nodes, group, NULL, count_dispatch, NULL);
        for (uint32_t i = 0; !status && i < group->pipeline_count; i++)
            status = compile(device, &group->pipelines[i], error);
    }
    return status ? status : real_commands_prepare(device, work, commands, error);
}

tare_status rig_pipelines_compile(const tare_device *device, tare_pipeline_set *set,
                                  void **pipelines, tare_error *error) {
    (void)device, (void)error;
    set->method = "not measured";
    *pipelines = sets;
    return TARE_OK;
}

void rig_pipelines_unload(const tare_device *device, void *pipelines) {
    (void)device, (void)pipelines;
}

VkPipeline rig_pipelines_find(const void *pipelines, uint64_t key) {
    (void)pipelines;
    return real_pipelines_find(find_set(key), key);
}
