/* The bytes that weights refer to: an open file, or the caller's memory. */
#ifndef TARE_SOURCE_H
#define TARE_SOURCE_H

#include "runtime/runtime.h"

struct tare_source {
    struct references references;
    tare_runtime *runtime;
    const char *data; /* null for a file */
    int descriptor;
    uint64_t bytes;
    char name[]; /* for messages */
};

/* Maps part of a file for reading; `offset` is a multiple of the page size. */
tare_status source_map(const tare_source *source, uint64_t offset, uint64_t bytes, void **data,
                       tare_error *error);
/* For a mapping that is read whole. Where the file system can, what is not yet cached is then read
 * into huge pages, which this process and later ones map and read much faster. */
void source_prefer_huge_pages(void *mapping, uint64_t bytes);
/* Brings mapped bytes in at once, which is several times faster than a fault for each page. */
void source_prefetch(const void *data, uint64_t bytes);

#endif
