#include "tests/runtime/mocks.h"

#include "support/error.h"
#include "support/memory.h"
#include "tests/runtime/harness.h"

#include <dlfcn.h>

struct mock_record mock_record;

struct mock {
    tare_plugin table;
    tare_device device;
    const tare_device *devices[1];
    const tare_host *host;
    void *library;
    const tare_plugin *cpu;
    bool is_picky;

    /* What the card has been given and has not done: one or the other. */
    tare_copy copy;
    const tare_work *work;
    tare_launch launch;
};

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    const struct mock *mock = device->state;
    if (!mock->is_picky || nodes[group->first]->op >= TARE_OP_RELU)
        mock->cpu->offer(mock->cpu->devices[0], nodes, end, group);
}

static void layout(const tare_device *device, const tare_operand *state,
                   const tare_node *const *uses, uint32_t use_count, tare_layout *chosen) {
    const struct mock *mock = device->state;
    mock->cpu->layout(mock->cpu->devices[0], state, uses, use_count, chosen);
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
        if (result->last_use >= group->first && result->last_use < end &&
            !(old && old->storage == result->storage))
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

static tare_status card_create(const tare_device *device, uint32_t type, uint64_t bytes,
                               tare_buffer *buffer, tare_error *failure) {
    const tare_allocator *allocator = ((struct mock *)device->state)->host->allocator;
    void *memory = allocator->allocate(allocator->context, bytes, CARD_ALIGNMENT);
    if (!memory)
        return fail_memory(failure, "making a buffer");
    *buffer = (tare_buffer){memory, type == 1 ? memory : NULL, bytes};
    mock_record.card_bytes += type == 0 ? bytes : 0;
    mock_record.card_peak_bytes = max_u64(mock_record.card_peak_bytes, mock_record.card_bytes);
    return TARE_OK;
}

static void card_destroy(const tare_device *device, const tare_buffer *buffer) {
    const tare_allocator *allocator = ((struct mock *)device->state)->host->allocator;
    mock_record.card_bytes -= buffer->data ? 0 : buffer->bytes;
    allocator->release(allocator->context, buffer->handle, buffer->bytes);
}

static tare_status card_copy(const tare_device *device, const tare_copy *copy, tare_fence *done,
                             tare_error *failure) {
    (void)failure;
    struct mock *mock = device->state;
    mock->copy = *copy;
    mock->work = NULL;
    *done = 1;
    return TARE_OK;
}

static tare_status card_launch(const tare_device *device, void *commands, const tare_launch *launch,
                               tare_fence *done, tare_error *failure) {
    (void)failure;
    struct mock *mock = device->state;
    mock->work = commands;
    mock->launch = *launch;
    *done = 1;
    return TARE_OK;
}

static tare_status card_wait(const tare_device *device, tare_fence fence, tare_error *failure) {
    (void)fence;
    const struct mock *mock = device->state;
    if (mock_record.is_card_lost)
        return fail(failure, TARE_ERROR_DEVICE, "the card is gone");
    if (mock->work) {
        enum { BUFFER_COUNT = 4 }; /* no weight stays where it lies */
        tare_buffer buffers[BUFFER_COUNT];
        tare_work work = *mock->work;
        for (int i = 0; i < BUFFER_COUNT; i++)
            buffers[i] = (tare_buffer){NULL, work.buffers[i].handle, work.buffers[i].bytes};
        work.buffers = buffers;
        return compute(mock, &work, &mock->launch, failure);
    }
    const tare_copy *copy = &mock->copy;
    char *to = (char *)copy->to->handle + copy->to_offset;
    if (copy->from)
        memcpy(to, (char *)copy->from->handle + copy->from_offset, copy->bytes);
    else
        memset(to, 0, copy->bytes);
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

tare_status card_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    static const tare_buffer_type local = {sizeof local, 0, "local", 1, CARD_ALIGNMENT, 0, 0};
    static const tare_buffer_type pinned = {sizeof pinned, TARE_BUFFER_MAPPED, "pinned", 0, 64, 0, 0};
    static const tare_buffer_type *const types[] = {&local, &pinned};
    tare_status status = open_mock("card", host, plugin, failure);
    if (status)
        return status;
    struct mock *mock = (struct mock *)*plugin;
    mock->device.kind = TARE_DEVICE_GPU;
    mock->device.buffer_types = types;
    mock->device.buffer_type_count = COUNT_OF(types);
    mock->device.pool_bytes = CARD_BYTES;
    mock->table.launch = card_launch;
    mock->table.wait = card_wait;
    mock->table.buffer_create = card_create;
    mock->table.buffer_destroy = card_destroy;
    mock->table.copy = card_copy;
    return TARE_OK;
}
