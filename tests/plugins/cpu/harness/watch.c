#include "tests/plugins/cpu/harness/watch.h"

#include "plugins/cpu/convert.h"
#include "plugins/cpu/family.h"
#include "support/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SHUFFLED_WORKERS = 5, MAX_BUFFERS = 16, NAN_BYTE = 0xFF };

static struct {
    enum isa isa;
    bool is_shuffled;
    tare_host host;
    const tare_plugin *real;
    tare_plugin table;
} watch;

/* A group about to run, and copies of the buffers that it writes to. */
struct scene {
    struct job job;
    char *copies[MAX_BUFFERS];
};

typedef void (*region_function)(struct scene *scene, uint32_t buffer, uint64_t offset,
                                uint64_t bytes, bool is_fresh);

/* Visits all that the group may write, except state, which the cases read back. */
static void visit_regions(struct scene *scene, region_function visit) {
    const struct job *job = &scene->job;
    const tare_group *group = job->group;
    if (group->workspace_bytes)
        visit(scene, group->workspace_buffer, group->workspace_offset, group->workspace_bytes,
              true);
    for (uint32_t n = 0; n < group->node_count; n++) {
        const tare_operand *result = job->nodes[n]->result;
        if (job->nodes[n]->op == TARE_OP_WRITE ||
            (result->last_use < group->first + group->node_count && n + 1 < group->node_count))
            continue;
        struct tensor tensor = job_tensor(job, result);
        const tare_operand *input = group->overwrites;
        bool is_fresh =
            !input || input->buffer != result->buffer || input->offset != result->offset;
        for (int64_t row = 0; row < tensor_row_count(&tensor); row++)
            visit(scene, result->buffer,
                  result->offset + ((char *)tensor_row(&tensor, row) - tensor.data),
                  tensor.shape[3] * type_bytes(tensor.type), is_fresh);
    }
}

static void poison(struct scene *scene, uint32_t buffer, uint64_t offset, uint64_t bytes,
                   bool is_fresh) {
    const tare_buffer *live = &scene->job.buffers[buffer];
    if (buffer >= MAX_BUFFERS)
        abort();
    if (!scene->copies[buffer]) {
        scene->copies[buffer] = malloc(live->bytes);
        memcpy(scene->copies[buffer], live->data, live->bytes);
    }
    if (is_fresh)
        memset((char *)live->data + offset, NAN_BYTE, bytes);
}

static void excuse(struct scene *scene, uint32_t buffer, uint64_t offset, uint64_t bytes,
                   bool is_fresh) {
    (void)is_fresh;
    memcpy(scene->copies[buffer] + offset, (char *)scene->job.buffers[buffer].data + offset, bytes);
}

static tare_status launch_group(const tare_device *device, const tare_work *work,
                                const tare_launch *request, tare_fence *done, tare_error *error) {
    const tare_group *group = work->groups[0];
    struct scene scene = {.job = {.group = group,
                                  .nodes = work->nodes + group->first,
                                  .buffers = work->buffers,
                                  .sizes = request->sizes}};
    void *commands;
    tare_status status = watch.real->prepare(device, work, &commands, error);
    if (status != TARE_OK)
        return status;
    visit_regions(&scene, poison);
    status = watch.real->launch(device, commands, request, done, error);
    visit_regions(&scene, excuse);
    watch.real->discard(device, commands);
    for (uint32_t buffer = 0; buffer < MAX_BUFFERS; buffer++) {
        const char *copy = scene.copies[buffer];
        if (copy && memcmp(copy, work->buffers[buffer].data, work->buffers[buffer].bytes) != 0)
            status = fail(error, TARE_ERROR_INTERNAL,
                          "the group at node %" PRIu32 " wrote outside its results and workspace",
                          group->first);
        free(scene.copies[buffer]);
    }
    return status;
}

/* The plugin's commands are the work itself. */
static tare_status launch(const tare_device *device, void *commands, const tare_launch *request,
                          tare_fence *done, tare_error *error) {
    const tare_work *work = commands;
    tare_status status = TARE_OK;
    *done = 0;
    for (uint32_t i = 0; i < work->group_count && status == TARE_OK; i++) {
        tare_work one = *work;
        one.groups += i;
        one.group_count = 1;
        status = launch_group(device, &one, request, done, error);
    }
    return status;
}

static void run_shuffled(void *context, tare_task_function function, void *function_context,
                         uint32_t task_count) {
    (void)context;
    for (uint32_t task = task_count; task-- > 0;)
        function(function_context, task, task_count > 1 ? (task * 3 + 4) % SHUFFLED_WORKERS : 0);
}

static const char *environment(void *context, const char *name) {
    (void)context;
    return strcmp(name, "TARE_CPU_ISA") == 0 ? isa_name(watch.isa) : NULL;
}

static void close_watched(const tare_plugin *plugin) {
    (void)plugin;
    watch.real->close(watch.real);
}

void watch_configure(enum isa isa, bool is_shuffled) {
    watch.isa = isa;
    watch.is_shuffled = is_shuffled;
}

tare_status watch_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    watch.host = *host;
    watch.host.environment = environment;
    if (watch.is_shuffled) {
        watch.host.worker_count = SHUFFLED_WORKERS;
        watch.host.parallel = run_shuffled;
    }
    tare_status status = tare_plugin_open(&watch.host, &watch.real, error);
    if (status != TARE_OK)
        return status;
    watch.table = *watch.real;
    watch.table.launch = launch;
    watch.table.close = close_watched;
    *plugin = &watch.table;
    return TARE_OK;
}
