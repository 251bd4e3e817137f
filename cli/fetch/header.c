/* A GGUF header does not state its length, so it is stepped through while it arrives. This only
 * finds its end: at anything odd it stops, and the model reader then says what is wrong. */
#include "cli/fetch/header.h"

#include "cli/fetch/archive.h"
#include "support/error.h"
#include "support/numbers.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MIN_REQUEST_STEPS = 16, MAX_HEADER_BYTES = 256 << 20, MAX_DEPTH = 8 };
enum { ZIP_MAGIC = 0x04034B50, GGUF_MAGIC = 0x46554747, GGUF_STRING = 8 };

/* By GGUF value type; 0 for a string and for an array. */
static const uint8_t SCALAR_BYTES[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

struct cursor {
    struct client *client;
    const struct remote_file *file;
    int descriptor;
    uint64_t position, downloaded;
    bool stopped;
    tare_status status;
    tare_error *error;
};

/* Moves on, and sees to it that everything passed has been downloaded. */
static void skip(struct cursor *cursor, uint64_t bytes) {
    cursor->position = saturating_add(cursor->position, bytes);
    if (cursor->position > min_u64(cursor->file->bytes, MAX_HEADER_BYTES))
        cursor->stopped = true;
    if (cursor->stopped || cursor->position <= cursor->downloaded)
        return;
    uint64_t step = cursor->client->step_bytes;
    uint64_t end = cursor->downloaded ? 2 * cursor->downloaded + MIN_REQUEST_STEPS * step : step;
    end = min_u64(max_u64(end, cursor->position), cursor->file->bytes);
    cursor->status = client_read(cursor->client, cursor->file, cursor->downloaded, end,
                                 cursor->descriptor, NULL, cursor->error);
    cursor->stopped = cursor->status != TARE_OK;
    cursor->downloaded = end;
}

/* 0 once the cursor has stopped. */
static uint64_t read_number(struct cursor *cursor, int bytes) {
    uint64_t number = 0;
    skip(cursor, bytes);
    if (!cursor->stopped &&
        pread(cursor->descriptor, &number, bytes, (off_t)cursor->position - bytes) != bytes) {
        cursor->status = fail(cursor->error, TARE_ERROR_FILE, "cannot read the header back");
        cursor->stopped = true;
    }
    return le64toh(number);
}

static void skip_string(struct cursor *cursor) {
    skip(cursor, read_number(cursor, 8));
}

static void skip_values(struct cursor *cursor, uint64_t type, uint64_t count, int depth) {
    if (type >= COUNT_OF(SCALAR_BYTES) || depth > MAX_DEPTH)
        cursor->stopped = true;
    else if (SCALAR_BYTES[type])
        skip(cursor, saturating_multiply(count, SCALAR_BYTES[type]));
    for (; count && !cursor->stopped && !SCALAR_BYTES[type]; count--) {
        if (type == GGUF_STRING) {
            skip_string(cursor);
        } else {
            uint64_t item_type = read_number(cursor, 4);
            skip_values(cursor, item_type, read_number(cursor, 8), depth + 1);
        }
    }
}

static void skip_gguf(struct cursor *cursor) {
    uint64_t tensor_count = read_number(cursor, 8), key_count = read_number(cursor, 8);
    for (; key_count && !cursor->stopped; key_count--) {
        skip_string(cursor);
        skip_values(cursor, read_number(cursor, 4), 1, 0);
    }
    for (; tensor_count && !cursor->stopped; tensor_count--) {
        skip_string(cursor);
        uint64_t rank = read_number(cursor, 4);
        skip(cursor, 8 * rank + 4 + 8); /* shape, type and offset */
    }
}

tare_status header_download(struct client *client, const struct remote_file *file, int descriptor,
                            tare_error *error) {
    struct cursor cursor = {client, file, descriptor, .error = error};
    /* GGUF has its magic and version where safetensors has the length of its header. */
    uint64_t start = read_number(&cursor, 8);
    if ((uint32_t)start == GGUF_MAGIC)
        skip_gguf(&cursor);
    else if ((uint32_t)start != ZIP_MAGIC)
        skip(&cursor, start);
    if (cursor.status == TARE_OK && ftruncate(descriptor, (off_t)file->bytes) != 0)
        return fail(error, TARE_ERROR_FILE, "cannot make a sparse file: %s", strerror(errno));
    if (cursor.status == TARE_OK && (uint32_t)start == ZIP_MAGIC)
        return archive_download(client, file, descriptor, cursor.downloaded, error);
    return cursor.status;
}
