/* A backend as someone built it against the released headers. Its one device runs ReLU on vectors.
 *
 * ABI_PLUGIN_VERSIONS="FIRST LAST" sets the versions that it speaks, ABI_PLUGIN_INSISTS has it
 * ignore the host's range, and ABI_PLUGIN_NEWER gives its structs members that the host lacks. */
#include <stdio.h>
#include <stdlib.h>
#include <tare/plugin.h>

enum { NEWER_BYTES = 24 };

struct backend {
    tare_plugin table;
    char after_table[NEWER_BYTES];
    tare_device device;
    char after_device[NEWER_BYTES];
    tare_buffer_type memory;
    char after_memory[NEWER_BYTES];
    const tare_device *devices[1];
    const tare_buffer_type *buffer_types[1];
    const tare_allocator *allocator;
};

static void close_backend(const tare_plugin *plugin) {
    const tare_allocator *allocator = ((const struct backend *)plugin)->allocator;
    allocator->release(allocator->context, (void *)plugin, sizeof(struct backend));
}

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)device, (void)end;
    const tare_node *node = nodes[group->first];
    group->node_count = node->op == TARE_OP_RELU && node->result->rank == 1;
}

static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error) {
    (void)device, (void)error;
    *commands = (void *)work;
    return TARE_OK;
}

static void discard(const tare_device *device, void *commands) {
    (void)device, (void)commands;
}

static float *values_of(const tare_work *work, const tare_operand *operand) {
    return (float *)((char *)work->buffers[operand->buffer].data + operand->offset);
}

static tare_status launch(const tare_device *device, void *commands, const tare_launch *run,
                          tare_fence *done, tare_error *error) {
    (void)device, (void)error;
    const tare_work *work = commands;
    for (uint32_t i = 0; i < work->group_count; i++) {
        const tare_node *node = work->nodes[work->groups[i]->first];
        const float *x = values_of(work, node->inputs[0]);
        float *y = values_of(work, node->result);
        int32_t symbol = node->result->symbols[0];
        int64_t count = symbol == TARE_FIXED ? node->result->shape[0] : run->sizes[symbol];
        for (int64_t j = 0; j < count; j++)
            y[j] = x[j] > 0 ? x[j] : 0;
    }
    *done = 0;
    return TARE_OK;
}

/* The latest version that both sides speak, or 0. */
static uint32_t choose_version(const tare_host *host) {
    uint32_t first = TARE_PLUGIN_VERSION, last = TARE_PLUGIN_VERSION;
    const char *range = host->environment(host->context, "ABI_PLUGIN_VERSIONS");
    if (range) {
        char *rest;
        first = strtoul(range, &rest, 10);
        last = strtoul(rest, NULL, 10);
    }
    uint32_t version = last < host->max_version ? last : host->max_version;
    return version >= first && version >= host->min_version ? version : 0;
}

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    if (host->environment(host->context, "ABI_PLUGIN_INSISTS")) {
        static const tare_plugin unknown = {.struct_size = sizeof unknown, .version = 1000};
        *plugin = &unknown;
        return TARE_OK;
    }
    uint32_t version = choose_version(host);
    if (!version) {
        snprintf(error->message, sizeof error->message, "no version in common");
        return error->status = TARE_ERROR_UNSUPPORTED;
    }
    struct backend *backend =
        host->allocator->allocate(host->allocator->context, sizeof *backend, _Alignof(void *));
    if (!backend)
        return error->status = TARE_ERROR_MEMORY;
    uint32_t extra = host->environment(host->context, "ABI_PLUGIN_NEWER") ? NEWER_BYTES : 0;
    *backend =
        (struct backend){.table = {.struct_size = sizeof(tare_plugin) + extra,
                                   .version = version,
                                   .name = "released",
                                   .devices = backend->devices,
                                   .device_count = 1,
                                   .close = close_backend,
                                   .offer = offer,
                                   .prepare = prepare,
                                   .discard = discard,
                                   .launch = launch},
                         .device = {.struct_size = sizeof(tare_device) + extra,
                                    .kind = TARE_DEVICE_LIBRARY,
                                    .name = "released",
                                    .description = "ReLU alone",
                                    .buffer_types = backend->buffer_types,
                                    .buffer_type_count = 1},
                         .memory = {.struct_size = sizeof(tare_buffer_type) + extra,
                                    .flags = TARE_BUFFER_HOST,
                                    .name = "host",
                                    .alignment = 64},
                         /* A host that read past what the sizes promise would find nonsense. */
                         .after_table = "not to be read",
                         .after_device = "not to be read",
                         .after_memory = "not to be read",
                         .devices = {&backend->device},
                         .buffer_types = {&backend->memory},
                         .allocator = host->allocator};
    *plugin = &backend->table;
    return TARE_OK;
}
