#include "support/handle.h"

#include "support/error.h"
#include "support/numbers.h"

#include <string.h>

enum { MAX_STRUCT_BYTES = 4096 };

tare_status options_read(void *options, size_t options_bytes, const void *given,
                         const char *type_name, tare_error *error) {
    memset(options, 0, options_bytes);
    if (!given)
        return TARE_OK;
    uint32_t given_bytes = *(const uint32_t *)given;
    if (given_bytes < sizeof given_bytes || given_bytes > MAX_STRUCT_BYTES)
        return fail(error, TARE_ERROR_ARGUMENT, "struct_size is %u; set it to sizeof(%s)",
                    given_bytes, type_name);
    for (size_t i = options_bytes; i < given_bytes; i++)
        if (((const char *)given)[i])
            return fail(
                error, TARE_ERROR_UNSUPPORTED,
                "%s sets a field at byte %zu, but this version of tare knows only %zu bytes",
                type_name, i, options_bytes);
    memcpy(options, given, min_u64(given_bytes, options_bytes));
    return TARE_OK;
}
