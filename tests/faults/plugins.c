#include "tests/faults/plugins.h"

#include "support/error.h"
#include "tests/faults/injector.h"
#include "tests/runtime/mocks.h"

/* ---- The faulty card ---- */

static const tare_plugin *card;

static tare_status consult(const char *name, tare_error *failure) {
    return injector_strikes(INJECT_PLUGIN, name)
               ? fail(failure, TARE_ERROR_FILE, "a fault was injected in %s", name)
               : TARE_OK;
}

#define FAULTY(name, parameters, arguments)                                                        \
    static tare_status faulty_##name parameters {                                                  \
        tare_status status = consult(#name, failure);                                              \
        return status ? status : card->name arguments;                                             \
    }

FAULTY(exchange, (const tare_device *device, const tare_exchange *rows, tare_error *failure),
       (device, rows, failure))
FAULTY(prepare,
       (const tare_device *device, const tare_work *work, void **commands, tare_error *failure),
       (device, work, commands, failure))
FAULTY(launch,
       (const tare_device *device, void *commands, const tare_launch *launch, tare_fence *done,
        tare_error *failure),
       (device, commands, launch, done, failure))
FAULTY(buffer_create,
       (const tare_device *device, uint32_t type, uint64_t bytes, tare_buffer *buffer,
        tare_error *failure),
       (device, type, bytes, buffer, failure))
FAULTY(copy,
       (const tare_device *device, const tare_copy *copy, tare_fence *done, tare_error *failure),
       (device, copy, done, failure))
FAULTY(compile,
       (const tare_device *device, tare_pipeline_set *set, void **pipelines, tare_error *failure),
       (device, set, pipelines, failure))

/* Even a wait that fails returns only once the work has ended. */
static tare_status faulty_wait(const tare_device *device, tare_fence fence, tare_error *failure) {
    tare_status status = card->wait(device, fence, failure);
    return status ? status : consult("wait", failure);
}

static void close_card(const tare_plugin *plugin) {
    (void)plugin;
    card->close(card);
}

tare_status faulty_card_open(const tare_host *host, const tare_plugin **plugin,
                             tare_error *failure) {
    static tare_plugin table;
    tare_status status = consult("open", failure);
    if (status || (status = card0_open(host, &card, failure)))
        return status;
    table = *card;
    table.close = close_card;
    table.exchange = faulty_exchange;
    table.prepare = faulty_prepare;
    table.launch = faulty_launch;
    table.wait = faulty_wait;
    table.buffer_create = faulty_buffer_create;
    table.copy = faulty_copy;
    table.compile = faulty_compile;
    *plugin = &table;
    return TARE_OK;
}

/* ---- The idle CPU ---- */

static void offer(const tare_device *device, const tare_node *const *nodes, uint32_t end,
                  tare_group *group) {
    (void)device, (void)nodes, (void)end;
    group->node_count = 1;
}

static tare_status prepare(const tare_device *device, const tare_work *work, void **commands,
                           tare_error *failure) {
    (void)device, (void)work, (void)commands;
    return consult("prepare", failure);
}

static void discard(const tare_device *device, void *commands) {
    (void)device, (void)commands;
}

static tare_status launch(const tare_device *device, void *commands, const tare_launch *request,
                          tare_fence *done, tare_error *failure) {
    (void)device, (void)commands, (void)request;
    *done = 0;
    return consult("launch", failure);
}

tare_status idle_cpu_open(const tare_host *host, const tare_plugin **plugin, tare_error *failure) {
    (void)host, (void)failure;
    static const tare_buffer_type memory = {sizeof memory, TARE_BUFFER_HOST, "host",
                                            .alignment = 64};
    static const tare_buffer_type *const types[] = {&memory};
    static const tare_device device = {sizeof device,         TARE_DEVICE_CPU,       "cpu", "idle",
                                       .buffer_types = types, .buffer_type_count = 1};
    static const tare_device *const devices[] = {&device};
    static const tare_plugin table = {.struct_size = sizeof table,
                                      .version = TARE_PLUGIN_VERSION,
                                      .name = "cpu",
                                      .devices = devices,
                                      .device_count = 1,
                                      .offer = offer,
                                      .prepare = prepare,
                                      .discard = discard,
                                      .launch = launch};
    *plugin = &table;
    return TARE_OK;
}
