/* Reads a member of a zip archive from front to back, inflating it if need be, and checks its CRC.
 * As in a reader, the first failure sticks. */
#ifndef TARE_MODELS_FORMATS_EXTRACT_H
#define TARE_MODELS_FORMATS_EXTRACT_H

#include "models/formats/reader.h"
#include "models/formats/zip.h"

#include <zlib.h>

struct extraction {
    struct reader reader;
    struct zip_member member;
    bool is_whole_file;
    uint64_t done_bytes;
    uint32_t checksum;
    z_stream inflater;
};

/* A null member stands for the whole file, which has no CRC. The extraction may not move. */
void extraction_start(struct extraction *extraction, const struct file *file,
                      const struct zip_member *member, const tare_allocator *allocator,
                      tare_error *error);
/* Fails unless the member goes on for `bytes`. */
void extraction_expect(struct extraction *extraction, uint64_t bytes);
/* The next `bytes`, or zeros after a failure. Null `data` passes over them. */
void extraction_read(struct extraction *extraction, void *data, uint64_t bytes);
/* Passes over the rest, frees everything, and returns the status. */
tare_status extraction_finish(struct extraction *extraction);

#endif
