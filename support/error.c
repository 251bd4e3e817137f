#include "support/error.h"

#include "support/plain.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Drops a character that the end of the buffer cut in two. */
static void trim_cut_character(char *message, size_t length) {
    while (length > 0 && ((unsigned char)message[length - 1] & 0xC0) == 0x80)
        length--;
    if (length > 0 && (unsigned char)message[length - 1] >= 0xC0)
        message[length - 1] = '\0';
}

void error_set_list(tare_error *error, tare_status status, const char *format, va_list arguments) {
    if (!error)
        return;
    error->status = status;
    int length = vsnprintf(error->message, sizeof error->message, format, arguments);
    if (length >= (int)sizeof error->message)
        trim_cut_character(error->message, sizeof error->message - 1);
    make_plain(error->message);
}

void error_set(tare_error *error, tare_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, status, format, arguments);
    va_end(arguments);
}

void error_prefix(tare_error *error, const char *format, ...) {
    if (!error)
        return;
    tare_error cause = *error;
    tare_error prefix;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&prefix, cause.status, format, arguments);
    va_end(arguments);
    error_set(error, cause.status, "%s: %s", prefix.message, cause.message);
}

struct size_text size_text(uint64_t bytes) {
    static const char units[][4] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct size_text result;
    if (bytes < 1024) {
        snprintf(result.text, sizeof result.text, "%" PRIu64 " byte%s", bytes,
                 bytes == 1 ? "" : "s");
        return result;
    }
    int unit = 0;
    /* From 1,023.95 on, the figure would round to 1024.0. */
    for (; bytes >= (UINT64_C(1) << 20) - 51; bytes >>= 10)
        unit++;
    /* Integer arithmetic, so that the host's locale cannot change the decimal point. */
    unsigned tenths = (unsigned)((bytes * 10 + 512) >> 10);
    snprintf(result.text, sizeof result.text, "%u.%u %s", tenths / 10, tenths % 10, units[unit]);
    return result;
}
