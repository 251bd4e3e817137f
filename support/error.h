/* Filling in a caller's tare_error. */
#ifndef TARE_SUPPORT_ERROR_H
#define TARE_SUPPORT_ERROR_H

#include <stdarg.h>
#include <tare/base.h>

/* Records a failure in `error`, which may be null. The message is made plain, so that names from a
 * file leave it one line of text. */
void error_set(tare_error *error, tare_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void error_set_list(tare_error *error, tare_status status, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Puts "<text>: " before the message that is already there. */
void error_prefix(tare_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Records a failure and is its status. A macro, so that static analysis sees the value. */
#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), (tare_status)(status))

static inline tare_status fail_memory(tare_error *error, const char *action) {
    return fail(error, TARE_ERROR_MEMORY, "out of memory while %s", action);
}

/* A size for people, as "1.5 GiB" or "12 bytes". */
struct size_text {
    char text[32];
};
struct size_text size_text(uint64_t bytes);

#endif
