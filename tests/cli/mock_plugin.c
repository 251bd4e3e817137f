/* The runtime's mock card as a plugin file, set up by the environment:
 *
 *     MOCK_DEVICE           card0 (default), or cpu for the CPU plugin itself
 *     MOCK_DECLINES         if it is set, the card declines to rotate
 *     MOCK_PIPELINE_BYTES   what each pipeline really takes; it is estimated at 1,000
 *     MOCK_FAULT            wrong, past-result, past-workspace or crash, after each launch */
#include "tests/common.h"
#include "tests/runtime/mocks.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

static tare_plugin honest;

/* Only split weights need it, and these devices split none. */
void *test_memory(size_t bytes) {
    (void)bytes;
    abort();
}

static bool is_set(const char *variable, const char *value) {
    const char *found = getenv(variable);
    return found && strcmp(found, value) == 0;
}

static char *memory_of(const tare_work *work, uint32_t index) {
    const tare_buffer *buffer = &work->buffers[index];
    return buffer->data ? buffer->data : buffer->handle;
}

/* Both devices' commands are the work itself. */
static tare_status launch_badly(const tare_device *device, void *commands,
                                const tare_launch *launch, tare_fence *done, tare_error *failure) {
    tare_status status = honest.launch(device, commands, launch, done, failure);
    if (!status && *done)
        status = honest.wait(device, *done, failure);
    *done = 0;
    const tare_work *work = commands;
    const tare_group *group = work->groups[work->group_count - 1];
    const tare_operand *result = work->nodes[group->first + group->node_count - 1]->result;
    char *values = memory_of(work, result->buffer) + result->offset;
    if (is_set("MOCK_FAULT", "wrong"))
        *(float *)values += 100;
    if (is_set("MOCK_FAULT", "past-result"))
        values[result->shape[0] * result->strides[0]] ^= 1;
    if (is_set("MOCK_FAULT", "past-workspace"))
        memory_of(work,
                  group->workspace_buffer)[group->workspace_offset + group->workspace_bytes] ^= 1;
    if (is_set("MOCK_FAULT", "crash"))
        raise(SIGKILL);
    return status;
}

tare_status tare_plugin_open(const tare_host *host, const tare_plugin **plugin,
                             tare_error *failure) {
    const char *bytes = getenv("MOCK_PIPELINE_BYTES");
    mock_record.priced_bytes = 1000;
    mock_record.true_bytes = bytes ? strtoull(bytes, NULL, 10) : mock_record.priced_bytes;
    mock_record.declined_op = getenv("MOCK_DECLINES") ? TARE_OP_ROTATE : 0;
    tare_plugin_entry entry = card0_open;
    if (is_set("MOCK_DEVICE", "cpu"))
        entry = (tare_plugin_entry)dlsym(
            dlopen(TARE_BUILD_DIR "/lib/tare/libtare-cpu.so", RTLD_NOW), "tare_plugin_open");
    tare_status status = entry(host, plugin, failure);
    if (status)
        return status;
    tare_plugin *table = (tare_plugin *)*plugin;
    table->notes = "it only pretends";
    honest = *table;
    if (getenv("MOCK_FAULT"))
        table->launch = launch_badly;
    return TARE_OK;
}
