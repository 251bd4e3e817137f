/* NumPy's .npy format, for arrays of integers with one or two axes. Its header is matched as text,
 * and arrays of pickled objects are refused like any other type. */
#ifndef TARE_MODELS_FORMATS_NPY_H
#define TARE_MODELS_FORMATS_NPY_H

#include "models/formats/zip.h"

struct npy {
    const struct file *file;
    uint64_t offset; /* of its values */
    uint64_t rows;   /* 1 if it has one axis */
    uint64_t columns;
    uint32_t item_bytes;
    bool is_signed;
    bool is_big_endian;
    bool is_column_major;
};

/* `extent` is the whole file, or a member of an .npz archive. */
tare_status npy_open(struct npy *npy, const struct file *file, struct zip_member extent,
                     tare_error *error);
/* Reads the last `count` columns, one after the other. A value that is not from 0 to below `limit`
 * is TARE_ERROR_FORMAT. */
tare_status npy_read_last(const struct npy *npy, uint32_t count, int32_t limit, int32_t *values,
                          const tare_allocator *allocator, tare_error *error);

#endif
