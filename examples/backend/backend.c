/* A whole plugin. Its device, "example", takes over softmax, and it adds the operator
 * "example.kth_smallest". docs/plugins.md walks through it.
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags tare) backend.c -lm -o libtare-example.so */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tare/plugin.h>

static tare_status fail(tare_error *error, tare_status status, const char *message) {
    if (error) {
        error->status = status;
        snprintf(error->message, sizeof error->message, "%s", message);
    }
    return status;
}

/* A row runs along the last axis, which is dense. The other axes may have any stride. */
static int64_t count_rows(const tare_view *view) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis + 1 < view->rank; axis++)
        count *= view->shape[axis];
    return count;
}

static float *row_of(const tare_view *view, int64_t row) {
    char *at = view->data;
    for (uint32_t axis = view->rank - 1; axis-- > 0; row /= view->shape[axis])
        at += row % view->shape[axis] * view->strides[axis];
    return (float *)at;
}

static int64_t width_of(const tare_view *view) {
    return view->shape[view->rank - 1];
}

/* ---- The custom operator: x [..., width] and an int32_t k, from 0 -> [..., 1] ---- */

static tare_status kth_shape(void *context, const tare_custom_call *call, tare_error *error) {
    (void)context;
    const tare_view *x = call->inputs[0];
    const int32_t *k = call->parameters;
    /* A symbolic width is negative, and so is refused too. */
    if (call->input_count != 1 || x->type != TARE_TYPE_F32 || call->parameter_bytes != sizeof *k ||
        *k < 0 || *k >= width_of(x))
        return fail(error, TARE_ERROR_ARGUMENT,
                    "needs f32 rows of a fixed width, and a k below it");
    call->result->type = TARE_TYPE_F32;
    call->result->rank = x->rank;
    memcpy(call->result->shape, x->shape, sizeof x->shape);
    call->result->shape[x->rank - 1] = 1;
    return TARE_OK;
}

static uint64_t kth_workspace(void *context, const tare_custom_call *call) {
    (void)context;
    return width_of(call->inputs[0]) * sizeof(float);
}

/* Hoare's selection, which reorders the values. */
static float select_value(float *values, int64_t count, int64_t k) {
    for (int64_t low = 0, high = count - 1; low < high;) {
        float pivot = values[k];
        int64_t left = low, right = high;
        while (left <= right) {
            if (values[left] < pivot) {
                left++;
            } else if (values[right] > pivot) {
                right--;
            } else {
                float moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < k ? left : low;
        high = k < left ? right : high;
    }
    return values[k];
}

static tare_status kth_run(void *context, const tare_custom_call *call, tare_error *error) {
    (void)context, (void)error;
    const tare_view *x = call->inputs[0];
    const int32_t *k = call->parameters;
    for (int64_t row = 0; row < count_rows(x); row++) {
        memcpy(call->workspace, row_of(x, row), width_of(x) * sizeof(float));
        *row_of(call->result, row) = select_value(call->workspace, width_of(x), *k);
    }
    return TARE_OK;
}

static const tare_custom kth_smallest = {.struct_size = sizeof kth_smallest,
                                         .name = "example.kth_smallest",
                                         .shape = kth_shape,
                                         .workspace = kth_workspace,
                                         .run = kth_run};
static const tare_custom *const customs[] = {&kth_smallest, NULL};

/* ---- The device ---- */

/* Plugins keep no mutable globals, since a process may hold several runtimes. */
struct plugin {
    tare_plugin table;
    tare_device device;
    const tare_device *devices[1];
    const tare_host *host;
};

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)device, (void)end;
    const tare_node *node = nodes[group->first];
    if (node->op != TARE_OP_SOFTMAX)
        return;
    group->node_count = 1;
    group->overwrites = node->inputs[0];
}

/* A GPU would record commands here. The work outlives them, and is all that this launch needs. */
static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *error) {
    (void)device, (void)error;
    *commands = (void *)work;
    return TARE_OK;
}

static void discard(const tare_device *device, void *commands) {
    (void)device, (void)commands;
}

/* An operand at the sizes of one launch. */
static tare_view bind(const tare_work *work, const tare_launch *request,
                      const tare_operand *operand) {
    tare_view view = {.rank = operand->rank,
                      .data = (char *)work->buffers[operand->buffer].data + operand->offset};
    for (uint32_t axis = 0; axis < view.rank; axis++) {
        int32_t symbol = operand->symbols[axis];
        view.shape[axis] = symbol == TARE_FIXED ? operand->shape[axis] : request->sizes[symbol];
        view.strides[axis] = operand->strides[axis];
    }
    return view;
}

struct softmax {
    tare_view x, result;
    uint32_t task_count;
};

static void softmax_task(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    const struct softmax *job = context;
    int64_t rows = count_rows(&job->x), width = width_of(&job->x);
    for (int64_t row = task; row < rows; row += job->task_count) {
        const float *x = row_of(&job->x, row);
        float *y = row_of(&job->result, row), largest = -INFINITY;
        double sum = 0;
        for (int64_t i = 0; i < width; i++)
            largest = fmaxf(largest, x[i]);
        for (int64_t i = 0; i < width; i++)
            sum += y[i] = expf(x[i] - largest);
        for (int64_t i = 0; i < width; i++)
            y[i] = (float)(y[i] / sum);
    }
}

static tare_status launch(const tare_device *device, void *commands, const tare_launch *request,
                          tare_fence *done, tare_error *error) {
    const tare_host *host = ((const struct plugin *)device->state)->host;
    const tare_work *work = commands;
    *done = 0; /* all is finished on return */
    for (uint32_t i = 0; i < work->group_count; i++) {
        if (__atomic_load_n(request->cancelled, __ATOMIC_RELAXED))
            return fail(error, TARE_ERROR_CANCELLED, "the run was cancelled");
        const tare_node *node = work->nodes[work->groups[i]->first];
        struct softmax job = {bind(work, request, node->inputs[0]),
                              bind(work, request, node->result), host->worker_count};
        host->parallel(host->context, softmax_task, &job, job.task_count);
    }
    return TARE_OK;
}

static void close_plugin(const tare_plugin *table) {
    struct plugin *own = (struct plugin *)table;
    const tare_allocator *allocator = own->host->allocator;
    allocator->release(allocator->context, own, sizeof *own);
}

static const tare_buffer_type host_memory = {
    .struct_size = sizeof host_memory, .flags = TARE_BUFFER_HOST, .name = "host", .alignment = 64};
static const tare_buffer_type *const buffer_types[] = {&host_memory};

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin, tare_error *error) {
    if (host->min_version > TARE_PLUGIN_VERSION || host->max_version < TARE_PLUGIN_VERSION)
        return fail(error, TARE_ERROR_UNSUPPORTED, "it was built for another version of tare");
    const tare_allocator *allocator = host->allocator;
    struct plugin *own = allocator->allocate(allocator->context, sizeof *own, 64);
    if (!own)
        return fail(error, TARE_ERROR_MEMORY, "out of memory while opening the example plugin");
    own->host = host;
    own->device = (tare_device){.struct_size = sizeof own->device,
                                .kind = TARE_DEVICE_LIBRARY,
                                .name = "example",
                                .description = "softmax in plain C",
                                .state = own,
                                .buffer_types = buffer_types,
                                .buffer_type_count = 1};
    own->devices[0] = &own->device;
    own->table = (tare_plugin){.struct_size = sizeof own->table,
                               .version = TARE_PLUGIN_VERSION,
                               .name = "example",
                               .devices = own->devices,
                               .device_count = 1,
                               .close = close_plugin,
                               .offer = offer,
                               .prepare = prepare,
                               .discard = discard,
                               .launch = launch,
                               .customs = customs};
    *plugin = &own->table;
    return TARE_OK;
}
