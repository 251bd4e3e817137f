/* Reads a file's header from front to back through a small buffer.
 *
 * The first failure sticks: later calls give null or zero, so a few fields can be read before one
 * check of `status`. */
#ifndef TARE_MODELS_FORMATS_READER_H
#define TARE_MODELS_FORMATS_READER_H

#include "models/formats/file.h"
#include "support/error.h"

#include <stddef.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Model files are little-endian, and tare uses their bytes as they are."
#endif

/* No reader goes further than this from where it started. */
#define READER_MAX_OFFSET (UINT64_C(256) << 20)
enum { READER_CHUNK_BYTES = 64 << 10 };

struct reader {
    const struct file *file;
    const tare_allocator *allocator;
    tare_error *error;
    tare_status status;
    char *buffer;
    char *next;
    size_t ready_bytes; /* from `next` on */
    uint64_t offset;    /* of `next` in the file */
    uint64_t start;
};

static inline struct reader reader_start(const struct file *file, uint64_t offset,
                                         const tare_allocator *allocator, tare_error *error) {
    return (struct reader){
        .file = file, .allocator = allocator, .error = error, .offset = offset, .start = offset};
}

/* Frees the buffer, and returns the status. */
tare_status reader_finish(struct reader *reader);

/* Records a failure, unless there is one already. */
void reader_fail(struct reader *reader, tare_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void reader_fail_memory(struct reader *reader);

/* Fails unless the file goes on for `bytes`. */
bool reader_expect(struct reader *reader, uint64_t bytes);
/* Makes the next `bytes` ready, and as many more as fit the buffer. */
bool reader_fill(struct reader *reader, uint64_t bytes);

static inline void reader_skip(struct reader *reader, uint64_t bytes) {
    if (bytes < reader->ready_bytes) {
        reader->next += bytes;
        reader->ready_bytes -= bytes;
        reader->offset += bytes;
    } else if (reader_expect(reader, bytes)) {
        reader->ready_bytes = 0;
        reader->offset += bytes;
    }
}

/* The next `bytes`, which the caller may change, until the next call. */
static inline char *reader_take(struct reader *reader, uint64_t bytes) {
    if (reader->status || (bytes >= reader->ready_bytes && !reader_fill(reader, bytes)))
        return NULL;
    char *taken = reader->next;
    reader_skip(reader, bytes);
    return taken;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t reader_unsigned(struct reader *reader, size_t bytes) {
    uint64_t number = 0;
    const char *taken = reader_take(reader, bytes);
    if (taken)
        memcpy(&number, taken, bytes);
    return number;
}

#endif
