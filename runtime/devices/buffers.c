#include "runtime/devices/buffers.h"

#include "runtime/devices/allocator.h"
#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

enum { HOST_ALIGNMENT = 4096, SMALLEST_PAGE_BYTES = 4096 };

tare_status buffer_create(tare_runtime *runtime, struct memory_kind kind, uint64_t bytes,
                          const char *purpose, tare_buffer *buffer, tare_error *error) {
    *buffer = (tare_buffer){0};
    if (!bytes)
        return TARE_OK;
    tare_buffer created = {.bytes = bytes};
    tare_status status = TARE_OK;
    if (kind_is_host(kind)) {
        created.data =
            runtime->allocator.allocate(runtime->allocator.context, bytes, HOST_ALIGNMENT);
        if (!created.data)
            status = fail(error, TARE_ERROR_MEMORY, "out of memory");
    } else {
        status =
            kind.device->plugin->buffer_create(kind.device->own, kind.type, bytes, &created, error);
    }
    if (status)
        error_prefix(error, "cannot allocate %s for %s", size_text(bytes).text, purpose);
    else
        *buffer = created;
    return status;
}

void buffer_destroy(tare_runtime *runtime, struct memory_kind kind, tare_buffer *buffer) {
    if (!buffer->bytes)
        return;
    if (kind_is_host(kind))
        runtime->allocator.release(runtime->allocator.context, buffer->data, buffer->bytes);
    else if (!runtime_is_inherited(runtime))
        kind.device->plugin->buffer_destroy(kind.device->own, buffer);
    *buffer = (tare_buffer){0};
}

struct clearing {
    const tare_buffer *buffer;
    bool is_zero; /* then one store to each page is enough */
};

static void clear_part(void *context, uint32_t task, uint32_t worker) {
    (void)worker;
    const struct clearing *clearing = context;
    uint64_t first = (uint64_t)task * HUGE_PAGE_BYTES;
    uint64_t bytes = min_u64(HUGE_PAGE_BYTES, clearing->buffer->bytes - first);
    char *part = (char *)clearing->buffer->data + first;
    if (clearing->is_zero)
        for (uint64_t i = 0; i < bytes; i += SMALLEST_PAGE_BYTES)
            part[i] = 0;
    else
        memset(part, 0, bytes);
}

tare_status buffer_commit(tare_runtime *runtime, struct memory_kind kind, const tare_buffer *buffer,
                          tare_error *error) {
    if (buffer->bytes && !buffer->data) {
        tare_copy fill = {.struct_size = sizeof fill, .to = buffer, .bytes = buffer->bytes};
        tare_fence done = 0;
        tare_status status = kind.device->plugin->copy(kind.device->own, &fill, &done, error);
        return status ? status : device_wait(kind.device, done, error);
    }
    struct clearing clearing = {
        buffer, kind_is_host(kind) && allocator_gives_zeros(&runtime->allocator, buffer->bytes)};
    workers_run(runtime->workers, clear_part, &clearing,
                (uint32_t)divide_up(buffer->bytes, HUGE_PAGE_BYTES));
    return TARE_OK;
}
