#include "models/formats/reader.h"

#include "support/memory.h"
#include "support/numbers.h"

tare_status reader_finish(struct reader *reader) {
    memory_free(reader->buffer);
    return reader->status;
}

void reader_fail(struct reader *reader, tare_status status, const char *format, ...) {
    if (reader->status)
        return;
    reader->status = status;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(reader->error, status, format, arguments);
    va_end(arguments);
}

void reader_fail_memory(struct reader *reader) {
    if (!reader->status)
        reader->status = fail_memory(reader->error, "reading it");
}

bool reader_expect(struct reader *reader, uint64_t bytes) {
    uint64_t end = saturating_add(reader->offset, bytes);
    if (end - reader->start > READER_MAX_OFFSET)
        reader_fail(reader, TARE_ERROR_FORMAT, "has a header longer than the limit of %s",
                    size_text(READER_MAX_OFFSET).text);
    if (!reader->status && end > reader->file->bytes)
        reader->status = file_fail_cut(reader->file, FILE_HEADER, end, reader->error);
    return !reader->status;
}

bool reader_fill(struct reader *reader, uint64_t bytes) {
    if (!reader_expect(reader, bytes))
        return false;
    uint64_t count =
        min_u64(max_u64(bytes, READER_CHUNK_BYTES), reader->file->bytes - reader->offset);
    reader->ready_bytes = 0;
    if (!memory_reserve(reader->allocator, &reader->buffer, count, 1)) {
        reader_fail_memory(reader);
        return false;
    }
    reader->status = tare_source_read(reader->file->source, reader->offset, reader->buffer, count,
                                      reader->error);
    reader->next = reader->buffer;
    reader->ready_bytes = count;
    return !reader->status;
}
