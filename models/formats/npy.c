/* After a mark, a version and a length, the header is a Python literal:
 *
 *     {'descr': '<i8', 'fortran_order': False, 'shape': (2, 520), } */
#include "models/formats/npy.h"

#include "models/formats/reader.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_HEADER_BYTES = 1024, MARK_BYTES = 6 };

/* The text after a key and its colon; empty if the key is absent. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found)
        return "";
    found += strlen(key);
    return found + strspn(found, "'\": ");
}

static bool read_type(struct npy *npy, const char *text) {
    if (strnlen(text, 4) < 4 || !strchr("<>|", text[0]) || !strchr("iu", text[1]) ||
        !strchr("1248", text[2]) || !strchr("'\"", text[3]))
        return false;
    npy->is_big_endian = text[0] == '>';
    npy->is_signed = text[1] == 'i';
    npy->item_bytes = (uint32_t)(text[2] - '0');
    return true;
}

static bool read_shape(struct npy *npy, const char *text) {
    uint32_t rank = 0;
    if (*text++ != '(')
        return false;
    for (npy->columns = 1; rank < 2 && *text >= '0' && *text <= '9'; rank++) {
        char *end;
        npy->rows = npy->columns;
        npy->columns = strtoull(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    return rank > 0 && *text == ')';
}

static tare_status read_header(struct npy *npy, const char *header, tare_error *error) {
    const char *type = value_of(header, "descr");
    if (!read_type(npy, type))
        return fail(error, TARE_ERROR_FORMAT, "holds values of the type '%.*s', not integers",
                    (int)min_u64(strcspn(type, "'\""), 16), type);
    if (!read_shape(npy, value_of(header, "shape")))
        return fail(error, TARE_ERROR_FORMAT, "is not an array with one or two axes");
    npy->is_column_major = *value_of(header, "fortran_order") == 'T';
    return TARE_OK;
}

tare_status npy_open(struct npy *npy, const struct file *file, struct zip_member extent,
                     tare_error *error) {
    *npy = (struct npy){.file = file};
    char head[MAX_HEADER_BYTES + 1] = {0};
    tare_status status = tare_source_read(file->source, extent.offset, head,
                                          min_u64(extent.bytes, MAX_HEADER_BYTES), error);
    if (status)
        return status;
    size_t length_bytes = head[MARK_BYTES] == 1 ? 2 : 4;
    uint64_t start = MARK_BYTES + 2 + length_bytes, length = 0;
    memcpy(&length, head + MARK_BYTES + 2, length_bytes);
    if (memcmp(head, "\x93NUMPY", MARK_BYTES) != 0 || start + length > MAX_HEADER_BYTES)
        return fail(error, TARE_ERROR_FORMAT, "is not a NumPy array of integers");
    head[start + length] = '\0';
    status = read_header(npy, head + start, error);
    if (status)
        return status;
    npy->offset = extent.offset + start + length;
    uint64_t bytes =
        saturating_multiply(saturating_multiply(npy->rows, npy->columns), npy->item_bytes);
    if (saturating_add(start + length, bytes) > extent.bytes)
        return fail(error, TARE_ERROR_FORMAT, "is cut short; download it again");
    return TARE_OK;
}

static int32_t read_value(const struct npy *npy, struct reader *reader, int32_t limit) {
    uint32_t spare_bits = 64 - 8 * npy->item_bytes;
    uint64_t value = reader_unsigned(reader, npy->item_bytes);
    if (npy->is_big_endian)
        value = __builtin_bswap64(value) >> spare_bits;
    if (npy->is_signed)
        value = (uint64_t)((int64_t)(value << spare_bits) >> spare_bits);
    if (value >= (uint64_t)limit)
        reader_fail(reader, TARE_ERROR_FORMAT,
                    "holds the value %" PRId64 ", but must have values from 0 to %" PRId32,
                    (int64_t)value, limit - 1);
    return (int32_t)value;
}

tare_status npy_read_last(const struct npy *npy, uint32_t count, int32_t limit, int32_t *values,
                          const tare_allocator *allocator, tare_error *error) {
    uint64_t skipped_bytes = (npy->columns - count) * npy->item_bytes;
    struct reader reader = reader_start(npy->file, npy->offset, allocator, error);
    if (npy->is_column_major) {
        reader_skip(&reader, skipped_bytes * npy->rows);
        for (uint64_t i = 0; i < count * npy->rows; i++)
            values[i] = read_value(npy, &reader, limit);
    } else {
        for (uint64_t row = 0; row < npy->rows; row++) {
            reader_skip(&reader, skipped_bytes);
            for (uint64_t column = 0; column < count; column++)
                values[column * npy->rows + row] = read_value(npy, &reader, limit);
        }
    }
    return reader_finish(&reader);
}
