/* What the public objects share: reference counts, and option structs that grow. */
#ifndef TARE_SUPPORT_HANDLE_H
#define TARE_SUPPORT_HANDLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <tare/base.h>

/* Counts the references beyond the first, so a zeroed object has one. */
struct references {
    atomic_uint_fast64_t extra;
};

static inline void references_add(struct references *references) {
    atomic_fetch_add_explicit(&references->extra, 1, memory_order_relaxed);
}

/* True if that was the last. */
static inline bool references_drop(struct references *references) {
    return atomic_fetch_sub_explicit(&references->extra, 1, memory_order_acq_rel) == 0;
}

/* Copies a struct that begins with `struct_size`, or null, into this build's version of it. Fields
 * that the caller's version lacks become zero; setting one that this version lacks is an error. */
tare_status options_read(void *options, size_t options_bytes, const void *given,
                         const char *type_name, tare_error *error);

#endif
