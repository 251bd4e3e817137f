/* Where the members of a zip archive lie, so that they can be used in place. Zip libraries hand out
 * a member's bytes rather than its offset, and allocate past the application's allocator. */
#ifndef TARE_MODELS_FORMATS_ZIP_H
#define TARE_MODELS_FORMATS_ZIP_H

#include "models/formats/file.h"
#include "models/formats/lookup.h"

struct zip {
    const struct file *file;
    struct zip_entry *entries;
    struct lookup names;
    struct region region;
};

struct zip_member {
    uint64_t offset; /* of its data, which the file holds whole */
    uint64_t stored_bytes;
    uint64_t bytes; /* once it is inflated */
    uint32_t checksum;
    bool is_deflated;
};

bool zip_has_magic(const struct file *file);
/* Reads the archive's directory. Close it whether or not this succeeds. */
tare_status zip_open(struct zip *zip, const struct file *file, uint32_t max_members,
                     const tare_allocator *allocator, tare_error *error);
void zip_close(struct zip *zip);

/* Names leave out the one folder that holds all the members. */
bool zip_has(const struct zip *zip, const char *name);
/* A member that is absent, or neither stored nor deflated, is an error. */
tare_status zip_find(const struct zip *zip, const char *name, struct zip_member *member,
                     tare_error *error);
/* So is a deflated one. */
tare_status zip_find_stored(const struct zip *zip, const char *name, struct zip_member *member,
                            tare_error *error);

#endif
