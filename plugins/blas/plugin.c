/* The BLAS plugin's entry point. Every runtime opens it, so it stays small, and OpenBLAS is mapped
 * only while prepared commands exist. */
#include "plugins/blas/tiles.h"

#include "support/error.h"
#include "support/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char module_name[] = "blas/openblas.so";

/* An upper estimate of the pages of OpenBLAS that loading it and running its kernels make resident;
 * they measure about half of this. */
enum { OVERHEAD_BYTES = 2 << 20 };

struct blas {
    tare_plugin plugin;
    tare_device device;
    const tare_device *devices[1];
    struct cpu cpu;
    char module_path[PATH_MAX + sizeof module_name];
};

/* One allocation of these, with its header. */
enum { COMMAND_BYTES = 64 };
struct commands {
    const tare_work *work;
    void *module; /* a reference that the dynamic loader counts */
    const struct openblas *openblas;
};

static const tare_buffer_type host_buffer = {
    .struct_size = sizeof host_buffer,
    .flags = TARE_BUFFER_HOST,
    .name = "host",
    .alignment = CACHE_LINE,
};
static const tare_buffer_type *const buffer_types[] = {&host_buffer};

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)end;
    const struct blas *blas = device->state;
    const tare_node *node = nodes[group->first];
    if (node->op != TARE_OP_MATMUL || node->inputs[0]->layout || node->inputs[1]->layout ||
        node->inputs[1]->part_rows)
        return;
    group->node_count = 1;
    group->workspace_bytes = tiles_workspace_bytes(node, blas->cpu.host->worker_count);
    group->command_bytes = COMMAND_BYTES;
}

static void discard(const tare_device *device, void *opaque) {
    (void)device;
    struct commands *commands = opaque;
    if (commands->module)
        dlclose(commands->module);
    memory_free(commands);
}

static tare_status prepare(const tare_device *device, const tare_work *work, void **prepared,
                           tare_error *error) {
    const struct blas *blas = device->state;
    const tare_allocator *allocator = blas->cpu.host->allocator;
    struct commands *commands = memory_allocate(allocator, 1, sizeof *commands);
    if (!commands)
        return fail_memory(error, "preparing BLAS products");
    commands->work = work;
    commands->module = dlopen(blas->module_path, RTLD_NOW | RTLD_LOCAL);
    commands->openblas = commands->module ? dlsym(commands->module, "tare_openblas") : NULL;
    if (!commands->openblas) {
        error_set(error, TARE_ERROR_DEVICE, "cannot load OpenBLAS: %s", dlerror());
        discard(device, commands);
        return TARE_ERROR_DEVICE;
    }
    *prepared = commands;
    return TARE_OK;
}

static tare_status launch(const tare_device *device, void *opaque, const tare_launch *request,
                          tare_fence *done, tare_error *error) {
    const struct blas *blas = device->state;
    const struct commands *commands = opaque;
    const tare_work *work = commands->work;
    *done = 0;
    for (uint32_t i = 0; i < work->group_count; i++) {
        const tare_group *group = work->groups[i];
        struct job job = {.cpu = &blas->cpu,
                          .group = group,
                          .nodes = work->nodes + group->first,
                          .buffers = work->buffers,
                          .sizes = request->sizes,
                          .cancelled = request->cancelled};
        if (group->workspace_bytes)
            job.workspace =
                (char *)work->buffers[group->workspace_buffer].data + group->workspace_offset;
        tiles_multiply(&job, commands->openblas);
        if (job_cancelled(&job))
            return fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
    }
    return TARE_OK;
}

static void close_plugin(const tare_plugin *plugin) {
    memory_free(plugin->devices[0]->state);
}

/* The module lies beside this library, wherever that has been moved to. */
static tare_status find_module(char *path, tare_error *error) {
    Dl_info self;
    if (!dladdr(module_name, &self) || !realpath(self.dli_fname, path))
        return fail(error, TARE_ERROR_FILE, "it cannot find its own folder");
    memcpy(strrchr(path, '/') + 1, module_name, sizeof module_name);
    if (access(path, R_OK) != 0)
        return fail(error, TARE_ERROR_FILE, "cannot read its copy of OpenBLAS, %s: %s", path,
                    strerror(errno));
    return TARE_OK;
}

/* A limit on address space is charged for the kernels of every processor, resident or not. */
static uint64_t overhead_bytes(const char *module_path) {
    struct rlimit limit;
    struct stat module;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return OVERHEAD_BYTES + (is_limited && stat(module_path, &module) == 0 ? module.st_size : 0);
}

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    if (host->min_version > TARE_PLUGIN_VERSION || host->max_version < TARE_PLUGIN_VERSION)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "it has plugin version %d, and this runtime drives %u to %u",
                    TARE_PLUGIN_VERSION, host->min_version, host->max_version);
    struct blas *blas = memory_allocate(host->allocator, 1, sizeof *blas);
    if (!blas)
        return fail_memory(error, "opening the BLAS plugin");
    blas->cpu.host = host;
    tare_status status = isa_choose(host, &blas->cpu.isa, error);
    if (!status)
        status = find_module(blas->module_path, error);
    if (status) {
        memory_free(blas);
        return status;
    }
    blas->device = (tare_device){
        .struct_size = sizeof blas->device,
        .kind = TARE_DEVICE_LIBRARY,
        .name = "blas",
        .description = "F32 matrix products on OpenBLAS",
        .state = blas,
        .buffer_types = buffer_types,
        .buffer_type_count = 1,
        .overhead_bytes = overhead_bytes(blas->module_path),
    };
    blas->devices[0] = &blas->device;
    blas->plugin = (tare_plugin){
        .struct_size = sizeof blas->plugin,
        .version = TARE_PLUGIN_VERSION,
        .name = "blas",
        .devices = blas->devices,
        .device_count = 1,
        .close = close_plugin,
        .offer = offer,
        .prepare = prepare,
        .discard = discard,
        .launch = launch,
    };
    *plugin = &blas->plugin;
    return TARE_OK;
}
