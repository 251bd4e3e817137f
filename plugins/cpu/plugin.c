/* The CPU plugin's entry point: one device, whose groups run at once, in order, on the host's
 * workers. */
#include "plugins/cpu/attention/cache.h"
#include "plugins/cpu/families.h"
#include "plugins/cpu/product/product.h"
#include "support/error.h"
#include "support/memory.h"
#include "support/numbers.h"

#include <stdio.h>

/* A group's `kernel` holds its family's index here, above the family's own 32 bits. */
static const struct family *const families[] = {
    &product_family,   &attention_family, &copy_family,  &elementwise_family,
    &reduction_family, &rotary_family,    &write_family, &convolve_family,
    &pick_family,      &lstm_family,      &custom_family};
enum { FAMILY_SHIFT = 32 };

static const tare_buffer_type host_memory = {.struct_size = sizeof host_memory,
                                             .flags = TARE_BUFFER_HOST,
                                             .name = "host",
                                             .alignment = CACHE_LINE};
static const tare_buffer_type *const buffer_types[] = {&host_memory};

struct plugin {
    tare_plugin table; /* first, so that it is also the allocation */
    tare_device device;
    const tare_device *devices[1];
    struct cpu cpu;
    char description[48];
};

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    const tare_group declined = {
        .struct_size = group->struct_size, .first = group->first, .tile_rows = group->tile_rows};
    *group = declined;
    for (uint64_t i = 0; i < COUNT_OF(families); i++) {
        tare_group offered = declined;
        families[i]->offer(device->state, nodes, end, &offered);
        offered.kernel |= i << FAMILY_SHIFT;
        if (offered.node_count > group->node_count)
            *group = offered;
    }
}

static void layout(const tare_device *device, const tare_operand *state,
                   const tare_node *const *uses, uint32_t use_count, tare_layout *chosen) {
    (void)device;
    cache_layout(state, uses, use_count, chosen);
}

static tare_status exchange(const tare_device *device, const tare_exchange *rows,
                            tare_error *error) {
    (void)device, (void)error;
    cache_exchange(rows);
    return TARE_OK;
}

/* The work outlives its commands and is all that a launch needs, so it is the commands. */
static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error) {
    (void)device, (void)error;
    *commands = (void *)work;
    return TARE_OK;
}

static void discard(const tare_device *device, void *commands) {
    (void)device, (void)commands;
}

static tare_status launch(const tare_device *device, void *commands, const tare_launch *request,
                          tare_fence *done, tare_error *error) {
    const tare_work *work = commands;
    struct job job = {.cpu = device->state,
                      .buffers = work->buffers,
                      .sizes = request->sizes,
                      .cancelled = request->cancelled,
                      .error = error};
    const tare_node *clamped = NULL;
    *done = 0;
    for (uint32_t i = 0; i < work->group_count && !job_cancelled(&job); i++) {
        const tare_group *group = work->groups[i];
        job.group = group;
        job.nodes = work->nodes + group->first;
        job.kernel = (uint32_t)group->kernel;
        job.workspace =
            group->workspace_bytes
                ? (char *)work->buffers[group->workspace_buffer].data + group->workspace_offset
                : NULL;
        tare_status status = families[group->kernel >> FAMILY_SHIFT]->run(&job);
        if (status && job.nodes[0]->custom)
            return status;
        if (status && !clamped)
            clamped = job.nodes[0];
    }
    if (job_cancelled(&job))
        return fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
    if (clamped)
        return fail(error, TARE_ERROR_BOUNDS, "%s lies outside its tensor, and was clamped",
                    clamped->op == TARE_OP_ATTENTION ? "a span of attention"
                    : clamped->op == TARE_OP_WRITE   ? "a row to write"
                                                     : "a row to gather");
    return TARE_OK;
}

static void close_plugin(const tare_plugin *plugin) {
    memory_free((void *)plugin);
}

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    if (host->min_version > TARE_PLUGIN_VERSION || host->max_version < TARE_PLUGIN_VERSION)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "the CPU plugin has version %d, but the runtime drives versions %u to %u",
                    TARE_PLUGIN_VERSION, host->min_version, host->max_version);
    enum isa isa;
    tare_status status = isa_choose(host, &isa, error);
    if (status != TARE_OK)
        return status;
    struct plugin *own = memory_allocate(host->allocator, 1, sizeof *own);
    if (!own)
        return fail_memory(error, "opening the CPU plugin");
    own->cpu = (struct cpu){host, isa};
    snprintf(own->description, sizeof own->description, "%s kernels on %u thread%s", isa_name(isa),
             host->worker_count, host->worker_count == 1 ? "" : "s");
    own->device = (tare_device){.struct_size = sizeof own->device,
                                .kind = TARE_DEVICE_CPU,
                                .name = "cpu",
                                .description = own->description,
                                .state = &own->cpu,
                                .buffer_types = buffer_types,
                                .buffer_type_count = COUNT_OF(buffer_types)};
    own->devices[0] = &own->device;
    own->table = (tare_plugin){.struct_size = sizeof own->table,
                               .version = TARE_PLUGIN_VERSION,
                               .name = "cpu",
                               .devices = own->devices,
                               .device_count = COUNT_OF(own->devices),
                               .close = close_plugin,
                               .offer = offer,
                               .layout = layout,
                               .exchange = exchange,
                               .prepare = prepare,
                               .discard = discard,
                               .launch = launch};
    *plugin = &own->table;
    return TARE_OK;
}
