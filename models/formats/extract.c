#include "models/formats/extract.h"

#include "support/numbers.h"

enum { PIECE_BYTES = 4 << 10 };

static void *allocate(void *allocator, unsigned count, unsigned item_bytes) {
    return memory_allocate(allocator, count, item_bytes);
}

static void release(void *allocator, void *memory) {
    (void)allocator;
    memory_free(memory);
}

static void fail_damaged(struct extraction *extraction) {
    reader_fail(&extraction->reader, TARE_ERROR_FORMAT, "is damaged; download it again");
}

void extraction_start(struct extraction *extraction, const struct file *file,
                      const struct zip_member *member, const tare_allocator *allocator,
                      tare_error *error) {
    *extraction = (struct extraction){
        .reader = reader_start(file, member ? member->offset : 0, allocator, error),
        .member = member ? *member : (struct zip_member){.bytes = file->bytes},
        .is_whole_file = !member,
        .inflater = {.zalloc = allocate, .zfree = release, .opaque = (void *)allocator},
    };
    /* A negative size of window means a stream without zlib's own header. */
    if (extraction->member.is_deflated && inflateInit2(&extraction->inflater, -MAX_WBITS) != Z_OK)
        reader_fail_memory(&extraction->reader);
}

static void inflate_piece(struct extraction *extraction, Bytef *piece, uint32_t bytes) {
    struct reader *reader = &extraction->reader;
    z_stream *inflater = &extraction->inflater;
    uint64_t end = extraction->member.offset + extraction->member.stored_bytes;
    inflater->next_out = piece;
    inflater->avail_out = bytes;
    while (inflater->avail_out && !reader->status) {
        if (!inflater->avail_in) {
            inflater->avail_in = min_u64(end - reader->offset, READER_CHUNK_BYTES);
            inflater->next_in = (Bytef *)reader_take(reader, inflater->avail_in);
        }
        int result = reader->status ? Z_OK : inflate(inflater, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            reader_fail_memory(reader);
        else if (result != Z_OK && (result != Z_STREAM_END || inflater->avail_out))
            fail_damaged(extraction);
    }
}

void extraction_expect(struct extraction *extraction, uint64_t bytes) {
    if (bytes > extraction->member.bytes - extraction->done_bytes)
        reader_fail(&extraction->reader, TARE_ERROR_FORMAT, "is cut short; download it again");
}

void extraction_read(struct extraction *extraction, void *data, uint64_t bytes) {
    struct reader *reader = &extraction->reader;
    extraction_expect(extraction, bytes);
    for (uint64_t done = 0; done < bytes && !reader->status; done += PIECE_BYTES) {
        Bytef inflated[PIECE_BYTES];
        uint32_t count = min_u64(bytes - done, PIECE_BYTES);
        const void *piece = inflated;
        if (extraction->member.is_deflated)
            inflate_piece(extraction, inflated, count);
        else
            piece = reader_take(reader, count);
        if (reader->status)
            break;
        extraction->checksum = crc32(extraction->checksum, piece, count);
        extraction->done_bytes += count;
        if (data)
            memcpy((char *)data + done, piece, count);
    }
    if (reader->status && data)
        memset(data, 0, bytes);
}

tare_status extraction_finish(struct extraction *extraction) {
    extraction_read(extraction, NULL, extraction->member.bytes - extraction->done_bytes);
    if (!extraction->is_whole_file && extraction->checksum != extraction->member.checksum)
        fail_damaged(extraction);
    if (extraction->member.is_deflated)
        inflateEnd(&extraction->inflater);
    return reader_finish(&extraction->reader);
}
