/* An archive is its members, each after a local header; a directory of them; and an end record that
 * points to the directory. Zip64 adds a second end record, and wider fields, for numbers that the
 * first format has no room for. */
#include "models/formats/zip.h"

#include "models/formats/reader.h"
#include "support/numbers.h"

#include <inttypes.h>

enum {
    LOCAL_MARK = 0x04034B50,
    ENTRY_MARK = 0x02014B50,
    END_MARK = 0x06054B50,
    WIDE_END_MARK = 0x06064B50,
    LOCATOR_MARK = 0x07064B50,
    LOCAL_BYTES = 30,
    ENTRY_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    WIDE_END_BYTES = 56,
    WIDE_FIELDS_ID = 1,
    FLAG_ENCRYPTED = 1,
    STORED = 0,
    DEFLATED = 8,
    MAX_NAME_BYTES = 1024
};

struct zip_entry {
    const char *name;
    uint64_t header_offset;
    struct zip_member member; /* but for its offset */
    bool is_readable;
};

struct directory {
    uint64_t offset;
    uint64_t count;
};

static uint64_t field(const char *record, size_t offset, size_t bytes) {
    uint64_t number = 0;
    memcpy(&number, record + offset, bytes);
    return number;
}

static tare_status fail_damaged(tare_error *error) {
    return fail(error, TARE_ERROR_FORMAT, "is a damaged zip archive; download it again");
}

static tare_status read_record(const struct file *file, uint64_t offset, uint32_t mark,
                               char *record, size_t bytes, tare_error *error) {
    if (saturating_add(offset, bytes) > file->bytes)
        return fail_damaged(error);
    tare_status status = tare_source_read(file->source, offset, record, bytes, error);
    return status || field(record, 0, 4) == mark ? status : fail_damaged(error);
}

/* `tail` is the end of the file, where a comment of up to 64 KiB may follow the end record. */
static tare_status read_end(const struct file *file, const char *tail, size_t tail_bytes,
                            struct directory *directory, tare_error *error) {
    for (size_t rest = END_BYTES; rest <= tail_bytes; rest++) {
        const char *end = tail + tail_bytes - rest;
        if (field(end, 0, 4) != END_MARK || field(end, 20, 2) != rest - END_BYTES)
            continue;
        *directory = (struct directory){field(end, 16, 4), field(end, 10, 2)};
        if (end - tail < LOCATOR_BYTES || field(end - LOCATOR_BYTES, 0, 4) != LOCATOR_MARK)
            return TARE_OK;
        char wide[WIDE_END_BYTES] = {0};
        tare_status status = read_record(file, field(end - LOCATOR_BYTES, 8, 8), WIDE_END_MARK,
                                         wide, sizeof wide, error);
        *directory = (struct directory){field(wide, 48, 8), field(wide, 32, 8)};
        return status;
    }
    return fail(error, TARE_ERROR_FORMAT,
                "is cut short: the zip archive has no directory after its %" PRIu64
                " bytes; download it again",
                file->bytes);
}

static tare_status find_directory(const struct zip *zip, struct directory *directory,
                                  tare_error *error) {
    const struct file *file = zip->file;
    uint64_t tail_bytes = min_u64(file->bytes, LOCATOR_BYTES + END_BYTES + UINT16_MAX);
    struct reader reader =
        reader_start(file, file->bytes - tail_bytes, zip->region.allocator, error);
    const char *tail = reader_take(&reader, tail_bytes);
    if (tail)
        reader.status = read_end(file, tail, tail_bytes, directory, error);
    return reader_finish(&reader);
}

/* Of the given numbers, those that overflowed are in one of the extra fields, in the same order. */
static void widen(const char *extra, size_t bytes, uint64_t *numbers, size_t count) {
    for (size_t at = 0; at + 4 <= bytes; at += 4 + field(extra, at + 2, 2)) {
        if (field(extra, at, 2) != WIDE_FIELDS_ID)
            continue;
        size_t end = min_u64(bytes, at + 4 + field(extra, at + 2, 2));
        for (size_t i = 0, next = at + 4; i < count && next + 8 <= end; i++)
            if (numbers[i] == UINT32_MAX) {
                numbers[i] = field(extra, next, 8);
                next += 8;
            }
        return;
    }
}

static const char *read_name(struct reader *reader, struct region *region, size_t bytes) {
    if (bytes > MAX_NAME_BYTES)
        reader_fail(reader, TARE_ERROR_FORMAT,
                    "has a member whose name is longer than the limit of %d bytes", MAX_NAME_BYTES);
    const char *path = reader_take(reader, bytes);
    if (!path)
        return NULL;
    const char *slash = memchr(path, '/', bytes);
    size_t folder_bytes = slash ? (size_t)(slash - path) + 1 : 0;
    const char *name = region_copy(region, path + folder_bytes, bytes - folder_bytes);
    if (!name)
        reader_fail_memory(reader);
    return name;
}

static void read_entry(struct reader *reader, struct region *region, struct zip_entry *entry) {
    const char *record = reader_take(reader, ENTRY_BYTES);
    if (!record)
        return;
    if (field(record, 0, 4) != ENTRY_MARK) {
        reader->status = fail_damaged(reader->error);
        return;
    }
    uint64_t method = field(record, 10, 2);
    entry->is_readable =
        !(field(record, 8, 2) & FLAG_ENCRYPTED) && (method == STORED || method == DEFLATED);
    entry->member.is_deflated = method == DEFLATED;
    entry->member.checksum = (uint32_t)field(record, 16, 4);
    /* Its size, its compressed size, and the offset of its local header. */
    uint64_t numbers[] = {field(record, 24, 4), field(record, 20, 4), field(record, 42, 4)};
    size_t extra_bytes = field(record, 30, 2), comment_bytes = field(record, 32, 2);
    entry->name = read_name(reader, region, field(record, 28, 2));
    const char *extra = reader_take(reader, extra_bytes);
    if (extra)
        widen(extra, extra_bytes, numbers, COUNT_OF(numbers));
    reader_skip(reader, comment_bytes);
    entry->member.bytes = numbers[0];
    entry->member.stored_bytes = method == STORED ? numbers[0] : numbers[1];
    entry->header_offset = numbers[2];
}

static bool has_name(const void *entries, uint32_t index, const char *name, size_t length) {
    (void)length;
    return strcmp(((const struct zip_entry *)entries)[index].name, name) == 0;
}

bool zip_has_magic(const struct file *file) {
    return field(file->head, 0, 4) == LOCAL_MARK;
}

tare_status zip_open(struct zip *zip, const struct file *file, uint32_t max_members,
                     const tare_allocator *allocator, tare_error *error) {
    *zip = (struct zip){.file = file, .region.allocator = allocator};
    struct directory directory = {0};
    tare_status status = find_directory(zip, &directory, error);
    if (status)
        return status;
    if (saturating_add(directory.offset, saturating_multiply(directory.count, ENTRY_BYTES)) >
        file->bytes)
        return fail_damaged(error);
    if (directory.count > max_members)
        return fail(error, TARE_ERROR_FORMAT, "has more members than the limit of %u", max_members);
    uint32_t count = (uint32_t)directory.count;
    zip->entries = memory_allocate(allocator, count + 1, sizeof *zip->entries);
    if (!zip->entries || !lookup_create(&zip->names, allocator, count))
        return fail_memory(error, "reading it");
    struct reader reader = reader_start(file, directory.offset, allocator, error);
    for (uint32_t i = 0; i < count && !reader.status; i++) {
        read_entry(&reader, &zip->region, &zip->entries[i]);
        const char *name = zip->entries[i].name;
        if (name)
            lookup_insert(&zip->names, has_name, zip->entries, name, strlen(name), i);
    }
    return reader_finish(&reader);
}

void zip_close(struct zip *zip) {
    memory_free(zip->entries);
    memory_free(zip->names.slots);
    region_free(&zip->region);
}

static int32_t find_entry(const struct zip *zip, const char *name) {
    return lookup_find(&zip->names, has_name, zip->entries, name, strlen(name));
}

bool zip_has(const struct zip *zip, const char *name) {
    return find_entry(zip, name) >= 0;
}

tare_status zip_find(const struct zip *zip, const char *name, struct zip_member *member,
                     tare_error *error) {
    int32_t index = find_entry(zip, name);
    if (index < 0)
        return fail(error, TARE_ERROR_FORMAT, "lacks the member %s", name);
    const struct zip_entry *entry = &zip->entries[index];
    if (!entry->is_readable)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "its member %s is encrypted, or compressed by another method than deflate",
                    name);
    char local[LOCAL_BYTES];
    tare_status status =
        read_record(zip->file, entry->header_offset, LOCAL_MARK, local, sizeof local, error);
    if (status)
        return status;
    *member = entry->member;
    member->offset = entry->header_offset + LOCAL_BYTES + field(local, 26, 2) + field(local, 28, 2);
    bool is_inside = saturating_add(member->offset, member->stored_bytes) <= zip->file->bytes;
    return is_inside ? TARE_OK : fail_damaged(error);
}

tare_status zip_find_stored(const struct zip *zip, const char *name, struct zip_member *member,
                            tare_error *error) {
    tare_status status = zip_find(zip, name, member, error);
    if (!status && member->is_deflated)
        return fail(error, TARE_ERROR_UNSUPPORTED,
                    "its member %s is compressed, and so cannot be used in place", name);
    return status;
}
