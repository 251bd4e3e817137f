/* Writes a zip archive around members that a test or a fuzzer made. */
#ifndef TARE_TESTS_MODELS_FORMATS_ZIP_WRITER_H
#define TARE_TESTS_MODELS_FORMATS_ZIP_WRITER_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/models.h>
#include <zlib.h>

static inline void zip_put(FILE *stream, uint64_t number, size_t bytes) {
    fwrite(&number, bytes, 1, stream);
}

/* What a local header and an entry of the directory have in common, for a stored member. */
static inline void zip_put_fields(FILE *stream, const tare_memory_file *member) {
    zip_put(stream, 20, 2); /* the version needed */
    zip_put(stream, 0, 8);  /* flags, method, time and date */
    zip_put(stream, crc32_z(0, member->data, member->bytes), 4);
    zip_put(stream, member->bytes, 4);
    zip_put(stream, member->bytes, 4);
    zip_put(stream, strlen(member->name), 4); /* and no extra field */
}

/* `members` ends with a null name. Give the archive to free. */
static inline char *zip_write(const tare_memory_file *members, size_t *bytes) {
    enum { LOCAL_BYTES = 30 };
    char *archive = NULL;
    FILE *stream = open_memstream(&archive, bytes);
    size_t count = 0;
    for (; members[count].name; count++) {
        fputs("PK\3\4", stream);
        zip_put_fields(stream, &members[count]);
        fputs(members[count].name, stream);
        fwrite(members[count].data, 1, members[count].bytes, stream);
    }
    uint64_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        fputs("PK\1\2", stream);
        zip_put(stream, 20, 2); /* the version that made it */
        zip_put_fields(stream, &members[i]);
        zip_put(stream, 0, 6); /* comment, disk and internal attributes */
        zip_put(stream, 0, 4); /* external attributes */
        zip_put(stream, offset, 4);
        fputs(members[i].name, stream);
        offset += LOCAL_BYTES + strlen(members[i].name) + members[i].bytes;
    }
    uint64_t directory_bytes = (uint64_t)ftell(stream) - offset;
    fputs("PK\5\6", stream);
    zip_put(stream, 0, 4); /* disks */
    zip_put(stream, count, 2);
    zip_put(stream, count, 2);
    zip_put(stream, directory_bytes, 4);
    zip_put(stream, offset, 4);
    zip_put(stream, 0, 2); /* comment */
    fclose(stream);
    return archive;
}

#endif
