#include "tests/runtime/mocks.h"

#include "support/error.h"
#include "support/memory.h"
#include "tests/runtime/harness.h"

#include <dlfcn.h>

struct mock_record mock_record;

enum { COPY_SLOTS = 2, LAUNCH_FENCE = COPY_SLOTS + 1 };

struct mock {
    tare_plugin table;
    tare_device device;
    const tare_device *devices[1];
    const tare_host *host;
    void *library;
    const tare_plugin *cpu;
    bool is_picky;

    int card; /* -1 for the others */
    tare_buffer_type types[2];
    const tare_buffer_type *type_list[2];

    /* What the card has been given and has not done. A copy's fence is its slot plus 1. */
    tare_copy copies[COPY_SLOTS];
    const tare_work *work;
    tare_launch launch;
};

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    const struct mock *mock = device->state;
    tare_op op = nodes[group->first]->op;
    if ((mock->is_picky && op < TARE_OP_RELU) || (mock->card >= 0 && op == mock_record.declined_op))
        return;
    mock->cpu->offer(mock->cpu->devices[0], nodes, end, group);
    group->pipeline_count = mock->card >= 0;
    group->pipelines[0] = op;
}

static void layout(const tare_device *device, const tare_operand *state,
                   const tare_node *const *uses, uint32_t use_count, tare_layout *chosen) {
    const struct mock *mock = device->state;
    mock->cpu->layout(mock->cpu->devices[0], state, uses, use_count, chosen);
}

static tare_status exchange(const tare_device *device, const tare_exchange *rows,
                            tare_error *failure) {
    const struct mock *mock = device->state;
    tare_exchange exposed = *rows;
    exposed.buffer =
        &(tare_buffer){.data = rows->buffer->data ? rows->buffer->data : rows->buffer->handle};
    return mock->cpu->exchange(mock->cpu->devices[0], &exposed, failure);
}

static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *failure) {
    (void)device, (void)failure;
    *commands = (void *)work;
    return TARE_OK;
}

static void discard(const tare_device *device, void *commands) {
    (void)device, (void)commands;
}

static tare_status compute(const struct mock *mock, const tare_work *work,
                           const tare_launch *launch, tare_error *failure) {
    const tare_device *device = mock->cpu->devices[0];
    void *commands;
    tare_fence done;
    tare_status status = mock->cpu->prepare(device, work, &commands, failure);
    if (status)
        return status;
    status = mock->cpu->launch(device, commands, launch, &done, failure);
    mock->cpu->discard(device, commands);
    return status;
}

static void poison(const tare_work *work, uint32_t buffer, uint64_t offset, uint64_t bytes) {
    if (bytes)
        memset((char *)work->buffers[buffer].data + offset, 0xFF, bytes);
    mock_record.poisoned_bytes += bytes;
}

static void poison_result(const tare_work *work, const tare_operand *result) {
    uint64_t bytes = tare_type_describe(result->type)->block_bytes;
    for (uint32_t axis = 0; axis < result->rank; axis++)
        bytes *= result->shape[axis];
    poison(work, result->buffer, result->offset, bytes);
}

static tare_status run_poisoned(const struct mock *mock, tare_work work, const tare_launch *launch,
                                tare_error *failure) {
    const tare_group *group = work.groups[0];
    uint32_t end = group->first + group->node_count;
    const tare_operand *last = work.nodes[end - 1]->result, *old = group->overwrites;
    if (old && (old->buffer != last->buffer || old->offset != last->offset))
        old = NULL;
    mock_record.in_place_count += old != NULL;
    for (uint32_t n = group->first; n < end; n++) {
        const tare_operand *result = work.nodes[n]->result;
        if (result->last_use >= end && result->last_use != TARE_FOREVER && !(old && result == last))
            poison_result(&work, result);
    }
    poison(&work, group->workspace_buffer, group->workspace_offset, group->workspace_bytes);
    tare_status status = compute(mock, &work, launch, failure);
    poison(&work, group->workspace_buffer, group->workspace_offset, group->workspace_bytes);
    for (uint32_t n = 0; n < group->first; n++) {
        const tare_operand *result = work.nodes[n]->result;
        if (work.buffers[result->buffer].data && result->last_use >= group->first &&
            result->last_use < end && !(old && old->storage == result->storage))
            poison_result(&work, result);
    }
    return status;
}

static tare_status launch_poisoned(const tare_device *device, void *commands,
                                   const tare_launch *launch, tare_fence *done,
                                   tare_error *failure) {
    const tare_work *whole = commands;
    tare_work work = *whole;
    work.group_count = 1;
    tare_status status = TARE_OK;
    for (; !status && work.groups < whole->groups + whole->group_count; work.groups++)
        status = run_poisoned(device->state, work, launch, failure);
    *done = 0;
    return status;
}

static void charge(const struct mock *mock, uint64_t bytes) {
    uint64_t *peak_bytes = &mock_record.cards[mock->card].peak_bytes;
    *peak_bytes = max_u64(*peak_bytes, mock_record.cards[mock->card].bytes += bytes);
}

static tare_status card_create(const tare_device *device, uint32_t type, uint64_t bytes,
                               tare_buffer *buffer, tare_error *failure) {
    const struct mock *mock = device->state;
    const tare_allocator *allocator = mock->host->allocator;
    if (mock->types[type].max_bytes && bytes > mock->types[type].max_bytes)
        return fail(failure, TARE_ERROR_INTERNAL, "the buffer is too large");
    void *memory = allocator->allocate(allocator->context, bytes, CARD_ALIGNMENT);
    if (!memory)
        return fail_memory(failure, "making a buffer");
    *buffer = (tare_buffer){memory, type == 1 ? memory : NULL, bytes};
    charge(mock, type == 0 ? bytes : 0);
    return TARE_OK;
}

static void card_destroy(const tare_device *device, const tare_buffer *buffer) {
    const struct mock *mock = device->state;
    charge(mock, buffer->data ? 0 : -buffer->bytes);
    mock->host->allocator->release(mock->host->allocator->context, buffer->handle, buffer->bytes);
}

static void card_price(const tare_device *device, tare_pipeline_set *set) {
    (void)device;
    set->pool_bytes = set->count * mock_record.priced_bytes;
    set->method = "estimate";
}

static tare_status card_compile(const tare_device *device, tare_pipeline_set *set, void **pipelines,
                                tare_error *failure) {
    const struct mock *mock = device->state;
    uint64_t *bytes = memory_allocate(mock->host->allocator, 1, sizeof *bytes);
    if (!bytes)
        return fail_memory(failure, "compiling");
    set->pool_bytes = *bytes = set->count * mock_record.true_bytes;
    set->method = "counted";
    charge(mock, *bytes);
    mock_record.compile_count++;
    *pipelines = bytes;
    return TARE_OK;
}

static void card_unload(const tare_device *device, void *pipelines) {
    charge(device->state, -*(uint64_t *)pipelines);
    memory_free(pipelines);
}

static tare_status card_copy(const tare_device *device, const tare_copy *copy, tare_fence *done,
                             tare_error *failure) {
    struct mock *mock = device->state;
    mock_record.overlap_count += mock->work != NULL;
    for (*done = 1; *done <= COPY_SLOTS; ++*done) {
        if (!mock->copies[*done - 1].to) {
            mock->copies[*done - 1] = *copy;
            return TARE_OK;
        }
    }
    return fail(failure, TARE_ERROR_INTERNAL, "too many copies are in flight");
}

static tare_status card_launch(const tare_device *device, void *commands, const tare_launch *launch,
                               tare_fence *done, tare_error *failure) {
    struct mock *mock = device->state;
    mock->work = commands;
    mock->launch = *launch;
    *done = LAUNCH_FENCE;
    return mock->work->pipelines ? TARE_OK : fail(failure, TARE_ERROR_INTERNAL, "no pipelines");
}

/* The CPU plugin knows neither handles nor parts, so a split weight is put together behind it. */
static void expose(const tare_work *work, const tare_operand *operand, tare_buffer *buffers) {
    buffers[operand->buffer] = work->buffers[operand->buffer];
    buffers[operand->buffer].data = work->buffers[operand->buffer].handle;
    if (!operand->part_rows)
        return;
    char *whole = buffers[operand->buffer].data =
        test_memory(operand->shape[0] * operand->strides[0]);
    for (int64_t row = 0; row < operand->shape[0]; row++)
        memcpy(whole + row * operand->strides[0],
               (char *)work->buffers[operand->buffer + row / operand->part_rows].handle +
                   row % operand->part_rows * operand->strides[0],
               operand->strides[0]);
}

static tare_status card_compute(const struct mock *mock, tare_work work, tare_error *failure) {
    tare_buffer buffers[512];
    for (uint32_t g = 0; g < work.group_count; g++) {
        const tare_group *group = work.groups[g];
        expose(&work, &(tare_operand){.buffer = group->workspace_buffer}, buffers);
        for (uint32_t n = group->first; n < group->first + group->node_count; n++) {
            expose(&work, work.nodes[n]->result, buffers);
            for (uint32_t i = 0; i < work.nodes[n]->input_count; i++)
                if (work.nodes[n]->inputs[i])
                    expose(&work, work.nodes[n]->inputs[i], buffers);
        }
    }
    work.buffers = buffers;
    return compute(mock, &work, &mock->launch, failure);
}

static tare_status card_wait(const tare_device *device, tare_fence fence, tare_error *failure) {
    struct mock *mock = device->state;
    if (mock_record.is_card_lost)
        return fail(failure, TARE_ERROR_DEVICE, "the card is gone");
    if (fence == LAUNCH_FENCE) {
        const tare_work *work = mock->work;
        mock->work = NULL;
        return card_compute(mock, *work, failure);
    }
    tare_copy *copy = &mock->copies[fence - 1];
    char *to = (char *)copy->to->handle + copy->to_offset;
    if (copy->from)
        memcpy(to, (char *)copy->from->handle + copy->from_offset, copy->bytes);
    else
        memset(to, 0, copy->bytes);
    copy->to = NULL;
    return TARE_OK;
}

static void close_mock(const tare_plugin *plugin) {
    struct mock *mock = (struct mock *)plugin;
    if (mock->cpu)
        mock->cpu->close(mock->cpu);
    dlclose(mock->library);
    memory_free(mock);
}

static tare_status open_mock(const char *name, const tare_host *host, const tare_plugin **plugin,
                             tare_error *failure) {
    struct mock *mock = memory_allocate(host->allocator, 1, sizeof *mock);
    if (!mock)
        return fail_memory(failure, "opening a mock");
    mock->host = host;
    mock->card = -1;
    mock->library = dlopen(PLUGIN_FOLDER "/libtare-cpu.so", RTLD_NOW);
    tare_plugin_entry entry = (tare_plugin_entry)dlsym(mock->library, "tare_plugin_open");
    tare_status status = entry(host, &mock->cpu, failure);
    if (status) {
        close_mock(&mock->table);
        return status;
    }
    mock->is_picky = strcmp(name, "picky") == 0;
    mock->device = *mock->cpu->devices[0];
    mock->device.kind = TARE_DEVICE_LIBRARY;
    mock->device.name = name;
    mock->device.state = mock;
    mock->devices[0] = &mock->device;
    mock->table = (tare_plugin){.struct_size = sizeof mock->table,
                                .version = TARE_PLUGIN_VERSION,
                                .name = name,
                                .devices = mock->devices,
                                .device_count = 1,
                                .close = close_mock,
                                .offer = offer,
                                .layout = layout,
                                .exchange = exchange,
                                .prepare = prepare,
                                .discard = discard,
                                .launch = launch_poisoned};
    *plugin = &mock->table;
    return TARE_OK;
}

tare_status poison_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    return open_mock("poison", host, plugin, failure);
}

tare_status picky_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    return open_mock("picky", host, plugin, failure);
}

static tare_status open_card(int card, const tare_host *host, const tare_plugin **plugin,
                             tare_error *failure) {
    tare_status status = open_mock(card ? "card1" : "card0", host, plugin, failure);
    if (status)
        return status;
    struct mock *mock = (struct mock *)*plugin;
    mock->card = card;
    for (int i = 0; i < 2; i++) {
        mock->types[i] = (tare_buffer_type){.struct_size = sizeof(tare_buffer_type),
                                            .flags = i ? TARE_BUFFER_MAPPED : 0,
                                            .name = i ? "pinned" : "local",
                                            .in_device_pool = !i,
                                            .alignment = CARD_ALIGNMENT,
                                            .max_bytes = mock_record.max_buffer_bytes};
        mock->type_list[i] = &mock->types[i];
    }
    mock->device.kind = TARE_DEVICE_GPU;
    mock->device.buffer_types = mock->type_list;
    mock->device.buffer_type_count = 2;
    mock->device.pool_bytes = CARD_BYTES;
    mock->table.launch = card_launch;
    mock->table.wait = card_wait;
    mock->table.buffer_create = card_create;
    mock->table.buffer_destroy = card_destroy;
    mock->table.copy = card_copy;
    mock->table.price = card_price;
    mock->table.compile = card_compile;
    mock->table.unload = card_unload;
    return TARE_OK;
}

tare_status card0_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    return open_card(0, host, plugin, failure);
}

tare_status card1_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    return open_card(1, host, plugin, failure);
}

const tare_plugin_entry all_mocks[] = {poison_open, picky_open, card0_open, card1_open, NULL};

tare_costs mock_card_costs(const char *device, double factor) {
    return (tare_costs){.struct_size = sizeof(tare_costs),
                        .device = device,
                        .launch_seconds = 1e-6,
                        .node_seconds = 1e-7,
                        .bytes_per_second = 1e9 * factor,
                        .attention_bytes_per_second = 1e9 * factor,
                        .attention_operations_per_second = 2e9 * factor,
                        .copy_seconds = 1e-6,
                        .copy_bytes_per_second = 0.5e9,
                        .product_bytes_per_second = {1e9 * factor},
                        .product_operations_per_second = {4e9 * factor}};
}

tare_costs mock_cpu_costs(void) {
    return mock_card_costs("cpu", 1);
}
