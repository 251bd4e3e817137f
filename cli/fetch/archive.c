/* A checkpoint is a zip archive, with a directory at its end and a local header before each member.
 * At anything odd this stops, and the model reader then says what is wrong. */
#include "cli/fetch/archive.h"

#include "support/error.h"
#include "support/numbers.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    LOCAL_MARK = 0x04034B50,
    ENTRY_MARK = 0x02014B50,
    END_MARK = 0x06054B50,
    LOCATOR_MARK = 0x07064B50,
    LOCAL_BYTES = 30,
    ENTRY_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    WIDE_BYTES = 56 + LOCATOR_BYTES, /* Zip64's records before the end record */
    WIDE_FIELDS_ID = 1,
    STORAGE_ALIGNMENT = 64,
    MAX_REQUEST_BYTES = 64 << 20
};

struct archive {
    struct client *client;
    const struct remote_file *file;
    int descriptor;
    uint64_t hole_start, hole_end; /* all else has been downloaded */
    tare_status status;
    tare_error *error;
};

struct member {
    uint64_t offset; /* of its local header */
    uint64_t bytes;
    bool is_storage;
};

static void download(struct archive *archive, uint64_t start, uint64_t end) {
    start = max_u64(start, archive->hole_start);
    end = min_u64(end, archive->hole_end);
    if (archive->status != TARE_OK || start >= end || end - start > MAX_REQUEST_BYTES)
        return;
    archive->status = client_read(archive->client, archive->file, start, end, archive->descriptor,
                                  NULL, archive->error);
    if (end == archive->hole_end)
        archive->hole_end = start;
}

/* 0 outside the file. */
static uint64_t field(const struct archive *archive, uint64_t offset, int bytes) {
    uint64_t number = 0;
    return pread(archive->descriptor, &number, bytes, (off_t)offset) == bytes ? le64toh(number) : 0;
}

/* The file's size, if it has no directory. */
static uint64_t find_directory(struct archive *archive) {
    uint64_t bytes = archive->file->bytes, step = archive->client->step_bytes;
    /* A comment may follow the end record. */
    for (uint64_t rest = END_BYTES; rest <= min_u64(bytes, END_BYTES + UINT16_MAX); rest++) {
        uint64_t end = bytes - rest, locator = end - LOCATOR_BYTES;
        download(archive, bytes - min_u64(bytes, round_up(rest + WIDE_BYTES, step)), bytes);
        if (field(archive, end, 4) != END_MARK || field(archive, end + 20, 2) != rest - END_BYTES)
            continue;
        return field(archive, locator, 4) == LOCATOR_MARK
                   ? field(archive, field(archive, locator + 8, 8) + 48, 8)
                   : field(archive, end + 16, 4);
    }
    return bytes;
}

/* Reads the directory's entry at `*entry`, if there is one, and moves on to the next. */
static bool read_entry(const struct archive *archive, uint64_t *entry, struct member *member) {
    uint64_t at = *entry, name_bytes = field(archive, at + 28, 2);
    char name[2 * NAME_MAX] = "";
    if (field(archive, at, 4) != ENTRY_MARK ||
        pread(archive->descriptor, name, min_u64(name_bytes, sizeof name - 1),
              (off_t)at + ENTRY_BYTES) < 0)
        return false;
    /* Its size, compressed size and offset. Those that overflowed are in an extra field. */
    uint64_t numbers[] = {field(archive, at + 24, 4), field(archive, at + 20, 4),
                          field(archive, at + 42, 4)};
    uint64_t extra = at + ENTRY_BYTES + name_bytes, end = extra + field(archive, at + 30, 2);
    while (extra < end && field(archive, extra, 2) != WIDE_FIELDS_ID)
        extra += 4 + field(archive, extra + 2, 2);
    for (size_t i = 0, taken = 0; i < COUNT_OF(numbers) && extra < end; i++)
        if (numbers[i] == UINT32_MAX)
            numbers[i] = field(archive, extra + 4 + 8 * taken++, 8);
    *member = (struct member){numbers[2], numbers[1], strstr(name, "/data/") != NULL};
    *entry = end + field(archive, at + 32, 2);
    return true;
}

/* A storage's local header only tells where its values begin, and a request for each would take
 * minutes. torch.save aligns the values and puts 0, 16 or 24 bytes between them and the next
 * member, so the header can be worked out. */
static void place_header(struct archive *archive, const struct member *storage, uint64_t next) {
    uint64_t latest = next - min_u64(next, storage->bytes), gap = latest % STORAGE_ALIGNMENT;
    uint64_t padding = latest - gap - storage->offset - LOCAL_BYTES;
    if ((gap != 0 && gap != 16 && gap != 24) || padding > UINT16_MAX ||
        next > archive->file->bytes) {
        download(archive, storage->offset, saturating_add(storage->offset, LOCAL_BYTES));
        return;
    }
    uint8_t header[LOCAL_BYTES] = {[28] = (uint8_t)padding, (uint8_t)(padding >> 8)};
    memcpy(header, &(uint32_t){htole32(LOCAL_MARK)}, 4);
    if (pwrite(archive->descriptor, header, sizeof header, (off_t)storage->offset) < 0)
        archive->status =
            fail(archive->error, TARE_ERROR_FILE, "cannot write to the cache: %s", strerror(errno));
}

tare_status archive_download(struct client *client, const struct remote_file *file, int descriptor,
                             uint64_t head_bytes, tare_error *error) {
    struct archive archive = {client, file, descriptor, head_bytes, file->bytes, .error = error};
    uint64_t directory = find_directory(&archive), entry = directory;
    download(&archive, directory, file->bytes);
    struct member next;
    for (bool has_next = read_entry(&archive, &entry, &next); has_next && !archive.status;) {
        struct member member = next;
        has_next = read_entry(&archive, &entry, &next);
        uint64_t end = has_next ? next.offset : directory;
        /* Members in order do not overlap, so no byte is asked for twice. */
        if (end <= member.offset)
            break;
        if (member.is_storage)
            place_header(&archive, &member, end);
        else
            download(&archive, member.offset, end);
    }
    return archive.status;
}
