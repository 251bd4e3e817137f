/* NumPy's .npy format, for arrays of integers with one or two axes. Its header is matched as text,
 * and arrays of pickled objects are refused like any other type. */
#ifndef TARE_MODELS_FORMATS_NPY_H
#define TARE_MODELS_FORMATS_NPY_H

#include "models/formats/extract.h"

struct npy {
    uint64_t rows; /* 1 if it has one axis */
    uint64_t columns;
    uint32_t item_bytes;
    bool is_signed;
    bool is_big_endian;
    bool is_column_major;
};

/* These two go through a file in turn, and leave any failure in its extraction. */
struct npy npy_read_header(struct extraction *extraction);
/* Reads the last `count` columns, one after the other. A value that is not from 0 to below `limit`
 * is TARE_ERROR_FORMAT. */
void npy_read_last(const struct npy *npy, struct extraction *extraction, uint32_t count,
                   int32_t limit, int32_t *values);

#endif
