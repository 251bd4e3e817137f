/* Buffers of any device's buffer types. */
#ifndef TARE_DEVICES_BUFFERS_H
#define TARE_DEVICES_BUFFERS_H

#include "runtime/runtime.h"

static inline const tare_buffer_type *kind_type(struct memory_kind kind) {
    static const tare_buffer_type plain = {.flags = TARE_BUFFER_HOST, .alignment = 1};
    return kind.device ? kind.device->own->buffer_types[kind.type] : &plain;
}

static inline bool kind_is_host(struct memory_kind kind) {
    return kind_type(kind)->flags & TARE_BUFFER_HOST;
}

static inline bool kind_is_reachable(struct memory_kind kind) {
    return kind_type(kind)->flags & (TARE_BUFFER_HOST | TARE_BUFFER_MAPPED);
}

static inline uint32_t kind_pool(struct memory_kind kind) {
    return kind.device && kind_type(kind)->in_device_pool ? kind.device->pool : HOST_POOL;
}

/* With no bytes, or on failure, the buffer is left empty; destroying that does nothing. */
tare_status buffer_create(tare_runtime *runtime, struct memory_kind kind, uint64_t bytes,
                          const char *purpose, tare_buffer *buffer, tare_error *error);
void buffer_destroy(tare_runtime *runtime, struct memory_kind kind, tare_buffer *buffer);

/* Fills a new buffer with zeros, which also makes the system commit its pages. */
tare_status buffer_commit(tare_runtime *runtime, struct memory_kind kind, const tare_buffer *buffer,
                          tare_error *error);

#endif
